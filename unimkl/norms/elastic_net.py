"""A blend of sparse MKL and the plain sum of kernels."""

import numpy as np

from unimkl import ops
from unimkl.arguments import number
from unimkl.arrays import Array, Indices
from unimkl.norms.ball import Ball
from unimkl.norms.base import Norm
from unimkl.ops import Value


class ElasticNet(Norm):
    """‖v‖² = (1 − λ)‖v‖₁² + λ‖v‖₂² for 0 ≤ λ ≤ 1; ‖u‖_*² = min_c c²/(1 − λ) + ‖(u − c)₊‖₂²/λ.

    Kernels with u_m below the threshold c get weight zero, and similar kernels similar weights.

    Args:
        lam: The blend λ, from 0 for sparse MKL to 1 for the plain sum of the kernels.
    """

    def __init__(self, lam: float = 0.5) -> None:
        self.lam = number("lam", lam, 0, 1)

    @property
    def sparse(self) -> bool:
        return self.lam < 1

    def check(self, M: int) -> None:
        """It fits any number of kernels."""

    def __call__(self, v: Value) -> Value:
        if self.lam in (0, 1):
            return ops.pnorm(v, 2 if self.lam else 1)
        return ops.hypot((1 - self.lam) ** 0.5 * ops.pnorm(v, 1), self.lam**0.5 * ops.pnorm(v, 2))

    def dual(self, u: Value) -> Value:
        if self.lam in (0, 1):
            return ops.pnorm(u, 2 if self.lam else np.inf)

        def split_at(c: Value) -> Value:
            excess = ops.pnorm(ops.pos(u - c), 2)
            return ops.hypot(c / (1 - self.lam) ** 0.5, excess / self.lam**0.5)

        return ops.least(split_at, u, self.threshold)

    def threshold(self, u: Array) -> float:
        """The c that attains the dual norm."""
        sums, counts = np.cumsum(np.sort(u)[::-1]), np.arange(1, len(u) + 1)
        return float(np.max((1 - self.lam) * sums / (self.lam + (1 - self.lam) * counts)))

    def update(self, theta: Array, u: Array) -> Array:
        if self.lam == 1:
            return np.ones(len(u))
        v = theta * (u / u.max())
        return v / ((1 - self.lam) * v.sum() + self.lam * v)

    def ball(self, M: int) -> Ball:
        if self.lam == 1:
            return Ball(np.inf, np.ones(M))
        return Ball(1.0, np.full(M, 1 - self.lam), self.lam)

    def restricted(self, kept: Indices) -> Norm:
        return self
