"""The design matrix of a working set of kernels: the unpenalised columns, and then their features.

Each feature is contiguous, and scaled as the bank scales its kernel. If there is an intercept,
dense features are centred, which changes nothing else.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Indices, Segments
from unimkl.banks import Bank, Products
from unimkl.banks.linear import ColumnGroups, Projection
from unimkl.banks.nystroem import Nystroem
from unimkl.banks.tables import DenseTable, SparseTable
from unimkl.fits import Separable
from unimkl.kernels.columns import Rows
from unimkl.runtime.shards import Here, Shards
from unimkl.solvers.primal.matrices import DesignMatrix, HeldMatrix, LandmarkMatrix

_ROOM = 16  # times the rows in use are reserved; memory that is not written costs nothing
_MOST_ROOM = 2e8  # entries


class _Features(NamedTuple):
    """Some columns of the bank's table. The design holds each as (column − origin)·factor."""

    columns: Indices
    origin: Array
    factor: Array


@dataclass(frozen=True, eq=False)
class Design(ABC):
    """w has an entry for each unpenalised column, and then the entries `groups` for `kernels`."""

    bank: Bank
    fit: Separable
    kernels: Indices
    precision: type

    @abstractmethod
    def matrices(self) -> Shards[DesignMatrix]: ...

    @abstractmethod
    def in_double_precision(self) -> "Design": ...

    @property
    def part(self) -> ColumnGroups:
        return cast(ColumnGroups, self.bank.parts[0])

    @cached_property
    def Z(self) -> Array:
        return np.ascontiguousarray(self.fit.unpenalised.active_columns.T)

    @property
    def offsets(self) -> int:
        """The number of unpenalised entries."""
        rank = self.fit.unpenalised.rank
        return 1 + rank if self.fit.has_intercept else rank

    @cached_property
    def groups(self) -> Segments:
        groups = Segments.of_sizes(self.part.groups.sizes[self.kernels])
        return Segments(groups.items + self.offsets, groups.starts)

    @property
    def width(self) -> int:
        return self.offsets + len(self.groups.items)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it has all the bank's kernels, in their order."""
        return np.array_equal(self.kernels, np.arange(self.bank.M))

    @property
    def centred(self) -> bool:
        free = self.fit.has_intercept and not self.fit.total
        return free and not isinstance(self.part.table, SparseTable)

    def padded(self, w: Array) -> Array:
        """The coefficients of an earlier design, with zeros for the rows that have joined."""
        return np.hstack([w, np.zeros((len(w), self.width - w.shape[1]))])

    def squares(self, w: Array) -> Array:
        """‖w_m‖² for each kernel, over all the tasks."""
        return self.groups.totals(np.einsum("tj,tj->j", w, w))

    def by_row(self, values: Array, unpenalised: float) -> Array:
        """Each kernel's value for each of its rows."""
        return np.concatenate([np.full(self.offsets, unpenalised), self.groups.spread(values)])

    def by_kernel(self, w: Array) -> sparse.csr_array:
        """A matrix whose row m is kernel m's part of the vector w."""
        entries = w[self.groups.items], self.groups.items, self.groups.starts
        return sparse.csr_array(entries, (len(self.groups), self.width))

    def coefficients(self, theta: Array, products: Products) -> Array:
        """The w of the model K_theta alpha, for weights on all the bank's kernels."""
        columns, _, factor = self._features(self.kernels)
        weights = self.groups.spread(theta[self.kernels])
        own = products.factors[0].right[:, columns] * factor * weights
        return np.hstack([np.zeros((len(own), self.offsets)), own])

    def beta(self, w: Array, theta: Array, products: Products) -> Array:
        """The unpenalised coefficients of that model, whose features are not centred."""
        beta = self.fit.unpenalised.zero_beta(len(w))
        beta[:, self.fit.unpenalised.active] = w[:, : self.offsets]
        if self.centred:
            beta[:, 0] -= cast(Projection, products.factors[0]).means(theta * self.bank.scale)
        return beta

    def _features(self, kernels: Indices) -> _Features:
        own = self.part.groups.take(kernels)
        means = self.part.summary.sums[own.items] / self.part.n
        origin = means if self.centred else np.zeros_like(means)
        return _Features(own.items, origin, own.spread(np.sqrt(self.bank.scale[kernels])))


@dataclass(frozen=True, eq=False)
class HeldDesign(Design):
    """A copy of the working set's features. Dense `rows` grow inside the array `room`."""

    rows: Rows = None
    room: Array | None = None

    @classmethod
    def of(cls, bank: Bank, fit: Separable, kernels: Indices, precision: type) -> Self:
        empty = cls(bank, fit, np.empty(0, np.intp), precision)
        return replace(empty, rows=empty.Z).enlarged(kernels)

    @cached_property
    def matrix(self) -> HeldMatrix:
        return HeldMatrix(self.rows)

    def matrices(self) -> Shards[DesignMatrix]:
        return Here(self.matrix, self.bank.n)

    def in_double_precision(self) -> Design:
        return self.of(self.bank, self.fit, self.kernels, np.float64)

    def enlarged(self, kernels: Indices) -> Self:
        """With more kernels at the end. It takes over this design's `room`."""
        table = self.part.table
        columns, origin, factor = self._features(kernels)
        room = None
        if isinstance(table, DenseTable):
            room = self._with_room(self.width + len(factor))
            rows = room[: self.width + len(factor)]
            table.transpose(columns, origin, factor, rows[self.width :])
        else:
            features = (table.rows(slice(None), columns) * factor).T
            rows = sparse.vstack([sparse.csr_array(self.rows), features], format="csr")
        return replace(self, kernels=np.concatenate([self.kernels, kernels]), rows=rows, room=room)

    def _with_room(self, width: int) -> Array:
        if self.room is not None and width <= len(self.room):
            return self.room
        n = self.bank.n
        height = max(width, min(_ROOM * width, int(_MOST_ROOM / n), self._most))
        room: Array = np.empty((height, n), self.precision)
        room[: self.width] = self.rows
        return room

    @property
    def _most(self) -> int:
        return self.offsets + len(self.part.groups.items)


class LandmarkDesign(Design):
    """All the kernels of a bank of low rank, read from its own shards."""

    def matrices(self) -> Shards[DesignMatrix]:
        shards = cast(Nystroem, self.part).table.shards
        _, origin, factor = self._features(self.kernels)
        return shards.map(LandmarkMatrix, shards.split(self.Z), origin, factor, self.precision)

    def in_double_precision(self) -> Design:
        return replace(self, precision=np.float64)
