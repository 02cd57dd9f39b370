"""A kernel for subjects who may lack its view.

Such a subject takes the mean μ of the others' features. So its kernel value with any x is
⟨μ, φ(x)⟩, and it adds to a model just what the view adds on average.
"""

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data
from unimkl.frames import MissingValues, take_rows
from unimkl.kernels.base import Kernel, Wrapping
from unimkl.kernels.columns import Columns, Rows


class Parts(NamedTuple):
    """Rows as the inner kernel prepares them, each ⟨μ, φ(x)⟩, and which rows have the view."""

    rows: Rows
    means: Array
    present: Array


class MeanImputed(Wrapping):
    """`kernel`, where a row that lacks all its columns has the features Σ share[i] φ(rows[i]).

    Estimators put it around the kernels that need it. `rows` are as `kernel` prepares them.
    """

    def __init__(
        self, kernel: Kernel, rows: Rows, share: Array, *, name: str | None = None
    ) -> None:
        self.rows = rows
        self.share = share
        super().__init__(kernel, name=name)

    def prepare(self, X: Data) -> Rows:
        """The kernel's own rows, each followed by ⟨μ, φ(x)⟩ and by 1, or 0 if it is a stand-in."""
        present = ~self.lacking(X)
        if not present.any():
            return self.extended(self.rows[np.zeros(len(present), dtype=np.intp)], present)
        A = read_rows(self.kernel, X, present)
        return self.extended(A[np.maximum(np.cumsum(present) - 1, 0)], present)

    def extended(self, A: Rows, present: Array) -> Rows:
        """Rows that `kernel` has prepared, as this one prepares them."""
        means = self.kernel.apply(A, self.rows, self.share[None])[0]
        if not present.all():
            means[~present] = self._square
        more = np.column_stack([means, present])
        if sparse.issparse(A):
            return sparse.hstack([A, sparse.csr_array(more)], format="csr")
        return np.hstack([A, more])

    def parts(self, A: Rows) -> Parts:
        """The inverse of `extended`."""
        own, more = A[:, :-2], A[:, -2:]
        if sparse.issparse(A):
            more = more.toarray()
        else:
            own = np.ascontiguousarray(own, self.rows.dtype)
        return Parts(own, more[:, 0].astype(float), more[:, 1] != 0)

    def source(self) -> Hashable:
        return self.kernel, id(self.rows), id(self.share)

    def block(self, A: Rows, B: Rows) -> Array:
        left, right = self.parts(A), self.parts(B)
        K = self.kernel.block(left.rows, left.rows if A is B else right.rows)
        K[~left.present] = right.means
        K[:, ~right.present] = left.means[:, None]
        return K

    def diagonal(self, A: Rows) -> Array:
        own, means, present = self.parts(A)
        return np.where(present, self.kernel.diagonal(own), means)

    def apply(self, A: Rows, B: Rows, coef: Array) -> Array:
        left, right = self.parts(A), self.parts(B)
        observed = self.kernel.apply(left.rows, right.rows, coef * right.present)
        out = observed + np.outer(coef @ ~right.present, left.means)
        out[:, ~left.present] = (coef @ right.means)[:, None]
        return out

    def on(self, columns: Columns, name: str | None = None) -> Self:
        return type(self)(self.kernel.on(columns), self.rows, self.share, name=name)

    @cached_property
    def _square(self) -> float:
        """⟨μ, μ⟩."""
        return float(self.kernel.apply(self.rows, self.rows, self.share[None])[0] @ self.share)

    def _formula(self) -> str:
        return self.kernel._formula()

    def __repr__(self) -> str:
        return f"MeanImputed({self.kernel!r})"


def read_rows(kernel: Kernel, X: Data, present: Array) -> Rows:
    """The rows that have the kernel's view, prepared. They must have all of it."""
    try:
        return kernel.read(X if present.all() else take_rows(X, np.flatnonzero(present)))
    except MissingValues as error:
        raise ValueError(
            f"{error}, in a row that does not lack the whole view of {kernel.label}. Fill in "
            "scattered values first, as SimpleImputer does, or use the default kernels on a frame."
        ) from error


def read_observed(kernel: Kernel, X: Data, weight: Array) -> tuple[Rows, Array]:
    """The prepared rows that have the kernel's view, and their weights."""
    try:
        return kernel.read(X), weight
    except MissingValues:
        present = ~kernel.lacking(X)
    if not weight[present].any():
        raise ValueError(
            f"Every training row lacks the view of {kernel.label}: it holds only NaN or None."
        )
    return read_rows(kernel, X, present), weight[present]
