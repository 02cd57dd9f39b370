"""Cutting planes on J(θ) over a set Θ, with a proximal term (Kiwiel, 1990).

Every feasible α bounds J from below by a plane, and R needs no bound. The step solves

    min over x ∈ Θ of  (the highest plane at x) + R(x) + ½ λ Σ (s/θ)(x − θ)²,

where θ is the best point so far. λ falls after a step that gained much of what the planes promised,
and rises after one that did harm.
"""

from typing import TYPE_CHECKING, NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from unimkl.arrays import Array
from unimkl.problem import Problem
from unimkl.solvers.weights.base import Iterate
from unimkl.solvers.weights.cutting_plane import kept
from unimkl.solvers.weights.master import Cut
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
    from unimkl.ops.functions import Minimum

_FIRST_DAMPING = 0.5  # at 1 the proximal term bounds the curvature of J
_LEAST_DAMPING = 1e-4
_MOST_DAMPING = 1.0
_DAMPING_SHRINKAGE = 2
_DAMPING_GROWTH = 1.5
_GOOD = 0.5  # of the promised gain, from which λ falls


class Planes(NamedTuple):
    """The cuts, the best point with its bound on J + R, and the last step with its promise."""

    region: "Region"
    cuts: tuple[Cut, ...] = ()
    best: Cut | None = None
    upper: float = np.inf
    last: Proposal | None = None
    promise: float = np.inf
    damping: float = _FIRST_DAMPING


class RegionCuttingPlane(RegionStep[Planes]):
    name = "cutting-plane"
    needs_exact_forms = True

    def init(self, problem: Problem) -> Planes:
        return Planes(self.region_of(problem))

    def step(self, state: Planes, iterate: Iterate) -> tuple[Array, Planes]:
        region = state.region
        inner = iterate.inner
        cut = Cut(iterate.theta, iterate.s * region.allowed, inner.lower, inner.alpha)
        cuts = (*state.cuts, cut)
        cost = cost_at(region, state.last, iterate.theta)
        damping = _adapted(state, inner.lower + cost, inner.upper + cost)
        best = cut if state.best is None or inner.upper + cost <= state.upper else state.best
        upper = min(inner.upper + cost, state.upper)
        if (best is cut or cost == np.inf) and (nearer := approach(region, iterate, cost)):
            return nearer.theta, Planes(region, cuts, best, upper, nearer, np.inf, damping)

        found = _master(region, cuts, best, damping, iterate.tol)
        if not found.feasible:
            return best.x, Planes(region)
        proposal = Proposal.of(region, found, best.s)
        height = max(cut.value - cut.s @ (found.x - cut.x) / 2 for cut in cuts)
        promise = max(upper - height - found.cost, 0)
        cuts = kept(cuts, found.multipliers / found.multipliers.sum())
        return proposal.theta, Planes(region, cuts, best, upper, proposal, promise, damping)

    def distance(self, state: Planes) -> float:
        return np.inf if state.best is None else state.promise / (state.best.x @ state.best.s)


def _adapted(state: Planes, lower: float, upper: float) -> float:
    """λ, after a step to a point where J + R lies between these bounds."""
    if state.promise == np.inf or upper == np.inf:
        return state.damping
    if state.upper - upper >= _GOOD * state.promise:
        return max(state.damping / _DAMPING_SHRINKAGE, _LEAST_DAMPING)
    if lower > state.upper:
        return min(state.damping * _DAMPING_GROWTH, _MOST_DAMPING)
    return state.damping


def _master(
    region: "Region", cuts: tuple[Cut, ...], best: Cut, damping: float, tol: float
) -> "Minimum":
    """Its own variable is the height of the planes above the best value, in units of ‖w‖²/M."""
    from unimkl.ops.functions import Addition

    unit = best.x @ best.s / len(best.x)
    slopes = np.array([cut.s for cut in cuts]) / (2 * unit)
    offsets = np.array([cut.value - best.value + cut.x @ cut.s / 2 for cut in cuts]) / unit
    pull = damping * metric(region, best.x, best.s)

    def program(units: Array) -> Addition:
        rows = sparse.coo_array(-np.column_stack([slopes * units, np.ones(len(cuts))]))
        linear = np.append(-pull * best.x * units, unit)
        cone = clarabel.NonnegativeConeT(len(cuts))
        return Addition(linear, np.diag(pull * units**2), rows, -offsets, [cone])

    return region.minimise(program, region.units_near(best.x), PRECISION * tol)
