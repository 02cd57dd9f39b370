"""Kernels held as Gram matrices, in memory or memory-mapped, and read in place."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks import compensated, streaming
from unimkl.banks.combined import Cached, Combined, Dense
from unimkl.banks.part import CHEAP, Factor, Part
from unimkl.kernels.tiles import spans
from unimkl.runtime import in_parallel, in_time

_TRIANGLE = 0.8  # a triangle takes as long to read as this share of whole rows
_CALL = 4e8  # entries per compiled call, so that Ctrl-C is heard between calls


class Stored(Part):
    """Symmetric matrices of one float dtype with contiguous rows. `budget` is in bytes.

    `precision` is that of entries that were computed here. A user's matrix is itself the kernel.
    """

    can_compensate = True

    def __init__(self, grams: Sequence[Array], budget: float, precision: float = 0.0) -> None:
        self.grams, self.budget, self.precision = grams, budget, precision
        self.n = len(grams[0])
        self.cost = len(grams) * self.n**2 / 2
        self.fused = 8 * self.n**2 <= budget
        self.layout = np.array([(gram.ctypes.data, gram.strides[0]) for gram in grams])
        self.like = np.empty(0, grams[0].dtype)
        self._plain_sum: dict[str, Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Stored, (
            [np.ascontiguousarray(gram) for gram in self.grams],
            self.budget,
            self.precision,
        )

    @cached_property
    def diagonals(self) -> Array:
        out = np.empty((len(self.grams), self.n))
        streaming.diagonals(self.layout, self.like, out)
        return out

    @cached_property
    def peaks(self) -> Array:
        return np.abs(self.diagonals).max(axis=1)

    @property
    def height(self) -> int:
        return len(self.grams)

    def canonical_order(self) -> Indices:
        """The examples in an order that shuffling them does not change. It follows `probe`."""
        if not self.fused:
            return np.lexsort(
                (np.einsum("ij,ij->i", self.grams[0], self.grams[0]), self.diagonals.sum(axis=0))
            )
        total = self._plain_sum["unused"]
        return np.argsort(np.einsum("ij,ij->i", total, total))

    def traces(self, weight: Array) -> Array:
        return self.diagonals @ weight

    def diagonal(self, theta: Array) -> Array:
        return theta @ self.diagonals

    def block(self, m: int, index: Indices) -> Array:
        return self.grams[m][np.ix_(index, index)].astype(float, copy=False)

    def products(self, alpha: Array) -> Factor:
        if len(alpha) > 1 and np.count_nonzero(alpha) > 2.5 * self.n:
            return Factor(np.stack([alpha @ gram for gram in in_time(self.grams)], axis=1))
        return Factor(np.array([self._product(a) for a in alpha]))

    def precise_products(self, alpha: Array) -> Factor:
        right = [[compensated.product(a, gram) for gram in self.grams] for a in alpha]
        return Factor(np.array(right), compensated=True)

    def combine(self, theta: Array) -> Combined:
        # Weights start equal, and validation has left the plain sum behind.
        matrix = self._plain_sum.pop("unused", None)
        equal = self.fused and not np.count_nonzero(theta - theta[0])
        if equal and matrix is not None:
            return Dense(matrix, theta[0])
        if equal or self.cost < CHEAP:
            matrix, everyone = np.empty((self.n, self.n)), np.arange(self.n)
            self._fill(np.ones(len(theta)) if equal else theta, everyone, matrix, everyone)
            return Dense(matrix, theta[0] if equal else 1.0)
        return Cached(partial(self._fill, theta), self.n, self.budget)

    def triangle(self, alpha: Array, theta: Array) -> tuple[Factor, Array]:
        if len(alpha) > 1:
            return super().triangle(alpha, theta)
        M, everyone = len(self.grams), np.arange(self.n)
        matrix = np.empty((self.n, self.n))
        out, dots = self._read(everyone, True, alpha[0], (M, M), theta, matrix, everyone)
        return Factor((out + dots)[None]), matrix

    def matrix(self, theta: Array, index: Indices) -> Array:
        if len(index) < self.n:
            return super().matrix(theta, index)
        matrix = np.empty((self.n, self.n))
        self._fill(theta, index, matrix, index)
        return matrix

    def sweep(self, alpha: Array, theta: Array) -> tuple[Factor, Combined]:
        if not self.fused or len(alpha) > 1:
            return super().sweep(alpha, theta)
        index = np.flatnonzero(alpha[0])
        if len(index) > _TRIANGLE * self.n:
            matrix = np.empty((self.n, self.n))
            products = self._product(alpha[0], theta, matrix)
            in_parallel(lambda *part: streaming.mirror(matrix, *part), matrix.size)
            return Factor(products[None]), Dense(matrix)
        kernel = Cached(partial(self._fill, theta), self.n, self.budget)
        products = self._product(alpha[0], theta, kernel.rows, kernel.reserve(index))
        return Factor(products[None]), kernel

    def probe(self, x: Array) -> tuple[Array, Array]:
        """Every K_m' x and K_m x, in one read."""
        everyone, M = np.arange(self.n), len(self.grams)
        matrix = self._plain_sum["unused"] = np.empty((self.n * self.fused, self.n))
        return self._read(everyone, False, x, (M, M), np.ones(M), matrix, everyone)

    def _product(
        self,
        x: Array,
        theta: Array | None = None,
        matrix: Array | None = None,
        slots: Indices | None = None,
    ) -> Array:
        """Every K_m x, from the rows where x is not zero or, if those are most, a triangle."""
        M, index = len(self.grams), x.nonzero()[0]
        triangle = len(index) > _TRIANGLE * self.n
        index = np.arange(self.n) if triangle else index
        out, dots = self._read(
            index, triangle, x, (M, M if triangle else 1),
            np.zeros(M) if theta is None else theta,
            np.empty((0, 0)) if matrix is None else matrix,
            index if slots is None else slots,
        )  # fmt: skip
        return np.add(out, dots, out=out) if triangle else out

    def _fill(self, theta: Array, index: Indices, matrix: Array, slots: Indices) -> None:
        active = theta.nonzero()[0]
        layout, weights = self.layout.take(active, axis=0), theta[active]

        def task(part: int, parts: int) -> None:
            size = min(len(index) / parts, _CALL / (len(layout) * self.n + 1))
            for chunk in in_time(spans(len(index), int(size) + 1)[part::parts]):
                streaming.fill(layout, self.like, weights, index[chunk], matrix, slots[chunk])

        in_parallel(task, len(layout) * len(index) * self.n)

    def _read(
        self, index: Indices, triangle: bool, x: Array, heights: tuple[int, int],
        theta: Array, matrix: Array, slots: Indices,
    ) -> tuple[Array, Array]:  # fmt: skip
        """`streaming.read` on all threads; `heights` are those of its `out` and `dots`."""
        work, dots = len(self.layout) * len(index) * self.n, np.zeros((heights[1], self.n))

        def task(part: int, parts: int) -> Array:
            out = np.zeros((heights[0], self.n))
            strips = np.arange(streaming.STRIP * part, len(index), streaming.STRIP * parts)
            step = 1 + int(len(strips) * _CALL / (work + 1))
            for first in in_time(range(0, len(strips), step)):
                streaming.read(
                    self.layout, self.like, index, strips[first : first + step], triangle,
                    x, out, dots, theta, matrix, slots,
                )  # fmt: skip
            return out

        out, *others = in_parallel(task, work)
        for more in others:
            out += more
        return out, dots
