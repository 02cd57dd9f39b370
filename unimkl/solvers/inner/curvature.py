"""The Hessian of J(θ) from the free dual variables.

On the free examples F, let A = K_θ + diag(c) be the dual's curvature, bordered by ones if there is
an intercept, and let column m of G be K_mα. Then ∇²J = G'A⁻¹G, summed over the tasks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from unimkl.arrays import TINY, Array, Indices
from unimkl.banks import Operator, Products
from unimkl.solvers.inner.cholesky import cholesky

# A step also frees examples that are near their margin. They are counted as free, with the more
# curvature the further they have to go, if a change of `_TYPICAL_CHANGE` times the stride, relative
# to the typical alpha, would free them. There may be as many as are free, and `_MORE_NEAR` more.
_TYPICAL_CHANGE = 0.3
_MORE_NEAR = 200
# No alpha can move much beyond its own size. Without this curvature, examples that the active
# kernels cannot tell apart would make J look infinitely curved, and stop the step.
_BOUNDED_MOVES = 0.03
_RIDGE = 1e-11
_RIDGE_FLOOR = 1e-6
_STAND_INS = 4  # the last 1/4 of a sample's rows stand in for the examples that are left out
_SPARE_ROWS = 100  # beyond twice the columns, up to which a QR factorisation does not pay
_PANEL = 32  # columns, in LAPACK's blocked QR


class Freedom(NamedTuple):
    """One task's alpha: which entries are free, their c, how far the others are from becoming so,
    and its form."""

    alpha: Array
    free: Array
    curvature: Array
    distance: Array
    form: float

    @property
    def mass(self) -> float:
        return float(np.abs(self.alpha).sum())

    @property
    def support(self) -> int:
        return int(np.count_nonzero(self.alpha))


@dataclass(frozen=True, eq=False)
class FreeExamples:
    """The `Curvature` of these tasks. Where a loss couples them, it is an approximation."""

    points: Sequence[Freedom]
    smooth: bool
    has_intercept: bool

    def factor(
        self, kernel: Operator, products: Products, theta: Array, most: int, stride: float
    ) -> Array:
        factors = [np.empty((0, len(theta)))]
        diagonal = float(theta @ products.bank.sizes)
        for t, point in enumerate(self.points):
            index, resistance = _examples(point, diagonal, most, stride)
            if len(index) == 0:
                continue
            A = kernel.block(index)
            size = A.diagonal() + point.curvature[index] + resistance
            if point.mass and not self.smooth:
                typical_output = max(point.form, 0) / point.mass
                size += _BOUNDED_MOVES * stride * typical_output * point.support / point.mass
            U = cholesky(A, size, size, _RIDGE, _RIDGE_FLOOR)
            Z = _whitened(U, products.basis(t, index), self.has_intercept)
            # Each row of Z is what one more example adds, given those before it.
            if (left_out := np.count_nonzero(point.free) - most) > 0:
                Z[-(most // _STAND_INS) :] *= np.sqrt(1 + left_out / (most // _STAND_INS))
            factors.append(products.lift(t, fewer_rows(Z).T).T)
        return fewer_rows(np.concatenate(factors))


def fewer_rows(Z: Array) -> Array:
    """A matrix with the same Z'Z, if a much smaller one exists."""
    width = Z.shape[1]
    if len(Z) < 2 * width + _SPARE_ROWS:
        return Z
    return np.triu(lapack.dgeqrt(min(_PANEL, width), Z)[0][:width])


def _examples(point: Freedom, diagonal: float, most: int, stride: float) -> tuple[Indices, Array]:
    """The examples that count, and the curvature that each gets for its distance from the
    margin."""
    free = np.flatnonzero(point.free)
    if len(free) > most:
        return np.random.default_rng(0).permutation(free)[:most], np.zeros(most)
    change = _TYPICAL_CHANGE * stride * point.mass / max(point.support, 1)
    distance = np.where(point.free, -np.inf, point.distance)
    index = np.flatnonzero(distance <= diagonal * change)
    if len(index) > (limit := min(most, 2 * len(free) + _MORE_NEAR)):
        index = np.sort(index[np.argsort(distance[index], kind="stable")[:limit]])
    return index, np.maximum(distance[index], 0) / (change + TINY)


def _whitened(U: Array, basis: Array, has_intercept: bool) -> Array:
    """U'⁻¹ basis', less its part along U'⁻¹1 if alpha's sum is fixed."""
    columns = np.ones((len(basis) + 1, basis.shape[1]))
    columns[:-1] = basis
    solved = blas.dtrsm(1.0, U.T, columns.T, lower=True, overwrite_b=True)
    Z, ones = solved[:, :-1], solved[:, -1]
    if has_intercept:
        ones = ones / np.abs(ones).max()
        Z -= np.outer(ones @ Z / (ones @ ones), ones).T
    return Z
