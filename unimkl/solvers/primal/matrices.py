"""The design matrix on one shard of examples: held in memory, or computed from landmarks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from unimkl.arrays import TINY, Array, Indices
from unimkl.banks.landmark_tables import LandmarkTable
from unimkl.banks.tables import ByColumn, FeatureTable, SparseTable
from unimkl.kernels.columns import Rows
from unimkl.kernels.tiles import spans
from unimkl.runtime import FLOPS_PER_READ, compiled, in_parallel, in_time, share

_STRIP = 2048  # examples that are scaled and multiplied at once
_EVEN = 0.2  # the share of a sample that is drawn without regard to leverage


class DesignMatrix(ABC):
    """X, with a row for each entry of w and a column for each example."""

    @abstractmethod
    def project(self, alpha: Array) -> Array:
        """alpha @ X.T."""

    @abstractmethod
    def predictions(self, w: Array) -> Array:
        """w @ X."""

    @property
    def importance(self) -> Array | float:
        """Of each example to a sample of the Hessian, beside its curvature. About 1 on average."""
        return 1.0

    @abstractmethod
    def gram(self, weight: Array, first: int) -> Array:
        """X[first:] @ diag(weight) @ X.T."""


@dataclass(frozen=True, eq=False)
class HeldMatrix(DesignMatrix):
    """Dense or CSR. A Gram matrix is multiplied in the precision of the `rows`."""

    rows: Rows

    @cached_property
    def table(self) -> FeatureTable:
        return SparseTable(self.rows.T) if sparse.issparse(self.rows) else ByColumn(self.rows)

    def project(self, alpha: Array) -> Array:
        return self.table.project(alpha)

    def predictions(self, w: Array) -> Array:
        used = np.flatnonzero(w.any(axis=0))
        return self.table.expand(used, w[:, used])

    def gram(self, weight: Array, first: int) -> Array:
        if sparse.issparse(self.rows):
            rows = self.rows[:, np.flatnonzero(weight)]
            return ((rows[first:] * weight[weight != 0]) @ rows.T).toarray()
        return _gram(self._scaled, len(self.rows), weight, first)

    def _scaled(self, index: Indices, factors: Array) -> Array:
        run = slice(index[0], index[-1] + 1)
        rows = self.rows[:, run] if run.stop - run.start == len(index) else self.rows.take(index, 1)
        return rows if (factors == 1).all() else rows * factors.astype(rows.dtype)


@dataclass(frozen=True, eq=False)
class LandmarkMatrix(DesignMatrix):
    """The rows Z, and then (features − origin)·factor.

    A Gram matrix is multiplied in `precision`.
    """

    table: LandmarkTable
    Z: Array
    origin: Array
    factor: Array
    precision: type

    @property
    def importance(self) -> Array:
        return _EVEN + (1 - _EVEN) * self.table.leverages

    def project(self, alpha: Array) -> Array:
        sums = self.table.project(alpha) - np.outer(alpha.sum(axis=1), self.origin)
        return np.hstack([alpha @ self.Z.T, sums * self.factor])

    def predictions(self, w: Array) -> Array:
        beta, own = w[:, : len(self.Z)], w[:, len(self.Z) :] * self.factor
        f = self.table.expand(np.arange(len(self.factor)), own)
        return f - (own @ self.origin)[:, None] + beta @ self.Z

    def gram(self, weight: Array, first: int) -> Array:
        return _gram(self._scaled, len(self.Z) + len(self.factor), weight, first)

    def _scaled(self, index: Indices, factors: Array) -> Array:
        out: Array = np.empty((len(self.Z) + len(self.factor), len(index)), self.precision)
        out[: len(self.Z)] = self.Z[:, index] * factors
        features = self.table.features_of(index, self.precision)
        _standardise(features, self.origin, self.factor, factors, out[len(self.Z) :])
        return out


def _gram(
    scaled: Callable[[Indices, Array], Array], width: int, weight: Array, first: int
) -> Array:
    """`scaled(index, factors)` gives X[:, index] * factors."""
    used = np.flatnonzero(weight)
    unit = max(float(weight.max()), TINY)  # keeps single precision in range
    root = np.sqrt(weight[used] / unit)

    def task(part: int, parts: int) -> Array:
        total = np.zeros((width - first, width))
        mine = share(len(used), part, parts)
        index, factors = used[mine], root[mine]
        for strip in in_time(spans(len(index), _STRIP)):
            rows = scaled(index[strip], factors[strip])
            new = rows[first:]
            total[:, :first] += new @ rows[:first].T
            total[:, first:] += new @ new.T
        return total

    work = len(used) * width * (width - first) / FLOPS_PER_READ
    return unit * reduce(np.add, in_parallel(task, work))


@compiled
def _standardise(features: Array, origin: Array, factor: Array, factors: Array, out: Array) -> None:
    for j in range(len(features)):
        source, target = features[j], out[j]
        for i in range(len(source)):
            target[i] = (source[i] - origin[j]) * factor[j] * factors[i]
