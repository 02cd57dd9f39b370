"""Inner products between dense or sparse rows."""

import numpy as np
from scipy import sparse

from unimkl.arrays import Array
from unimkl.kernels.columns import Rows
from unimkl.runtime import compiled, serial_blas

_BLAS_ADVANTAGE = 16  # multiplications that BLAS does in the time of one scattered addition
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 / golden ratio, which spreads keys evenly


def alike(A: Rows, B: Rows) -> tuple[Rows, Rows]:
    """A and B, both dense or both CSR, after checking that their widths agree."""
    if A.shape[1] != B.shape[1]:
        raise ValueError(
            f"the two sets of examples have different widths: {A.shape[1]} and {B.shape[1]} columns"
        )
    if sparse.issparse(A) == sparse.issparse(B):
        return A, B
    return sparse.csr_array(A), sparse.csr_array(B)


def products(A: Rows, B: Rows) -> Array:
    """A @ B.T as a dense matrix, on one thread."""
    A, B = alike(A, B)
    if sparse.issparse(A):
        A, B = compact(A, B)
        width = A.shape[1]
        meetings = np.bincount(A.indices, minlength=width) @ np.bincount(B.indices, minlength=width)
        if _BLAS_ADVANTAGE * meetings <= A.shape[0] * B.shape[0] * width:
            out = np.zeros((A.shape[0], B.shape[0]))
            B = B.tocsc()
            _scatter(A.indptr, A.indices, A.data, B.indptr, B.indices, B.data, out)
            return out
        A, B = A.toarray(), B.toarray()
    with serial_blas():
        return A @ B.T


def squared_norms(A: Rows) -> Array:
    """The sum of squares of each row."""
    if sparse.issparse(A):
        return _sparse_squared_norms(A.indptr, A.data)
    return np.einsum("ij,ij->i", A, A)


def compact(A: Rows, B: Rows) -> tuple[Rows, Rows]:
    """Two CSR arrays with the same A @ B.T, but only as wide as B has occupied columns, plus one.

    Column 0 collects A's entries in the columns that B lacks. Indices are not sorted.
    """
    slots = 1 << (2 * min(B.nnz, B.shape[1]) + 1).bit_length()
    keys = np.empty(slots, np.int64)
    labels = np.zeros(slots, np.int32)
    right = _renumber(B.indices, keys, labels, True)
    left = right if A is B else _renumber(A.indices, keys, labels, False)
    width = int(right.max(initial=0)) + 1
    return (
        sparse.csr_array((A.data, left, A.indptr), shape=(A.shape[0], width)),
        sparse.csr_array((B.data, right, B.indptr), shape=(B.shape[0], width)),
    )


@compiled
def _renumber(columns: Array, keys: Array, labels: Array, insert: bool) -> Array:
    """Look columns up in a hash table that is at most half full. Label 0 marks an empty slot."""
    out = np.empty(len(columns), np.int64)
    mask = len(keys) - 1
    count = 0
    for e in range(len(columns)):
        slot = np.int64((np.uint64(columns[e]) * _GOLDEN) >> np.uint64(32)) & mask
        while labels[slot] != 0 and keys[slot] != columns[e]:
            slot = (slot + 1) & mask
        if insert and labels[slot] == 0:
            count += 1
            keys[slot] = columns[e]
            labels[slot] = count
        out[e] = labels[slot]
    return out


@compiled
def _scatter(
    a_starts: Array, columns: Array, a: Array, b_starts: Array, rows: Array, b: Array, out: Array
) -> None:
    """Add the product of a CSR matrix and the transpose of a CSC matrix to `out`."""
    for i in range(len(out)):
        for e in range(a_starts[i], a_starts[i + 1]):
            value = a[e]
            for f in range(np.uint64(b_starts[columns[e]]), np.uint64(b_starts[columns[e] + 1])):
                out[i, np.uint64(rows[f])] += value * b[f]


@compiled
def _sparse_squared_norms(starts: Array, values: Array) -> Array:
    out = np.empty(len(starts) - 1)
    for i in range(len(out)):
        total = 0.0
        for value in values[starts[i] : starts[i + 1]]:
            total += value * value
        out[i] = total
    return out
