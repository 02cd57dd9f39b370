"""A model's support rows, each held once however many kernels read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from numbers import Number

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data, Indices
from unimkl.frames import Excerpt, table, take_rows
from unimkl.kernels.base import Kernel, Wrapping
from unimkl.kernels.columns import Rows, positions
from unimkl.kernels.sequences import StringKernel
from unimkl.parameters import is_ours


@dataclass(frozen=True, eq=False)
class Support:
    """The rows on which a model is expanded.

    Attributes:
        count: The number of rows.
        rows: The rows as they were given. Of a dense table, only the columns that are read.
        prepared: By a kernel's position, the rows as it prepared them, where `rows` cannot serve.
            There is no telling what a user's own `prepare` reads, or what container it needs.
    """

    count: int
    rows: Excerpt | sparse.csr_array | Array | None
    prepared: Mapping[int, Rows]

    @classmethod
    def of(cls, kernels: Mapping[int, Kernel], X: Data) -> "Support":
        """A copy of what these kernels need of X."""
        own = {m: kernel for m, kernel in kernels.items() if prepares_its_own(kernel)}
        sources = {m: kernel.source() for m, kernel in own.items()}
        readers = {source: own[m] for m, source in sources.items()}
        by_source = {source: kernel.read(X).copy() for source, kernel in readers.items()}
        prepared = {m: by_source[source] for m, source in sources.items()}
        others = [kernel for m, kernel in kernels.items() if m not in own]
        if prepared and not others:
            return cls(next(iter(prepared.values())).shape[0], None, prepared)
        X = table(X)
        return cls(X.shape[0], _copy_for(others, X), prepared)

    def read_by(self, m: int, kernel: Kernel) -> Rows:
        """The rows as the kernel at position m prepares them."""
        return self.prepared[m] if m in self.prepared else kernel.read(self.rows)

    def take(self, index: Indices) -> "Support":
        """Some of the rows, which ascend. Kernels that shared their prepared rows still do."""
        if len(index) == self.count:
            return self
        distinct = {id(rows): rows for rows in self.prepared.values()}
        taken = {key: rows[index] for key, rows in distinct.items()}
        prepared = {m: taken[id(rows)] for m, rows in self.prepared.items()}
        given = None if self.rows is None else take_rows(self.rows, index)
        return Support(len(index), given, prepared)


def prepares_its_own(kernel: Kernel) -> bool:
    """Whether the kernel reads X through a user's `prepare`."""
    if not is_ours(type(kernel).prepare):
        return True
    return isinstance(kernel, Wrapping) and prepares_its_own(kernel.kernel)


def unwrapped(kernel: Kernel) -> Kernel:
    """The kernel that reads X, inside any spherical normalisation or imputation."""
    return unwrapped(kernel.kernel) if isinstance(kernel, Wrapping) else kernel


def columns_read(kernel: Kernel, X: Data) -> Indices:
    """The positions, from 0, of the columns that a built-in `prepare` takes from a table."""
    kernel = unwrapped(kernel)
    columns = kernel.place()[0] if isinstance(kernel, StringKernel) else kernel.columns
    chosen = positions(X, columns)
    if isinstance(chosen, slice):
        return np.arange(*chosen.indices(X.shape[1]))
    return chosen % X.shape[1]


def _copy_for(kernels: Sequence[Kernel], X: Data) -> Excerpt | sparse.csr_array | Array:
    if isinstance(X, Excerpt):
        return X
    if sparse.issparse(X):
        return sparse.csr_array(X, copy=True)
    if len(X.shape) != 2:
        return X.copy()
    read = np.zeros(X.shape[1], dtype=bool)
    for kernel in kernels:
        read[columns_read(kernel, X)] = True
    excerpt = Excerpt.of(X, np.flatnonzero(read))
    if all(kernel.known_definite for kernel in kernels):
        return replace(
            excerpt, sets=[own._replace(values=_plain(own.values)) for own in excerpt.sets]
        )
    return excerpt


def _plain(values: Array) -> Array:
    """A built-in kernel reads any other object, such as a bin of `pd.cut`, as a category's text."""
    if values.dtype != object:
        return values
    kinds = str | bytes | Number | np.generic | date | timedelta | None
    plain = np.frompyfunc(lambda entry: entry if isinstance(entry, kinds) else str(entry), 1, 1)
    return plain(values)
