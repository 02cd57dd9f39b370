"""The cvxpy references: solve a cone program, then refine until the certificate is met.

Interior-point methods leave theta and the margins wrong by about the square root of their own
gap, and a hinge or an ℓ1 norm passes that error on in full. Two kinds of Newton step remove it:
`features.tangent` on the whole problem, and `polish.active_set_steps` at fixed weights. Neither
shares code with the fast solvers, for which these references are the oracle.
"""

from dataclasses import dataclass
from itertools import chain
from operator import itemgetter

import cvxpy as cp
import numpy as np

from unimkl.certificate import Certificate, judge, sharpened
from unimkl.formulations import backends, features
from unimkl.formulations.features import Features, Model
from unimkl.formulations.programs import DualProgram, PrimalProgram
from unimkl.formulations.units import centres, guess_units, lone_weights, measure_units
from unimkl.problem import Problem
from unimkl.runtime import seconds_left
from unimkl.solvers.progress import Candidate, Log
from unimkl.solvers.reference import polish
from unimkl.solvers.reference.caps import Caps

PROGRAMS = {"cvxpy-primal": PrimalProgram, "cvxpy-dual": DualProgram}
_NEWTON_STEPS = 12
_BALANCING_STEPS = 6
# Relative gaps that capped weights may cost, tried in turn if tol is out of reach. Below the first,
# rounding in α'K_mα outweighs any gain.
_BUDGETS = np.logspace(-8, -1, 8)


def run_reference(
    problem: Problem, method: str, log: Log, backend: str, max_iter: int | None
) -> str:
    """Report candidates to `log`, and say why it ended. `max_iter` is the back end's."""
    search = _Search(problem, method, log.tol, backend, max_iter, log)
    stopped = "inaccurate"
    try:
        search.run()
    except _Finished as finished:
        stopped = finished.args[0]
    search.record()
    return stopped


class _Finished(Exception):
    """Ends the search from any depth; its argument is the reason."""


@dataclass
class _Search:
    """Runs programs and polishes their answers, keeping the best model seen."""

    problem: Problem
    method: str
    tol: float
    backend: str
    iterations_left: int | None
    log: Log

    def run(self) -> None:
        problem = self.problem
        retries = backends.lookup(self.backend).retries
        known = features.euclidean(problem.norm, problem.M)
        theta = lone_weights(problem)
        self.whole = features.fixed(problem, theta) if known else features.exact(problem)
        idle = Model.from_rows(problem, np.zeros(1), theta, centres(problem))
        self.best = polish.feasible(problem, idle)
        self.certificate = self._judge(self.best)
        self.record()
        self.units = guess_units(problem)
        # A back end's last digits double its iterations, and the Newton steps get them cheaper.
        rough = float(np.clip(self.tol / 100, backends.TIGHT, 1e-8))
        for settings in ({}, *retries):
            self.settings = settings
            if model := self._solve(self.whole, backends.TIGHT if settings else rough):
                objective = self._judge(polish.feasible(problem, model)).dual - problem.baseline
                self._refine(model, objective)
                self.units = measure_units(problem, model, objective)

    def record(self) -> None:
        alpha, theta, intercept = self.best
        alpha, intercepts = self.problem.by_task(alpha), np.atleast_1d(intercept)
        self.log.add(Candidate(alpha, theta, intercepts, self.certificate))

    def _refine(self, model: Model, objective: float) -> None:
        """Improve a solution of the whole program, whose optimum is about `objective`."""
        if not self.whole.blocks:
            self._polish(model)
            return
        u = self.whole.lengths(model.rows(self.problem))
        model = polish.without_dust(self.problem, model, u)
        first = np.clip(self.tol / 2, _BUDGETS[0], _BUDGETS[-1])
        # The weights are judged against ‖w‖², which may be a small part of the objective.
        share = min(self.problem.norm.dual(u) ** 2 / 2 / (abs(objective) or np.inf), 0.1)
        tight = max(first * share, _BUDGETS[0])
        for budget in (first, first / 5, tight, *(b for b in _BUDGETS if b > 2 * first)):
            caps = Caps.find(self.problem, model.theta, u, budget * abs(objective))
            if budget == first or (caps.frozen.any() and budget < 10 * self.certificate.error):
                self._newton(caps.start(model), caps)

    def _newton(self, model: Model, caps: Caps) -> None:
        """Settle any frozen weights, then take Newton steps while they shrink the gap."""
        model, error = self._polish(model)
        for _ in range(_BALANCING_STEPS if caps.frozen.any() else 0):
            step = self._solve(features.fixed(self.problem, model.theta))
            model, error = self._polish(step or model)
            model = caps.balance(model, self.whole.lengths(model.rows(self.problem)))
        errors = [np.inf, np.inf]
        for _ in range(_NEWTON_STEPS):
            step = self._solve(features.tangent(self.problem, model, caps.frozen))
            if step is None:
                return
            model, error = self._polish(step)
            if error > errors[-2] / 2:
                return
            errors.append(error)

    def _solve(self, step: Features, accuracy: float = backends.TIGHT) -> Model | None:
        """The back end's answer, if it has one."""
        if self.iterations_left is not None and self.iterations_left <= 0:
            raise _Finished("max_iter")
        program = PROGRAMS[self.method](self.problem, step, self.units)
        if (left := seconds_left()) <= 0:
            raise _Finished("time_limit")
        limits = {"max_iter": self.iterations_left, "time_limit": left if left < np.inf else None}
        try:
            outcome = program.solve(
                self.backend,
                accuracy=accuracy,
                verbose=self.log.bar is not None,
                **self.settings | {key: value for key, value in limits.items() if value},
            )
        except cp.SolverError:
            return None
        if self.iterations_left is not None:
            self.iterations_left -= outcome.iterations
        model = program.recover()
        return model if all(np.isfinite(part).all() for part in model) else None

    def _polish(self, model: Model) -> tuple[Model, float]:
        """The best model found at these weights, and its absolute gap."""
        model = polish.feasible(self.problem, model)
        steps = chain([model], polish.active_set_steps(self.problem, model, self.units))
        best, error = min(((step, self._offer(step)) for step in steps), key=itemgetter(1))
        for variant in polish.variants(best):
            self._offer(variant)
        self.record()
        return best, error

    def _offer(self, model: Model) -> float:
        """Keep the model if it is the best so far. Returns its absolute gap."""
        certificate = self._judge(model)
        self._keep_if_best(model, certificate)
        if certificate.gap <= self.tol < certificate.error:
            suited = polish.reweighted(self.problem, model)
            self._keep_if_best(suited, self._judge(suited))
        if self.certificate.error <= self.tol:
            raise _Finished("optimal")
        if seconds_left() <= 0:
            raise _Finished("time_limit")
        return _width(certificate)

    def _keep_if_best(self, model: Model, certificate: Certificate) -> None:
        def rank(of: Certificate) -> tuple[bool, float]:
            return (False, of.error) if of.gap <= self.tol else (True, _width(of))

        if rank(certificate) < rank(self.certificate):
            self.best, self.certificate = model, certificate

    def _judge(self, model: Model) -> Certificate:
        products = self.problem.bank.products(self.problem.by_task(model.alpha))
        intercepts = np.atleast_1d(model.intercept)
        return judge(self.problem, sharpened(products, model.theta), model.theta, intercepts)


def _width(certificate: Certificate) -> float:
    """The absolute gap, which still ranks models when the relative gap is near 1."""
    return abs(certificate.primal - certificate.dual)
