"""Whole Gram matrices, and products with them, from cache-sized blocks on all threads."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Indices
from unimkl.kernels.columns import Rows
from unimkl.runtime import compiled, in_parallel, in_time

Block = Callable[[Rows, Rows], Array]

_COST = 8  # of one kernel value, in array entries read
_LINE = 8  # doubles in a cache line
_DENSE_TILE = 320  # rows, so that a tile stays in cache
_SPARSE_TILE = 1200  # a sparse block first indexes its rows, which takes a larger tile to repay


def spans(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover range(count)."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def symmetric(block: Block, A: Rows) -> Array:
    """K(A, A), exactly symmetric, from the tiles on and above the diagonal."""
    K = np.empty((A.shape[0], A.shape[0]))
    strips = _strips(A)
    pairs = [(one, other) for i, one in enumerate(strips) for other in strips[i:]]

    def fill(part: int, parts: int) -> None:
        for (rows, left), (columns, right) in in_time(pairs[part::parts]):
            _place_twice(_tile(block, left, right), K, rows.start, columns.start)

    in_parallel(fill, _COST * K.size / 2)
    return K


def rectangular(block: Block, A: Rows, B: Rows) -> Array:
    """K(A, B)."""
    K = np.empty((A.shape[0], B.shape[0]))
    fill_rows(block, A, B, K, np.arange(len(K)))
    return K


def fill_rows(block: Block, A: Rows, B: Rows, out: Array, slots: Indices) -> None:
    """Write K(A, B) to `out[slots]`."""
    pairs = _pairs(A, B)

    def fill(part: int, parts: int) -> None:
        for (rows, left), (columns, right) in in_time(pairs[part::parts]):
            _place(_tile(block, left, right), out, slots[rows], columns.start)

    in_parallel(fill, _COST * A.shape[0] * B.shape[0])


def product(block: Block, A: Rows, B: Rows, coef: Array) -> Array:
    """coef @ K(B, A), holding one tile per thread."""
    pairs = _pairs(A, B)

    def add(part: int, parts: int) -> Array:
        total = np.zeros((len(coef), A.shape[0]))
        for (rows, left), (columns, right) in in_time(pairs[part::parts]):
            total[:, rows] += coef[:, columns] @ _tile(block, left, right).T
        return total

    return np.sum(in_parallel(add, _COST * A.shape[0] * B.shape[0]), axis=0)


def _tile(block: Block, A: Rows, B: Rows) -> Array:
    """`block` may be a user's, and the compiled loops below trust the shape."""
    tile = np.ascontiguousarray(block(A, B), dtype=float)
    shape = (A.shape[0], B.shape[0])
    if tile.shape != shape:
        raise ValueError(f"a kernel's block has shape {tile.shape}; expected {shape}")
    return tile


def _pairs(A: Rows, B: Rows) -> list[tuple[tuple[slice, Rows], tuple[slice, Rows]]]:
    others = _strips(B)
    return [(one, other) for one in _strips(A) for other in others]


def _strips(A: Rows) -> list[tuple[slice, Rows]]:
    n = A.shape[0]
    most = _SPARSE_TILE if sparse.issparse(A) else _DENSE_TILE
    count = max(math.ceil(n / most), 1)
    height = _LINE * math.ceil(n / count / _LINE)
    return [(rows, A[rows]) for rows in spans(n, max(height, 1))]


@compiled
def _place(tile: Array, out: Array, slots: Indices, left: int) -> None:
    for i in range(len(tile)):
        source, target = tile[i], out[slots[i], left:]
        for j in range(len(source)):
            target[j] = source[j]


@compiled
def _place_twice(tile: Array, K: Array, top: int, left: int) -> None:
    """Put a tile and its mirror image in place. On the diagonal, its lower half serves for both."""
    height, width = tile.shape
    for i in range(height):
        source, target = tile[i], K[top + i, left:]
        for j in range(width):
            target[j] = source[j]
    for first in range(0, width, _LINE):
        for i in range(height):
            for j in range(first, min(first + _LINE, i if top == left else width)):
                K[left + j, top + i] = tile[i, j]


@compiled
def add_tile(total: Array, weight: float, tile: Array) -> None:
    for i in range(len(total)):
        for j in range(total.shape[1]):
            total[i, j] += weight * tile[i, j]
