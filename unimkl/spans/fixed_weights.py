"""One task's response to the loss of an example, at fixed kernel weights.

On the free examples F, with the curvatures c of the loss's conjugate and the unpenalised columns Z,
let A = [[K_FF + diag(c), Z_F], [Z_F', 0]], and let column m of G be K_mα. Then

    for i in F:    a_i = (A⁻¹)_ii     span_i = 1/a_i − c_i      r_i = (A⁻¹G)_i / a_i
    otherwise:     a_i = 0            span_i = K_ii − h'A⁻¹h    r_i = G_i − h'A⁻¹G

where h = (K_iF, Z_i). The Hessian of J is G'A⁻¹G.
"""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import TINY, Array, Indices
from unimkl.fits.task import Task
from unimkl.runtime import dense, matmul
from unimkl.solvers.inner.cholesky import cholesky
from unimkl.solvers.inner.curvature import fewer_rows

_RIDGE = {"float64": 1e-10, "float32": 2e-6}  # equal examples make K_FF singular
_IMMOBILE = 1e-6  # an example that moves this much less easily than another counts as fixed
# The least share of a curvature that Z may leave. So a span stays finite if no other free example
# can restore Z'α = 0.
_LOOSE = 1e-6


class Free(NamedTuple):
    """The places of the free examples among those of K, and their curvatures."""

    places: Indices
    curvature: Array


class Factor(NamedTuple):
    """U'U = K_FF + diag(c), and the diagonal of its inverse."""

    free: Free
    U: Array
    inverse_diagonal: Array


class Spans(NamedTuple):
    """Each example's span, `slopes` r and `sensitivity` a; and W, with W'W the Hessian of J."""

    span: Array
    slopes: Array
    sensitivity: Array
    hessian_factor: Array


def freedom(task: Task, alpha: Array, f: Array, rows: Indices, diagonal: Array, least: int) -> Free:
    """Those of `rows` that a step of coordinate ascent leaves off every bound and kink.

    That also suits an interior-point solution, whose alpha never quite reaches a bound. If they are
    fewer than `least`, the nearest others are added.
    """
    about = task.expand(alpha, 0.0, None)
    piece = task.piece(about, f, rows)
    stiffness = diagonal + piece.curvature + TINY
    aim = alpha[rows] * stiffness + piece.slope - f[rows]
    moved = (aim - np.sign(aim) * about.kink) / stiffness
    room = np.minimum(moved - piece.lower, piece.upper - moved)
    if about.kink:
        room = np.minimum(room, (np.abs(aim) - about.kink) / stiffness)
    room[task.costs[rows] == 0] = -np.inf
    free = room > 0
    if free.any():
        free &= stiffness * _IMMOBILE < np.median(stiffness[free])
    if free.sum() < least:
        free[np.argsort(-room)[:least]] = True
    return Free(np.flatnonzero(free), piece.curvature[free])


def factorised(K: Array, free: Free, earlier: Factor | None) -> Factor:
    """`earlier` is reused if it has the same free examples, as it does for the squared loss."""
    if earlier is not None and all(map(np.array_equal, earlier.free, free)):
        return earlier
    F = free.places
    size = K.diagonal()[F] + free.curvature
    A = K.copy() if len(F) == len(K) else _block(K, F, F)
    U = cholesky(A, size, size, _RIDGE[K.dtype.name])
    return Factor(free, U, dense.inverse_diagonal(U))


def spans(K: Array, Z: Array, G: Array, factor: Factor) -> Spans:
    F, curvature = factor.free
    others = np.setdiff1d(np.arange(len(K)), F)
    U = factor.U

    # Whitened by U, the rows of A⁻¹ are a projection that removes Z.
    W, Y = np.split(dense.whiten(U, np.hstack([G, Z])[F].T).astype(float), [G.shape[1]])
    sizes, axes = np.linalg.eigh(Y @ Y.T)
    axes = axes / np.sqrt(np.maximum(sizes, _LOOSE * sizes.max(initial=TINY)))
    Y, Z = axes.T @ Y, Z @ axes
    along = W @ Y.T
    W -= along @ Y
    moves = dense.unwhiten(U, np.concatenate([W, Y]))
    pulls, borders = moves[: len(W)].T, moves[len(W) :].T

    span = np.empty(len(K))
    slopes = np.empty(G.shape)
    sensitivity = np.zeros(len(K))
    sensitivity[F] = np.maximum(
        factor.inverse_diagonal - np.vecdot(borders, borders), _LOOSE * factor.inverse_diagonal
    )
    span[F] = 1 / sensitivity[F] - curvature
    slopes[F] = pulls / sensitivity[F, None]

    h = dense.whiten(U, _block(K, others, F))
    unexplained = Z[others] - h @ Y.T.astype(h.dtype)
    span[others] = K.diagonal()[others] - np.vecdot(h, h) + np.vecdot(unexplained, unexplained)
    slopes[others] = G[others] - matmul(h, W.T.astype(h.dtype)) - Z[others] @ along.T
    return Spans(np.maximum(span, 0), slopes, sensitivity, fewer_rows(W.T) if len(W) else W.T)


def _block(K: Array, rows: Indices, columns: Indices) -> Array:
    return K.take(rows, axis=0).take(columns, axis=1)
