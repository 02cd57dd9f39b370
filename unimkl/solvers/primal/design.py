"""The design matrix of a working set of kernels: the unpenalised columns, and then their features.

Each feature is contiguous, and scaled as the bank scales its kernel. If there is an intercept,
dense features are centred, which changes nothing else.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Indices, Segments
from unimkl.banks import Bank, Products
from unimkl.banks.linear import Projection, linear_part
from unimkl.banks.tables import ByColumn, DenseTable, FeatureTable, SparseTable
from unimkl.fits.unpenalised import Unpenalised
from unimkl.kernels.columns import Rows

_ROOM = 16  # times the rows in use are reserved; memory that is not written costs nothing
_MOST_ROOM = 2e8  # entries


@dataclass(frozen=True, eq=False)
class Design:
    """A coefficient vector w has an entry for each of the `rows`.

    Attributes:
        rows: A dense or CSR matrix with a column for each example.
        groups: The rows of each of the `kernels`.
        room: The array in which dense `rows` can grow.
    """

    bank: Bank
    unpenalised: Unpenalised
    kernels: Indices
    rows: Rows
    groups: Segments
    room: Array | None = None

    @classmethod
    def empty(cls, bank: Bank, unpenalised: Unpenalised, precision: type) -> "Design":
        Z: Array = np.ascontiguousarray(unpenalised.columns[:, unpenalised.active].T, precision)
        none = np.empty(0, np.intp)
        return cls(bank, unpenalised, none, Z, Segments.of_sizes(none))

    @property
    def width(self) -> int:
        return self.rows.shape[0]

    @property
    def offsets(self) -> int:
        """The number of unpenalised rows."""
        return self.width - len(self.groups.items)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it has all the bank's kernels, in their order."""
        return np.array_equal(self.kernels, np.arange(self.bank.M))

    @cached_property
    def table(self) -> FeatureTable:
        return SparseTable(self.rows.T) if sparse.issparse(self.rows) else ByColumn(self.rows)

    def enlarged(self, kernels: Indices) -> "Design":
        """With more kernels at the end. It takes over this design's `room`."""
        part = linear_part(self.bank)
        assert part is not None
        new = part.groups.take(kernels)
        factor = new.spread(np.sqrt(self.bank.scale[kernels]))
        room = None
        if isinstance(part.table, DenseTable):
            origin = self.unpenalised.has_intercept * part.summary.sums[new.items] / part.n
            room = self._with_room(self.width + len(factor))
            rows = room[: self.width + len(factor)]
            part.table.transpose(new.items, origin, factor, rows[self.width :])
        else:
            features = (part.table.rows(slice(None), new.items) * factor).T
            rows = sparse.vstack([sparse.csr_array(self.rows), features], format="csr")
        groups = Segments.of_sizes(np.concatenate([self.groups.sizes, new.sizes]))
        return replace(
            self,
            kernels=np.concatenate([self.kernels, kernels]),
            rows=rows,
            groups=Segments(groups.items + self.offsets, groups.starts),
            room=room,
        )

    def in_double_precision(self) -> "Design":
        if self.rows.dtype == float:
            return self
        return Design.empty(self.bank, self.unpenalised, float).enlarged(self.kernels)

    def padded(self, w: Array) -> Array:
        """The coefficients of an earlier design, with zeros for the rows that have joined."""
        return np.hstack([w, np.zeros((len(w), self.width - w.shape[1]))])

    def predictions(self, w: Array) -> Array:
        used = np.flatnonzero(w.any(axis=0))
        return self.table.expand(used, w[:, used])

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

    def beta(self, w: Array, theta: Array, products: Products) -> Array:
        """The unpenalised coefficients of the model K_theta alpha, whose features are not
        centred."""
        beta = np.zeros((len(w), 1 + self.unpenalised.rank))
        beta[:, self.unpenalised.active] = w[:, : self.offsets]
        if self.unpenalised.has_intercept and not sparse.issparse(self.rows):
            projection = cast(Projection, products.factors[0])
            beta[:, 0] -= projection.means(theta * self.bank.scale)
        return beta

    def _with_room(self, width: int) -> Array:
        if self.room is not None and width <= len(self.room):
            return self.room
        n = self.bank.n
        room = np.empty((max(width, min(_ROOM * width, int(_MOST_ROOM / n))), n), self.rows.dtype)
        room[: self.width] = self.rows
        return room
