"""Block-coordinate descent: the norm's own update, with safeguarded Anderson acceleration."""

from collections import deque

import numpy as np

from unimkl.arrays import Array
from unimkl.problem import Problem
from unimkl.solvers.step import Iterate, Step
from unimkl.solvers.weights import floored


class Plain(Step):
    """The update as Kloft published it."""

    def __init__(self, problem: Problem, tol: float) -> None:
        super().__init__(problem, tol)
        self.modest = self.weights.start()
        self.ceiling = np.full(problem.M, np.inf)

    def __call__(self, iterate: Iterate) -> Array:
        theta = floored(iterate.theta)
        update = floored(self.problem.norm.update(theta, np.sqrt(iterate.s)))
        if not self.weights.ball:
            # Above q = 2 an optimal weight can be infinite. It grows only while the gap gains.
            share = update * iterate.s / (theta @ iterate.s)
            self.ceiling = np.clip(share * len(theta) * 2 / self.tol, 1, 10)
            self.ceiling *= np.maximum(theta, self.modest)
        return np.minimum(update, self.ceiling)


class Anderson(Plain):
    """Extrapolates the last few plain updates in log theta, and retreats if that did harm."""

    def __init__(self, problem: Problem, tol: float) -> None:
        super().__init__(problem, tol)
        self.pairs: deque[tuple[Array, Array]] = deque(maxlen=10)
        self.limits = np.full(2, np.inf)
        self.reach = 2.0  # the longest jump, in log theta
        self.boost = 1.0  # on the part of the residual that the past does not explain

    def __call__(self, iterate: Iterate) -> Array:
        merits = self._merits(iterate)
        if len(self.pairs) > 1 and (merits > self.limits).all():
            plain = np.exp(self.pairs[-1][0])
            self.pairs.clear()
            self.reach, self.boost = max(self.reach / 2, 0.1), max(self.boost / 4, 1)
            return plain
        self.limits = merits + (iterate.upper - iterate.lower)
        self.reach = min(1.2 * self.reach, 4.0)

        theta, update = floored(iterate.theta), super().__call__(iterate)
        residual = np.log(update / theta)
        self.pairs.append((np.log(update), residual))
        if len(self.pairs) == 1:
            return update
        # Kernels on their way to zero keep a residual for ever; weighting ignores them.
        weight = np.sqrt(np.maximum(theta, update) * iterate.s / (theta @ iterate.s))
        updates, residuals = np.diff(self.pairs, axis=0).transpose(1, 2, 0)
        mix = np.linalg.lstsq(weight[:, None] * residuals, weight * residual, rcond=1e-8)[0]
        jump = (self.boost - 1) * (residual - residuals @ mix) - updates @ mix
        if (jump + residual) @ (weight**2 * residual) < 0:  # it would undo the plain update
            jump = self.boost * residual
        jump /= max(1.0, np.abs(jump * weight / weight.max()).max() / self.reach)
        theta = update * np.exp(np.clip(jump, -10, self.reach))
        if self.weights.nearly_sparse:
            self.boost = min(1.3 * self.boost, 1e4)
            if residual.max() > 3 * np.linalg.norm(weight * residual):
                # A weight near zero would take very long to grow back.
                m = residual.argmax()
                theta[m] = max(theta[m], 0.1 * min(residual[m], 1) * self.modest[m])
        return self.weights.normalised(floored(np.minimum(theta, self.ceiling)))

    def _merits(self, iterate: Iterate) -> Array:
        """A jump must lower one of these: J on a ball, and otherwise the primal or the gap."""
        if self.weights.ball:
            return np.full(2, iterate.lower)
        norm, u, total = self.problem.norm, np.sqrt(iterate.s), iterate.theta @ iterate.s
        excess = (norm(iterate.theta * u) ** 2 - total) / 2
        return np.array([iterate.lower + excess, excess + (norm.dual(u) ** 2 - total) / 2])
