"""One task of a separable data fit: a dual variable for each example, each in an interval.

Example i adds the concave term g(α) = −C_i l*(−α/C_i) to the dual, whose slope is l*′.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.fits.balance import balance
from unimkl.losses import Loss
from unimkl.runtime import compiled

# g may be infinitely steep at a bound. A start keeps the first of these shares of the interval away
# from such a barrier, or the second if it is warm, and a step goes `_TO_THE_BARRIER` of the way.
_COLD_INSET = 0.1
_WARM_INSET = 1e-14
_TO_THE_BARRIER = 0.95
_ANCHOR_INSETS = np.logspace(-1, -13, 7)  # tried in turn, until alpha can still have its sum
_HUGE = 1e60  # stands in for an infinite bound, and has a finite square
_ROUNDING = 1e-13  # relative errors in alpha up to this are taken for rounding
_AMPLE = 2  # times the excess that the inner variables must hold, to absorb it alone


class DualTerm(NamedTuple):
    """g about `alpha`.

    Attributes:
        gains: Its values.
        rise: Its slope if alpha_i rises; −∞ at the upper bound.
        fall: Its slope if alpha_i falls; ∞ at the lower bound.
        slope: A finite slope, without the part that is due to the kink.
        curvature: −g″.
        kink: The weight of the term −|α| in g.
    """

    alpha: Array
    gains: Array
    rise: Array
    fall: Array
    slope: Array
    curvature: Array
    kink: float = 0.0


class LocalQuadratic(NamedTuple):
    """A quadratic that stands in for g, less its kink, between two bounds."""

    slope: Array
    curvature: Array
    lower: Array
    upper: Array


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """Maximise Σ g(α) − ½α'Kα over `lower` ≤ α ≤ `upper`.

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

    @property
    @abstractmethod
    def smooth(self) -> bool:
        """Whether g is curved throughout."""

    @property
    @abstractmethod
    def quadratic(self) -> bool:
        """Whether each `piece` is exact."""

    @property
    @abstractmethod
    def barriers(self) -> tuple[Array, Array]:
        """Where g may be infinitely steep: at the lower bound, and at the upper."""

    @property
    def restricted(self) -> bool:
        """Whether some predictions are not allowed."""
        return False

    @abstractmethod
    def losses(self, t: Array) -> Array:
        """C_i l(t_i)."""

    @abstractmethod
    def expand(self, alpha: Array, margin: float, near: DualTerm | None) -> DualTerm:
        """With a `margin`, the slopes aim that far to the cheap side of each kink of the loss."""

    @abstractmethod
    def piece(self, about: DualTerm, t: Array, index: Indices) -> LocalQuadratic:
        """For these examples, on the side to which their predictions t draw them."""

    @cached_property
    def inverse_costs(self) -> Array:
        return 1 / np.where(self.costs > 0, self.costs, np.inf)

    @cached_property
    def anchor(self) -> Array:
        """A feasible point, towards which alpha can be drawn without meeting a barrier."""
        even = self.loss.total * self.costs / self.costs.sum()
        from_below = (self.barriers[0] & (even <= self.lower) & (self.costs > 0)).any()
        from_above = (self.barriers[1] & (even >= self.upper) & (self.costs > 0)).any()
        if from_below == from_above and ((self.lower <= even) & (even <= self.upper)).all():
            return even
        for inset in _ANCHOR_INSETS:
            lower, upper = self._inset(inset)
            if not self.has_intercept or lower.sum() <= self.loss.total <= upper.sum():
                break
        alpha = even.clip(lower, upper)
        if not self.has_intercept:
            return alpha
        excess = np.array([alpha.sum() - self.loss.total])
        ones = np.ones((len(alpha), 1))
        return alpha + balance(
            ones, excess, lower - alpha, upper - alpha, self.costs, float(np.abs(alpha).sum())
        )

    def start(self, alpha: Array | None) -> Array:
        """A feasible point near `alpha`."""
        if alpha is None:
            alpha = self.anchor.clip(*self._inset(_COLD_INSET))
        else:
            alpha = alpha.clip(*self._inset(_WARM_INSET))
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
        within = _ROUNDING if self.quadratic and not self.smooth else 0.0
        return _snap(alpha.copy(), lower, upper, within, excess)

    def reach(self, alpha: Array, index: Indices | slice) -> tuple[Array, Array]:
        """The finite bounds within which one step may move these variables."""
        lower = np.maximum(self.lower[index], -_HUGE)
        upper = np.minimum(self.upper[index], _HUGE)
        if self.quadratic:
            return lower, upper
        return (
            np.where(self.barriers[0][index], alpha - _TO_THE_BARRIER * (alpha - lower), lower),
            np.where(self.barriers[1][index], alpha + _TO_THE_BARRIER * (upper - alpha), upper),
        )

    def _inset(self, share: float) -> tuple[Array, Array]:
        if self.quadratic:
            return self.lower, self.upper
        room = share * np.minimum(self.upper - self.lower, self.costs)
        below, above = self.barriers
        return self.lower + np.where(below, room, 0), self.upper - np.where(above, room, 0)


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
