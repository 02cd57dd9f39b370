"""Matrix products and Cholesky factors on our own threads.

BLAS's threads spin long after their work, which would halve the speed of whatever ran next. These
are the usual blocked algorithms, in which nearly all the work is NumPy's product.
"""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from unimkl.arrays import Array
from unimkl.runtime.parallel import in_parallel, share, solving

#: Multiplications that BLAS does in the time that one array entry takes to read.
FLOPS_PER_READ = 8
_BLOCK = 96  # rows that LAPACK handles at once; all the rest is matrix products
_WORTH_BLOCKS = 700  # rows; a smaller matrix is one call to LAPACK
_FEW_SIDES = 32  # and so is a solve with fewer right-hand sides
_STRIP = 4 * _BLOCK  # rows of an inverse that are found at once


def matmul(A: Array, B: Array) -> Array:
    """A @ B. The threads share out the longer side of the result."""
    out = np.empty((len(A), B.shape[1]), np.result_type(A, B))

    def task(part: int, parts: int) -> None:
        mine = share(max(out.shape), part, parts)
        if len(A) > B.shape[1]:
            np.matmul(A[mine], B, out=out[mine])
        else:
            np.matmul(A, B[:, mine], out=out[:, mine])

    in_parallel(task, max(A.size, B.size, out.size * len(B) / FLOPS_PER_READ))
    return out


def factorise(A: Array) -> bool:
    """Overwrite the upper triangle of a C-contiguous A with U, where U'U = A, if there is one.

    What lies below the diagonal is ignored, and spoilt.
    """
    (potrf,) = get_lapack_funcs(["potrf"], [A])
    (trsm,) = get_blas_funcs(["trsm"], [A])
    with solving(), np.errstate(all="ignore"):
        if len(A) < _WORTH_BLOCKS:
            return potrf(A.T, lower=True, clean=False, overwrite_a=True)[1] == 0
        for start in range(0, len(A), _BLOCK):
            own = slice(start, start + _BLOCK)
            rows = matmul(A[:start, own].T, A[:start, start:])
            np.subtract(A[own, start:], rows, out=rows)
            L, failed = potrf(rows[:, :_BLOCK].T, lower=True)
            if failed:
                return False
            A[own, start:] = trsm(1.0, L, rows.T, side=1, lower=True, trans_a=1, overwrite_b=True).T
            A[own, own] = L.T
    return True


def whiten(U: Array, B: Array) -> Array:
    """B U⁻¹, for the factor of `factorise`. It has the precision of U."""
    return _substitute(U, np.array(B, U.dtype, order="C"), backwards=False)


def unwhiten(U: Array, B: Array) -> Array:
    """B U'⁻¹, likewise."""
    return _substitute(U, np.array(B, U.dtype, order="C"), backwards=True)


def solve(U: Array, B: Array) -> Array:
    """B (U'U)⁻¹, likewise."""
    return _substitute(U, whiten(U, B), backwards=True)


def inverse_diagonal(U: Array) -> Array:
    """That of (U'U)⁻¹: the squared lengths of the rows of U⁻¹, which are 0 left of the diagonal."""
    out = np.empty(len(U))
    for start in range(0, len(U), _STRIP):
        left = len(U) - start
        rows = whiten(U[start:, start:], np.eye(min(_STRIP, left), left, dtype=U.dtype))
        out[start : start + _STRIP] = np.vecdot(rows, rows)
    return out


def _substitute(U: Array, X: Array, backwards: bool) -> Array:
    """X U⁻¹ or X U'⁻¹, in place."""
    (trsm,) = get_blas_funcs(["trsm"], [U])
    if len(U) < _WORTH_BLOCKS or len(X) < _FEW_SIDES:
        return trsm(1.0, U.T, X.T, lower=True, trans_a=backwards, overwrite_b=True).T

    def task(part: int, parts: int) -> None:
        mine = X[share(len(X), part, parts)]
        for start in range(0, len(U), _BLOCK)[:: -1 if backwards else 1]:
            own = slice(start, start + _BLOCK)
            if backwards:
                known = mine[:, own.stop :] @ U[own, own.stop :].T
            else:
                known = mine[:, :start] @ U[:start, own]
            rest = mine[:, own] - known
            mine[:, own] = trsm(1.0, U[own, own].T, rest.T, lower=True, trans_a=backwards).T

    in_parallel(task, X.size * len(U) / FLOPS_PER_READ)
    return X
