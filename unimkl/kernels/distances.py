"""Sums over columns of a term in two values: distances and histogram intersection."""

import numpy as np
from scipy import sparse

from unimkl.arrays import Array
from unimkl.kernels.columns import Rows
from unimkl.kernels.products import alike, products, squared_norms
from unimkl.runtime import compiled

SQUARE, ABSOLUTE, CHI_SQUARE, MINIMUM = range(4)

_FEW_COLUMNS = 12  # up to here the direct loop beats a matrix product
_CANCELLED = 1e-3  # below this share of |a|² + |b|², the expanded square has lost three digits
_SAMPLE = 8  # rows, which are enough to locate the data
_FAR = 2  # radii of the data; a nearer origin costs less than a digit
_PENDING = -1.0  # marks an entry to be summed directly; every true sum is >= 0
_PANEL_ROWS, _PANEL_COLUMNS = 512, 32  # a panel of B that stays in cache


def sums(term: int, A: Rows, B: Rows) -> Array:
    """The matrix of sum_c term(A[i, c], B[j, c])."""
    A, B = alike(A, B)
    shape = A.shape[0], B.shape[0]
    if sparse.issparse(A):
        out = np.full(shape, _PENDING)
        _merge(term, A.indptr, A.indices, A.data, B.indptr, B.indices, B.data, out)
    else:
        out = np.zeros(shape)
        _accumulate(term, A, np.ascontiguousarray(B.T), out)
    return out


def squared_distances(A: Rows, B: Rows) -> Array:
    """|a - b|² as |a|² + |b|² - 2 a·b, but summed directly wherever that cancels."""
    A, B = alike(A, B)
    if A.shape[1] <= _FEW_COLUMNS or 0 in (A.shape[0], B.shape[0]):
        return sums(SQUARE, A, B)
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is summed directly too
        left, right = (A, B) if sparse.issparse(A) else _centred(A, B)
        out = products(left, right)
        pending = _expand(out, squared_norms(left), squared_norms(right))
    if sparse.issparse(A):
        _merge(SQUARE, A.indptr, A.indices, A.data, B.indptr, B.indices, B.data, out)
    else:
        _settle(A, B, pending, out)
    return out


def _centred(A: Array, B: Array) -> tuple[Array, Array]:
    """Move the origin into the data if it is far away, where every entry would cancel."""
    sample = B[:: len(B) // _SAMPLE + 1]
    centre = np.sort(sample, axis=0)[len(sample) // 2]  # a median, which outliers do not move
    if centre @ centre <= _FAR**2 * np.sort(squared_norms(sample - centre))[len(sample) // 2]:
        return A, B
    return A - centre, B - centre


@compiled
def _term(term: int, x: float, z: float) -> float:
    if term == SQUARE:
        return (x - z) * (x - z)
    if term == ABSOLUTE:
        return abs(x - z)
    if term == CHI_SQUARE:
        return (x - z) * (x - z) / (x + z) if x + z > 0 else 0.0
    return min(x, z)


@compiled
def _accumulate(term: int, A: Array, Bt: Array, out: Array) -> None:
    """The innermost loop runs over examples, so it vectorises however few the columns are."""
    width, count = Bt.shape
    for start in range(0, count, _PANEL_ROWS):
        for first in range(0, width, _PANEL_COLUMNS):
            for i in range(len(A)):
                row = out[i, start : start + _PANEL_ROWS]
                for c in range(first, min(first + _PANEL_COLUMNS, width)):
                    x, z = A[i, c], Bt[c, start : start + _PANEL_ROWS]
                    for j in range(len(row)):
                        row[j] += _term(term, x, z[j])


@compiled
def _expand(out: Array, left: Array, right: Array) -> Array:
    """Turn products into squared distances or _PENDING, and count the latter in each row."""
    pending = np.empty(len(left), np.int64)
    for i in range(len(left)):
        row = out[i]
        norm = left[i]
        count = 0
        for j in range(len(right)):
            size = norm + right[j]
            distance = size - 2 * row[j]
            sound = distance > _CANCELLED * size
            row[j] = distance if sound else _PENDING
            count += not sound
        pending[i] = count
    return pending


@compiled
def _settle(A: Array, B: Array, pending: Array, out: Array) -> None:
    """Replace the _PENDING entries by squared distances between dense rows."""
    for i in range(len(A)):
        for j in range(len(B) if pending[i] else 0):
            if out[i, j] == _PENDING:
                total = 0.0
                for c in range(A.shape[1]):
                    total += _term(SQUARE, A[i, c], B[j, c])
                out[i, j] = total


@compiled
def _merge(
    term: int,
    a_starts: Array,
    a_columns: Array,
    a: Array,
    b_starts: Array,
    b_columns: Array,
    b: Array,
    out: Array,
) -> None:
    """Replace the _PENDING entries by sums over two CSR rows with sorted indices."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            if out[i, j] != _PENDING:
                continue
            e = a_starts[i]
            e_end = a_starts[i + 1]
            f = b_starts[j]
            f_end = b_starts[j + 1]
            total = 0.0
            while e < e_end or f < f_end:
                in_a = f == f_end or (e < e_end and a_columns[e] <= b_columns[f])
                in_b = e == e_end or (f < f_end and b_columns[f] <= a_columns[e])
                total += _term(term, a[e] if in_a else 0.0, b[f] if in_b else 0.0)
                e += in_a
                f += in_b
            out[i, j] = total
