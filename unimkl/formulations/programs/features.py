"""Explicit features for the kernels, which is what a cone program needs of them.

Features have one row for each (task, example) of positive cost, in the order of
`problem.costs[problem.costs > 0]`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from unimkl.arrays import Array
from unimkl.norms import BlockLp, Regulariser
from unimkl.parameters import has_formula_of
from unimkl.problem import Problem
from unimkl.runtime import has_room, in_time

_ROUNDING = 4 * np.finfo(float).eps  # of the largest eigenvalue: smaller ones are not resolved
_MEMORY = 8e9  # bytes
_BYTES_PER_ENTRY = 200  # of a feature matrix: cvxpy's copies, and the back end's factorisation


class KernelModel(NamedTuple):
    """f = Σ_m theta_m K_m alpha + Z beta, in the shapes that solvers use."""

    alpha: Array
    theta: Array
    beta: Array

    @classmethod
    def from_rows(cls, problem: Problem, alpha: Array, theta: Array, beta: Array) -> "KernelModel":
        """From one alpha for each row of the features."""
        full = np.zeros(problem.fit.shape)
        full[problem.costs > 0] = alpha
        return cls(full, theta, beta.reshape(len(full), -1))

    def rows(self, problem: Problem) -> Array:
        """alpha, for each row of the features."""
        return self.alpha[problem.costs > 0]


@dataclass(frozen=True)
class KernelFeatures:
    """f = Σ_m blocks[m] w_m + plain z + offset + b, regularised by ½‖w‖² + ½‖z‖₂².

    Attributes:
        blocks: A matrix for each kernel, or none if the weights are fixed.
        plain: Features outside the norm.
        offset: A known part of f.
        theta: The weights of the kernels inside `plain` alone, and 0 for the others.
    """

    blocks: tuple[sparse.csc_array, ...] = ()
    plain: sparse.csc_array | None = None
    offset: Array | float = 0.0
    theta: Array | float = 0.0

    def lengths(self, alpha: Array) -> Array:
        """u_m = ‖L_m'α‖, which keeps the digits that √(α'K_mα) loses near zero."""
        return np.array([np.linalg.norm(alpha @ block) for block in self.blocks])


def exact(problem: Problem) -> KernelFeatures:
    """A factor L_m of every kernel K_m = L_m L_m': the problem itself."""
    check_size(*problem.fit.shape, problem.M)
    grams = map(problem.bank.gram, in_time(range(problem.M)))
    return KernelFeatures(tuple(_factor(problem, gram) for gram in grams))


def fixed(problem: Problem, theta: Array) -> KernelFeatures:
    """A factor of K_theta alone: the single-kernel problem, which needs no cone for the norm."""
    theta = np.array(theta, dtype=float)
    if theta.shape != (problem.M,) or not (np.isfinite(theta) & (theta >= 0)).all():
        raise ValueError(f"theta must hold {problem.M} finite weights >= 0, not {theta}.")
    check_size(*problem.fit.shape, 1)
    return KernelFeatures(plain=_factor(problem, weighted_sum(problem, theta)), theta=theta)


def tangent(problem: Problem, model: KernelModel, frozen: Array) -> KernelFeatures:
    """The problem to second order about `model`; solving it is a Newton step.

    Each kernel shrinks to the single feature g_m = K_m α/u_m, the gradient of u_m. What is left
    of it, K_m − g_m g_m', is the curvature of u_m and keeps the model's weight. So does the
    whole of each kernel in the mask `frozen`.
    """
    used = problem.costs > 0
    alpha = model.alpha
    outputs = np.array([(alpha @ problem.bank.gram(m))[used] for m in range(problem.M)])
    forms = outputs @ alpha[used]
    rounding = np.finfo(float).eps * problem.bank.sizes * np.sum(alpha**2)
    slopes = outputs / np.sqrt(np.where((forms > rounding) & ~frozen, forms, np.inf))[:, None]
    kernel = on_rows(problem, weighted_sum(problem, model.theta))
    plain = square_root(kernel - slopes.T * model.theta @ slopes)
    # The factor leaves out what rounding made indefinite. The offset puts its effect back.
    offset = model.theta @ (outputs - slopes * (slopes @ alpha[used])[:, None])
    offset -= plain @ (alpha[used] @ plain)
    blocks = tuple(sparse.csc_array(slope[:, None]) for slope in slopes)
    return KernelFeatures(
        blocks, sparse.csc_array(plain), offset, np.where(frozen, model.theta, 0.0)
    )


def euclidean(norm: Regulariser, M: int) -> bool:
    """Whether the norm fixes the weights, which leaves a program that even OSQP can take."""
    return (M == 1 and norm.region(M) is None) or (has_formula_of(norm, BlockLp) and norm.q == 2)


def check_size(T: int, n: int, kernels: int) -> None:
    """Refuse a program that factors this many kernels for T tasks, if it cannot fit in memory."""
    size = _BYTES_PER_ENTRY * (kernels * T * n**2 + (T * n) ** 2) // 2
    if not has_room(size, _MEMORY):
        raise ValueError(
            f"The cvxpy references would need about {size / 1e9:,.1f} GB of memory for "
            f"n={n}, which is too much. Use the fast solvers: method='auto', with a loss that "
            "they can differentiate."
        )


def square_root(gram: Array) -> Array:
    """A lower triangular L, with as many columns as the rank, and L L' = the PSD part of `gram`.

    Cholesky fails on singular or rounded kernels. Rotating the eigenvectors into a triangle
    halves the nonzeros all the same, and the back end's work per iteration falls to a third.
    """
    values, vectors = np.linalg.eigh(gram)
    kept = values > max(_ROUNDING * values[-1], -values[0], 0)
    if not kept.any():
        return np.zeros((len(gram), 1))
    return linalg.qr((vectors[:, kept] * np.sqrt(values[kept])).T, mode="r")[0].T


def weighted_sum(problem: Problem, theta: Array) -> Array:
    """K_theta."""
    terms = (weight * problem.bank.gram(m) for m, weight in enumerate(theta) if weight)
    return sum(terms, np.zeros((problem.n, problem.n)))


def on_rows(problem: Problem, gram: Array) -> Array:
    """A kernel between the rows of the features; it is zero between different tasks."""
    return linalg.block_diag(*(gram[np.ix_(used, used)] for used in problem.costs > 0))


def unpenalised_columns(problem: Problem) -> Array:
    """The features of beta, flattened. Those of an intercept that is not fitted are zero."""
    return linalg.block_diag(*(problem.fit.unpenalised.columns[used] for used in problem.costs > 0))


def _factor(problem: Problem, gram: Array) -> sparse.csc_array:
    roots = (square_root(gram[np.ix_(used, used)]) for used in problem.costs > 0)
    return sparse.block_diag([sparse.csc_array(root) for root in roots], format="csc")
