"""Algorithm 1 of Kloft's thesis, and its wrapper, in plain NumPy.

For fixed weights θ, the dual of a machine with the kernel K_θ = Σ θ_m K_m is

    max  Σ_i (y_i α_i − ½ c_i α_i² − e |α_i|) − ½ α'K_θα,     lower ≤ α ≤ upper,  Σα fixed.

The wrapper solves that, updates θ in closed form, and repeats. Algorithm 1 updates θ after every
few SMO steps, which it can afford because it keeps every K_mα up to date. The thesis stops when the
objective no longer changes. That is no proof, so here the caller stops, by the duality gap.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array

FLOOR = 1e-12  # of the largest weight; one that reached zero could never grow again
FLAT = 1e-12  # of the largest diagonal entry; it stands in for the zero curvature of equal rows


class Dual(NamedTuple):
    """One task's terms in the formula above. The sum of α is fixed if there is an `intercept`."""

    y: Array
    c: Array
    e: float
    lower: Array
    upper: Array
    intercept: bool


def mkl(
    K: Array, duals: list[Dual], alpha: Array, p: float, updates: int, steps: int, tolerance: float
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield (α, θ, b) before each update of θ, from a feasible α with a row for each task.

    SMO takes at most `steps` steps in between: a few for Algorithm 1, and very many for the
    wrapper.
    """
    q = 2 / (1 + 1 / p)
    theta = np.full(len(K), len(K) ** (-1 / p))
    alpha = alpha.copy()
    products = np.einsum("mij,tj->tmi", K, alpha)
    for _ in range(updates):
        b = [
            smo(K, theta, *task, steps, tolerance)
            for task in zip(duals, alpha, products, strict=True)
        ]
        yield alpha.copy(), theta, np.array(b)

        forms = np.einsum("tmi,ti->m", products, alpha)
        v = theta * np.sqrt(np.maximum(forms, 0))  # the lengths ‖w_m‖
        if v.any():
            theta = (v / np.linalg.norm(v, q)) ** (2 - q)  # Eq. 4
            theta = np.maximum(theta, FLOOR * theta.max())


def smo(
    K: Array, theta: Array, dual: Dual, alpha: Array, products: Array, steps: int, tolerance: float
) -> float:
    """Improve α and its `products` K_mα in place, and return the intercept."""
    y, c, e, lower, upper, intercept = dual
    flat = FLAT * (theta @ K.diagonal(axis1=1, axis2=2)).max() + np.finfo(float).tiny
    for step in range(steps + 1):
        slope = y - c * alpha - theta @ products
        rise = np.where(alpha < upper, slope - np.where(alpha >= 0, e, -e), -np.inf)
        fall = np.where(alpha > lower, slope - np.where(alpha > 0, e, -e), np.inf)
        i, j = rise.argmax(), fall.argmin()  # the pair that most violates optimality

        # With an intercept the pair moves together. Without, the worse of the two moves alone.
        alone = {i: 1} if rise[i] > -fall[j] else {j: -1}
        moves = {i: 1, j: -1} if intercept else alone
        gain = rise[i] - fall[j] if intercept else max(rise[i], -fall[j])
        if gain <= (tolerance if step else 0) or step == steps:
            break

        index, signs = np.array(list(moves)), np.array(list(moves.values()))
        curvature = theta @ (K[:, index[:, None], index] @ signs @ signs) + c[index].sum()
        ends = np.where(signs > 0, upper[index], lower[index])
        if e > 0:  # the slope changes at zero, so a step stops there
            ends = np.where(signs * alpha[index] < 0, 0, ends)
        room = signs * (ends - alpha[index])
        length = min(gain / max(curvature, flat), room.min())
        alpha[index] = np.where(room == length, ends, alpha[index] + length * signs)
        products += length * (signs @ K[:, index])

    limits = [limit for limit in (rise[i], fall[j]) if np.isfinite(limit)]
    return float(np.mean(limits)) if intercept and limits else 0.0
