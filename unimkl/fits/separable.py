"""The data fit of a scalar loss: L(t) = Σ C_i l(t_i, y_i), and L*(−α) = Σ C_i l*(−α_i/C_i, y_i)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from unimkl.arrays import TINY, Array
from unimkl.fits.balance import gentle_balance
from unimkl.fits.base import SUM_ROUNDING, KnownDomain, Rounded, Scale, Term
from unimkl.fits.closed_form import ClosedForm
from unimkl.fits.piecewise import Piecewise
from unimkl.fits.task import Task
from unimkl.fits.unpenalised import Unpenalised
from unimkl.losses import Loss
from unimkl.parameters import is_built_in

if TYPE_CHECKING:
    import cvxpy as cp


class Separable(KnownDomain):
    """`targets` has the shape (T, n), and a further axis if the loss has `y_columns`.

    `domain` holds the two ends of the conjugate's domain, which give alpha's bounds.
    """

    def __init__(self, loss: Loss, targets: Array, costs: Array, unpenalised: Unpenalised) -> None:
        self.loss = loss
        self.targets = targets
        self.costs = costs
        self.unpenalised = unpenalised
        self.total = float(loss.total)
        self.domain = np.empty((2, *costs.shape))
        self.domain[0], self.domain[1] = loss.domain(targets)
        self.upper, self.lower = -costs * np.where(costs > 0, self.domain, 0.0)
        for array in (self.targets, self.costs, self.domain, self.lower, self.upper):
            array.flags.writeable = False

    def __reduce__(self) -> tuple[type, tuple[Loss, Array, Array, Unpenalised]]:
        return Separable, (self.loss, self.targets, self.costs, self.unpenalised)

    def on(self, rows: slice) -> "Separable":
        """The terms of some examples."""
        if rows == slice(0, self.shape[1]):
            return self
        unpenalised = replace(self.unpenalised, basis=self.unpenalised.basis[rows])
        return Separable(
            self.loss, self.targets[:, rows].copy(), self.costs[:, rows].copy(), unpenalised
        )

    @cached_property
    def baseline(self) -> float:
        return float(self._baselines.sum())

    @cached_property
    def smooth(self) -> bool:
        return self._task(0).smooth

    @cached_property
    def least_squares(self) -> bool:
        """Whether L is itself a quadratic, so that one linear system gives the inner solution."""
        loss = self.loss
        closed = loss.quadratic and loss.states_derivatives and not loss.kink
        return closed and bool(np.isinf(self.domain).all()) and self.smooth

    @cached_property
    def shares_curvature(self) -> bool:
        """Whether all the tasks have one Hessian, wherever their predictions are."""
        if not self.least_squares:
            return False
        curvature = self.costs / self.loss.derivatives(np.zeros(self.shape), self.targets)[1]
        return bool((curvature == curvature[0]).all())

    @property
    def as_least_squares(self) -> tuple[Array, Array]:
        """y and D with L(t) = ½ Σ D(t − y)² + `baseline`, if it `shares_curvature`."""
        y, inverse = self.loss.derivatives(np.zeros(self.shape), self.targets)
        curvature = self.costs[0] / np.broadcast_to(inverse, self.shape)[0]
        return np.broadcast_to(y, self.shape), curvature

    @cached_property
    @np.errstate(all="ignore")
    def scale(self) -> Scale:
        """That of the targets, if they are what the predictions should be near."""
        used = self.costs > 0
        y = self.targets.reshape(*self.shape, -1)[..., 0]
        centres = np.zeros(len(y))
        if self.loss.targets == "real" and (self._losses(y) > self._losses(np.zeros_like(y))).any():
            return super().scale
        if self.loss.targets == "real" and self.has_intercept:
            centres = np.nanmedian(np.where(used, y, np.nan), axis=1)
        return Scale(centres, np.where(used, y - centres[:, None], 0.0))

    @cached_property
    @np.errstate(all="ignore")
    def stiffness(self) -> float:
        """The loss's typical slope over the targets' typical distance."""
        spread = self.scale.spread
        middle = np.broadcast_to(self.scale.centres[:, None], self.shape)
        rise = self._losses(middle + spread) - self._losses(middle - spread)
        mean = float(np.mean(np.abs(self.costs * rise)[self.costs > 0])) / (2 * spread**2)
        return mean if 0 < mean < np.inf else super().stiffness

    @np.errstate(over="ignore")
    def risk(self, t: Array, error: Array | None) -> Rounded:
        losses = self._losses(t)
        value = float(np.vdot(self.costs, losses))
        if error is None or not math.isfinite(value):
            return Rounded(value, 0.0)
        roundoff = np.finfo(np.result_type(losses, 1.0)).eps / 2
        error = error + roundoff * np.abs(t)
        # To first order the errors cancel. At a kink they add up instead, and a large C magnifies
        # them. The second difference of the loss measures that.
        bends = self._losses(t + error) + self._losses(t - error) - 2 * losses
        return Rounded(value, float(np.vdot(self.costs, np.abs(bends) + roundoff * np.abs(losses))))

    def gain(self, alpha: Array) -> Rounded:
        conjugates = self.loss.conjugate(self.slopes(alpha), self.targets)
        terms = -self.costs * np.where(self.costs > 0, conjugates, 0.0)
        if not alpha.any():
            return Rounded(float(terms.sum()), 0.0)
        magnitude = float(np.abs(terms).sum())
        if not (self.loss.quadratic or is_built_in(self.loss)):
            magnitude += float(self.costs[alpha != 0].sum())  # a user's 1 − z loses a tiny z
        return Rounded(float(terms.sum()), SUM_ROUNDING * magnitude)

    def slopes(self, alpha: Array) -> Array:
        """z = −alpha/C_i, kept inside the conjugate's domain."""
        z = np.divide(-alpha, self.costs, out=np.zeros(self.shape), where=self.costs > 0)
        return np.minimum(np.maximum(z, self.domain[0]), self.domain[1])

    def distance(self, alpha: Array) -> float:
        if (self.lower <= alpha).all() and (alpha <= self.upper).all():
            return 0.0
        return float(np.maximum(np.maximum(self.lower - alpha, alpha - self.upper), 0).sum())

    def feasible(self, alpha: Array) -> Array:
        """Clip alpha to its bounds, and restore its sums by moving those that have room."""
        alpha = np.clip(alpha, self.lower, self.upper)
        if self.unpenalised.rank:
            return np.array([self._balanced(k, own) for k, own in enumerate(alpha)])
        if not self.has_intercept:
            return alpha
        missing = self.total - alpha.sum(axis=1, keepdims=True)
        above = self.upper - alpha
        below = alpha - self.lower
        inner = np.minimum(np.minimum(above, below), np.abs(alpha))
        outer = np.minimum(np.where(missing > 0, above, below), np.abs(missing))
        room = np.where(inner.sum(axis=1, keepdims=True) >= np.abs(missing), inner, outer)
        return alpha + missing * (room / np.maximum(room.sum(axis=1, keepdims=True), TINY))

    def why_not_fast(self) -> str | None:
        if self.loss.states_derivatives:
            return None
        if reason := self.loss.why_no_derivatives(self.targets[0]):
            return f'The formula cannot be differentiated: {reason}. Use method="cvxpy-dual".'
        return None

    def start(self, alpha: Array | None) -> Array:
        given = [None] * len(self.targets) if alpha is None else list(alpha)
        return np.array([task.start(own) for task, own in zip(self._tasks, given, strict=True)])

    @cached_property
    def has_tasks(self) -> bool:
        return not (self.unpenalised.rank or self.why_not_fast())

    @property
    def tasks(self) -> Sequence[Task]:
        return self._tasks if self.has_tasks else ()

    @cached_property
    def relaxed(self) -> "Separable | None":
        if not self.unpenalised.rank:
            return None
        plain = Unpenalised.plain(self.shape[1], self.has_intercept)
        return Separable(self.loss, self.targets, self.costs, plain)

    def why_no_program(self) -> str | None:
        if is_built_in(self.loss) or self.loss.is_disciplined(self.targets[0]):
            return None
        return f"cvxpy cannot prove {self.loss} convex by its DCP rules. Use method='auto'."

    def risk_term(self, t: "cp.Expression") -> Term:
        used = self.costs > 0
        return Term(self.costs[used] @ self.loss(t, self.targets[used]))

    def gain_term(self, z: "cp.Expression") -> Term:
        used = self.costs > 0
        bounds = []
        for sign, ends in zip((-1, 1), self.domain[:, used], strict=True):
            if (finite := np.flatnonzero(np.isfinite(ends))).size:
                bounds.append(sign * z[finite] <= sign * ends[finite])
        return Term(-self.costs[used] @ self.loss.conjugate(z, self.targets[used]), bounds)

    def _losses(self, t: Array) -> Array:
        losses = self.loss(t, self.targets)
        return losses if self._all_count else np.where(self.costs > 0, losses, 0.0)

    @cached_property
    def _all_count(self) -> bool:
        return bool(self.costs.all())

    def _balanced(self, k: int, alpha: Array) -> Array:
        """Task k's alpha, with Z'alpha restored."""
        lower, upper = self.lower[k], self.upper[k]
        room = np.minimum(np.minimum(upper - alpha, alpha - lower), np.abs(alpha))
        if not self.why_not_fast():
            lower, upper = self._tasks[k].reach(alpha, slice(None))
        Z = self.unpenalised.active_columns
        excess = self.imbalance(alpha[None])[0, self.unpenalised.active]
        change = gentle_balance(
            Z, excess, lower - alpha, upper - alpha, room, float(np.abs(alpha).sum())
        )
        return np.clip(alpha + change, lower, upper)

    @cached_property
    def _tasks(self) -> list[Task]:
        return [self._task(k) for k in range(len(self.costs))]

    def _task(self, k: int) -> Task:
        # It holds copies, since numba would compile everything again for read-only arrays.
        rows = self.targets, self.costs, self.lower, self.upper, *self.domain
        y, costs, lower, upper, low, high = (row[k].copy() for row in rows)
        kind = ClosedForm if self.loss.states_derivatives else Piecewise
        least = float(self._baselines[k])
        return kind(self.loss, y, costs, lower, upper, low, high, self.has_intercept, least)

    @cached_property
    @np.errstate(all="ignore")
    def _baselines(self) -> Array:
        """Σ C_i min_t l = −Σ C_i l*(0), for each task.

        An example whose loss has no lower bound contributes its value at t = 0 or, if that is not
        allowed, at t = 1.
        """
        zero = np.zeros(self.shape)
        least = -self.loss.conjugate(zero.clip(*self.domain), self.targets)
        known = (self.domain[0] <= 0) & (self.domain[1] >= 0) & np.isfinite(least)
        for t in (0.0, 1.0):
            if not known.all():
                least = np.where(known, least, self._losses(zero + t))
                known = np.isfinite(least)
        return (self.costs * np.where(known, least, 0.0)).sum(axis=1)
