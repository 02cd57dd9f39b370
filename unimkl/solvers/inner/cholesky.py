"""Cholesky factors of matrices that may be singular, and their updates."""

import numpy as np

from unimkl.arrays import Array
from unimkl.runtime import compiled, dense

_ATTEMPTS = 11  # after which a diagonal matrix stands in
_GROWTH = 100.0  # of the ridge, with each attempt
_LEAST_SIZE = 1e-150  # whose square is still a double


def cholesky(
    A: Array, diagonal: Array, size: Array, ridge: float = 1e-14, floor: float = 1e-16
) -> Array:
    """Upper U with U'U = A, but with `diagonal + ridge * size` on its diagonal. Spends A.

    What lies below U's diagonal means nothing. The ridge rises until U exists. `floor` times the
    least size is added to every size.
    """
    for attempt in range(_ATTEMPTS):
        _set_diagonal(A, diagonal, size, ridge * _GROWTH**attempt, floor)
        if dense.factorise(U := A.copy()):
            return U
    return np.diag(np.sqrt(np.abs(A).sum(axis=1)))


@compiled
def _set_diagonal(A: Array, diagonal: Array, size: Array, ridge: float, floor: float) -> None:
    least = np.inf
    for entry in size:
        least = min(least, abs(entry))
    for i in range(len(A)):
        A[i, i] = diagonal[i] + ridge * (abs(size[i]) + floor * least + _LEAST_SIZE)


@compiled
def back_substitute(U: Array, b: Array, x: Array, n: int) -> None:
    """Solve U'U x = b in the first n variables."""
    for k in range(n):
        x[k] = b[k]
    for k in range(n):
        x[k] /= U[k, k]
        known = x[k]
        row, rest = U[k, k + 1 : n], x[k + 1 : n]
        for j in range(len(row)):
            rest[j] -= known * row[j]
    for k in range(n - 1, -1, -1):
        total = x[k]
        row, rest = U[k, k + 1 : n], x[k + 1 : n]
        for j in range(len(row)):
            total -= row[j] * rest[j]
        x[k] = total / U[k, k]


@compiled
def drop_column(U: Array, gone: int, n: int) -> None:
    """Remove a column from the leading n x n factor, and rotate it back to a triangle."""
    for k in range(n):
        row = U[k, max(gone, k - 1) : n]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for k in range(gone, n - 1):
        a, b = U[k, k : n - 1], U[k + 1, k : n - 1]
        length = np.hypot(a[0], b[0])
        cos, sin = a[0] / length, b[0] / length
        for j in range(len(a)):
            a[j], b[j] = cos * a[j] + sin * b[j], cos * b[j] - sin * a[j]
