"""The Hessian X'DX of the data fit in w, for a diagonal D that may lag behind the model.

Its parts are computed when they are first asked for, and extended when the design grows.
"""

from functools import reduce

import numpy as np
from scipy import sparse

from unimkl.arrays import TINY, Array, Indices
from unimkl.kernels.columns import Rows
from unimkl.kernels.tiles import spans
from unimkl.runtime import FLOPS_PER_READ, compiled, in_parallel, in_time, share
from unimkl.solvers.primal.blocks import Spectra
from unimkl.solvers.primal.design import Design

_STRIP = 512  # examples that are scaled and multiplied at once


class Hessian:
    """`curvature` is D, with a row for each task, or a single one if all tasks have the same."""

    def __init__(self, curvature: Array) -> None:
        self.curvature = curvature[:1] if (curvature == curvature[0]).all() else curvature
        self._gram = np.empty((len(self.curvature), 0, 0))
        self.spectra = Spectra.empty()

    def fit(self, curvature: Array) -> tuple[float, float]:
        """The factor that brings D nearest to this curvature, and the share that then differs."""
        total = float(curvature.mean())
        if not total or not self.curvature.any():
            return 1.0, np.inf
        factor = total / float(self.curvature.mean())
        return factor, float(np.abs(curvature - factor * self.curvature).mean()) / total

    def missing(self, design: Design) -> float:
        """The share of the whole matrix that `gram` has still to compute."""
        return 1 - (self._gram.shape[1] / design.width) ** 2

    def gram(self, design: Design) -> Array:
        """The whole matrix, for each row of D."""
        known = self._gram.shape[1]
        if known < design.width:
            gram = np.empty((len(self._gram), design.width, design.width))
            gram[:, :known, :known] = self._gram
            for own, weight in zip(gram, self.curvature, strict=True):
                own[known:] = weighted_gram(design.rows, weight, known)
                own[:known, known:] = own[known:, :known].T
            self._gram = gram
        return self._gram

    def blocks(self, design: Design, rows: Indices) -> Array:
        """The first task's square blocks on the diagonal, one for each line of `rows`."""
        if rows.max() < self._gram.shape[1]:
            return self._gram[0][rows[:, :, None], rows[:, None, :]]
        count, size = rows.shape
        blocks = np.empty((count, size, size))
        if sparse.issparse(X := design.rows):
            _sparse_blocks(X.indptr, X.indices, X.data, self.curvature[0], rows[:, 0], blocks)
            return blocks
        unit = max(float(self.curvature[0].max()), TINY)
        root = np.sqrt(self.curvature[0] / unit).astype(X.dtype)

        def task(part: int, parts: int) -> None:
            mine = share(count, part, parts)
            _dense_blocks(X, root, rows[mine, 0].copy(), blocks[mine])

        in_parallel(task, rows.size * len(root) * (1 + size / FLOPS_PER_READ))
        return unit * blocks


def weighted_gram(rows: Rows, weight: Array, first: int) -> Array:
    """rows[first:] @ diag(weight) @ rows.T, multiplied in the precision of the rows."""
    used = np.flatnonzero(weight)
    if sparse.issparse(rows):
        rows = rows[:, used]
        return ((rows[first:] * weight[used]) @ rows.T).toarray()
    unit = max(float(weight.max()), TINY)  # keeps single precision in range
    root = np.sqrt(weight[used] / unit).astype(rows.dtype)
    even = len(used) == len(weight) and not np.ptp(root)

    def task(part: int, parts: int) -> Array:
        total = np.zeros((len(rows) - first, len(rows)))
        mine = share(len(used), part, parts)
        index, factors = used[mine], root[mine]
        for strip in in_time(spans(len(index), max(4 * _STRIP, 2 * len(rows)))):
            own = index[strip]
            run = slice(own[0], own[-1] + 1)
            scaled = rows[:, run] if run.stop - run.start == len(own) else rows.take(own, axis=1)
            scaled = scaled if even else scaled * factors[strip]
            new = scaled[first:]
            total[:, :first] += new @ scaled[:first].T
            total[:, first:] += new @ new.T
        return total

    work = len(used) * len(rows) * (len(rows) - first) / FLOPS_PER_READ
    return unit * reduce(np.add, in_parallel(task, work))


@compiled
def _dense_blocks(rows: Array, root: Array, firsts: Indices, out: Array) -> None:
    size = out.shape[1]
    for b in range(len(firsts)):
        out[b] = 0.0
        for start in range(0, len(root), _STRIP):
            factors = root[start : start + _STRIP]
            scaled = np.empty((size, len(factors)), rows.dtype)
            for j in range(size):
                source = rows[firsts[b] + j, start:]
                for i in range(len(factors)):
                    scaled[j, i] = factors[i] * source[i]
            out[b] += scaled @ scaled.T


@compiled
def _sparse_blocks(
    starts: Indices, examples: Indices, values: Array, weight: Array, firsts: Indices, out: Array
) -> None:
    dense = np.zeros(len(weight))
    for b in range(len(firsts)):
        for j in range(out.shape[1]):
            entries = range(starts[firsts[b] + j], starts[firsts[b] + j + 1])
            for e in entries:
                dense[examples[e]] = weight[examples[e]] * values[e]
            for k in range(j + 1):
                total = 0.0
                for e in range(starts[firsts[b] + k], starts[firsts[b] + k + 1]):
                    total += dense[examples[e]] * values[e]
                out[b, j, k] = out[b, k, j] = total
            for e in entries:
                dense[examples[e]] = 0.0
