"""Kernels that are evaluated when needed and never stored one by one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks import streaming
from unimkl.banks.operators import Cached, Dense, Operator
from unimkl.banks.part import VALUE_COST, Factor, Part
from unimkl.kernels import Kernel, tiles
from unimkl.kernels.columns import Rows
from unimkl.kernels.lifted import Lifted
from unimkl.runtime import in_parallel, in_time

_TILE = 256  # rows and columns, so that a tile stays in cache
_LARGE = 4000  # examples, beyond which kernels are lifted
_USES = 3  # of a lifted row, after which it is kept
_ROW_COST = 1e4  # of one example's part in a matrix-free product, in stored entries read


def needs_no_matrix(kernels: Sequence[tuple[Kernel, Rows]]) -> bool:
    """Whether this is one kernel whose rows are quicker to compute than its matrix is to store."""
    kernel, A = kernels[0]
    return len(kernels) == 1 and A.shape[0] > _LARGE and kernel.lifted(A, np.float32) is not None


class Lazy(Part):
    """Pairs of a kernel and its prepared rows. Only K_theta is cached, within `budget` bytes."""

    has_rows = True

    def __init__(self, kernels: Sequence[tuple[Kernel, Rows]], budget: float) -> None:
        self.kernels = kernels
        self.budget = budget
        self.n = kernels[0][1].shape[0]
        self.cost = VALUE_COST * len(kernels) * self.n**2
        self.fused = 8 * self.n**2 <= budget and not needs_no_matrix(kernels)

    @cached_property
    def diagonals(self) -> Array:
        return np.array([kernel.diagonal(A) for kernel, A in in_time(self.kernels)])

    @cached_property
    def peaks(self) -> Array:
        return np.abs(self.diagonals).max(axis=1)

    @cached_property
    def precision(self) -> float:  # type: ignore[override]
        return max(kernel.precision for kernel, _ in self.kernels)

    @property
    def height(self) -> int:
        return len(self.kernels)

    def traces(self, weight: Array) -> Array:
        return self.diagonals @ weight

    def restricted(self, kept: Indices) -> "Lazy":
        return Lazy([self.kernels[m] for m in kept.tolist()], self.budget)

    def block(self, m: int, index: Indices) -> Array:
        kernel, A = self.kernels[m]
        return tiles.symmetric(kernel.block, A[index])

    def rows(self, m: int, rows: slice, start: int) -> Array:
        kernel, A = self.kernels[m]
        return tiles.rectangular(kernel.block, A[rows], A[start:])

    def products(self, alpha: Array) -> Factor:
        if 2 * np.count_nonzero(alpha.any(axis=0)) > self.n:  # a triangle has fewer entries
            return Factor(self._triangle(alpha, None)[0])
        return self._from_support(alpha)

    def combine(self, theta: Array) -> Operator:
        if self.fused:
            return Dense(self.upper(theta))
        if self._lifted is not None:
            terms = [(theta[m], self._lifted[m]) for m in np.flatnonzero(theta)]
            return _Streamed(self, theta, terms)

        def tile(rows: Indices, columns: Indices) -> Array:
            total = np.zeros((len(rows), len(columns)))
            for m in np.flatnonzero(theta).tolist():
                kernel, A = self.kernels[m]
                tiles.add_tile(
                    total, theta[m], kernel.block(A[rows], A[columns[0] : columns[-1] + 1])
                )
            return total

        def fill(index: Indices, matrix: Array, slots: Indices) -> None:
            tiles.fill_rows(tile, index, np.arange(self.n), matrix, slots)

        return Cached(fill, self.n, self.budget)

    def sweep(self, alpha: Array, theta: Array) -> tuple[Factor, Operator]:
        if not self.fused:
            return super().sweep(alpha, theta)
        products, matrix = self._triangle(alpha, theta)
        return Factor(products), Dense(matrix)

    def upper(self, theta: Array) -> Array:
        return self._triangle(np.empty((0, self.n)), theta)[1]

    def triangle(self, alpha: Array, theta: Array) -> tuple[Factor, Array]:
        products, matrix = self._triangle(alpha, theta)
        return Factor(products), matrix

    @cached_property
    def _lifted(self) -> list[Lifted] | None:
        """Every kernel in single precision, if all have that form."""
        if self.n <= _LARGE:
            return None
        forms = []
        for kernel, A in self.kernels:
            if (lifted := kernel.lifted(A, np.float32)) is None:
                return None
            forms.append(lifted)
        return forms

    def _from_support(self, alpha: Array) -> Factor:
        support = np.flatnonzero(alpha.any(axis=0))
        out = np.zeros((len(alpha), len(self.kernels), self.n))
        if not len(support):
            return Factor(out)
        for m, (kernel, A) in enumerate(in_time(self.kernels)):
            if self.n > _LARGE and (lifted := kernel.lifted(A, float)):
                out[:, m] = lifted.apply(support, alpha[:, support])
            else:
                out[:, m] = kernel.apply(A, A[support], alpha[:, support])
        return Factor(out)

    def _triangle(self, alpha: Array, theta: Array | None) -> tuple[Array, Array]:
        """Every K_m alpha_t and, given theta, K_theta, from the tiles on and above the diagonal."""
        n = self.n
        M = len(self.kernels)
        matrix = np.empty((0, 0) if theta is None else (n, n))
        needed = np.arange(M) if theta is None or len(alpha) else np.flatnonzero(theta)
        strips = tiles.spans(n, _TILE)
        pairs = [(rows, columns) for i, rows in enumerate(strips) for columns in strips[i:]]

        def task(part: int, parts: int) -> Array:
            out = np.zeros((len(alpha), M, n))
            for rows, columns in in_time(pairs[part::parts]):
                total = np.zeros((rows.stop - rows.start, columns.stop - columns.start))
                for m in in_time(needed.tolist()):
                    kernel, A = self.kernels[m]
                    tile = kernel.block(A[rows], A[columns])
                    out[:, m, columns] += alpha[:, rows] @ tile
                    if rows != columns:
                        out[:, m, rows] += alpha[:, columns] @ tile.T
                    if theta is not None:
                        tiles.add_tile(total, theta[m], tile)
                if theta is not None:
                    matrix[rows, columns] = total
            return out

        products = np.add.reduce(in_parallel(task, self.cost))
        in_parallel(lambda *part: streaming.mirror(matrix, *part), matrix.size)
        return products, matrix


class _Streamed(Operator):
    """K_theta from lifted kernels. Most rows are wanted only once, so only the others are kept.

    They are in single precision, and only update a gradient that the loop computes afresh.
    """

    def __init__(self, part: Lazy, theta: Array, terms: list[tuple[float, Lifted]]) -> None:
        self.part = part
        self.theta = theta
        self.terms = terms
        self.uses = np.zeros(part.n, dtype=int)
        self.cache = Cached(partial(_fill, terms), part.n, part.budget, dtype=np.float32)

    def block(self, index: Indices) -> Array:
        total = np.zeros((len(index), len(index)))
        if not len(index):
            return total
        places = np.arange(len(index))
        for m in np.flatnonzero(self.theta).tolist():
            kernel, A = self.part.kernels[m]
            if lifted := kernel.lifted(A[index], float):
                lifted.add_rows(places, self.theta[m], total, places)
            else:
                tiles.add_tile(total, self.theta[m], self.part.block(m, index))
        return total

    def apply(self, index: Indices, coef: Array) -> Array:
        return self.multiply(index, coef[None])[0]

    def multiply(self, index: Indices, coef: Array) -> Array:
        self.uses[index] += 1
        kept = self.uses[index] > _USES
        out = self.cache.multiply(index[kept], coef[:, kept])
        if not kept.all():
            for weight, lifted in self.terms:
                out += weight * lifted.apply(index[~kept], coef[:, ~kept])
        return out


def _fill(terms: list[tuple[float, Lifted]], index: Indices, matrix: Array, slots: Indices) -> None:
    matrix[slots] = 0
    for weight, lifted in terms:
        lifted.add_rows(index, weight, matrix, slots)


class MatrixFree(Lazy):
    """Kernels whose `apply` is far cheaper than their rows, so that nothing is worth caching."""

    has_rows = False

    def __init__(self, kernels: Sequence[tuple[Kernel, Rows]]) -> None:
        super().__init__(kernels, budget=0)
        self.cost = _ROW_COST * len(kernels) * self.n

    def restricted(self, kept: Indices) -> "MatrixFree":
        return MatrixFree([self.kernels[m] for m in kept.tolist()])

    def products(self, alpha: Array) -> Factor:
        return self._from_support(alpha)

    def combine(self, theta: Array) -> Operator:
        return _Direct(self, theta)


@dataclass
class _Direct(Operator):
    part: MatrixFree
    theta: Array

    def block(self, index: Indices) -> Array:
        out = np.zeros((len(index), len(index)))
        for m in np.flatnonzero(self.theta):
            tiles.add_tile(out, self.theta[m], self.part.block(int(m), index))
        return out

    def apply(self, index: Indices, coef: Array) -> Array:
        out = np.zeros(self.part.n)
        if not len(index):
            return out
        for m in np.flatnonzero(self.theta).tolist():
            kernel, A = self.part.kernels[m]
            out += self.theta[m] * kernel.apply(A, A[index], coef[None])[0]
        return out
