"""Kernel weights in coordinates where a norm confines them to the unit ball of ℓp."""

from dataclasses import dataclass

import numpy as np

from unimkl import ops
from unimkl.arrays import Array, Indices


@dataclass(frozen=True, eq=False)
class Ball:
    """1/θ_m = units_g/x_g + ridge with ‖x‖_p ≤ 1, where g is the group of kernel m.

    θ is concave in x, so the optimal objective J is convex in x, as it is in θ. Without `groups`
    each kernel is its own.
    """

    p: float
    units: Array
    ridge: float = 0.0
    groups: Indices | None = None

    def theta(self, x: Array) -> Array:
        """The weights at the point of the boundary in the direction x."""
        x = x / ops.pnorm(x, self.p)
        return self.spread(x / self._divisors(x))

    def best(self, v: Array) -> Array:
        """The weights that minimise Σ v²/θ, for lengths that are not all 0."""
        return self.theta((np.sqrt(self.units) * self.lengths(v)) ** (2 / (self.p + 1)))

    def lengths(self, v: Array) -> Array:
        """Those of the groups."""
        return v if self.groups is None else np.sqrt(self._sums(v**2))

    def point(self, theta: Array) -> Array:
        """The x of these weights. If there is none, a group's are averaged and large ones cut."""
        if self.groups is not None:
            theta = self._sums(theta) / np.bincount(self.groups)
        if not self.ridge:
            return theta * self.units
        return theta * self.units / np.maximum(1 - self.ridge * theta, theta * self.units)

    def pull(self, x: Array, slopes: Array) -> Array:
        """Derivatives in x, from derivatives in θ along the last axis."""
        if not self.ridge:
            return self._sums(slopes) / self.units
        return self._sums(slopes) * (self.units / self._divisors(x) ** 2)

    def bend(self, x: Array) -> Array:
        """−θ''/θ' in each coordinate."""
        return 2 * self.ridge / self._divisors(x)

    def spread(self, values: Array) -> Array:
        """Each kernel's entry of a vector over the groups."""
        return values if self.groups is None else values[self.groups]

    def _divisors(self, x: Array) -> Array:
        return self.units + self.ridge * x if self.ridge else self.units

    def _sums(self, values: Array) -> Array:
        if self.groups is None:
            return values
        sums = np.zeros((len(self.units), *values.shape[:-1]))
        np.add.at(sums, self.groups, values.T)
        return sums.T
