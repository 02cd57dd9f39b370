"""The proximal Newton method on J(θ) + R(θ) over a set Θ (Lee, Sun and Saunders, 2014).

Only J is replaced by its second-order model. With d = x − θ, the step solves the cone program

    min over x ∈ Θ of  −s'd/2 + ½ d'(W'W + λ diag(s/θ))d + R(x),

where W'W is the Hessian of J. The damping λ grows whenever J + R rises.
"""

from typing import TYPE_CHECKING, NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from unimkl.arrays import Array
from unimkl.problem import Problem
from unimkl.solvers.weights.base import Iterate
from unimkl.solvers.weights.domain import WeightDomain
from unimkl.solvers.weights.newton import hessian_rows
from unimkl.solvers.weights.over_region import (
    PRECISION,
    Proposal,
    RegionStep,
    approach,
    cost_at,
    metric,
)

if TYPE_CHECKING:
    from unimkl.norms.region import Region

# A failure raises λ, to `_FIRST_DAMPING` at least, until it has reached `_MOST_DAMPING`. A success
# lowers it.
_DAMPING_GROWTH = 4
_DAMPING_SHRINKAGE = 3
_FIRST_DAMPING = 0.03
_MOST_DAMPING = 1e4
_SLACK_DAMPING = 0.03  # times the relative slack: the least λ, since W'W may be singular
_NOISE = 1e-11  # a relative rise that may be the cone solver's error in R
# J rises like 1/θ as a useful kernel's weight vanishes, which a quadratic model misses. So a weight
# keeps `_KEPT` of itself until the relative slack is below `_SETTLED`.
_KEPT = 0.2
_SETTLED = 0.1


class WeightModel(NamedTuple):
    """J about `centre`, where the forms are `s` and J + R is at most `limit`."""

    centre: Proposal
    s: Array
    hessian: Array
    slack: float
    limit: float


class Descent(NamedTuple):
    """The last model, the step from it, and that step's damping."""

    region: "Region"
    hessian_rows: int
    model: WeightModel | None = None
    last: Proposal | None = None
    damping: float = 0.0


class RegionNewton(RegionStep[Descent]):
    name = "newton"

    def init(self, problem: Problem) -> Descent:
        return Descent(self.region_of(problem), hessian_rows(problem))

    def init_without_examples(self, domain: WeightDomain) -> Descent:
        assert domain.region is not None
        return Descent(domain.region, 0)

    def step(self, state: Descent, iterate: Iterate) -> tuple[Array, Descent]:
        region, model = state.region, state.model
        cost = cost_at(region, state.last, iterate.theta)
        rose = model is not None and model.limit < iterate.inner.lower + cost < np.inf
        if model is not None and rose and state.damping < _MOST_DAMPING:
            damping = max(_DAMPING_GROWTH * state.damping, _FIRST_DAMPING)
        elif nearer := approach(region, iterate, cost):
            return nearer.theta, state._replace(model=None, last=nearer)
        else:
            model = _model(state, iterate, cost)
            damping = state.damping / _DAMPING_SHRINKAGE
        proposal = _minimiser(region, model, damping + _SLACK_DAMPING * model.slack)
        return proposal.theta, state._replace(model=model, last=proposal, damping=damping)


def _model(state: Descent, iterate: Iterate, cost: float) -> WeightModel:
    theta, s = iterate.theta, iterate.s
    upper = iterate.inner.upper
    slack = min(2 * state.region.slack(theta, np.sqrt(s)) / (theta @ s), 1.0)
    W = iterate.hessian_factor(state.hessian_rows, slack)
    limit = upper + cost + _NOISE * (abs(upper) + abs(cost))
    return WeightModel(Proposal(theta, cost), s, W.T @ W, slack, limit)


def _minimiser(region: "Region", model: WeightModel, damping: float) -> Proposal:
    from unimkl.ops.functions import Addition

    theta, s = model.centre.theta, model.s
    H = model.hessian + np.diag(damping * metric(region, theta, s))
    H = H * np.outer(region.allowed, region.allowed)

    def quadratic(units: Array) -> Addition:
        terms = Addition(-(s * region.allowed / 2 + H @ theta) * units, H * np.outer(units, units))
        if model.slack < _SETTLED:
            return terms
        rows = -sparse.eye_array(len(s), format="coo")
        cone = clarabel.NonnegativeConeT(len(s))
        return terms._replace(rows=rows, b=-_KEPT * theta / units, cones=[cone])

    found = region.minimise(quadratic, region.units_near(theta), PRECISION * model.slack)
    return Proposal.of(region, found, s) if found.feasible else model.centre
