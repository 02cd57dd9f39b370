"""The products of many tasks, which are not formed one by one.

The forms are s_m = ⟨K_m, α'α⟩, and the outputs are K_θα. Each takes one matrix product, however
many kernels there are.
"""

from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks.part import Factor, Part
from unimkl.kernels.tiles import add_tile, spans
from unimkl.runtime import FLOPS_PER_READ, compiled, in_parallel, in_time

MANY_TASKS = 64  # with fewer, every K_m alpha_t is wanted often enough to be worth holding
_STRIP = 192  # rows of each kernel that are handled at once


@dataclass(frozen=True)
class Outer(Factor):
    """`right` is alpha itself. `M` counts the kernels of the `part`, which must have `rows`."""

    part: Part = field(kw_only=True)
    M: int = field(kw_only=True)

    @property
    def height(self) -> int:
        return self.M

    def forms(self, alpha: Array) -> Array:
        return self._inner_products(alpha, symmetric=True)

    def against(self, x: Array) -> Array:
        return self._inner_products(x, symmetric=False)

    def combined(self, theta: Array) -> Array:
        out = np.empty(self.right.shape)

        def task(part: int, parts: int) -> None:
            for rows in in_time(spans(self.part.n, _STRIP)[part::parts]):
                total = np.zeros((rows.stop - rows.start, self.part.n))
                for m in np.flatnonzero(theta).tolist():
                    add_tile(total, theta[m], self.part.rows(m, rows, 0))
                np.matmul(self.right, total.T, out=out[:, rows])

        in_parallel(task, self._work)
        return out

    def basis(self, task: int, index: Indices) -> Array:
        return self._each.lift(task, self._each.basis(task, index))

    def lift(self, task: int, x: Array) -> Array:
        return x

    @cached_property
    def _each(self) -> Factor:
        """Every K_m alpha_t after all, for a Newton step whose tasks have Hessians of their own."""
        return self.part.products(self.right)

    @property
    def _work(self) -> float:
        return self.right.size * self.part.n / FLOPS_PER_READ

    def _inner_products(self, x: Array, symmetric: bool) -> Array:
        def task(part: int, parts: int) -> Array:
            sums = np.zeros(self.M)
            for rows in in_time(spans(self.part.n, _STRIP)[part::parts]):
                start = rows.start if symmetric else 0
                outer = x[:, rows].T @ self.right[:, start:]
                if symmetric:
                    outer[:, rows.stop - start :] *= 2
                for m in range(self.M):
                    sums[m] += _inner(outer, self.part.rows(m, rows, start))
            return sums

        return reduce(np.add, in_parallel(task, self._work))


@compiled
def _inner(A: Array, B: Array) -> float:
    total = 0.0
    for i in range(len(A)):
        row = 0.0
        for j in range(A.shape[1]):
            row += A[i, j] * B[i, j]
        total += row
    return total
