"""What the steps over a `Region` share. They minimise J(θ) + R(θ) over Θ."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.norms import Regulariser
from unimkl.problem import Problem
from unimkl.solvers.weights.base import Iterate, State, WeightStep

if TYPE_CHECKING:
    from unimkl.norms.region import Region
    from unimkl.ops.functions import Minimum

# J falls like 1/θ, which a local model follows only by small factors. So while the block-coordinate
# step would change θ's by more than this factor, it is the quicker one.
_FAR = 1.5
PRECISION = 1e-3  #: Of the distance to the optimum: the accuracy that a step's program needs.
_LIFT = 0.1  # of a weight's usual size: what a weight of 0 counts as in the metric


class Proposal(NamedTuple):
    """Feasible weights, and their penalty."""

    theta: Array
    cost: float

    @classmethod
    def of(cls, region: "Region", found: "Minimum", s: Array) -> "Proposal":
        return cls(region.without_noise(found.x, s), found.cost)


class RegionStep(WeightStep[State]):
    """A step for a `WeightSet` or a `WeightPenalty`."""

    def why_not(self, norm: Regulariser, M: int) -> str | None:
        if norm.region(M) is not None:
            return None
        return f"{self.name} needs a WeightSet or a WeightPenalty, not {norm}."

    @staticmethod
    def region_of(problem: Problem) -> "Region":
        region = problem.norm.region(problem.M)
        assert region is not None
        return region


def cost_at(region: "Region", last: Proposal | None, theta: Array) -> float:
    """R(θ), which is known only if a step proposed θ. Otherwise it counts as infinite."""
    if region.function.constant:
        return 0.0
    return last.cost if last is not None and np.array_equal(last.theta, theta) else np.inf


def approach(region: "Region", iterate: Iterate, cost: float) -> Proposal | None:
    """The block-coordinate step, if R(θ) is unknown or θ is far from its right size."""
    if region.function.constant:
        return None
    theta, s = iterate.theta, iterate.s
    found = region.for_lengths(theta * np.sqrt(s))
    near = 1 / _FAR < found.x @ s / (theta @ s) < _FAR
    if not found.feasible or (near and cost < np.inf):
        return None
    return Proposal.of(region, found, s)


def metric(region: "Region", theta: Array, s: Array) -> Array:
    """About s/θ, the Hessian of ½ Σ v²/θ at fixed w, which bounds that of J."""
    return s / (theta + _LIFT * region.units_near(theta))
