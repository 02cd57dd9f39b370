"""Kernel weights as a norm constrains them: where to start, and which to drop."""

import numpy as np

from unimkl.arrays import Array
from unimkl.problem import Problem

_FLOOR = 1e-14  # relative to the largest weight


def floored(theta: Array) -> Array:
    """Multiplicative steps cannot leave zero, so they start just above it."""
    return np.maximum(theta, _FLOOR * theta.max())


class Weights:
    """The weights of one problem, and their `ball` if the norm has one."""

    def __init__(self, problem: Problem) -> None:
        self.norm, self.M = problem.norm, problem.M
        self.ball = ball = self.norm.ball(self.M)
        self.fixed = self.M == 1 if ball is None else ball.p == np.inf or len(ball.units) == 1
        self.nearly_sparse = self.norm.sparse or (ball is not None and ball.p < 1.2)

    def normalised(self, theta: Array) -> Array:
        return self.ball.theta(self.ball.point(theta)) if self.ball else theta

    def start(self, guess: Array | None = None) -> Array:
        ones, ball = np.ones(self.M), self.ball
        if guess is None or not guess.any() or self.fixed:
            return ball.theta(np.ones(len(ball.units))) if ball else self.norm.update(ones, ones)
        if ball and ball.p == 1:
            return self.normalised(guess)
        return self.normalised(np.maximum(guess, 1e-3 * min(guess.max(), 1)))

    def pruned(self, theta: Array, s: Array, tol: float) -> Array | None:
        """theta without the kernels that are on their way to zero, if there are any."""
        if not self.norm.sparse:
            return None
        if ball := self.ball:
            x = ball.point(theta)
            slopes = ball.pull(x, s)
            growth = ball.spread(np.sqrt(ball.pull(0 * x, s) / x.dot(slopes)))
            share = ball.spread(_share(x, slopes))
        else:
            growth = self.norm.update(floored(theta), np.sqrt(s)) / floored(theta)
            share = _share(theta, s)
        # A decay within the tolerance proves nothing, and neither does one below the weight itself.
        inactive = (theta > 0) & (1 - growth > np.maximum(share, 2 * tol)) & (share < share.max())
        return self.normalised(np.where(inactive, 0, theta)) if inactive.any() else None


def _share(x: Array, s: Array) -> Array:
    return x * np.maximum(1 / x.sum(), s / x.dot(s))
