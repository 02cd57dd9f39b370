"""The features of all kernels' landmarks, as a table that is never held whole.

What is computed, and kept while there is room, are the kernels' values at their landmarks, in
blocks of rows. Only sums over the rows, and the coefficients, are whitened.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from unimkl.arrays import TINY, Array, Data, Indices, Segments
from unimkl.banks.landmarks import Landmarks
from unimkl.banks.tables import ByColumn, FeatureTable, Summary
from unimkl.frames import framed, take_rows
from unimkl.kernels.columns import Rows
from unimkl.kernels.tiles import spans
from unimkl.runtime import compiled, in_parallel, in_time, threads
from unimkl.runtime.shards import Shards

_BLOCK_VALUES = 4_000_000  # of all the kernels, that are computed at once
_LEAST_ROWS = 256  # of a block, which repay Python's work on it
_MOST_ROWS = 8192  # of a block, so that one kernel's values stay in cache


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """Kernel m has the features `groups[m]`. Its values are rounded to `precision`.

    `squares` are the mean squares of the values on a sample.
    """

    landmarks: Sequence[Landmarks]
    groups: Segments
    precision: type
    squares: Array

    def values(self, X: Data) -> Array:
        """With a column for each row of X."""
        out: Array = np.empty((len(self.groups.items), X.shape[0]), self.precision)
        X = framed(X)
        prepared: dict[Hashable, Rows] = {}
        for own, span in zip(self.landmarks, self.groups.spans, strict=True):
            if (source := own.kernel.source()) not in prepared:
                prepared[source] = own.kernel.read(X)
            own.write_values(prepared[source], out[span])
        return out

    def whitened(self, values: Array, precision: type = float) -> Array:
        """The features that go with these values, or with their sums. Both are columns."""
        out: Array = np.empty(values.shape, precision)
        for own, span in zip(self.landmarks, self.groups.spans, strict=True):
            np.matmul(own.whitening.astype(precision, copy=False), values[span], out=out[span])
        return out

    def coefficients(self, w: Array) -> Array:
        """What the values must multiply to give w @ features."""
        pairs = zip(self.landmarks, self.groups.spans, strict=True)
        return np.hstack([w[:, span] @ own.whitening for own, span in pairs])


class LandmarkTable(FeatureTable):
    """On the rows X of one shard. It keeps the first blocks, within `budget` bytes."""

    def __init__(self, X: Data, features: FeatureMap, budget: float) -> None:
        self.X = X
        self.features = features
        self.budget = budget
        self.shape = X.shape[0], len(features.groups.items)
        self.size = self.shape[0] * self.shape[1]
        height = int(np.clip(_BLOCK_VALUES // self.shape[1], _LEAST_ROWS, _MOST_ROWS))
        self.blocks = spans(self.shape[0], height)
        self._kept: dict[int, Array] = {}

    def __reduce__(self) -> tuple[type, tuple[Data, FeatureMap, float]]:
        return LandmarkTable, (self.X, self.features, self.budget)

    def project(self, alpha: Array) -> Array:
        def task(part: int, parts: int) -> Array:
            total = np.zeros((len(alpha), self.shape[1]))
            for rows in in_time(self.blocks[part::parts]):
                if alpha[:, rows].any():
                    total += self._block(rows).project(alpha[:, rows])
            return total

        return self.features.whitened(reduce(np.add, in_parallel(task, self.size)).T).T

    def expand(self, columns: Indices, w: Array) -> Array:
        whole = np.zeros((len(w), self.shape[1]))
        whole[:, columns] = w
        coefficients = self.features.coefficients(whole)
        used = np.flatnonzero(coefficients.any(axis=0))
        coefficients = coefficients.take(used, axis=1)
        out = np.zeros((len(w), self.shape[0]))
        if not len(used):
            return out

        def task(part: int, parts: int) -> None:
            for rows in in_time(self.blocks[part::parts]):
                out[:, rows] = self._block(rows).expand(used, coefficients)

        in_parallel(task, self.size)
        return out

    def rows(self, index: Indices | slice, columns: Indices) -> Array:
        index = np.arange(self.shape[0])[index] if isinstance(index, slice) else index
        out = np.empty((len(index), len(columns)))

        def task(part: int, parts: int) -> None:
            for some in in_time(spans(len(index), self.blocks[0].stop)[part::parts]):
                out[some] = self.features_of(index[some])[columns].T

        in_parallel(task, len(index) * self.shape[1])
        return out

    @cached_property
    def leverages(self) -> Array:
        """How much each example stands out: the mean of its values' squares over their usual."""
        squares = self.features.squares
        out = np.empty(self.shape[0])
        inverse = 1 / (len(squares) * squares + TINY)

        def task(part: int, parts: int) -> None:
            for rows in in_time(self.blocks[part::parts]):
                out[rows] = _weighted_squares(self._block(rows).held, inverse)

        in_parallel(task, self.size)
        return out

    def features_of(self, index: Indices, precision: type = float) -> Array:
        """With a column for each of these examples."""
        return self.features.whitened(self.features.values(take_rows(self.X, index)), precision)

    def _block(self, rows: slice) -> ByColumn:
        if (values := self._kept.get(rows.start)) is None:
            with threads(1):
                values = self.features.values(take_rows(self.X, np.arange(rows.start, rows.stop)))
            if rows.stop * self.shape[1] * values.itemsize <= self.budget:
                self._kept[rows.start] = values
        return ByColumn(values)


class ShardedTable(FeatureTable):
    """`LandmarkTable`s one above the other. A `sample` of the rows stands in for their squares."""

    def __init__(
        self, shards: Shards[LandmarkTable], features: FeatureMap, sample: Indices
    ) -> None:
        self.shards = shards
        self.features = features
        self.sample = sample
        self.shape = shards.n, len(features.groups.items)
        self.size = self.shape[0] * self.shape[1]

    def summary(self, weight: Array) -> Summary:
        sample = self.sample
        if not weight[sample].any():
            sample = np.flatnonzero(weight)[: len(sample)]
        moments = self.shards.each(_moments, self.shards.locate(sample), self.shards.split(weight))
        sums, squares, peaks = np.swapaxes(moments, 0, 1)
        share = 1 / weight[sample].sum()
        variances = share * squares.sum(axis=0) - (share * sums.sum(axis=0)) ** 2
        return self.completed(weight, variances, peaks.max(axis=0))

    def completed(self, weight: Array, variances: Array, peaks: Array) -> Summary:
        """The summary with these estimates, and with exact sums."""
        sums = self.project(weight[None])[0]
        return Summary(sums, weight.sum() * variances + sums**2 / weight.sum(), peaks)

    def project(self, alpha: Array) -> Array:
        return self.shards.total(LandmarkTable.project, self.shards.split(alpha))

    def expand(self, columns: Indices, w: Array) -> Array:
        return self.shards.joined(LandmarkTable.expand, columns, w)

    def rows(self, index: Indices | slice, columns: Indices) -> Array:
        index = np.arange(self.shape[0])[index] if isinstance(index, slice) else index
        ascending, places = np.unique(index, return_inverse=True)
        parts = self.shards.each(LandmarkTable.rows, self.shards.locate(ascending), columns)
        return np.concatenate(parts)[places]


def _moments(table: LandmarkTable, index: Indices, weight: Array) -> Summary:
    sums, squares, peaks = np.zeros((3, table.shape[1]))
    for some in in_time(spans(len(index), table.blocks[0].stop)):
        own = ByColumn(table.features_of(index[some])).summary(weight[index[some]])
        sums += own.sums
        squares += own.squares
        peaks = np.maximum(peaks, own.peaks)
    return Summary(sums, squares, peaks)


@compiled
def _weighted_squares(values: Array, weights: Array) -> Array:
    out = np.zeros(values.shape[1])
    for j in range(len(values)):
        row, weight = values[j], weights[j]
        for i in range(len(row)):
            out[i] += weight * row[i] * row[i]
    return out
