"""Anderson acceleration of the block-coordinate update, in x = log θ.

The update is a fixed-point map g, with residual r = g(x) − x. From the differences Δg and Δr of the
last few steps, the next point is g − Δg·γ, where γ minimises ‖r − Δr·γ‖ (Anderson, 1965; in the
form of Walker and Ni, 2011). A jump that does harm is taken back.
"""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.problem import Problem
from unimkl.solvers.weights.analytic import Start, update
from unimkl.solvers.weights.base import Iterate, WeightStep
from unimkl.solvers.weights.domain import WeightDomain, floored

_MEMORY = 10  # steps
_RANK_CUTOFF = 1e-8  # the differences are nearly dependent close to the optimum
# The longest jump in log θ is a trust region. It grows with each success, and halves on a failure.
_FIRST_RADIUS = 2.0
_LEAST_RADIUS = 0.1
_MOST_RADIUS = 4.0
_RADIUS_GROWTH = 1.2
_LONGEST_FALL = 10  # of a weight that is too small to count for the trust region
# Near p = 1 the update creeps. So the part of the residual that the past does not explain is
# multiplied by a factor, which grows with each success and shrinks on a failure.
_BOOST_GROWTH = 1.3
_BOOST_SHRINKAGE = 4
_MOST_BOOST = 1e4


class History(NamedTuple):
    """The recent values of g and r, and the merits that the next iterate must not both exceed."""

    start: Start
    images: tuple[Array, ...] = ()
    residuals: tuple[Array, ...] = ()
    limits: Array | float = np.inf
    radius: float = _FIRST_RADIUS
    boost: float = 1.0


class Anderson(WeightStep[History]):
    """Block-coordinate descent, accelerated. It takes every regulariser."""

    name = "block-coordinate"

    def init(self, problem: Problem) -> History:
        return self.init_without_examples(WeightDomain.of(problem))

    def init_without_examples(self, domain: WeightDomain) -> History:
        return History(Start(domain, domain.start()))

    def step(self, state: History, iterate: Iterate) -> tuple[Array, History]:
        merits = _merits(state.start, iterate)
        if len(state.images) > 1 and (merits > state.limits).all():
            return np.exp(state.images[-1]), _after_failure(state)

        theta = floored(iterate.theta)
        plain, ceiling = update(state.start, iterate)
        residual = np.log(plain / theta)
        state = state._replace(
            images=(*state.images, np.log(plain))[-_MEMORY:],
            residuals=(*state.residuals, residual)[-_MEMORY:],
            limits=merits + (iterate.inner.upper - iterate.inner.lower),
            radius=min(_RADIUS_GROWTH * state.radius, _MOST_RADIUS),
        )
        if len(state.images) == 1:
            return plain, state

        # Kernels on their way to zero keep a residual for ever; weighting ignores them.
        weight = np.sqrt(np.maximum(theta, plain) * iterate.s / (theta @ iterate.s))
        theta = plain * np.exp(_jump(state, weight))
        if state.start.domain.nearly_sparse:
            state = state._replace(boost=min(_BOOST_GROWTH * state.boost, _MOST_BOOST))
        return state.start.domain.normalised(floored(np.minimum(theta, ceiling))), state


def _jump(state: History, weight: Array) -> Array:
    """The move in log θ beyond the plain update."""
    residual = state.residuals[-1]
    images = np.diff(state.images, axis=0).T
    residuals = np.diff(state.residuals, axis=0).T
    mix = np.linalg.lstsq(weight[:, None] * residuals, weight * residual, rcond=_RANK_CUTOFF)[0]
    jump = (state.boost - 1) * (residual - residuals @ mix) - images @ mix
    if _turns_back(jump, residual, weight):
        jump = state.boost * residual
    jump /= max(1.0, np.abs(jump * weight / weight.max()).max() / state.radius)
    return np.clip(jump, -_LONGEST_FALL, state.radius)


def _turns_back(jump: Array, residual: Array, weight: Array) -> bool:
    """The plain update is a descent direction, so a jump that undoes it heads for no minimum."""
    return bool((jump + residual) @ (weight**2 * residual) < 0)


def _after_failure(state: History) -> History:
    radius = max(state.radius / 2, _LEAST_RADIUS)
    return History(state.start, radius=radius, boost=max(state.boost / _BOOST_SHRINKAGE, 1))


def _merits(start: Start, iterate: Iterate) -> Array:
    """A jump must lower one of these: J on a ball, and otherwise the primal or the gap."""
    if start.domain.ball:
        return np.array([iterate.inner.lower])
    norm = start.domain.norm
    u = np.sqrt(iterate.s)
    half_form = iterate.theta @ iterate.s / 2
    excess = norm.omega(iterate.theta * u) - half_form
    return np.array([iterate.inner.lower + excess, excess + norm.omega_star(u) - half_form])
