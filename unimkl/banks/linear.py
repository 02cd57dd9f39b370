"""Linear kernels on groups of one table's columns: K_m = X_m X_m'.

Nothing is computed for each kernel. One read of X gives X'α, and with it every form ‖X_m'α‖².
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data, Indices, Segments
from unimkl.banks.bank import Bank
from unimkl.banks.low_rank import FeatureOperator
from unimkl.banks.operators import Operator
from unimkl.banks.part import Factor, Part
from unimkl.banks.tables import DenseTable, FeatureTable, SparseTable, Summary, feature_table
from unimkl.frames import NamedColumns, table
from unimkl.kernels import Kernel, tiles
from unimkl.kernels.columns import check_table, selections
from unimkl.kernels.products import products

_MOSTLY_READ = 0.5  # of X's columns; if the kernels read fewer, those are copied out
_WIDEST = 1e7  # columns; beyond them, a vector w would be larger than a very sparse X


class ColumnGroups(Part):
    """Kernel m reads the columns `groups[m]` of the `table`. Groups may overlap.

    If the table holds only some columns of X, `positions` says which.
    """

    height = 0  # the products are held as X'alpha, which has no entry for each example
    precision = Kernel.precision

    def __init__(
        self, table: FeatureTable, groups: Segments, summary: Summary, positions: Indices
    ) -> None:
        self.table = table
        self.groups = groups
        self.summary = summary
        self.positions = positions
        self.n = table.shape[0]
        self.cost = 2 * table.size

    @cached_property
    def peaks(self) -> Array:
        return self.groups.totals(self.summary.peaks)

    def traces(self, weight: Array) -> Array:
        return self.groups.totals(self._summary(weight).squares)

    def variances(self, weight: Array) -> Array:
        means, squares, _ = self._summary(weight)
        return self.groups.totals(squares - means**2)

    def restricted(self, kept: Indices) -> "ColumnGroups":
        groups = self.groups.take(kept)
        if len(groups.items) > _MOSTLY_READ * self.table.shape[1]:
            return ColumnGroups(self.table, groups, self.summary, self.positions)
        summary = Summary(*(each[groups.items] for each in self.summary))
        table = feature_table(self.table.rows(slice(None), groups.items))
        return ColumnGroups(table, groups.renumbered(), summary, self.positions[groups.items])

    def block(self, m: int, index: Indices) -> Array:
        return tiles.symmetric(products, self.table.rows(index, self.groups[m]))

    def matrix(self, theta: Array, index: Indices) -> Array:
        return self.combine(theta).block(index)

    def products(self, alpha: Array) -> Factor:
        return Projection(self.table.project(alpha), part=self)

    def combine(self, theta: Array) -> "WeightedColumns":
        weights = np.bincount(self.groups.items, self.groups.spread(theta))
        columns = np.flatnonzero(weights)
        return WeightedColumns(self.table, columns, weights[columns])

    def _summary(self, weight: Array) -> Summary:
        if np.ptp(weight):
            return self.table.summary(weight)
        sums, squares, peaks = self.summary
        return Summary(weight[0] * sums, weight[0] * squares, peaks)


def linear_part(bank: Bank) -> ColumnGroups | None:
    """The part that holds all the bank's kernels, in order, if it is of this kind."""
    part = bank.parts[0]
    whole = isinstance(part, ColumnGroups) and np.array_equal(bank.members[0], np.arange(bank.M))
    return cast(ColumnGroups, part) if whole else None


def column_groups(kernels: Sequence[Kernel], X: Data) -> ColumnGroups | None:
    """`Linear` kernels on X. None if it is too wide, or they read more than finite real numbers."""
    X = table(X)
    check_table(X)
    if sparse.issparse(X) and X.shape[1] > max(X.nnz, _WIDEST):
        return None
    groups = selections(X, [kernel.columns for kernel in kernels])
    read = np.zeros(X.shape[1], dtype=bool)
    read[groups.items] = True
    columns = np.arange(X.shape[1])
    if isinstance(X, NamedColumns) or read.mean() < _MOSTLY_READ:
        columns = np.flatnonzero(read)
        X = X.values(columns) if isinstance(X, NamedColumns) else _by_column(X)[:, columns]
        groups = Segments((np.cumsum(read) - 1)[groups.items], groups.starts)
    if X.dtype.kind not in "biuf" or not X.shape[0]:
        return None
    held = feature_table(X)
    part = ColumnGroups(held, groups, held.summary(np.ones(X.shape[0])), columns)
    return part if np.isfinite(part.summary.squares[groups.items]).all() else None


def _by_column(X: Data) -> Data:
    return sparse.csc_array(X) if sparse.issparse(X) else X


@dataclass(frozen=True)
class Projection(Factor):
    """`right` is X'alpha_t, from which K_m alpha_t follows by one more product with X_m."""

    part: ColumnGroups = field(kw_only=True)

    @property
    def height(self) -> int:
        return len(self.part.groups)

    def forms(self, alpha: Array) -> Array:
        return self.part.groups.totals(np.einsum("tj,tj->j", self.right, self.right))

    def against(self, x: Array) -> Array:
        other = self.part.table.project(x)
        return self.part.groups.totals(np.einsum("tj,tj->j", self.right, other))

    def combined(self, theta: Array) -> Array:
        return self.part.combine(theta).from_projection(self.right)

    def means(self, theta: Array) -> Array:
        """Those of `combined`, for each task, without a read."""
        weights = self.part.groups.spread(theta) / self.part.n
        columns = self.part.groups.items
        return self.right.take(columns, axis=1) @ (weights * self.part.summary.sums[columns])

    def basis(self, task: int, index: Indices) -> Array:
        columns, starts = self.part.groups.items, self.part.groups.starts
        rows = self.part.table.rows(index, columns)
        shape = self.height, len(columns)
        each = sparse.csr_array((self.right[task, columns], np.arange(len(columns)), starts), shape)
        basis = each @ rows.T
        return basis.toarray() if sparse.issparse(basis) else basis

    def lift(self, task: int, x: Array) -> Array:
        return x


@dataclass
class WeightedColumns(Operator):
    """X diag(weights) X', over some columns of the table."""

    matrix_free = True

    table: FeatureTable
    columns: Indices
    weights: Array

    @property
    def rank(self) -> float:
        return len(self.columns) if isinstance(self.table, DenseTable) else np.inf

    @cached_property
    def features(self) -> FeatureOperator:
        assert isinstance(self.table, DenseTable)
        Z = np.empty((len(self.columns), self.table.shape[0]))
        self.table.transpose(self.columns, np.zeros(len(Z)), np.sqrt(self.weights), Z)
        return FeatureOperator(Z)

    @cached_property
    def sparse_features(self) -> sparse.csr_array | None:
        if not isinstance(self.table, SparseTable):
            return None
        X = self.table.rows(np.arange(self.table.shape[0]), self.columns)
        X.data *= np.sqrt(self.weights)[X.indices]
        return X

    def block(self, index: Indices) -> Array:
        if self.sparse_features is not None:
            return tiles.symmetric(products, self.sparse_features[index])
        rows = self.table.rows(index, self.columns)
        rows *= np.sqrt(self.weights)
        return tiles.symmetric(products, rows)

    def apply(self, index: Indices, coef: Array) -> Array:
        return self.multiply(index, coef[None])[0]

    def multiply(self, index: Indices, coef: Array) -> Array:
        alpha = np.zeros((len(coef), self.table.shape[0]))
        alpha[:, index] = coef
        return self.from_projection(self.table.project(alpha))

    def from_projection(self, projection: Array) -> Array:
        """K alpha, given X'alpha."""
        return self.table.expand(self.columns, self.weights * projection[:, self.columns])
