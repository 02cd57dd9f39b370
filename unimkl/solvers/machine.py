"""One task's single-kernel problem at fixed weights: its dual variables and their slopes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks.combined import Combined
from unimkl.problem import Problem, conjugate_variables
from unimkl.runtime import compiled
from unimkl.solvers.box import survey, tidy


class Machine:
    """One task's dual variables, and what the last `assess` learnt about them.

    Attributes:
        outputs: K_theta alpha. The caller sets it whenever theta changes.
        primal, dual: Bounds on the task's share of J(theta).
        form, mass, support: alpha' K_theta alpha, ‖alpha‖₁, and the number of its non-zeros.
        worst: The largest `violation` among the examples that matter to the gap.
        free: Where the dual is smooth in alpha_i; `curvature` is minus its second derivative.
    """

    def __init__(self, problem: Problem, task: int, alpha: Array | None) -> None:
        self.loss, self.has_intercept = problem.loss, problem.fit_intercept
        # Copies, since numba would compile everything again for read-only arrays.
        self.y, self.costs = problem.targets[task].copy(), problem.costs[task].copy()
        self.lower, self.upper = problem.lower[task].copy(), problem.upper[task].copy()
        self.baseline = problem.baselines[task]
        # Bounds whose squares are finite.
        self.floor, self.ceiling = np.maximum(self.lower, -1e60), np.minimum(self.upper, 1e60)
        self.low, self.high = problem.domain[:, task].copy()
        self.divisor = np.where(self.costs > 0, self.costs, np.inf)
        second = self.loss.derivatives(np.zeros(problem.n), self.y)[1]
        self.smooth = not self.loss.quadratic or np.count_nonzero(second) > 0
        self.dust = 0.0 if self.smooth else 1e-13
        self.total_cost = float(self.costs.sum())
        self.anchor = self.loss.total * self.costs / self.total_cost  # a feasible point
        self.alpha = self._feasible(alpha)
        self.outputs = np.zeros(problem.n)
        self.margin = self.ridge = 0.0

    def guard_margin(self, tol: float) -> None:
        """Aim just past each margin when C is so large that rounding across it spoils the gap."""
        hard = self.mass and not self.smooth and self.total_cost > 1e9 * tol * self.mass
        self.margin = 0.02 * tol * abs(self.dual) / self.mass if hard else 0.0

    def guard_convexity(self, kernel: Combined, floor: float) -> None:
        """Rounded kernels are slightly indefinite, and at large C alpha runs off along a negative
        direction. Then start again on K_theta + ridge * I. The certificate still judges K_theta."""
        if self.form >= 0 or self.form >= -1e-3 * (floor or np.abs(self.alpha) @ np.abs(self.y)):
            return
        self.ridge = 2 * (self.ridge - self.form / (self.alpha @ self.alpha))
        self.alpha = self._feasible(None)
        index = np.flatnonzero(self.alpha)
        self.outputs = kernel.apply(index, self.alpha[index])
        self.assess()

    def assess(self) -> None:
        """Update the slopes, the intercept, the bounds and each example's share of the gap."""
        alpha, loss = self.alpha, self.loss
        z = conjugate_variables(alpha, self.costs, self.low, self.high)
        first, second = loss.derivatives(z, self.y)
        outputs, self.curvature = self.outputs, second / self.divisor
        if self.ridge:
            outputs, self.curvature = outputs + self.ridge * alpha, self.curvature + self.ridge
        self.slope, self.kink = first - outputs, max(loss.kink - self.margin, 0.0)
        if self.margin:
            self.slope += self.margin * ((self.lower == 0) * 1.0 - (self.upper == 0))
        self.rise, self.fall, self.free, self.violation, self.intercept = survey(
            alpha, self.lower, self.upper, self.kink, self.slope, self.curvature, self.has_intercept
        )
        f = outputs + self.intercept
        self.gaps, risk, gain, self.form, self.mass, self.support, self.worst = _tally(
            alpha,
            outputs,
            f,
            self.costs,
            loss(f, self.y),
            loss.conjugate(z, self.y),
            self.violation,
        )
        self.primal = self.form / 2 + risk + loss.total * self.intercept - self.baseline
        self.dual = gain - self.form / 2 - self.baseline

    def model(self, index: Indices) -> tuple[Array, Array, Array, Array, Array]:
        """The curvature, slope, alpha and bounds of a quadratic model of the dual."""
        alpha, lower, upper = self.alpha[index], self.floor[index], self.ceiling[index]
        if not self.loss.quadratic:  # the model knows nothing of a barrier at the bounds
            lower, upper = alpha - 0.95 * (alpha - lower), alpha + 0.95 * (upper - alpha)
        return self.curvature[index], self.slope[index] - self.intercept, alpha, lower, upper

    def accept(
        self, kernel: Combined, index: Indices, new: Array, form: Callable[[Array], Any]
    ) -> None:
        """Move to a maximiser of the `model`. `form(d)` is d'K_theta d on these examples."""
        old = self.alpha[index]
        excess = (_sum_after(self.alpha, old, new) - self.loss.total) * self.has_intercept
        tidy(new, self.lower[index], self.upper[index], self.dust, excess)
        if not self.loss.quadratic:
            new = self._backtrack(index, new - old, form(new - old))
        moved = (change := new - old).nonzero()[0]
        self.outputs += kernel.apply(index[moved], change[moved])
        self.alpha[index] = new

    def _backtrack(self, index: Indices, change: Array, square: float) -> Array:
        old, costs, y = self.alpha[index], self.costs[index], self.y[index]
        low, high = self.low[index], self.high[index]
        linear = change @ (self.outputs[index] + self.ridge * old + self.intercept)
        square += self.ridge * float(change @ change)

        def cost(step: float) -> float:
            z = conjugate_variables(old + step * change, costs, low, high)
            return costs @ self.loss.conjugate(z, y) + step * linear + step**2 * square / 2

        start = cost(0.0)
        steps = (step for step in 0.5 ** np.arange(30) if cost(step) <= start + 1e-14 * abs(start))
        return old + next(steps, 0.0) * change

    def _feasible(self, alpha: Array | None) -> Array:
        """A feasible point near `alpha`, strictly inside the bounds if they may be barriers."""
        inset = 0.0 if self.loss.quadratic else 0.1 if alpha is None else 1e-14
        inset = inset * np.minimum(self.upper - self.lower, self.costs)
        alpha = (self.anchor if alpha is None else alpha).clip(
            self.lower + inset, self.upper - inset
        )
        alpha = self.balanced(alpha) if self.has_intercept else alpha
        tidy(alpha, self.lower, self.upper, self.dust, 0.0)
        return alpha

    def balanced(self, alpha: Array) -> Array:
        """Restore the sum by drawing the side that is in excess towards `anchor`."""
        offset = alpha - self.anchor
        excess = offset.sum()
        if abs(excess) <= 1e-13 * np.abs(alpha).sum():
            return alpha
        side = offset * (offset * excess > 0)
        inside = side * ((alpha > self.lower) & (alpha < self.upper))
        side = inside if abs(inside.sum()) > 2 * abs(excess) else side
        return np.clip(alpha - side * (excess / side.sum()), self.lower, self.upper)


@compiled
def _sum_after(alpha: Array, old: Array, new: Array) -> float:
    total = 0.0
    for a in alpha:
        total += a
    for i in range(len(new)):
        total += new[i] - old[i]
    return total


@compiled
def _tally(
    alpha: Array, outputs: Array, f: Array, costs: Array,
    losses: Array, conjugates: Array, violation: Array,
) -> tuple[Array, float, float, float, float, int, float]:  # fmt: skip
    """Each example's gap, the loss terms of (P) and (D), and four attributes of `Machine`."""
    gaps, support = np.empty(len(alpha)), 0
    risk = gain = form = mass = total = worst = 0.0
    for i, a in enumerate(alpha):
        gaps[i] = costs[i] * (losses[i] + conjugates[i]) + a * f[i]
        risk, gain = risk + costs[i] * losses[i], gain - costs[i] * conjugates[i]
        form, mass, total = form + a * outputs[i], mass + abs(a), total + gaps[i]
        support += a != 0
    for i in range(len(alpha)):
        if gaps[i] >= 0.1 * total / len(alpha):
            worst = max(worst, violation[i])
    return gaps, risk, gain, form, mass, support, worst
