"""The kernel weights that a regulariser allows, and where among them to start."""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.norms import Regulariser
from unimkl.norms.ball import Ball
from unimkl.problem import Problem

_FLOOR = 1e-14  # relative to the largest weight
# Below this p, weights span many orders of magnitude, and J has narrow valleys.
_NEARLY_SPARSE = 1.2
_LEAST_GUESS = 1e-3  # a warm start lifts smaller weights to this, since they grow only by factors


def floored(theta: Array) -> Array:
    """Multiplicative steps cannot leave zero, so they start just above it."""
    return np.maximum(theta, _FLOOR * theta.max())


class WeightDomain(NamedTuple):
    """The weights of one problem, and their `ball` if the regulariser has one."""

    norm: Regulariser
    M: int
    ball: Ball | None

    @classmethod
    def of(cls, problem: Problem) -> "WeightDomain":
        return cls(problem.norm, problem.M, problem.norm.ball(problem.M))

    @property
    def fixed(self) -> bool:
        """Whether there is nothing to learn."""
        if self.ball is None:
            return self.M == 1
        return self.ball.p == np.inf or len(self.ball.units) == 1

    @property
    def nearly_sparse(self) -> bool:
        return self.norm.sparse or (self.ball is not None and self.ball.p < _NEARLY_SPARSE)

    def normalised(self, theta: Array) -> Array:
        return self.ball.theta(self.ball.point(theta)) if self.ball else theta

    def start(self, guess: Array | None = None) -> Array:
        """Weights near the guess, or else even ones."""
        if guess is None or not guess.any() or self.fixed:
            if self.ball is None:
                return self.norm.update(np.ones(self.M), np.ones(self.M))
            return self.ball.theta(np.ones(len(self.ball.units)))
        if self.ball and self.ball.p == 1:
            return self.normalised(guess)
        return self.normalised(np.maximum(guess, _LEAST_GUESS * min(guess.max(), 1)))
