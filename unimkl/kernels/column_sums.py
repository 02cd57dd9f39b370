"""Many kernels on overlapping sets of columns, evaluated together for one example.

Each kernel here is a function of a sum Σ_{c in its columns} term(x_c, z_c). The terms are formed
once for every column, and one product with the sparse matrix of memberships gives all the sums.
That spares a call for each kernel, but it cannot use BLAS, so it suits only a few examples.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Indices
from unimkl.kernels.base import Kernel
from unimkl.kernels.exponential import decay
from unimkl.kernels.linear import Cosine, Linear, Polynomial
from unimkl.kernels.radial import Gaussian, Laplacian

KINDS = (Gaussian, Laplacian, Linear, Polynomial, Cosine)


class ColumnSums:
    """Kernels that are all of one of the `KINDS`. Kernel m reads `columns[m]` of `width`."""

    def __init__(self, kernels: Sequence[Kernel], columns: Sequence[Indices], width: int) -> None:
        self.kind = type(kernels[0])
        sizes = np.array([len(own) for own in columns])
        starts = np.concatenate([[0], np.cumsum(sizes)])
        self.membership = sparse.csr_array(
            (np.ones(starts[-1]), np.concatenate(columns), starts), shape=(len(kernels), width)
        )
        gammas = [getattr(kernel, "gamma", None) for kernel in kernels]
        self.gamma = _column([g or 1 / size for g, size in zip(gammas, sizes, strict=True)])
        polynomials = cast(Sequence[Polynomial], kernels if self.kind is Polynomial else [])
        self.coef0 = _column([kernel.coef0 for kernel in polynomials])
        self.degree = _column([kernel.degree for kernel in polynomials])

    @np.errstate(all="raise")
    def __call__(self, x: Array, Z: Array) -> Array:
        """k_m(x, z) for each kernel m and each column z of Z.

        Raises `FloatingPointError` for values that need the kernels' own, more careful formulas.
        """
        x = x[:, None]
        if self.kind in (Gaussian, Laplacian):
            terms = Z - x
            magnitude = np.square if self.kind is Gaussian else np.abs
            distances = self.membership @ magnitude(terms, out=terms)
            distances *= self.gamma
            return decay(distances, 1.0)
        products = self.membership @ (Z * x)
        if self.kind is Polynomial:
            return (self.gamma * products + self.coef0) ** self.degree
        if self.kind is Cosine:
            return products / self._lengths(x) / self._lengths(Z)
        return products

    def _lengths(self, Z: Array) -> Array:
        squares = self.membership @ Z**2
        return np.sqrt(np.where(squares > 0, squares, np.inf))


def _column(values: Sequence[float]) -> Array:
    return np.array(values, dtype=float)[:, None]
