"""The method for linear kernels: Newton's method in w, on a working set that grows."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from unimkl.banks.linear import linear_part
from unimkl.certificate import judge
from unimkl.fits import Separable
from unimkl.fits.envelope import has_envelope
from unimkl.problem import Problem
from unimkl.runtime import solving
from unimkl.solution import Status
from unimkl.solvers import pricing
from unimkl.solvers.method import Attempt, Method
from unimkl.solvers.primal.examples import Examples
from unimkl.solvers.primal.minimiser import MOST_FEATURES, can_sweep
from unimkl.solvers.primal.newton import descend
from unimkl.solvers.primal.start import (
    Checkpoint,
    first_search,
    in_double_precision,
    selecting_ball,
)
from unimkl.solvers.progress import Candidate, Log, Trend
from unimkl.solvers.weights import WeightStep

_FINAL = 0.7  # of tol, which is asked of the working set
_ROUGH = 0.05  # the error at which it shows whether a working set is large enough
_TIGHTENING = 10  # of the accuracy, when the certificate finds more error than the method did
_SETBACKS = 4  # such tightenings, after which it has stalled
# A piecewise loss is curved at only some examples, and Newton's method needs many more of those
# than features. With fewer examples than this for each, SMO is quicker.
_EXAMPLES_PER_FEATURE = 1
_EXAMPLES_PER_FEATURE_WITH_KINKS = 16
_MOST_GRAMS = 2e8  # entries, over all tasks


@dataclass(frozen=True)
class ProximalNewton(Method):
    """`step` moves the weights of those quadratic models that are factorised."""

    step: WeightStep

    name = "proximal-newton"

    def suits(self, problem: Problem) -> bool:
        part = linear_part(problem.bank)
        if part is None or not has_envelope(problem.fit):
            return False
        if not (problem.fit.smooth or problem.norm.has_weight_set(problem.M)):
            return False  # a weight may be infinite, and its block then has no curvature at all
        widest = int(part.groups.sizes.max())
        width = len(part.groups.items)
        if selecting_ball(problem) is not None:
            return _is_tractable(problem, widest, min(pricing.FIRST / problem.M, 1) * width)
        return width < problem.n and _is_tractable(problem, widest, width)

    @solving()
    def run(self, problem: Problem, attempt: Attempt, log: Log) -> Status:
        ball = selecting_ball(problem)
        search = first_search(problem, attempt, log.tol)
        fit = cast(Separable, problem.fit)
        trend = Trend(problem.baseline)
        accuracy = _FINAL * log.tol
        may_grow = search.theta is None and len(search.design.kernels) < problem.M
        setbacks = 0
        for _ in range(attempt.steps):
            rough = min(_ROUGH * trend.error, _ROUGH) if may_grow else 0.0
            found, search = descend(problem, search, self.step, max(rough, accuracy))
            if rough > accuracy and found.error > accuracy and not pricing.crowded(found.theta):
                found, search = descend(problem, search, self.step, accuracy)

            theta = np.zeros(problem.M)
            theta[search.design.kernels] = found.theta
            alpha = search.examples.joined(Examples.alpha)
            products = problem.bank.products(fit.feasible(alpha) if fit.violation(alpha) else alpha)
            beta = search.design.beta(found.w, theta, products)
            certificate = judge(problem, products, theta, beta)
            memory = Checkpoint.after(attempt.memory, problem, search, products.forms, theta)
            log.add(Candidate(products.alpha, theta, beta, certificate, products, memory=memory))
            trend = trend.after(certificate)
            if certificate.error <= log.tol:
                return Status.OPTIMAL
            if status := trend.reason_to_stop(products):
                return status

            held = len(search.design.kernels)
            search = memory.enlarged(ball)
            design = search.design
            if not _is_tractable(problem, design.groups.sizes.max(), design.width):
                return Status.STALLED
            may_grow = len(design.kernels) > held
            if not may_grow and (found.error <= accuracy or rough <= accuracy):
                setbacks += 1
                if setbacks > _SETBACKS or found.error > log.tol:
                    return Status.STALLED
                accuracy /= _TIGHTENING
                if setbacks > 1 and search.design.precision is np.float32:
                    search = in_double_precision(search, fit)
                elif search.hessian is not None and not search.hessian.sampled:
                    search = replace(search, hessian=None)
        return Status.MAX_ITER


def _is_tractable(problem: Problem, widest: int, width: float) -> bool:
    """For a working set of `width` features, whose largest kernel has `widest`."""
    fit = cast(Separable, problem.fit)
    piecewise = not (fit.least_squares or fit.loss.states_slopes)
    needed = _EXAMPLES_PER_FEATURE if fit.smooth else _EXAMPLES_PER_FEATURE_WITH_KINKS
    if piecewise and problem.n < needed * width:
        return False
    grams = 1 if fit.shares_curvature else fit.shape[0]
    return can_sweep(problem, widest) or (
        width <= MOST_FEATURES and grams * width**2 <= _MOST_GRAMS
    )
