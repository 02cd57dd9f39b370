"""Kernels of low rank in place of the given ones, in time and memory that are linear in n.

Each kernel becomes K(X, S) K_SS⁻¹ K(S, X), for landmarks S that `landmarks` draws from a sample of
the rows. That is a linear kernel on as many features as there are landmarks.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unimkl.arrays import TINY, Array, Data, Indices, Segments
from unimkl.banks.groups import by_source
from unimkl.banks.landmark_tables import FeatureMap, LandmarkTable, ShardedTable
from unimkl.banks.landmarks import Landmarks, Sketch, sketch
from unimkl.banks.linear import ColumnGroups
from unimkl.banks.tables import ByColumn
from unimkl.frames import is_lazy, native, stacked, table, take_rows
from unimkl.kernels import Kernel
from unimkl.kernels.columns import Rows
from unimkl.kernels.tiles import spans
from unimkl.runtime import in_parallel, in_time, share, solving
from unimkl.runtime.shards import Here, Shards

# Landmarks, errors and sizes come from a sample of `_SAMPLE` rows, or so many for each landmark.
_SAMPLE = 10_000
_ROWS_PER_LANDMARK = 10
# Values are held in double precision up to this many. Whitening magnifies their rounding by the
# root of the least share of a diagonal entry that still earns a landmark.
_DOUBLE = 3e7
_FLOORS: dict[type, float] = {np.float64: 1e-10, np.float32: 1e-6}
_MISSED = 100  # times the floor: what a row outside the sample must lack to be added to it
_ROUNDING = 1e-13  # of a trace
_SEARCHES = 3  # of all the rows, for what the sample missed
_STRIP = 4096  # rows that are searched at once
_MOST_FEATURES = 1e6  # of all the kernels together


class Nystroem(ColumnGroups):
    """Linear kernels on the features of a `ShardedTable`."""

    table: ShardedTable
    precision = 1e-11  # of double precision, after whitening

    def restricted(self, kept: Indices) -> ColumnGroups:
        """They still share the whole table, since a copy would grow with n."""
        fewer = Nystroem(self.table, self.groups.take(kept), self.summary, self.positions)
        fewer.errors = np.asarray(self.errors)[kept]
        return fewer


def row_shards(X: Data) -> Shards[Data]:
    if isinstance(X, Shards):
        rows = X
    elif is_lazy(X):
        from unimkl.runtime.cluster import sharded

        rows = sharded(X, stacked)
    else:
        X = X.tocsr() if sparse.issparse(X) else native(table(X))
        rows = Here(X, X.shape[0] if X.shape else 0)
    if not rows.n:
        raise ValueError("X has no rows.")
    return rows


def needs_rank() -> ValueError:
    return ValueError(
        "X is a Dask collection, and exact kernels cannot be split by rows. Pass rank=, such as "
        "rank=200, or X.compute()."
    )


def sample_of(n: int, rank: int, seed: int) -> Indices:
    """The rows from which landmarks are drawn."""
    count = min(n, max(_SAMPLE, _ROWS_PER_LANDMARK * rank))
    return np.sort(np.random.default_rng(seed).choice(n, count, replace=False))


def gathered(rows: Shards[Data], index: Indices) -> Data:
    """These ascending rows of X."""
    return stacked(rows.each(take_rows, rows.locate(index)))


@solving()
def nystroem(
    kernels: Sequence[Kernel], rows: Shards[Data], rank: int, seed: int, budget: float
) -> Nystroem:
    """Each shard may keep `budget` bytes of values."""
    n = rows.n
    most = len(kernels) * min(rank, n)
    if most > _MOST_FEATURES:
        raise ValueError(
            f"{len(kernels):,} kernels of rank {rank:,} are too many features: at most "
            f"{_MOST_FEATURES:,.0f} are allowed. Lower rank, or use fewer kernels."
        )
    precision = np.float64 if n * most <= _DOUBLE else np.float32
    index = sample_of(n, rank, seed)
    sample = _Sample(rows, index, gathered(rows, index))

    def task(part: int, parts: int) -> list[_Reduced]:
        return [
            _reduced(kernels[m], sample, rank, _FLOORS[precision], [seed, m])
            for m in in_time(range(len(kernels))[share(len(kernels), part, parts)])
        ]

    found = chain.from_iterable(in_parallel(task, len(index) * most))
    landmarks, errors, variances, peaks, squares = zip(*found, strict=True)
    groups = Segments.of_sizes([own.rank for own in landmarks])
    features_of = FeatureMap(landmarks, groups, precision, np.concatenate(squares))
    held = ShardedTable(rows.map(LandmarkTable, features_of, budget), features_of, index)
    summary = held.completed(np.ones(n), np.concatenate(variances), np.concatenate(peaks))
    if not np.isfinite(summary.squares).all():
        raise ValueError("The kernels have non-finite values (NaN or infinity). Rescale X.")
    part = Nystroem(held, groups, summary, groups.items)
    part.errors = np.array(errors)
    return part


class _Sample(NamedTuple):
    """All the `rows`, and a sample X of them, which lies at these `places`."""

    rows: Shards[Data]
    places: Indices
    X: Data


class _Reduced(NamedTuple):
    """One kernel's landmarks and error, and the sizes of its features and values on the sample."""

    landmarks: Landmarks
    error: float
    variances: Array
    peaks: Array
    squares: Array


def _reduced(kernel: Kernel, sample: _Sample, rank: int, floor: float, seed: list[int]) -> _Reduced:
    found, inside = _searched(kernel, sample, rank, floor, seed)
    count = len(sample.places)
    features = ByColumn(np.ascontiguousarray(found.features[:, inside]))
    means, squares, peaks = features.summary(np.full(count, 1 / count))
    lost = 1 - squares.sum() / (found.diagonal[inside].mean() + TINY)
    checked = found.complete or count == sample.rows.n
    exact = not found.diagonal.any() or lost <= (floor if checked else _ROUNDING)
    return _Reduced(
        found.landmarks, 0.0 if exact else lost, squares - means**2, peaks, found.squares
    )


def _searched(
    kernel: Kernel, sample: _Sample, rank: int, floor: float, seed: list[int]
) -> tuple[Sketch, Indices | slice]:
    """A sketch, and where the sample lies in it.

    If the sample is explained with landmarks to spare, the kernel may be of low rank. Then all the
    rows are searched for what the sample missed, such as a rare category.
    """

    def sketch_of(X: Data) -> Sketch:
        return sketch(kernel, _read(kernel, X), rank, floor, np.random.default_rng(seed))

    rows = sample.rows
    count = len(sample.places)
    pool = sample.places
    found = sketch_of(sample.X)
    for _ in range(_SEARCHES):
        if count == rows.n or not found.complete:
            break
        each = rows.each(_missed, found.landmarks, _MISSED * floor, count)
        missed = np.concatenate(
            [own + span.start for own, span in zip(each, rows.spans, strict=True)]
        )
        if not len(missed):
            break
        pool = np.union1d(pool, _thinned(missed, count))
        found = sketch_of(gathered(rows, pool))
    return found, slice(None) if pool is sample.places else pool.searchsorted(sample.places)


def _read(kernel: Kernel, X: Data) -> Rows:
    return by_source([kernel], X)[0].A


def _missed(X: Data, landmarks: Landmarks, least: float, most: int) -> Indices:
    """Up to `most` rows of which the landmarks leave more than the share `least` unexplained."""
    lacks = np.zeros(X.shape[0], dtype=bool)

    def task(part: int, parts: int) -> None:
        for some in in_time(spans(len(lacks), _STRIP)[part::parts]):
            A = _read(landmarks.kernel, take_rows(X, np.arange(some.start, some.stop)))
            lacks[some] = landmarks.unexplained(A) > least

    in_parallel(task, len(lacks) * landmarks.rank)
    return _thinned(np.flatnonzero(lacks), most)


def _thinned(index: Indices, most: int) -> Indices:
    """At most this many of the entries, evenly spaced."""
    return index[:: len(index) // most + 1]
