"""A table of features, read where it lies: dense in either order and precision, or sparse.

Whatever the table holds, sums are in double precision. Coefficients have a row for each task.
"""

from abc import ABC, abstractmethod
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Indices
from unimkl.banks.operators import sum_rows
from unimkl.kernels.columns import Rows
from unimkl.kernels.tiles import spans
from unimkl.runtime import compiled, in_parallel, in_time, matmul, prefetch, share

_STRIP = 32  # rows that are transposed together, so that whole cache lines are written
_AHEAD = 4  # rows by which scattered entries are prefetched, since the processor cannot guess them
_BATCH = 4_000_000  # entries that are converted for one matrix product
_GATHER_COST = 4  # of a scattered entry, in entries that are read in a row
_FEW_TASKS = 2  # up to here, a read for each task beats a matrix product


class Summary(NamedTuple):
    """For each column: its weighted sum and sum of squares, and its largest square."""

    sums: Array
    squares: Array
    peaks: Array


class FeatureTable(ABC):
    """n examples of d features. `size` counts the entries that are held."""

    shape: tuple[int, int]
    size: int

    def summary(self, weight: Array) -> Summary:
        """From one read. Only a table of all the examples needs one."""
        raise NotImplementedError

    @abstractmethod
    def project(self, alpha: Array) -> Array:
        """alpha @ X."""

    @abstractmethod
    def expand(self, columns: Indices, w: Array) -> Array:
        """w @ X[:, columns].T."""

    @abstractmethod
    def rows(self, index: Indices | slice, columns: Indices) -> Rows:
        """A copy of X[index][:, columns]."""


def feature_table(X: Rows) -> FeatureTable:
    """X holds real numbers. It is copied only if it is not a contiguous array of floats."""
    if sparse.issparse(X):
        return SparseTable(X)
    dtype = np.float32 if X.dtype == np.float32 else np.float64
    if X.flags.f_contiguous:
        return ByColumn(np.ascontiguousarray(X.T, dtype))
    return ByRow(np.ascontiguousarray(X, dtype))


class DenseTable(FeatureTable):
    """`held` is C-contiguous, and is X or its transpose."""

    X: Array

    def __init__(self, held: Array) -> None:
        self.held = held.view()
        self.held.flags.writeable = False
        self.size = held.size

    def __reduce__(self) -> tuple[type, tuple[Array]]:
        return type(self), (self.held,)

    @property
    def shape(self) -> tuple[int, int]:  # type: ignore[override]
        return self.X.shape  # type: ignore[return-value]

    def project(self, alpha: Array) -> Array:
        if len(alpha) <= _FEW_TASKS:
            return np.array([self._project(np.ascontiguousarray(own)) for own in alpha])
        batches = self._batches(self.shape[1])
        return reduce(np.add, (matmul(alpha[:, rows], self.X[rows]) for rows in in_time(batches)))

    def expand(self, columns: Indices, w: Array) -> Array:
        if len(w) <= _FEW_TASKS:
            return np.array([self._expand(columns, np.ascontiguousarray(own)) for own in w])
        whole = np.array_equal(columns, np.arange(self.shape[1]))
        out = np.empty((len(w), self.shape[0]))
        for rows in in_time(self._batches(len(columns))):
            out[:, rows] = matmul(w, (self.X[rows] if whole else self.rows(rows, columns)).T)
        return out

    def rows(self, index: Indices | slice, columns: Indices) -> Array:
        return self.X[index].take(columns, axis=1).astype(float, copy=False)

    @abstractmethod
    def transpose(self, columns: Indices, origin: Array, factor: Array, out: Array) -> None:
        """out = ((X[:, columns] - origin) * factor).T."""

    @abstractmethod
    def _project(self, alpha: Array) -> Array: ...

    @abstractmethod
    def _expand(self, columns: Indices, w: Array) -> Array: ...

    def _batches(self, width: int) -> list[slice]:
        return spans(self.shape[0], _BATCH // (width + 1) + 1)


class ByRow(DenseTable):
    """Each example is contiguous, so those whose alpha is 0 are not read."""

    @property
    def X(self) -> Array:  # type: ignore[override]
        return self.held

    def summary(self, weight: Array) -> Summary:
        def task(part: int, parts: int) -> Array:
            mine = share(len(weight), part, parts)
            return _summarise_rows(self.held[mine], weight[mine])

        sums, squares, peaks = np.swapaxes(in_parallel(task, self.size), 0, 1)
        return Summary(sums.sum(axis=0), squares.sum(axis=0), peaks.max(axis=0))

    def transpose(self, columns: Indices, origin: Array, factor: Array, out: Array) -> None:
        in_parallel(
            lambda *part: _transpose(self.held, columns, origin, factor, out, *part),
            _GATHER_COST * out.size,
        )

    def _project(self, alpha: Array) -> Array:
        index = np.flatnonzero(alpha)
        return sum_rows(self.held, index, alpha[index])

    def _expand(self, columns: Indices, w: Array) -> Array:
        if _GATHER_COST * len(columns) > self.shape[1]:
            return dot_rows(self.held, np.bincount(columns, w, self.shape[1]))
        out = np.empty(len(self.held))

        def task(part: int, parts: int) -> None:
            mine = share(len(out), part, parts)
            _dot_columns(self.held[mine], columns, w, out[mine])

        in_parallel(task, _GATHER_COST * len(out) * len(columns))
        return out


class ByColumn(DenseTable):
    """Each feature is contiguous, so those whose w is 0 are not read."""

    @property
    def X(self) -> Array:  # type: ignore[override]
        return self.held.T

    def summary(self, weight: Array) -> Summary:
        def task(part: int, parts: int) -> Array:
            return _summarise_columns(self.held[share(len(self.held), part, parts)], weight)

        return Summary(*np.hstack(in_parallel(task, self.size)))

    def transpose(self, columns: Indices, origin: Array, factor: Array, out: Array) -> None:
        in_parallel(
            lambda *part: _copy_rows(self.held, columns, origin, factor, out, *part), 2 * out.size
        )

    def _project(self, alpha: Array) -> Array:
        return dot_rows(self.held, alpha)

    def _expand(self, columns: Indices, w: Array) -> Array:
        return sum_rows(self.held, columns, w)


class SparseTable(FeatureTable):
    """A copy in compressed columns, and one in compressed rows if examples are asked for."""

    def __init__(self, X: Rows) -> None:
        self.X = sparse.csc_array(X, dtype=float, copy=X.format == "csc")
        self.X.sum_duplicates()
        self.shape = self.X.shape
        self.size = self.X.nnz

    def summary(self, weight: Array) -> Summary:
        squares = sparse.csc_array((self.X.data**2, self.X.indices, self.X.indptr), self.shape)
        return Summary(weight @ self.X, weight @ squares, squares.max(axis=0).toarray().ravel())

    def project(self, alpha: Array) -> Array:
        return np.ascontiguousarray(alpha @ self.X)

    def expand(self, columns: Indices, w: Array) -> Array:
        if _GATHER_COST * len(columns) < self.shape[1]:
            return np.ascontiguousarray(w @ self.X[:, columns].T)
        whole = np.array([np.bincount(columns, own, self.shape[1]) for own in w])
        return np.ascontiguousarray(whole @ self.X.T)

    def rows(self, index: Indices | slice, columns: Indices) -> Rows:
        if isinstance(index, slice):
            return self.X[:, columns][index]
        return self._by_row[index][:, columns]

    @cached_property
    def _by_row(self) -> sparse.csr_array:
        return self.X.tocsr()


def dot_rows(matrix: Array, x: Array) -> Array:
    """matrix @ x, for a C-contiguous matrix of either precision."""
    out = np.empty(len(matrix))

    def task(part: int, parts: int) -> None:
        mine = share(len(out), part, parts)
        write_dots(matrix[mine], x, out[mine])

    in_parallel(task, matrix.size)
    return out


# These loops take four rows at a time, to keep four memory streams in flight.


@compiled
def _four(matrix: Array, i: int) -> tuple[Array, Array, Array, Array]:
    """Past the end, the last row is given again."""
    last = len(matrix) - 1
    return matrix[i], matrix[min(i + 1, last)], matrix[min(i + 2, last)], matrix[min(i + 3, last)]


@compiled
def write_dots(matrix: Array, x: Array, out: Array) -> None:
    """out = matrix @ x."""
    whole = len(matrix) // 4 * 4
    for i in range(0, whole, 4):
        a, b, c, d = _four(matrix, i)
        sa = sb = sc = sd = 0.0
        for j in range(len(x)):
            sa, sb, sc, sd = sa + a[j] * x[j], sb + b[j] * x[j], sc + c[j] * x[j], sd + d[j] * x[j]
        out[i], out[i + 1], out[i + 2], out[i + 3] = sa, sb, sc, sd
    for i in range(whole, len(matrix)):
        a = matrix[i]
        total = 0.0
        for j in range(len(x)):
            total += a[j] * x[j]
        out[i] = total


@compiled
def _dot_columns(matrix: Array, columns: Indices, w: Array, out: Array) -> None:
    for i in range(len(matrix)):
        row, later = matrix[i], matrix[min(i + _AHEAD, len(matrix) - 1)]
        total = 0.0
        for k in range(len(columns)):
            j = np.uintp(columns[k])
            prefetch(later, j)
            total += row[j] * w[k]
        out[i] = total


@compiled
def _summarise_rows(X: Array, weight: Array) -> Array:
    out = np.zeros((3, X.shape[1]))
    sums, squares, peaks = out[0], out[1], out[2]
    padded = np.zeros(len(X) + 3)
    padded[: len(X)] = weight
    for i in range(0, len(X), 4):
        a, b, c, d = _four(X, i)
        wa, wb, wc, wd = padded[i], padded[i + 1], padded[i + 2], padded[i + 3]
        for j in range(len(a)):
            xa, xb, xc, xd = np.float64(a[j]), np.float64(b[j]), np.float64(c[j]), np.float64(d[j])
            sums[j] += wa * xa + wb * xb + wc * xc + wd * xd
            xa, xb, xc, xd = xa * xa, xb * xb, xc * xc, xd * xd
            squares[j] += wa * xa + wb * xb + wc * xc + wd * xd
            peaks[j] = max(peaks[j], max(max(xa, xb), max(xc, xd)))
    return out


@compiled
def _summarise_columns(columns: Array, weight: Array) -> Array:
    out = np.empty((3, len(columns)))
    for j in range(len(columns)):
        column = columns[j]
        total = squares = 0.0
        peak = 0  # squares sort as their bits do, and a maximum of integers vectorises
        for i in range(len(column)):
            x = np.float64(column[i])
            total += weight[i] * x
            squares += weight[i] * x * x
            peak = max(peak, int(np.float64(x * x).view(np.int64)))
        out[0, j], out[1, j], out[2, j] = total, squares, np.int64(peak).view(np.float64)
    return out


@compiled
def _transpose(
    X: Array, columns: Indices, origin: Array, factor: Array, out: Array, part: int, parts: int
) -> None:
    mine = slice(len(columns) * part // parts, len(columns) * (part + 1) // parts)
    columns, origin, factor, out = columns[mine], origin[mine], factor[mine], out[mine]
    strip = np.empty((_STRIP, len(columns)), out.dtype)
    for first in range(0, len(X), _STRIP):
        count = min(_STRIP, len(X) - first)
        for i in range(count):
            source, target = X[first + i], strip[i]
            later = X[min(first + i + _AHEAD, len(X) - 1)]
            for k in range(len(columns)):
                j = np.uintp(columns[k])
                prefetch(later, j)
                target[k] = (source[j] - origin[k]) * factor[k]
        for k in range(len(columns)):
            target = out[k, first:]
            for i in range(count):
                target[i] = strip[i, k]


@compiled
def _copy_rows(
    held: Array, rows: Indices, origin: Array, factor: Array, out: Array, part: int, parts: int
) -> None:
    for k in range(len(rows) * part // parts, len(rows) * (part + 1) // parts):
        source, target = held[rows[k]], out[k]
        for i in range(len(source)):
            target[i] = (source[i] - origin[k]) * factor[k]
