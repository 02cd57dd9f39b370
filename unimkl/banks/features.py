"""Explicit features for kernels of low rank.

On one column, each kernel is factorised as K_m = L_m L_m' by Cholesky's method with greedy pivots.
One orthonormal basis F spans all the L_m, so K_m = F C_m F' with the core C_m = (F'L_m)(F'L_m)'.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks.validation import irregular
from unimkl.kernels import Kernel
from unimkl.kernels.products import squared_norms
from unimkl.runtime import in_time

PRECISION = 1e-13  # of a factorisation, relative to the kernel's diagonal
FEW_VALUES = 32  # up to this many distinct values, each is simply a feature
_RESOLVED = 1e-14  # the least relative eigenvalue of a Gram matrix that is not rounding


class FeatureGroup(NamedTuple):
    """Kernels that share the features `values[codes]`, with a core each.

    A core may be a vector, for a diagonal, or cover only the first few features.
    """

    values: Array
    codes: Indices | slice
    cores: Sequence[Array]
    peaks: Array


def explicit(A: Array, count: int) -> FeatureGroup:
    """`count` copies of the inner product of the rows of A."""
    peaks = np.full(count, squared_norms(A).max())
    return FeatureGroup(A, slice(None), [np.ones(A.shape[1])] * count, peaks)


def one_column(kernels: Sequence[Kernel], A: Array, max_rank: int) -> FeatureGroup | None:
    """An orthogonal basis on the column's distinct values that spans all its kernels, if small."""
    points, codes = np.unique(A[:, 0], return_inverse=True)
    points = points[:, None]
    peaks = np.array([np.abs(kernel.diagonal(points)).max() for kernel in kernels])
    if len(points) <= FEW_VALUES and all(kernel.known_definite for kernel in kernels):
        cores = [kernel.block(points, points) for kernel in kernels]
        return FeatureGroup(np.eye(len(points)), codes, cores, peaks)
    basis = np.empty((len(points), 0))
    projections = []
    for kernel in in_time(kernels):
        factorised = _pivoted_cholesky(kernel, points, max_rank)
        if factorised is None or not _reproduces(factorised, kernel, points):
            return None
        # Directions count by their eigenvalue, which is what dropping them would cost.
        values, vectors = np.linalg.eigh(factorised.T @ factorised)
        rest = factorised @ (vectors * np.sqrt(np.abs(values)))
        rest -= basis @ (basis.T @ rest)
        for _ in range(2):  # a Gram matrix resolves only half the digits at a time
            basis, rest = _extend(basis, rest, PRECISION * values.max(initial=0))
        if basis.shape[1] > max_rank:
            return None
        projections.append(basis.T @ factorised)
    return FeatureGroup(basis, codes, [P @ P.T for P in projections], peaks)


def _pivoted_cholesky(kernel: Kernel, points: Array, max_rank: int) -> Array | None:
    size = np.maximum(kernel.diagonal(points), 0)
    rest = size.copy()
    rows = np.empty((max_rank, len(points)))
    for rank in range(max_rank):
        pivot = int(rest.argmax())
        if rest[pivot] <= PRECISION * size.max():
            return rows[:rank].T
        row = kernel.block(points[pivot : pivot + 1], points)[0] - rows[:rank, pivot] @ rows[:rank]
        rows[rank] = row / np.sqrt(rest[pivot])
        rest -= rows[rank] ** 2
    return None


def _reproduces(factor: Array, kernel: Kernel, points: Array) -> bool:
    """Pivoting watches only the diagonal, which vouches for the rest only in a definite kernel."""
    if kernel.known_definite:
        return True
    x = irregular(len(points))
    error = kernel.apply(points, points, x[None])[0] - factor @ (x @ factor)
    return np.abs(error).max() <= PRECISION * np.abs(x).sum() * squared_norms(factor).max()


def _extend(basis: Array, rest: Array, negligible: float) -> tuple[Array, Array]:
    """Add the leading directions of `rest`, which is orthogonal to the basis, and take them out."""
    values, vectors = np.linalg.eigh(rest.T @ rest)
    kept = values > max(negligible**2, _RESOLVED * values.max(initial=0))
    if not kept.any():
        return basis, rest
    new = rest @ (vectors[:, kept] / np.sqrt(values[kept]))
    new -= basis @ (basis.T @ new)
    new = new @ np.linalg.inv(np.linalg.cholesky(new.T @ new)).T
    return np.hstack([basis, new]), rest - new @ (new.T @ rest)
