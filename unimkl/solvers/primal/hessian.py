"""The Hessian X'DX of the data fit in w, for a diagonal D that may lag behind the model.

Its parts are computed when they are first asked for, and extended when the design grows.
"""

import numpy as np
from scipy import sparse

from unimkl.arrays import TINY, Array, Indices
from unimkl.kernels.columns import Rows
from unimkl.runtime import FLOPS_PER_READ, compiled, in_parallel, share
from unimkl.runtime.shards import Shards
from unimkl.solvers.primal.blocks import BlockSpectra
from unimkl.solvers.primal.examples import Examples

_STRIP = 512  # examples that are scaled and multiplied at once


class Hessian:
    """There are `count` of them: one for each task, or one for all. D stays with the examples.

    `curvature` is the sum of the true D. If it is `sampled`, few examples stand in for all.
    """

    def __init__(self, count: int, curvature: float, sampled: bool) -> None:
        self.curvature = curvature
        self.sampled = sampled
        self.spectra = BlockSpectra.empty()
        self._gram = np.empty((count, 0, 0))

    def missing(self, width: int) -> float:
        """The share of the whole matrix that `gram` has still to compute."""
        return 1 - (self._gram.shape[1] / width) ** 2

    def gram(self, examples: Shards[Examples], width: int) -> Array:
        """The whole of each matrix."""
        known = self._gram.shape[1]
        if known < width:
            new = examples.total(Examples.grams, known)
            old = np.concatenate([self._gram, new[:, :, :known].transpose(0, 2, 1)], axis=2)
            self._gram = np.concatenate([old, new], axis=1) if known else new
        return self._gram

    def blocks(self, X: Rows, weight: Array, rows: Indices) -> Array:
        """Square blocks on the diagonal, one for each line of `rows`, if X and D are held here."""
        if rows.max() < self._gram.shape[1]:
            return self._gram[0][rows[:, :, None], rows[:, None, :]]
        count, size = rows.shape
        blocks = np.empty((count, size, size))
        if sparse.issparse(X):
            _sparse_blocks(X.indptr, X.indices, X.data, weight, rows[:, 0], blocks)
            return blocks
        unit = max(float(weight.max()), TINY)
        root = np.sqrt(weight / unit).astype(X.dtype)

        def task(part: int, parts: int) -> None:
            mine = share(count, part, parts)
            _dense_blocks(X, root, rows[mine, 0].copy(), blocks[mine])

        in_parallel(task, rows.size * len(root) * (1 + size / FLOPS_PER_READ))
        return unit * blocks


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
