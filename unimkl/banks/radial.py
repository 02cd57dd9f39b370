"""A family of widths of one radial kernel, computed from the distances alone."""

import copy
from dataclasses import dataclass

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks import table
from unimkl.banks.operators import Cached, Dense, Operator
from unimkl.banks.outer import MANY_TASKS
from unimkl.banks.part import VALUE_COST, Factor, Part
from unimkl.kernels import Radial, tiles
from unimkl.kernels.columns import Rows
from unimkl.kernels.exponential import decay
from unimkl.runtime import in_parallel, in_time

_TWICE_SQUARED = 4  # two rows are at most twice as far apart as the further is from a third
_STRIP = 128  # rows of distances handled at once
_WIDTH = 1024  # and columns, when they are computed afresh
_LARGE = 5000  # examples beyond which rows are cached in float32


def reach(kernel: Radial, *sets: Rows) -> float:
    """A bound on all distances. The built-in ones are metrics or their squares."""
    if not kernel.known_definite:
        return np.inf
    return _TWICE_SQUARED * max(kernel.distances(sets[0][:1], A).max(initial=0) for A in sets)


class RadialFamily(Part):
    """exp(-gamma_m distance) on prepared rows A.

    `budget` bytes hold the distances if they fit, and otherwise rows of K_theta.
    """

    precision = 1e-12  # of the table

    def __init__(self, kernel: Radial, gammas: Array, A: Rows, budget: float) -> None:
        self.kernel = kernel
        self.gammas = gammas
        self.A = A
        self.budget = budget
        self.n = A.shape[0]
        self.cost = VALUE_COST * self.n**2
        self.D = tiles.symmetric(kernel.distances, A) if 8 * self.n**2 <= budget else None
        self.table = table.Table(gammas, reach(kernel, A))

    @property
    def height(self) -> int:
        return len(self.table.coefficients)

    @property
    def peaks(self) -> Array:
        return np.ones(len(self.gammas))

    def matrix(self, theta: Array, index: Indices) -> Array:
        return _Tabulated(self, self.table.combine(theta)).block(index)

    def traces(self, weight: Array) -> Array:
        return np.full(len(self.gammas), weight.sum())

    def restricted(self, kept: Indices) -> "RadialFamily":
        fewer = copy.copy(self)
        fewer.gammas = self.gammas[kept]
        _, furthest = self.table.grid
        fewer.table = table.Table(fewer.gammas, furthest)
        return fewer

    def block(self, m: int, index: Indices) -> Array:
        return decay(self.distances(index), self.gammas[m])

    def distances(self, index: Indices) -> Array:
        if self.D is None:
            return tiles.symmetric(self.kernel.distances, self.A[index])
        return Dense(self.D).block(index)

    @property
    def has_rows(self) -> bool:  # type: ignore[override]
        return len(self.gammas) <= MANY_TASKS

    def rows(self, m: int, rows: slice, start: int) -> Array:
        if self.D is None:
            D = tiles.rectangular(self.kernel.distances, self.A[rows], self.A[start:])
            return decay(D, self.gammas[m])
        return decay(self.D[rows, start:].copy(), self.gammas[m])

    def products(self, alpha: Array) -> Factor:
        basis = self.table.coefficients
        strips = tiles.spans(self.n, _STRIP)
        out = np.empty((len(alpha), len(basis), self.n))
        support = np.flatnonzero(alpha.any(axis=0))
        if self.D is None:
            chunks = [support[span] for span in tiles.spans(len(support), _WIDTH)]
            sources = [self.A[chunk] for chunk in chunks]
        else:
            chunks = [np.arange(self.n)]
            sources = [self.A]
        terms = [[(np.flatnonzero(a), a[a != 0]) for a in alpha[:, chunk]] for chunk in chunks]

        def task(part: int, parts: int) -> None:
            for rows in in_time(strips[part::parts]):
                moments = np.zeros((len(alpha), rows.stop - rows.start, basis.shape[1]))
                for B, by_task in zip(sources, terms, strict=True):
                    D = self.kernel.distances(self.A[rows], B) if self.D is None else self.D[rows]
                    for t, (columns, coef) in enumerate(by_task):
                        table.add_moments(D, columns, coef, self.table.grid, moments[t])
                out[:, :, rows] = basis @ moments.transpose(0, 2, 1)

        in_parallel(task, VALUE_COST * self.n * len(support))
        return Factor(out, [self.table.mixing] * len(alpha))

    def combine(self, theta: Array) -> Operator:
        tabulated = _Tabulated(self, self.table.combine(theta))
        if self.D is not None:
            return tabulated
        # These rows only update SMO's gradient, which the loop recomputes at every step, so
        # a large problem does better with twice as many in float32.
        dtype = np.float32 if self.n > _LARGE else float
        return Cached(tabulated.fill, self.n, self.budget, tabulated.block, dtype)


@dataclass
class _Tabulated(Operator):
    family: RadialFamily
    polynomials: Array

    def block(self, index: Indices) -> Array:
        if self.family.D is None:
            return tiles.symmetric(self._tile, self.family.A[index])
        D = self.family.distances(index)
        in_parallel(
            lambda k, parts: self._evaluate(np.array_split(D, parts)[k]), VALUE_COST * D.size
        )
        return D

    def apply(self, index: Indices, coef: Array) -> Array:
        family = self.family
        D = family.D
        assert D is not None

        def task(part: int, parts: int) -> Array:
            out = np.zeros(family.n)
            rows, weights = index[part::parts].copy(), coef[part::parts].copy()
            table.add_rows(D, rows, weights, family.table.grid, self.polynomials, out)
            return out

        return np.add.reduce(in_parallel(task, VALUE_COST * len(index) * family.n))

    def fill(self, index: Indices, matrix: Array, slots: Indices) -> None:
        tiles.fill_rows(self._tile, self.family.A[index], self.family.A, matrix, slots)

    def _tile(self, A: Rows, B: Rows) -> Array:
        return self._evaluate(self.family.kernel.distances(A, B))

    def _evaluate(self, D: Array) -> Array:
        return table.evaluate(D, self.family.table.grid, self.polynomials)
