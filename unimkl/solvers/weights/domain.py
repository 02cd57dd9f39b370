"""The kernel weights that a regulariser allows, and where among them to start."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.norms import Regulariser
from unimkl.norms.ball import Ball
from unimkl.problem import Problem

if TYPE_CHECKING:
    from unimkl.norms.region import Region

_FLOOR = 1e-14  # relative to the largest weight
# Below this p, weights span many orders of magnitude, and J has narrow valleys.
_NEARLY_SPARSE = 1.2
_STIFFEST = 1e-6  # of its usual size: in a projection, a smaller weight is no harder to move
_LEAST_GUESS = 1e-3  # a warm start lifts smaller weights to this, since they grow only by factors


def floored(theta: Array) -> Array:
    """Multiplicative steps cannot leave zero, so they start just above it."""
    return np.maximum(theta, _FLOOR * theta.max())


class WeightDomain(NamedTuple):
    """The weights of one problem, and their `ball` or `region` if the regulariser has one."""

    norm: Regulariser
    M: int
    ball: Ball | None
    region: "Region | None" = None

    @classmethod
    def of(cls, problem: Problem) -> "WeightDomain":
        return cls.under(problem.norm, problem.M)

    @classmethod
    def under(cls, norm: Regulariser, M: int) -> "WeightDomain":
        return cls(norm, M, norm.ball(M), norm.region(M))

    @property
    def fixed(self) -> bool:
        """Whether there is nothing to learn."""
        if self.ball is None:
            return self.M == 1 and self.region is None
        return self.ball.p == np.inf or len(self.ball.units) == 1

    @property
    def nearly_sparse(self) -> bool:
        return self.norm.sparse or (self.ball is not None and self.ball.p < _NEARLY_SPARSE)

    def normalised(self, theta: Array) -> Array:
        """Allowed weights near these. Small ones move least."""
        if self.region:
            return self.region.nearest(theta, 1 / np.sqrt(theta + _STIFFEST * self.region.units))
        return self.ball.theta(self.ball.point(theta)) if self.ball else theta

    def without_excluded(self, theta: Array) -> Array:
        """Exact zeros where a set allows nothing else, which multiplicative steps cannot give."""
        return np.where(self.region.allowed, theta, 0.0) if self.region else theta

    def start(self, guess: Array | None = None) -> Array:
        """Weights near the guess, or else even ones."""
        if guess is None or not guess.any() or self.fixed:
            if self.region:
                return self.region.even.copy()
            if self.ball is None:
                return self.norm.update(np.ones(self.M), np.ones(self.M))
            return self.ball.theta(np.ones(len(self.ball.units)))
        if self.ball and self.ball.p == 1:
            return self.normalised(guess)
        return self.normalised(np.maximum(guess, _LEAST_GUESS * min(guess.max(), 1)))
