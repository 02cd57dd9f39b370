"""Compiled reads of stored Gram matrices, which memory bandwidth limits.

The matrices may be separate arrays, so they arrive as a `layout` with one (address, row stride)
pair each, and `like`, any array of their dtype.
"""

from collections.abc import Callable

import numba
import numpy as np
from llvmlite import ir
from numba.core.base import BaseContext
from numba.extending import intrinsic

from unimkl.arrays import Array, Indices
from unimkl.runtime import compiled, prefetch

STRIP = 16  # rows of one matrix that are read before moving to the next matrix
# The sums keep the processor too busy to fetch ahead. So before each run of entries, the cache
# lines that lie this many entries ahead are asked for. That takes a third off a read.
_RUN = 64
_AHEAD = 192
_LINE = 8


@intrinsic
def _pointer(
    typing: object, address: numba.types.Integer, like: numba.types.Array
) -> tuple[object, Callable[..., ir.Value]]:
    result = numba.types.CPointer(like.dtype)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: object, arguments: list[ir.Value]
    ) -> ir.Value:
        return builder.inttoptr(arguments[0], context.get_value_type(result))

    return result(address, like), generate


@compiled
def _row(layout: Array, like: Array, m: int, i: int, start: int, stop: int) -> Array:
    address = layout[m, 0] + i * layout[m, 1] + start * like.itemsize
    return numba.carray(_pointer(address, like), stop - start)


@compiled
def _four(
    layout: Array, like: Array, m: int, rows: Indices, start: int, n: int
) -> tuple[Array, Array, Array, Array]:
    """K_m[rows, start:]. Where there are fewer than four rows, the last is given again."""
    last = len(rows) - 1
    return (
        _row(layout, like, m, rows[0], start, n),
        _row(layout, like, m, rows[min(1, last)], start, n),
        _row(layout, like, m, rows[min(2, last)], start, n),
        _row(layout, like, m, rows[last], start, n),
    )


@compiled
def _absorb(
    block: tuple[Array, ...], following: tuple[Array, ...], rows: Indices, start: int,
    x: Array, z: Array, out: Array, dots: Array, weight: float, total: Array,
) -> None:  # fmt: skip
    """Read a `block` B of `_four` rows: out += B'x, dots += Bz, total += weight * B."""
    count = len(rows)
    i, j, k, last = rows[0], rows[min(1, count - 1)], rows[min(2, count - 1)], rows[count - 1]
    a, b, c, d = block
    xa = x[i]
    xb = x[j] if count > 1 else 0.0
    xc = x[k] if count > 2 else 0.0
    xd = x[last] if count > 3 else 0.0
    zs, outs = z[start:], out[start:]
    ta, tb, tc, td = total[0, start:], total[1, start:], total[2, start:], total[3, start:]
    sa = sb = sc = sd = 0.0
    for first in range(0, len(a), _RUN):
        ahead = first + min(_AHEAD, len(a))
        for line in range(ahead, ahead + min(_RUN, len(a) - first), _LINE):
            for r in range(4):
                if line < len(a):
                    prefetch(block[r], line)
                else:
                    prefetch(following[r], line - len(a))
        begin, end = np.uintp(first), np.uintp(min(first + _RUN, len(a)))
        for e in range(begin, end):
            ka, kb, kc, kd = a[e], b[e], c[e], d[e]
            ze = zs[e]
            sa, sb, sc, sd = sa + ka * ze, sb + kb * ze, sc + kc * ze, sd + kd * ze
            outs[e] += xa * ka + xb * kb + xc * kc + xd * kd
        if weight != 0:  # as part of the loop above, this makes a read half as slow again
            for e in range(begin, end):
                ta[e] += weight * a[e]
                tb[e] += weight * b[e]
            for e in range(begin, end):
                tc[e] += weight * c[e]
                td[e] += weight * d[e]
    sums = (sa, sb, sc, sd)
    for r in range(count):
        dots[rows[r]] += sums[r]


@compiled
def read(
    layout: Array, like: Array, index: Indices, strips: Indices, triangle: bool,
    x: Array, out: Array, dots: Array, theta: Array, matrix: Array, slots: Indices,
) -> None:  # fmt: skip
    """Read the rows `index` of every matrix, in the strips that begin at ascending `strips`.

    Adds x[index] @ K_m[index] to `out[m]` and K_m[index] @ x to `dots[m, index]`, and writes row
    index[k] of K_theta to `matrix[slots[k]]` unless that is empty. `out` and `dots` may have a
    single row, if they are not wanted. For a `triangle`, `index` is every row and a strip is
    read only from its first diagonal entry on, so that K_m x is the sum of `out[m]` and `dots[m]`.
    """
    n = len(x)
    total = np.empty((STRIP, n))
    z = x.copy()
    for first in strips:
        last = min(first + STRIP, len(index))
        start = first if triangle else 0
        for r in range(STRIP if len(matrix) else 0):
            for j in range(start, n):
                total[r, j] = 0.0
        for j in range(first, last if triangle else first):
            z[j] = 0.0  # the square on the diagonal counts in `out` alone
        # Rows that are read together lie apart, so that each of the four streams runs straight on.
        step = (last - first + 3) // 4
        for m in range(len(layout)):
            own_out, own_dots = out[min(m, len(out) - 1)], dots[min(m, len(dots) - 1)]
            for r in range(step):
                rows = index[first + r : last : step]
                later = index[first + (r + 1) % step : last : step]
                block = _four(layout, like, m, rows, start, n)
                following = _four(
                    layout, like, min(m + (r + 1) // step, len(layout) - 1), later, start, n
                )
                part = total[4 * r :]
                _absorb(block, following, rows, start, x, z, own_out, own_dots, theta[m], part)
        for k in range(last - first if len(matrix) else 0):
            source = total[k % step * 4 + k // step, start:]
            target = matrix[slots[first + k], start:]
            for j in range(len(source)):
                target[j] = source[j]


@compiled
def fill(
    layout: Array, like: Array, theta: Array, index: Indices, matrix: Array, slots: Indices
) -> None:
    """Write the rows `index` of K_theta to `matrix[slots]`, four matrices at a time."""
    n = matrix.shape[1]
    last = len(layout) - 1
    for first in range(0, len(index), STRIP):
        strip = range(first, min(first + STRIP, len(index)))
        for k in strip:
            for j in range(n):
                matrix[slots[k], j] = 0.0
        for m in range(0, last + 1, 4):
            mb, mc, md = min(m + 1, last), min(m + 2, last), min(m + 3, last)
            wa = theta[m]  # past the end, the last matrix is read again and not counted
            wb = theta[mb] if mb > m else 0.0
            wc = theta[mc] if mc > mb else 0.0
            wd = theta[md] if md > mc else 0.0
            for k in strip:
                i = index[k]
                target = matrix[slots[k]]
                a, b = _row(layout, like, m, i, 0, n), _row(layout, like, mb, i, 0, n)
                c, d = _row(layout, like, mc, i, 0, n), _row(layout, like, md, i, 0, n)
                for j in range(n):
                    target[j] += wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]


@compiled
def mirror(matrix: Array, part: int, parts: int) -> None:
    """Copy the upper triangle onto the lower, in bands that stay in cache."""
    n = len(matrix)
    for first in range(STRIP * part, n, STRIP * parts):
        last = min(first + STRIP, n)
        for j in range(last):
            for i in range(max(first, j + 1), last):
                matrix[i, j] = matrix[j, i]


@compiled
def diagonals(layout: Array, like: Array, out: Array) -> None:
    for m in range(len(out)):
        for i in range(out.shape[1]):
            out[m, i] = _row(layout, like, m, i, i, i + 1)[0]


@compiled
def entries(layout: Array, like: Array, n: int, rows: Indices, out: Array) -> None:
    """Fill each row of `out` with a matrix's first non-zeros off the diagonal, in these rows."""
    for m in range(len(out)):
        count = 0
        for i in rows:
            row = _row(layout, like, m, i, 0, n)
            for j in range(n):
                if count == out.shape[1]:
                    break
                if row[j] != 0 and j != i:
                    out[m, count] = row[j]
                    count += 1


@compiled
def factorisable(
    layout: Array, like: Array, index: Indices, shift: Array, out: Array, part: int, parts: int
) -> None:
    """Whether each K_m[index][:, index] + shift[m] I has a Cholesky factor; `index` ascends."""
    n = len(index)
    L = np.zeros((n + 3, n))  # the spare rows let every column go four rows at a time
    for m in range(part, len(layout), parts):
        for i in range(n):
            row = _row(layout, like, m, index[i], 0, index[i] + 1)
            for j in range(i + 1):
                L[i, j] = row[np.uintp(index[j])]
        for j in range(n):
            own = L[j]
            rest = L[j, j] + shift[m]
            for k in range(j):
                rest -= own[k] * own[k]
            out[m] = rest > 0
            if not out[m]:
                break
            factor = 1 / np.sqrt(rest)
            for i in range(j + 1, n, 4):
                a, b, c, d = L[i], L[i + 1], L[i + 2], L[i + 3]
                sa, sb, sc, sd = a[j], b[j], c[j], d[j]
                for k in range(j):
                    sa, sb = sa - a[k] * own[k], sb - b[k] * own[k]
                    sc, sd = sc - c[k] * own[k], sd - d[k] * own[k]
                a[j], b[j], c[j], d[j] = sa * factor, sb * factor, sc * factor, sd * factor
