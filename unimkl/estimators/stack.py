"""Precomputed kernels that scikit-learn's splitters can slice."""

import copy
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from unimkl.arrays import Array, Data, Indices
from unimkl.labels import Labels, Matrices, aligned, aligned_to_rows, matrices

_LAYOUT = "Precomputed kernels are an (M, rows, training columns) array or a list of M matrices"
_ROUNDING = 1e-6  # of the largest distance: one computed as 1 − similarity may be this far below 0


class KernelStack:
    """M kernel matrices that look to scikit-learn like one table with a row for each example.

    This lets splitters and searches work on precomputed kernels. `stack[rows]` copies nothing,
    keeps every column and remembers its row numbers. An estimator fitted on a slice of a square
    stack therefore takes the columns with those numbers, in `fit` and again in `predict`.

    Args:
        grams: The matrices, as an array of shape (M, rows, training rows), a list, or a dict by
            name. Data frames are matched by their labels, and take the order of the first. An
            example that a kernel has no data for has a row and a column of NaN in that matrix.
        names: A name for each kernel. By default they are the keys of a dict.
        diagonals: The values k_m(x, x) for each row, of shape (M, rows). They are needed only for
            the spherical normalisation of new rows.

    Attributes:
        M: The number of kernels.
        names: Their names, or None.
        grams: The whole matrices, whichever rows are selected.
        diagonals: The given diagonals of all the rows, or None.
        row_labels: The labels of the rows of `grams`, or None.
        column_labels: The labels of their columns, or None.
        widths: If the kernels come from distances, the w of each exp(−distance / w). Otherwise it
            is None.
        rows: The numbers of the selected rows, or None for all.
        shape: The numbers of selected rows and of columns. `np.asarray(stack)` has a further first
            axis, over the kernels.
    """

    row_labels: Labels = None
    column_labels: Labels = None
    widths: Array | None = None
    shuffled = False  # whether matching their labels has reordered some of the matrices

    def __init__(
        self, grams: Data, names: Sequence[str] | None = None, *, diagonals: ArrayLike | None = None
    ) -> None:
        if isinstance(grams, Mapping):
            names = list(grams) if names is None else names
            grams = list(grams.values())
        if isinstance(grams, list | tuple):
            given = matrices(grams)
            self.grams: list[Array] | Array = _checked([np.asarray(gram) for gram in given.values])
            self._label_as(given)
        else:
            self.grams = np.asarray(grams)
            if self.grams.ndim != 3:
                raise ValueError(
                    f"{_LAYOUT}; got shape {self.grams.shape}. For one kernel K, pass [K]."
                )
            _checked(list(self.grams[:1]))
        self.M = len(self.grams)
        self.shape: tuple[int, int] = self.grams[0].shape
        self.rows: Indices | None = None
        self.names = None if names is None else [str(name) for name in names]
        if self.names is not None and len(self.names) != self.M:
            raise ValueError(f"There are {len(self.names)} names for {self.M} kernels.")
        self.diagonals = None if diagonals is None else np.asarray(diagonals, dtype=float)
        if self.diagonals is not None and self.diagonals.shape != (self.M, len(self)):
            raise ValueError(
                f"diagonals has shape {self.diagonals.shape}; expected {(self.M, len(self))}."
            )

    @classmethod
    def from_distances(cls, distances: Data, names: Sequence[str] | None = None) -> Self:
        """Make the kernels exp(−d / w) of some distance matrices, where w is the mean distance.

        An estimator takes w from its training rows alone, repairs a kernel that is indefinite, and
        treats new rows alike. Give those as another slice of this stack, or as a stack from their
        distances to the training rows.

        Args:
            distances: The M matrices of distances, in any form that `grams` may have.
            names: A name for each matrix.

        Returns:
            A stack with a kernel for each matrix.

        Raises:
            ValueError: If a distance is negative or infinite.
        """
        if isinstance(distances, list | tuple) and any(np.ndim(own) == 1 for own in distances):
            raise ValueError(
                "distances must be a list of matrices. For one matrix D pass [D], and expand the "
                "result of pdist with squareform."
            )
        stack = cls(distances, names)
        kernels, widths = [], []
        for m, given in enumerate(stack.grams):
            D = np.asarray(given, dtype=float)
            known = D[~np.isnan(D)]
            if np.isinf(known).any() or known.min(initial=0) < -_ROUNDING * known.max(initial=0):
                raise ValueError(
                    f"Matrix {m} holds a negative or infinite entry: it is no distance."
                )
            widths.append(known.mean() if known.any() else 1.0)
            kernels.append(np.exp(np.maximum(D, 0) / -widths[-1]))
        stack.grams = kernels
        stack.widths = np.array(widths)
        return stack

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Data) -> Self:
        if isinstance(key, tuple):
            key, *rest = key
            if not all(k is ... or (isinstance(k, slice) and k == slice(None)) for k in rest):
                raise IndexError("Index a KernelStack by rows only: the estimator picks columns.")
        rows = np.atleast_1d(self.numbers[key])
        if rows.ndim != 1:
            raise IndexError("Index a KernelStack with a slice, a mask or a list of row numbers.")
        part = copy.copy(self)
        part.rows = rows
        part.shape = (len(rows), self.shape[1])
        return part

    @property
    def numbers(self) -> Indices:
        """The selected rows' positions in `grams`."""
        return np.arange(len(self)) if self.rows is None else self.rows

    @property
    def labels(self) -> Labels:
        """Those of the selected rows."""
        return self.row_labels and [self.row_labels[row] for row in self.numbers.tolist()]

    def symmetric(self) -> Self:
        """Put the columns of a square stack in the order of its rows, by their labels.

        Returns:
            A new stack. It shares the matrices if they were in that order already.
        """
        given = Matrices(list(self.grams), self.row_labels, self.column_labels, self.shuffled)
        other = copy.copy(self)
        ordered = given.symmetric()
        other._label_as(ordered)
        if ordered.values is not given.values:  # otherwise one array stays one array
            other.grams = ordered.values
        return other

    @property
    def square(self) -> bool:
        """Whether the matrices were square before any slicing."""
        return len(self.grams[0]) == self.shape[1]

    def matrix(self, m: int, columns: Indices | None = None) -> Array:
        """Read one kernel on the selected rows.

        Args:
            m: The position of the kernel.
            columns: The positions of the columns to take. By default all are taken.

        Returns:
            The matrix, which is not a copy if all of it is selected.
        """
        gram = self.grams[m] if self.rows is None else self.grams[m][self.rows]
        return gram if columns is None else gram.take(columns, axis=1)

    def _label_as(self, given: Matrices) -> None:
        self.row_labels = given.rows
        self.column_labels = given.columns
        self.shuffled = given.shuffled

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array([self.matrix(m) for m in range(self.M)], dtype=dtype)

    def __sizeof__(self) -> int:
        """Dask sends an argument once, and not with every task, only if it is large."""
        return self.M * self.grams[0].nbytes

    def __repr__(self) -> str:
        return f"KernelStack({self.M} kernels, {self.shape[0]} rows, {self.shape[1]} columns)"


def as_stack(X: Data) -> KernelStack:
    return X if isinstance(X, KernelStack) else KernelStack(X)


def in_order_of(X: Data, **vectors: Data) -> list[Data]:
    """Targets and the like in the order of the rows of a stack or a table, by their labels."""
    if isinstance(X, KernelStack):
        return aligned(X.labels, **vectors)
    return aligned_to_rows(X, **vectors)


def _checked(grams: list[Array]) -> list[Array]:
    shapes = sorted({gram.shape for gram in grams})
    if [len(shape) for shape in shapes] != [2]:
        raise ValueError(f"{_LAYOUT} of one shape; got {len(grams)} of shapes {shapes[:4]}.")
    if any(gram.dtype.kind not in "fiub" for gram in grams):
        raise ValueError("Precomputed kernels must hold real numbers.")
    return grams
