"""A Gaussian kernel as the exponential of one matrix product.

    −γ‖x − z‖² = ⟨(2γx, −γ‖x‖², −γ), (z, 1, ‖z‖²)⟩

That is as quick as a kernel can be, but it loses the digits of γ‖x‖². So it serves only data that
are not spread over too many widths, and only products, in which the errors average out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.kernels.exponential import power_of_two
from unimkl.kernels.products import squared_norms
from unimkl.kernels.tiles import spans
from unimkl.runtime import compiled, in_parallel, in_time

_SPREAD = (30, 1000)  # the most that γ‖x‖² may be, on average and for any one example
_TILE = (192, 512)  # stays in cache
_STRIPS = 4  # of columns at least, to share among the threads
_COST = 2  # of one kernel value, in array entries read


@dataclass(frozen=True, eq=False)
class Lifted:
    """The rows (z, 1, ‖z‖²), in units where the kernel is 2 to the power of −‖x − z‖²."""

    rows: Array

    @classmethod
    def of(cls, A: Array, gamma: float, precision: type) -> "Lifted | None":
        rows: Array = np.empty((len(A), A.shape[1] + 2), precision)
        with np.errstate(over="ignore", invalid="ignore"):
            np.multiply(A - A.mean(axis=0), math.sqrt(gamma / math.log(2)), out=rows[:, :-2])
            rows[:, -2] = 1
            rows[:, -1] = sizes = squared_norms(rows[:, :-2])
        return cls(rows) if sizes.mean() < _SPREAD[0] and sizes.max() < _SPREAD[1] else None

    def apply(self, index: Indices, coef: Array) -> Array:
        """coef @ K[index]."""
        out = np.zeros((len(coef), len(self.rows)))
        unit = np.abs(coef).max(initial=0) or 1.0  # keeps single precision in range
        coef = (coef / unit).astype(self.rows.dtype)

        def add(some: slice, columns: slice, tile: Array) -> None:
            out[:, columns] += coef[:, some] @ tile

        self._visit(index, add)
        return unit * out

    def add_rows(self, index: Indices, weight: float, matrix: Array, slots: Indices) -> None:
        """matrix[slots] += weight * K[index]."""

        def add(some: slice, columns: slice, tile: Array) -> None:
            _add_rows(tile, weight, matrix, slots[some], columns.start)

        self._visit(index, add)

    def _visit(self, index: Indices, visitor: Callable[[slice, slice, Array], None]) -> None:
        """Each tile of K[index]. Threads have columns of their own."""
        own = self.rows[index]
        left = np.column_stack([2 * own[:, :-2], -own[:, -1], -own[:, -2]])
        height, width = _TILE[0], min(_TILE[1], len(self.rows) // _STRIPS + 1)

        def task(part: int, parts: int) -> None:
            for columns in in_time(spans(len(self.rows), width)[part::parts]):
                right = self.rows[columns].T
                for some in spans(len(left), height):
                    visitor(some, columns, power_of_two(left[some] @ right))

        in_parallel(task, _COST * len(index) * len(self.rows))


@compiled
def _add_rows(tile: Array, weight: float, matrix: Array, slots: Indices, left: int) -> None:
    for i in range(len(tile)):
        source, target = tile[i], matrix[slots[i], left:]
        for j in range(len(source)):
            target[j] += weight * source[j]
