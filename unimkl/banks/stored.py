"""Kernels held as Gram matrices, in memory or memory-mapped, and read in place."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks import compensated, streaming
from unimkl.banks.operators import Cached, Dense, Operator
from unimkl.banks.part import CHEAP, Factor, Part
from unimkl.kernels.tiles import spans
from unimkl.runtime import WORK_PER_CALL, in_parallel, in_time, matmul

_TRIANGLE = 0.6  # a triangle takes as long to read as this share of whole rows
_WHOLE_SUM = 0.4  # and this, if it also gives the rows of K_theta that the next solve would add
_ONE_PRODUCT = 2.5  # non-zeros an example, over all tasks, from which one matrix product is quicker


class Probe(NamedTuple):
    """Every K_m'x and K_m x, and the plain sum of the kernels if it fits the budget."""

    left: Array
    right: Array
    total: Array | None


class _Sum(NamedTuple):
    """Where a read is to put the rows of K_theta: row `index[k]` goes to `matrix[slots[k]]`."""

    theta: Array
    matrix: Array
    slots: Indices


class Stored(Part):
    """Symmetric matrices of one float dtype with contiguous rows.

    Args:
        grams: The matrices.
        budget: The bytes that K_theta may take.
        precision: That of entries that were computed here. A user's matrix is itself the kernel.
        total: Their plain sum, if it is known. A cold start has even weights, and reads only that.
    """

    can_compensate = True
    has_rows = True

    def __init__(
        self,
        grams: Sequence[Array],
        budget: float,
        precision: float = 0.0,
        total: Array | None = None,
    ) -> None:
        self.grams = grams
        self.budget = budget
        self.precision = precision
        self.total = total
        self.n = len(grams[0])
        self.cost = len(grams) * self.n**2 / 2
        self.fused = 8 * self.n**2 <= budget
        self.layout = np.array([(gram.ctypes.data, gram.strides[0]) for gram in grams])
        self.like = np.empty(0, grams[0].dtype)

    def __reduce__(self) -> tuple[type, tuple[list[Array], float, float]]:
        grams = [np.ascontiguousarray(gram) for gram in self.grams]
        return Stored, (grams, self.budget, self.precision)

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

    def traces(self, weight: Array) -> Array:
        return self.diagonals @ weight

    def restricted(self, kept: Indices) -> "Stored":
        return Stored([self.grams[m] for m in kept.tolist()], self.budget, self.precision)

    def block(self, m: int, index: Indices) -> Array:
        return self.grams[m][np.ix_(index, index)].astype(float, copy=False)

    def rows(self, m: int, rows: slice, start: int) -> Array:
        return self.grams[m][rows, start:]

    def products(self, alpha: Array) -> Factor:
        if len(alpha) > 1 and np.count_nonzero(alpha) > _ONE_PRODUCT * self.n:
            return Factor(np.stack([matmul(alpha, gram) for gram in in_time(self.grams)], axis=1))
        return Factor(np.array([self._product(x) for x in alpha]))

    def precise_products(self, alpha: Array) -> Factor:
        right = [[compensated.product(x, gram) for gram in self.grams] for x in alpha]
        return Factor(np.array(right), compensated=True)

    def combine(self, theta: Array) -> Operator:
        if self.total is not None and (theta == theta[0]).all():
            return Dense(self.total, theta[0])
        if self.cost < CHEAP:
            return Dense(self.matrix(theta, np.arange(self.n)))
        return Cached(partial(self._fill, theta), self.n, self.budget)

    def matrix(self, theta: Array, index: Indices) -> Array:
        if len(index) < self.n:
            return super().matrix(theta, index)
        matrix = np.empty((self.n, self.n))
        self._fill(theta, index, matrix, index)
        return matrix

    def upper(self, theta: Array) -> Array:
        if self.total is not None and (theta == theta[0]).all():
            return theta[0] * self.total
        used = np.flatnonzero(theta)
        if not len(used) or self.cost < CHEAP:
            return super().upper(theta)
        return self.restricted(used).triangle(np.zeros((1, self.n)), theta[used])[1]

    def triangle(self, alpha: Array, theta: Array) -> tuple[Factor, Array]:
        if len(alpha) > 1:
            return super().triangle(alpha, theta)
        total = _Sum(theta, np.empty((self.n, self.n)), np.arange(self.n))
        return Factor(self._from_triangle(alpha[0], total)[None]), total.matrix

    def sweep(self, alpha: Array, theta: Array) -> tuple[Factor, Operator]:
        if not self.fused or len(alpha) > 1:
            return super().sweep(alpha, theta)
        index = np.flatnonzero(alpha[0])
        if len(index) > _WHOLE_SUM * self.n:
            products, matrix = self.triangle(alpha, theta)
            in_parallel(lambda *part: streaming.mirror(matrix, *part), matrix.size)
            return products, Dense(matrix)
        kernel = Cached(partial(self._fill, theta), self.n, self.budget)
        total = _Sum(theta, kernel.rows, kernel.reserve(index))
        return Factor(self._read(index, alpha[0], total)[0][None]), kernel

    def probe(self, x: Array) -> Probe:
        """One read of every entry."""
        everyone = np.arange(self.n)
        if not self.fused:
            return Probe(*self._read(everyone, x, None, both=True), None)
        total = _Sum(np.ones(len(self.grams)), np.empty((self.n, self.n)), everyone)
        return Probe(*self._read(everyone, x, total, both=True), total.matrix)

    def _product(self, x: Array) -> Array:
        """Every K_m x, from the rows where x is not zero or, if those are most, a triangle."""
        index = x.nonzero()[0]
        if len(index) > _TRIANGLE * self.n:
            return self._from_triangle(x, None)
        return self._read(index, x, None)[0]

    def _from_triangle(self, x: Array, total: _Sum | None) -> Array:
        below, above = self._read(np.arange(self.n), x, total, both=True, triangle=True)
        return np.add(below, above, out=below)

    def _fill(self, theta: Array, index: Indices, matrix: Array, slots: Indices) -> None:
        active = theta.nonzero()[0]
        layout, weights = self.layout.take(active, axis=0), theta[active]

        def task(part: int, parts: int) -> None:
            size = min(len(index) / parts, WORK_PER_CALL / (len(layout) * self.n + 1))
            for chunk in in_time(spans(len(index), int(size) + 1)[part::parts]):
                streaming.fill(layout, self.like, weights, index[chunk], matrix, slots[chunk])

        in_parallel(task, len(layout) * len(index) * self.n)

    def _read(
        self,
        index: Indices,
        x: Array,
        total: _Sum | None,
        both: bool = False,
        triangle: bool = False,
    ) -> tuple[Array, Array]:
        """`streaming.read` on all threads. Only with `both` is its second result formed."""
        M = len(self.grams)
        work = M * len(index) * self.n
        dots = np.zeros((M if both else 1, self.n))
        theta, matrix, slots = total or _Sum(np.zeros(M), np.empty((0, 0)), index)

        def task(part: int, parts: int) -> Array:
            out = np.zeros((M, self.n))
            strips = np.arange(streaming.STRIP * part, len(index), streaming.STRIP * parts)
            per_call = 1 + int(parts * len(strips) * WORK_PER_CALL / (work + 1))
            for some in in_time(spans(len(strips), per_call)):
                streaming.read(
                    self.layout, self.like, index, strips[some], triangle,
                    x, out, dots, theta, matrix, slots,
                )  # fmt: skip
            return out

        out, *others = in_parallel(task, work)
        for more in others:
            out += more
        return out, dots
