"""ℓq norms of the blocks of w, which are ℓp constraints on the kernel weights."""

import numpy as np
from numpy.typing import ArrayLike

from unimkl import ops
from unimkl.arguments import number
from unimkl.arrays import Array, Indices
from unimkl.norms.ball import Ball
from unimkl.norms.base import Norm
from unimkl.ops import Value

FLOOR = 1e-12  # of u, relative to its largest entry: above q = 2, θ is a negative power of u


class BlockLp(Norm):
    """‖v‖ = ‖dv‖_q for 1 ≤ q ≤ ∞ and positive `weights` d; its dual is ‖u/d‖_q*, 1/q + 1/q* = 1.

    q = 1 is sparse MKL (the group lasso) and q = 2 the plain sum of the kernels. Above 2, weak
    kernels get the larger weights.

    Args:
        q: The exponent of the norm on the block lengths v.
        weights: The factor d of each kernel, or None for ones. A larger one makes it dearer to use.
    """

    def __init__(self, q: float = 4 / 3, weights: ArrayLike | None = None) -> None:
        self.q = number("q", q, 1, np.inf)
        self.weights = None if weights is None else _positive(weights)

    @property
    def p(self) -> float:
        """The exponent of the matching constraint on the kernel weights; negative above q = 2."""
        return -1.0 if self.q == np.inf else np.inf if self.q == 2 else self.q / (2 - self.q)

    @property
    def sparse(self) -> bool:
        return self.q == 1

    def check(self, M: int) -> None:
        if self.weights is not None and len(self.weights) != M:
            raise ValueError(f"the norm has {len(self.weights)} weights, but there are {M} kernels")

    def __call__(self, v: Value) -> Value:
        return ops.pnorm(v if self.weights is None else ops.multiply(v, self.weights), self.q)

    def dual(self, u: Value) -> Value:
        scaled = u if self.weights is None else ops.divide(u, self.weights)
        return ops.pnorm(scaled, conjugate_exponent(self.q))

    def update(self, theta: Array, u: Array) -> Array:
        d = 1.0 if self.weights is None else self.weights
        u = u / u.max()
        if self.q <= 2:
            return primal_step(d * theta * u, self.q) / d**2
        return dual_step(u / d, self.q) / d**2

    def ball(self, M: int) -> Ball | None:
        units = np.ones(M) if self.weights is None else self.weights**2
        return Ball(self.p, units) if self.q <= 2 else None

    def restricted(self, kept: Indices) -> Norm:
        return self if self.weights is None else BlockLp(self.q, self.weights[kept])


class LpWeights(BlockLp):
    """Kernel weights with ‖θ‖_p ≤ 1, for 1 ≤ p ≤ ∞. This is `BlockLp` with q = 2p/(p + 1).

    Args:
        p: At 1 the weights are sparse. They grow more even with p, and at ∞ all are 1.
    """

    p: float = 2.0  # here a parameter, from which q follows

    def __init__(self, p: float = 2.0) -> None:
        self.p = number("p", p, 1, np.inf)
        self.weights = None

    @property
    def q(self) -> float:  # type: ignore[override]
        return 2 / (1 + 1 / self.p)


def conjugate_exponent(q: float) -> float:
    """q*, with 1/q + 1/q* = 1."""
    return np.inf if q == 1 else 1.0 if q == np.inf else q / (q - 1)


def primal_step(v: Array, q: float) -> Array:
    """θ = v / ∇(½‖v‖_q²): Kloft's analytic update, which converges for q ≤ 2."""
    return (v / ops.pnorm(v, q)) ** (2 - q)


def dual_step(u: Array, q: float) -> Array:
    """θ = ∇(½‖u‖_q*²) / u, which converges for q ≥ 2."""
    star = conjugate_exponent(q)
    u = np.maximum(u / u.max(), FLOOR)
    return (u / ops.pnorm(u, star)) ** (star - 2)


def _positive(weights: ArrayLike) -> Array:
    d = np.array(weights, dtype=float)
    if d.ndim != 1 or d.size == 0 or not (np.isfinite(d) & (d > 0)).all():
        raise ValueError(f"weights must be one positive, finite number per kernel, got {d}")
    return d
