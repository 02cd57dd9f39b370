"""The cvxpy references: solve a cone program, then refine until the certificate is met.

Interior-point methods leave theta and the margins wrong by about the square root of their own
gap, and a hinge or an ℓ1 norm passes that error on in full. Two kinds of Newton step remove it:
`features.tangent` on the whole problem, and `polish.active_set_steps` at fixed weights.

The references are the oracle of the fast solvers, and run none of their inner solvers or weight
steps. Both kinds do rest on the same losses, norms, data fits, kernel banks and certificate.
"""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from unimkl.arrays import Array
from unimkl.certificate import Certificate, judge, sharpened
from unimkl.formulations.programs import DualProgram, PrimalProgram, backends, features
from unimkl.formulations.programs.features import KernelFeatures, KernelModel
from unimkl.formulations.programs.units import centres, guess_units, lone_weights, measure_units
from unimkl.problem import Problem
from unimkl.runtime import seconds_left
from unimkl.runtime.bars import is_showing_steps
from unimkl.solution import Status
from unimkl.solvers.progress import Candidate, Log
from unimkl.solvers.reference import polish
from unimkl.solvers.reference.caps import Caps, gap_budgets

PROGRAMS = {"cvxpy-primal": PrimalProgram, "cvxpy-dual": DualProgram}

# A back end's last digits double its iterations, and the Newton steps get them cheaper. So the
# first solve asks for this share of tol, but for no less than the back ends' usual accuracy.
_FIRST_SHARE = 0.01
_USUAL_ACCURACY = 1e-8
# Newton's method converges in a few steps or not at all. It goes on while two steps together
# leave at most this share of the gap.
_NEWTON_STEPS = 12
_LEAST_PROGRESS = 0.5
_BALANCING_STEPS = 6  # each can halve a capped weight, or double it
# Capping weights at a cost beyond this multiple of the present error cannot improve on it.
_USEFUL_BUDGET = 10


def run_reference(
    problem: Problem, method: str, log: Log, backend: str, max_iter: int | None
) -> Status:
    """Report candidates to `log`, and say why it ended. `max_iter` is the back end's."""
    search = _Search(problem, method, log, backend, max_iter)
    status = Status.INACCURATE
    try:
        search.run()
    except _Finished as finished:
        status = finished.status
    search.report()
    return status


class _Finished(Exception):
    """Ends the search from any depth."""

    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status


class _Judged(NamedTuple):
    model: KernelModel
    certificate: Certificate

    @property
    def absolute_gap(self) -> float:
        """It still ranks models when the relative gap is near 1."""
        return abs(self.certificate.primal - self.certificate.dual)


class _Search:
    """Runs programs and polishes their answers.

    Attributes:
        whole: The features of the whole problem.
        best: The best model so far. It starts as the one that has only an intercept.
        units: The sizes of the unknowns: first guessed, then measured on each solution.
        settings: The changes to the back end's settings in the present attempt.
        iterations_left: What remains of `max_iter`.
    """

    def __init__(
        self, problem: Problem, method: str, log: Log, backend: str, max_iter: int | None
    ) -> None:
        self.problem = problem
        self.program = PROGRAMS[method]
        self.log = log
        self.backend = backend
        self.retries = backends.lookup(backend).retries
        self.iterations_left = max_iter
        self.settings: Mapping[str, backends.Setting] = {}

        theta = lone_weights(problem)
        if features.euclidean(problem.norm, problem.M):
            self.whole = features.fixed(problem, theta)
        else:
            self.whole = features.exact(problem)
        constant = KernelModel.from_rows(problem, np.zeros(1), theta, centres(problem))
        self.best = self._judge(polish.feasible(problem, constant))
        self.report()
        self.units = guess_units(problem)

    def run(self) -> None:
        """Returns only if no attempt meets the certificate; otherwise raises `_Finished`."""
        rough = float(np.clip(_FIRST_SHARE * self.log.tol, backends.TIGHT, _USUAL_ACCURACY))
        self._attempt(rough)
        for settings in self.retries:
            self.settings = settings
            self._attempt(backends.TIGHT)

    def report(self) -> None:
        model, certificate = self.best
        self.log.add(Candidate(*model, certificate))

    def _attempt(self, accuracy: float) -> None:
        problem = self.problem
        model = self._solve(self.whole, accuracy)
        if model is None:
            return
        objective = self._judge(polish.feasible(problem, model)).certificate.dual - problem.baseline
        if self.whole.blocks:
            self._refine_weights(model, abs(objective))
        else:
            self._polish(model)
        self.units = measure_units(problem, model, objective)

    def _refine_weights(self, model: KernelModel, objective: float) -> None:
        """Improve a solution of the whole program, whose optimum is of about this size."""
        u = self._lengths(model)
        model = polish.without_negligible_weights(self.problem, model, u)
        model = model._replace(theta=self.problem.norm.admitted(model.theta, u))
        regulariser = self.problem.norm.omega_star(u) + self.problem.norm.least(self.problem.M)
        budgets = gap_budgets(self.log.tol, regulariser / (objective or np.inf))
        for budget in budgets:
            caps = Caps.find(self.problem, model.theta, u, budget * objective)
            useful = caps.frozen.any() and budget < _USEFUL_BUDGET * self.best.certificate.error
            if budget == budgets[0] or useful:
                self._newton(self._settle_caps(model, caps), caps)

    def _settle_caps(self, model: KernelModel, caps: Caps) -> KernelModel:
        """The polished model, with any frozen weights in proportion to their blocks."""
        model = self._polish(caps.start(model)).model
        if caps.frozen.any():
            for _ in range(_BALANCING_STEPS):
                solved = self._solve(features.fixed(self.problem, model.theta))
                model = self._polish(solved or model).model
                model = caps.balance(model, self._lengths(model))
        return model

    def _newton(self, model: KernelModel, caps: Caps) -> None:
        """Take Newton steps while they shrink the gap."""
        gaps = [np.inf, np.inf]
        for _ in range(_NEWTON_STEPS):
            step = self._solve(features.tangent(self.problem, model, caps.frozen))
            if step is None:
                return
            polished = self._polish(step)
            if polished.absolute_gap > _LEAST_PROGRESS * gaps[-2]:
                return
            model = polished.model
            gaps.append(polished.absolute_gap)

    def _solve(self, given: KernelFeatures, accuracy: float = backends.TIGHT) -> KernelModel | None:
        """The back end's answer, if it has one."""
        if self.iterations_left is not None and self.iterations_left <= 0:
            raise _Finished(Status.MAX_ITER)
        program = self.program(self.problem, given, self.units)
        if (seconds := seconds_left()) <= 0:
            raise _Finished(Status.TIME_LIMIT)
        settings = dict(self.settings)
        if self.iterations_left is not None:
            settings["max_iter"] = self.iterations_left
        if seconds < np.inf:
            settings["time_limit"] = seconds
        verbose = is_showing_steps()
        try:
            outcome = program.solve(self.backend, accuracy=accuracy, verbose=verbose, **settings)
        except cp.SolverError:
            return None
        if self.iterations_left is not None:
            self.iterations_left -= outcome.iterations
        model = program.model()
        return model if all(np.isfinite(part).all() for part in model) else None

    def _polish(self, model: KernelModel) -> _Judged:
        """The best model found at these weights."""
        model = polish.feasible(self.problem, model)
        steps = chain([model], polish.active_set_steps(self.problem, model, self.units))
        best = min(map(self._offer, steps), key=lambda judged: judged.absolute_gap)
        for variant in polish.variants(self.problem, best.model):
            self._offer(variant)
        self.report()
        return best

    def _offer(self, model: KernelModel) -> _Judged:
        """Keep the model if it is the best so far, and end the search if that is good enough."""
        judged = self._judge(model)
        self.best = min(self.best, judged, key=self._rank)
        if judged.certificate.gap <= self.log.tol < judged.certificate.error:
            reweighted = self._judge(polish.reweighted(self.problem, model))
            self.best = min(self.best, reweighted, key=self._rank)
        if self.best.certificate.error <= self.log.tol:
            raise _Finished(Status.OPTIMAL)
        if seconds_left() <= 0:
            raise _Finished(Status.TIME_LIMIT)
        return judged

    def _rank(self, judged: _Judged) -> tuple[int, float]:
        """Models whose gap is within tol come first, by their whole error. Lower is better."""
        if judged.certificate.gap <= self.log.tol:
            return 0, judged.certificate.error
        return 1, judged.absolute_gap

    def _judge(self, model: KernelModel) -> _Judged:
        products = self.problem.bank.products(model.alpha)
        certificate = judge(self.problem, sharpened(products, model.theta), model.theta, model.beta)
        return _Judged(model, certificate)

    def _lengths(self, model: KernelModel) -> Array:
        return self.whole.lengths(model.rows(self.problem))
