"""Weight steps on a problem that is quadratic at fixed weights, where a factorisation solves it.

This is the loop of `solvers.loop` with an exact inner solver, which needs no forecasts and no
certificate: the slack between the norm and its dual is the whole gap.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

import numpy as np

from unimkl.arrays import TINY, Array
from unimkl.banks import Operator, Products
from unimkl.norms import Regulariser
from unimkl.runtime import seconds_left
from unimkl.solvers.inner import InnerResult
from unimkl.solvers.moves import fading, take_step
from unimkl.solvers.weights.base import Iterate, State, WeightStep
from unimkl.solvers.weights.domain import WeightDomain

Coefficients = TypeVar("Coefficients")

_PATIENCE = 10  # steps without a new least error
_PRUNINGS = 5  # attempts to do without the fading kernels
# Random mixtures of the tasks stand in for many: these few for the Hessian of J, and these for the
# first weight steps, of which the last starts within this error.
HESSIAN_SKETCH = 8
_SKETCH = 48
_SKETCH_ERROR = 0.05
_SKETCH_STEPS = 10


@dataclass(frozen=True, eq=False)
class RidgeSolution(Generic[Coefficients]):
    """The optimum J at the weights `theta`.

    Attributes:
        coefficients: What the `Ridge` solves for.
        s: The forms.
        hessian_factor: Gives W such that W'W is the Hessian of J.
        noise: The rounding error to expect in J.
    """

    theta: Array
    coefficients: Coefficients
    s: Array
    J: float
    hessian_factor: Callable[[], Array]
    noise: float = 0.0

    def factor(self, *_: object) -> Array:
        """As a `Curvature` does."""
        return self.hessian_factor()


class Ridge(ABC, Generic[Coefficients]):
    tasks: int

    @abstractmethod
    def mixed(self, combinations: Array) -> "Ridge | None":
        """The problem whose tasks are these combinations, if all have the same Hessian."""

    @abstractmethod
    def solve(self, theta: Array) -> RidgeSolution[Coefficients]:
        """At these weights."""


def best_weights(
    ridge: Ridge[Coefficients],
    step: WeightStep[State],
    domain: WeightDomain,
    theta: Array | None,
    goal: Callable[[float], float],
    steps: int,
    passed: Callable[[RidgeSolution], None] = lambda _: None,
) -> tuple[RidgeSolution[Coefficients], float]:
    """The best solution and its `weight_error`. `goal` gives the error to reach, from the first.

    `passed` is told of each solution that is left for another.
    """
    state = step.init_without_examples(domain)
    start = domain.start(theta)
    if theta is None and not domain.fixed and ridge.tasks > 2 * _SKETCH:
        start = _by_sketch(ridge, step, domain, start)
    found = best = ridge.solve(start)
    error = least = weight_error(domain.norm, found.theta, found.s)
    accuracy = goal(error)
    idle = 0
    prunings = 0
    for _ in range(steps - 1):
        if error <= accuracy:
            gone = fading(domain, found.theta, found.s, accuracy)
            if not gone.any() or prunings >= _PRUNINGS:
                break
            theta = domain.normalised(np.where(gone, 0.0, found.theta))
            prunings += 1
        elif idle >= _PATIENCE or seconds_left() <= 0:
            break
        else:
            move, state = take_step(step, state, domain, _iterate(found, accuracy))
            theta = move.theta
        passed(found)
        found = ridge.solve(theta)
        error = weight_error(domain.norm, found.theta, found.s)
        idle = 0 if error < least or best.J - found.noise > found.J else idle + 1
        if error <= max(least, accuracy):
            best, least = found, error
    return best, least


def _by_sketch(ridge: Ridge, step: WeightStep[State], domain: WeightDomain, theta: Array) -> Array:
    """Better weights to start from, at a fraction of the cost for each step."""
    sketch = ridge.mixed(mixing(_SKETCH, ridge.tasks))
    state = step.init_without_examples(domain)
    for _ in range(_SKETCH_STEPS):
        if sketch is None or seconds_left() <= 0:
            break
        found = sketch.solve(theta)
        move, state = take_step(step, state, domain, _iterate(found, _SKETCH_ERROR))
        theta = move.theta
        if weight_error(domain.norm, found.theta, found.s) <= _SKETCH_ERROR:
            break
    return theta


def weight_error(norm: Regulariser, theta: Array, s: Array) -> float:
    """What the certificate's error would be, if alpha were optimal at these weights."""
    slack = abs(norm.slack(theta, np.sqrt(s)))
    if not slack < np.inf:
        return 2.0  # the limit of the ratio below
    return 2 * slack / max(float(theta @ s) + slack, TINY)


def _iterate(found: RidgeSolution, tol: float) -> Iterate:
    """For a step that was begun without examples."""
    nothing = np.empty((0, 0))
    bounds = found.J - found.noise, found.J + found.noise
    inner = InnerResult(nothing, nothing, nothing, *bounds, found)
    return Iterate(found.theta, found.s, inner, cast(Operator, None), cast(Products, None), tol)


def mixing(count: int, tasks: int) -> Array:
    """At most `count` combinations of the tasks, whose forms sum to about the same."""
    if tasks <= count:
        return np.eye(tasks)
    return np.random.default_rng(0).choice([-1.0, 1.0], (count, tasks)) / count**0.5
