"""The data fit of a scalar loss: L(t) = Σ C_i l(t_i, y_i), and L*(−α) = Σ C_i l*(−α_i/C_i, y_i)."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from unimkl.arrays import EPSILON, TINY, Array
from unimkl.fits.base import DataFit, Rounded
from unimkl.fits.task import Task
from unimkl.losses import Loss
from unimkl.parameters import is_built_in
from unimkl.runtime import compiled

_SUM_ROUNDING = 4 * EPSILON  # the error of a sum, relative to the size of its terms


class Separable(DataFit):
    """`domain` holds the two ends of the conjugate's domain, which give alpha's bounds."""

    def __init__(self, loss: Loss, targets: Array, costs: Array, has_intercept: bool) -> None:
        self.loss = loss
        self.targets = targets
        self.costs = costs
        self.has_intercept = has_intercept
        self.total = float(loss.total)
        self.shape = targets.shape
        self.domain = np.empty((2, *targets.shape))
        self.domain[0], self.domain[1] = loss.domain(targets)
        self.upper, self.lower = -costs * np.where(costs > 0, self.domain, 0.0)
        for array in (self.domain, self.lower, self.upper):
            array.flags.writeable = False

    @cached_property
    def baseline(self) -> float:
        return float(self._baselines.sum())

    @property
    def smooth(self) -> bool:
        return self._tasks[0].smooth

    @cached_property
    def tasks(self) -> Sequence[Task]:
        return () if self.loss.why_no_derivatives(self.targets[0]) else self._tasks

    def risk(self, t: Array, error: Array | None) -> Rounded:
        losses = self.loss(t, self.targets)
        value = float(np.vdot(self.costs, losses))
        if error is None or not math.isfinite(value):
            return Rounded(value, 0.0)
        roundoff = np.finfo(np.result_type(losses, 1.0)).eps / 2
        error = error + roundoff * np.abs(t)
        # To first order the errors cancel. At a kink they add up instead, and a large C magnifies
        # them. The second difference of the loss measures that.
        bends = self.loss(t + error, self.targets) + self.loss(t - error, self.targets) - 2 * losses
        return Rounded(value, float(np.vdot(self.costs, np.abs(bends) + roundoff * np.abs(losses))))

    def gain(self, alpha: Array) -> Rounded:
        terms = -self.costs * self.loss.conjugate(self.slopes(alpha), self.targets)
        if not alpha.any():
            return Rounded(float(terms.sum()), 0.0)
        magnitude = float(np.abs(terms).sum())
        if not (self.loss.quadratic or is_built_in(self.loss)):
            magnitude += float(self.costs[alpha != 0].sum())  # a user's 1 − z loses a tiny z
        return Rounded(float(terms.sum()), _SUM_ROUNDING * magnitude)

    def slopes(self, alpha: Array) -> Array:
        """z = −alpha/C_i, kept inside the conjugate's domain."""
        z = np.divide(-alpha, self.costs, out=np.zeros(self.shape), where=self.costs > 0)
        return np.minimum(np.maximum(z, self.domain[0]), self.domain[1])

    def violation(self, alpha: Array) -> float:
        mass, outside, excess = _distances(alpha, self.lower, self.upper, self.total)
        size = max(mass, self.total, TINY)
        if not self.has_intercept or excess <= _SUM_ROUNDING * size:
            excess = 0.0
        return max(outside, excess) / size

    def feasible(self, alpha: Array) -> Array:
        """Clip alpha to its bounds, and restore its sum by moving those that have room."""
        alpha = np.clip(alpha, self.lower, self.upper)
        if not self.has_intercept:
            return alpha
        missing = self.total - alpha.sum(axis=1, keepdims=True)
        above = self.upper - alpha
        below = alpha - self.lower
        inner = np.minimum(np.minimum(above, below), np.abs(alpha))
        outer = np.minimum(np.where(missing > 0, above, below), np.abs(missing))
        room = np.where(inner.sum(axis=1, keepdims=True) >= np.abs(missing), inner, outer)
        return alpha + missing * (room / np.maximum(room.sum(axis=1, keepdims=True), TINY))

    def start(self, alpha: Array | None) -> Array:
        given = [None] * len(self.targets) if alpha is None else list(alpha)
        return np.array([task.start(own) for task, own in zip(self._tasks, given, strict=True)])

    @cached_property
    def _tasks(self) -> list[Task]:
        # They hold copies, since numba would compile everything again for read-only arrays.
        rows = np.stack([self.targets, self.costs, self.lower, self.upper, *self.domain], axis=1)
        return [
            Task(self.loss, y, costs, lower, upper, low, high, self.has_intercept, float(baseline))
            for (y, costs, lower, upper, low, high), baseline in zip(
                rows, self._baselines, strict=True
            )
        ]

    @cached_property
    def _baselines(self) -> Array:
        """Σ C_i min_t l = −Σ C_i l*(0), for each task.

        An example whose loss has no lower bound contributes its value at t = 0.
        """
        zero = np.zeros(self.shape)
        with np.errstate(all="ignore"):
            least = -self.loss.conjugate(zero.clip(*self.domain), self.targets)
        bounded = (self.domain[0] <= 0) & (self.domain[1] >= 0) & np.isfinite(least)
        if not bounded.all():
            least = np.where(bounded, least, self.loss(zero, self.targets))
        return (self.costs * least).sum(axis=1)


@compiled
def _distances(
    alpha: Array, lower: Array, upper: Array, total: float
) -> tuple[float, float, float]:
    """‖alpha‖₁, and its distances from its bounds and from its sum."""
    mass = outside = excess = 0.0
    for t in range(len(alpha)):
        own = -total
        for i, a in enumerate(alpha[t]):
            mass += abs(a)
            own += a
            outside += max(lower[t, i] - a, a - upper[t, i], 0.0)
        excess += abs(own)
    return mass, outside, excess
