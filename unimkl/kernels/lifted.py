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
from unimkl.kernels.exponential import power_of_two, single_power_of_two
from unimkl.kernels.products import squared_norms
from unimkl.kernels.tiles import spans
from unimkl.runtime import compiled, in_parallel, in_time

# The most that γ‖x‖² / ln 2 may be, on average and for any one example.
_MEAN_SPREAD = 30
_MOST_SPREAD = 1000
_TILE_HEIGHT, _TILE_WIDTH = 192, 512  # a tile stays in cache
_FEW_COLUMNS = 32  # up to which single precision is quicker by differences, which lose no digits
_RUN = 1024  # examples, whose powers stay in the nearest cache
_STRIPS = 4  # of columns at least, to share among the threads
_COST = 2  # of one kernel value, in array entries read


@dataclass(frozen=True, eq=False)
class Lifted:
    """The rows (z, 1, ‖z‖²), in units where the kernel is 2 to the power of −‖x − z‖²."""

    rows: Array
    origin: Array
    unit: float

    @classmethod
    def of(cls, A: Array, gamma: float, precision: type) -> "Lifted | None":
        origin = A.mean(axis=0)
        unit = math.sqrt(math.log(2) / gamma)
        rows = _lift(A, origin, unit, precision)
        near = rows[:, -1].mean() < _MEAN_SPREAD and rows[:, -1].max() < _MOST_SPREAD
        return cls(rows, origin, unit) if near else None

    def write_against(self, B: Array, out: Array) -> None:
        """out = K(these rows, B). A row of B may lie anywhere: far away, its values vanish."""
        if out.dtype == np.float32 and B.shape[1] <= _FEW_COLUMNS:
            _by_differences(self.rows, B, self.origin, 1 / self.unit, out)
            return
        others = _lift(B, self.origin, self.unit, self.rows.dtype.type)
        left = self._left(slice(None))
        for some in spans(len(left), _TILE_HEIGHT * _TILE_WIDTH // (2 * len(B) + 1) + 1):
            power_of_two(left[some] @ others.T, out[some])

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

    def _left(self, index: Indices | slice) -> Array:
        own = self.rows[index]
        return np.column_stack([2 * own[:, :-2], -own[:, -1], -own[:, -2]])

    def _visit(self, index: Indices, visitor: Callable[[slice, slice, Array], None]) -> None:
        """Each tile of K[index]. Threads have columns of their own."""
        left = self._left(index)
        width = min(_TILE_WIDTH, len(self.rows) // _STRIPS + 1)

        def task(part: int, parts: int) -> None:
            for columns in in_time(spans(len(self.rows), width)[part::parts]):
                right = self.rows[columns].T
                for some in spans(len(left), _TILE_HEIGHT):
                    powers = left[some] @ right
                    visitor(some, columns, power_of_two(powers, np.empty_like(powers)))

        in_parallel(task, _COST * len(index) * len(self.rows))


@np.errstate(over="ignore", invalid="ignore")
def _lift(A: Array, origin: Array, unit: float, precision: type) -> Array:
    rows: Array = np.empty((len(A), A.shape[1] + 2), precision)
    np.multiply(A - origin, 1 / unit, out=rows[:, :-2])
    rows[:, -2] = 1
    rows[:, -1] = squared_norms(rows[:, :-2])
    return rows


@compiled
def _by_differences(rows: Array, B: Array, origin: Array, scale: float, out: Array) -> None:
    columns = np.empty((len(origin), _RUN), np.float32)
    scratch = np.empty(_RUN, np.float32)
    for start in range(0, len(B), _RUN):
        powers = scratch[: min(_RUN, len(B) - start)]
        for i in range(len(powers)):
            for c in range(len(origin)):
                columns[c, i] = (B[start + i, c] - origin[c]) * scale
        for j in range(len(rows)):
            for c in range(len(origin)):
                z, x = np.float32(rows[j, c]), columns[c]
                for i in range(len(powers)):
                    powers[i] = (powers[i] if c else np.float32(0)) - (x[i] - z) * (x[i] - z)
            single_power_of_two(powers, out[j, start : start + len(powers)])


@compiled
def _add_rows(tile: Array, weight: float, matrix: Array, slots: Indices, left: int) -> None:
    for i in range(len(tile)):
        source, target = tile[i], matrix[slots[i], left:]
        for j in range(len(source)):
            target[j] += weight * source[j]
