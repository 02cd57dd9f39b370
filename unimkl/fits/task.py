"""One task of a separable data fit: a dual variable for each example, each in an interval."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unimkl.arrays import Array
from unimkl.losses import Loss
from unimkl.runtime import compiled

# A conjugate that is not quadratic may be infinitely steep at its bounds, so a start keeps this
# share of the interval away from them.
_COLD_INSET = 0.1
_WARM_INSET = 1e-14
_ROUNDING = 1e-13  # relative errors in alpha up to this are taken for rounding
_AMPLE = 2  # times the excess that the inner variables must hold, to absorb it alone


@dataclass(frozen=True, eq=False)
class Task:
    """Maximise −Σ costs·l*(−α/costs, y) − ½α'Kα over `lower` ≤ α ≤ `upper`.

    With an intercept, α must also sum to `loss.total`. l* is finite from `low` to `high`.
    """

    loss: Loss
    y: Array
    costs: Array
    lower: Array
    upper: Array
    low: Array
    high: Array
    has_intercept: bool
    baseline: float

    @cached_property
    def smooth(self) -> bool:
        """Whether l* is curved."""
        if not self.loss.quadratic:
            return True
        return bool(np.any(self.loss.derivatives(np.zeros(len(self.y)), self.y)[1]))

    @cached_property
    def inverse_costs(self) -> Array:
        return 1 / np.where(self.costs > 0, self.costs, np.inf)

    @cached_property
    def anchor(self) -> Array:
        """A feasible point."""
        return self.loss.total * self.costs / self.costs.sum()

    def start(self, alpha: Array | None) -> Array:
        """A feasible point near `alpha`."""
        inset = _COLD_INSET if alpha is None else _WARM_INSET
        room = (
            0.0 if self.loss.quadratic else inset * np.minimum(self.upper - self.lower, self.costs)
        )
        alpha = (self.anchor if alpha is None else alpha).clip(self.lower + room, self.upper - room)
        if self.has_intercept:
            alpha = self.balanced(alpha)
        return self.snapped(alpha, self.lower, self.upper, 0.0)

    def balanced(self, alpha: Array) -> Array:
        """Restore the sum by drawing the side that is in excess towards `anchor`."""
        offset = alpha - self.anchor
        excess = offset.sum()
        if abs(excess) <= _ROUNDING * np.abs(alpha).sum():
            return alpha
        side = np.where(offset * excess > 0, offset, 0.0)
        inside = np.where((alpha > self.lower) & (alpha < self.upper), side, 0.0)
        if abs(inside.sum()) > _AMPLE * abs(excess):
            side = inside
        return np.clip(alpha - side * (excess / side.sum()), self.lower, self.upper)

    def snapped(self, alpha: Array, lower: Array, upper: Array, excess: float) -> Array:
        """Some variables, put on any bound that they are within rounding of, less `excess` in sum.

        One that rounding left just off a bound would pass for free, and pin the intercept to an
        end of its optimal interval.
        """
        return _snap(alpha.copy(), lower, upper, 0.0 if self.smooth else _ROUNDING, excess)


@compiled
def conjugate_variables(alpha: Array, costs: Array, low: Array, high: Array) -> Array:
    """z = −alpha/C_i, kept inside the conjugate's domain, for vectors."""
    z = np.empty(len(alpha))
    for i in range(len(z)):
        z[i] = min(max(-alpha[i] / costs[i] if costs[i] > 0 else 0.0, low[i]), high[i])
    return z


@compiled
def _snap(alpha: Array, lower: Array, upper: Array, within: float, excess: float) -> Array:
    largest = 0.0
    for value in alpha:
        largest = max(largest, abs(value))
    most_room = 0.0
    roomiest = 0
    for i in range(len(alpha)):
        for corner in (lower[i], upper[i], 0.0):
            if abs(alpha[i] - corner) <= within * largest:
                alpha[i] = corner
        room = min(alpha[i] - lower[i], upper[i] - alpha[i], abs(alpha[i]))
        if room > most_room:
            most_room = room
            roomiest = i
    if most_room > abs(excess):
        alpha[roomiest] -= excess
    return alpha
