"""The Hessian of J(θ) from the free dual variables.

On the free examples F, let A = K_θ + diag(c) be the dual's curvature, bordered by ones if there is
an intercept, and let column m of G be K_mα. Then ∇²J = G'A⁻¹G, summed over the tasks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from unimkl.arrays import TINY, Array, Indices
from unimkl.banks import Operator, Products
from unimkl.runtime import dense
from unimkl.solvers.inner.cholesky import cholesky

# A step also frees examples that are near their margin. They are counted as free, with the more
# curvature the further they have to go, if a change of `_TYPICAL_CHANGE` times the stride, relative
# to the typical alpha, would free them. There may be as many as are free, and `_MORE_NEAR` more.
_TYPICAL_CHANGE = 0.3
_MORE_NEAR = 200
# No alpha can move much beyond its own size. Without this curvature, examples that the active
# kernels cannot tell apart would make J look infinitely curved, and stop the step.
_BOUNDED_MOVES = 0.03
_RIDGE = 1e-11  # of A's diagonal, since equal examples make it singular
_RIDGE_FLOOR = 1e-6  # the `floor` of `cholesky`
_STAND_INS = 4  # the last 1/4 of a sample's rows stand in for the examples that are left out
_IMMOBILE = 0.05  # the share of all importance that a sample may leave out, even if it has room
_STIFF = 0.01  # of the kernel's diagonal: what resists an example whose own curvature is 0
_INSPECTED = 5000  # free examples, up to which all their products are looked at
_FEW_ROWS = 400  # are not worth thinning
_SPARE_ROWS = 100  # beyond twice the columns, up to which a QR factorisation does not pay
_PANEL = 32  # columns, in LAPACK's blocked QR


class Freedom(NamedTuple):
    """How freely one task's alpha can move.

    Attributes:
        alpha: The task's dual variables.
        free: Which of them lie off every bound and kink.
        curvature: The c of each.
        distance: How far the slope of each other one is from freeing it.
        form: alpha'K_theta alpha.
    """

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
            index, resistance, left_out = _examples(
                point, diagonal, most, stride, partial(products.basis, t)
            )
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
            if left_out:
                Z[-(len(Z) // _STAND_INS) :] *= np.sqrt(1 + left_out)
            factors.append(products.lift(t, fewer_rows(Z).T).T)
        return fewer_rows(np.concatenate(factors))


def fewer_rows(Z: Array) -> Array:
    """A matrix with the same Z'Z, if a much smaller one exists."""
    width = Z.shape[1]
    if len(Z) < 2 * width + _SPARE_ROWS:
        return Z
    return np.triu(lapack.dgeqrt(min(_PANEL, width), Z)[0][:width])


class _Sample(NamedTuple):
    """The examples that count, and the curvature that each gets for its distance from the margin.

    `left_out` is the importance of the free examples that are missing, relative to the stand-ins'.
    """

    examples: Indices
    resistance: Array
    left_out: float = 0.0


def _examples(
    point: Freedom, diagonal: float, most: int, stride: float, basis: Callable[[Indices], Array]
) -> _Sample:
    free = np.flatnonzero(point.free)
    if len(free) > _FEW_ROWS:
        mobility = 1 / (point.curvature[free] + _STIFF * diagonal + TINY)
        if len(free) > most or mobility.min() < _IMMOBILE * mobility.max():
            return _drawn(free, _importance(mobility / mobility.max(), basis, free), most)
    change = _TYPICAL_CHANGE * stride * point.mass / max(point.support, 1)
    distance = np.where(point.free, -np.inf, point.distance)
    index = np.flatnonzero(distance <= diagonal * change)
    if len(index) > (limit := min(most, 2 * len(free) + _MORE_NEAR)):
        index = np.sort(index[np.argsort(distance[index], kind="stable")[:limit]])
    return _Sample(index, np.maximum(distance[index], 0) / (change + TINY))


def _importance(mobility: Array, basis: Callable[[Indices], Array], free: Indices) -> Array:
    """An example matters by how far its alpha can move, and more if it dominates some kernel.

    Without the second, the weight of a rare feature's kernel would oscillate.
    """
    importance = mobility / mobility.sum()
    if len(free) > _INSPECTED:
        return importance
    G = basis(free)
    shares = mobility * (G - (G @ importance)[:, None]) ** 2
    return importance + (shares / (shares.sum(axis=1, keepdims=True) + TINY)).max(axis=0)


def _drawn(free: Indices, importance: Array, most: int) -> _Sample:
    order = np.argsort(np.random.default_rng(0).exponential(size=len(free)) / importance)
    totals = np.cumsum(importance[order])
    count = min(most, max(int(totals.searchsorted((1 - _IMMOBILE) * totals[-1])), _FEW_ROWS))
    stand_ins = totals[count - 1] - totals[count - 1 - count // _STAND_INS]
    left_out = (totals[-1] - totals[count - 1]) / (stand_ins + TINY)
    return _Sample(free[order[:count]], np.zeros(count), left_out)


def _whitened(U: Array, basis: Array, has_intercept: bool) -> Array:
    """U'⁻¹ basis', less its part along U'⁻¹1 if alpha's sum is fixed."""
    columns = np.ones((len(basis) + 1, basis.shape[1]))
    columns[:-1] = basis
    solved = dense.whiten(U, columns).T
    Z, ones = solved[:, :-1], solved[:, -1]
    if has_intercept:
        ones = ones / np.abs(ones).max()
        Z -= np.outer(ones @ Z / (ones @ ones), ones).T
    return Z
