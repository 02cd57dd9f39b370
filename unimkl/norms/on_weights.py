"""Regularisers that are stated on the kernel weights θ, and not on w."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

import numpy as np

from unimkl.arrays import TINY, Array
from unimkl.norms.regulariser import FAINT, ConicTerm, Regulariser
from unimkl.ops import Value

if TYPE_CHECKING:
    from unimkl.norms.region import Region
    from unimkl.ops.statements import Stated

Function = Callable[[Value], Value]

# A weight below `FAINT` is lifted to that for the block-coordinate step, or a dropped kernel could
# never return. Unless it then grows this many times, it takes only the lifted weight's factor.
_STILL_FAINT = 10
_UNSEEN = 1e-5  # of the largest: a kernel with a shorter u says nothing of its own weight


class OnWeights(Regulariser):
    """Ω(v) = min over θ ∈ Θ of ½ Σ v²/θ + R(θ)."""

    _what: str  # its name in messages

    @abstractmethod
    def stated(self, M: int) -> "Stated":
        """R and the constraints, at a new cvxpy variable θ ≥ 0."""

    def region(self, M: int) -> "Region":
        from unimkl.norms.survey import surveyed
        from unimkl.ops.functions import ConicFunction

        return self._cached(
            ("region", M), lambda own: surveyed(ConicFunction(own.stated(M), own._what)), M
        )

    def check(self, M: int) -> None:
        self.region(M)

    def has_weight_set(self, M: int) -> bool:
        return True

    def omega(self, v: Array) -> float:
        return self.region(len(v)).omega(np.asarray(v, dtype=float))

    def omega_star(self, u: Array) -> float:
        return self.region(len(u)).omega_star(np.asarray(u, dtype=float))

    def slack(self, theta: Array, u: Array) -> float:
        return self.region(len(u)).slack(theta, u)

    def least(self, M: int) -> float:
        return self._cached(("least", M), lambda own: own.omega(np.zeros(M)), M)

    def least_error(self, M: int) -> float:
        region = self.region(M)
        if region.function.constant:
            return 0.0
        return self._cached(("least error", M), lambda _: region.for_forms(np.zeros(M)).width, M)

    def update(self, theta: Array, u: Array) -> Array:
        region = self.region(len(u))
        s = u**2
        faint = FAINT * (theta @ s) / np.maximum(s, theta @ s / region.units_near(theta) + TINY)
        lifted = np.maximum(theta, faint) + TINY
        found = region.for_lengths(lifted * u)
        if not found.feasible:
            return region.nearest(theta, 1 / region.units)
        return np.where(found.x < _STILL_FAINT * faint, found.x * (theta / lifted), found.x)

    def admitted(self, theta: Array, u: Array) -> Array:
        region = self.region(len(u))
        reach = u * np.sqrt(region.even)
        unseen = reach <= _UNSEEN * reach.max()
        if unseen.any():
            theta = np.where(unseen, region.for_lengths(theta * u).x, theta)
        return region.nearest(theta, (reach + _UNSEEN * (reach.max() or 1)) / region.units)

    def lone_weights(self, M: int) -> Array:
        return self.region(M).even.copy()

    def even_weight(self, M: int) -> float:
        return float(self.region(M).even.mean())

    def conic_omega(self, v: Value, gain: float, unit: float) -> ConicTerm:
        import cvxpy as cp

        region = self.region(v.size)
        used = np.flatnonzero(region.allowed)
        size = self.even_weight(v.size)
        theta, penalty, constraints = region.function.restated(unit / size)
        h = cp.Variable(len(used))
        cones = [cp.SOC(h + theta[used], cp.vstack([h - theta[used], 2 * v[used]]))]
        if len(used) < v.size:
            cones.append(v[~region.allowed] == 0)
        return ConicTerm(gain**2 * unit / size / 2 * cp.sum(h) + penalty, [*constraints, *cones])

    def conic_omega_star(self, u: Value, gain: float, unit: float) -> ConicTerm:
        import cvxpy as cp

        region = self.region(u.size)
        used = np.flatnonzero(region.allowed)
        size = self.even_weight(u.size)
        h, value, constraints = region.function.conjugate(gain**2 * unit / 2, unit / size)
        cone = cp.SOC(h[used] + unit, cp.vstack([h[used] - unit, 2 * u[used]]))  # h·unit ≥ u²
        return ConicTerm(value, [*constraints, cone])

    def _fingerprint(self, size: int) -> Hashable:
        return size, self.stated(size).fingerprint()


class WeightSet(OnWeights):
    """Kernel weights in a compact convex set: `WeightSet(lambda theta: [cp.sum(theta) <= 1])`.

    The set is checked when a `Problem` fixes the number of kernels.

    Args:
        constraints: Maps the cvxpy vector θ ≥ 0 to a list of constraints. They may hold variables
            of their own.
    """

    _what = "the weight set"

    def __init__(self, constraints: Function) -> None:
        if not callable(constraints):
            raise ValueError(
                "a WeightSet takes a function, such as lambda theta: [cp.sum(theta) <= 1]"
            )
        self.constraints = constraints

    def stated(self, M: int) -> "Stated":
        import cvxpy as cp

        from unimkl.ops import statements

        theta = cp.Variable(M, name="θ", nonneg=True)
        constraints = statements.constraints(self.constraints, theta, self._what)
        return statements.Stated(theta, cp.Constant(0.0), constraints)


class WeightPenalty(OnWeights):
    """A convex penalty R(θ) in the objective: `WeightPenalty(lambda theta: cp.sum_squares(theta))`.

    Wherever θ is unbounded, R must grow faster than linearly.

    Args:
        penalty: Maps the cvxpy vector θ ≥ 0 to a scalar. Variables of its own are minimised over.
        constraints: As for `WeightSet`, but they need not bound θ.
    """

    _what = "the penalty"

    def __init__(self, penalty: Function, constraints: Function | None = None) -> None:
        if not callable(penalty) or not (constraints is None or callable(constraints)):
            raise ValueError(
                "a WeightPenalty takes functions, such as lambda theta: cp.sum_squares(theta) and "
                "constraints=lambda theta: [cp.sum(theta) <= 1]"
            )
        self.penalty = penalty
        self.constraints = constraints

    def stated(self, M: int) -> "Stated":
        import cvxpy as cp

        from unimkl.ops import statements

        theta = cp.Variable(M, name="θ", nonneg=True)
        stated = statements.scalar(self.penalty, theta, self._what)
        if self.constraints is None:
            return stated
        more = statements.constraints(self.constraints, theta, "constraints=")
        return stated._replace(constraints=stated.constraints + more)
