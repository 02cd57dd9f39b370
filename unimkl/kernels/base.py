"""What every kernel offers: prepare rows once, then evaluate blocks of them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data
from unimkl.frames import Frame, is_missing
from unimkl.kernels import tiles
from unimkl.kernels.columns import Columns, Rows, describe, numbers, parse, select
from unimkl.kernels.lifted import Lifted
from unimkl.kernels.products import alike, compact, products, squared_norms
from unimkl.parameters import Parametrised, is_built_in, is_ours, is_set
from unimkl.runtime import in_time

if TYPE_CHECKING:
    from unimkl.kernels.training import Training

_DIAGONAL_ROWS = 64  # of the square blocks from which a diagonal is taken, if it has no formula


class Kernel(Parametrised, ABC):
    """A positive semidefinite function of two examples.

    A subclass defines `block`. Its public attributes are its parameters: they decide `==`, the
    repr and the label.

    Args:
        columns: What the kernel reads: a position, a DataFrame name, a list of either, a boolean
            mask, a slice, or a function from X to one of those. Under a MultiIndex, a name is one
            of the top level. By default, every column.
        name: The label in results and plots.
    """

    matrix_free = False  # apply() is far cheaper than forming the block
    unit_diagonal = False  # k(x, x) = 1 for every x
    #: The typical rounding error of a value, relative to √(k(x, x) k(z, z)).
    precision = 4e-16

    _defined_by = "block"
    _closed_forms = ("diagonal", "apply", "lifted", "matrix_free", "unit_diagonal")

    def __init__(self, *, columns: Columns = None, name: str | None = None) -> None:
        parse(columns)
        self.columns = columns
        self.name = name

    def __call__(self, X: Data, Z: Data = None) -> Array:
        """Evaluate the kernel between two sets of examples.

        Args:
            X: The examples of the rows.
            Z: The examples of the columns. By default, X.

        Returns:
            The float64 matrix of k(X[i], Z[j]).
        """
        A = self.prepare(X)
        if Z is None or Z is X:
            return tiles.symmetric(self.block, A)
        return tiles.rectangular(self.block, A, self.prepare(Z))

    def prepare(self, X: Data) -> Rows:
        """Select, check and encode the examples, once for all the blocks in which they occur.

        Args:
            X: The examples, as the user holds them.

        Returns:
            An array or a CSR array with a row for each example, which depends on that example
            alone.
        """
        return numbers(X, self.columns)

    def read(self, X: Data) -> Rows:
        """`prepare`, for an X that may be a `Frame`. A user's own gets the frame as it came."""
        own = not is_ours(type(self).prepare)
        return self.prepare(X.native if own and isinstance(X, Frame) else X)

    def lacking(self, X: Data) -> Array:
        """For each row, whether all that the kernel reads of it is missing."""
        part = select(X, self.columns)
        if sparse.issparse(part) or not is_ours(type(self).prepare):
            return np.zeros(part.shape[0], dtype=bool)
        return np.asarray(is_missing(part).all(axis=1))

    def source(self) -> Hashable:
        """Equal for kernels whose `prepare` gives the same result."""
        if type(self).prepare is Kernel.prepare:
            return "numbers", parse(self.columns)
        return self.on(self.columns)

    @abstractmethod
    def block(self, A: Rows, B: Rows) -> Array:
        """Evaluate the kernel between prepared rows, on one thread.

        Args:
            A: Some rows of a result of `prepare`.
            B: Other such rows, or the same.

        Returns:
            A new C-contiguous float64 matrix of k(A[i], B[j]).
        """

    def diagonal(self, A: Rows) -> Array:
        """k(a, a) for every prepared row."""
        diagonal = np.ones(A.shape[0])
        if not self.unit_diagonal:
            for rows in in_time(tiles.spans(A.shape[0], _DIAGONAL_ROWS)):
                part = A[rows]
                diagonal[rows] = self.block(part, part).diagonal()
        return diagonal

    def apply(self, A: Rows, B: Rows, coef: Array) -> Array:
        """`coef @ K(B, A)` in bounded memory, for coef of shape (T, len(B))."""
        return tiles.product(self.block, A, B, coef)

    def lifted(self, A: Rows, precision: type) -> Lifted | None:
        """The kernel among these prepared rows in its quickest form, if it has one for them."""
        return None

    def fitted(self, training: "Training") -> "Kernel":
        """A copy that has taken from the training rows whatever its parameters leave open."""
        return copy.copy(self)

    def on(self, columns: Columns, name: str | None = None) -> Self:
        """Put a copy of the kernel on other columns.

        Args:
            columns: The columns that the copy reads.
            name: The name of the copy. The original's is not kept.

        Returns:
            The copy.
        """
        other = copy.copy(self)
        Kernel.__init__(other, columns=columns, name=name)
        return other

    @property
    def label(self) -> str:
        """The name, or else a short description such as `Gaussian(gamma=0.5) on age`."""
        if self.name is not None:
            return str(self.name)
        place = "" if self.columns is None else f" on {describe(self.columns)}"
        return self._formula() + place

    @property
    def known_definite(self) -> bool:
        """True of the built-in formulas, but not of their subclasses, which may change them."""
        return is_built_in(self)

    def _formula(self) -> str:
        own = {k: v for k, v in self._public().items() if k not in ("columns", "name")}
        given = [f"{name}={_brief(value)}" for name, value in own.items() if is_set(value)]
        return type(self).__name__ + (f"({', '.join(given)})" if given else "")

    def _public(self) -> dict[str, object]:
        return super()._public() | {"columns": parse(self.columns)}

    def _show(self, value: object) -> str:
        return repr(value)  # in full, so that the repr rebuilds the kernel

    def __hash__(self) -> int:
        return hash((super().__hash__(), parse(self.columns)))


class FeatureKernel(Kernel):
    """The inner product of the features that `prepare` returns. A subclass defines `prepare`.

    Sparse features may have more columns than any dense vector could, since products read only the
    occupied ones.
    """

    matrix_free = True

    def block(self, A: Rows, B: Rows) -> Array:
        return products(A, B)

    def diagonal(self, A: Rows) -> Array:
        return squared_norms(A)

    def apply(self, A: Rows, B: Rows, coef: Array) -> Array:
        A, B = alike(A, B)
        if sparse.issparse(A):
            A, B = compact(A, B)
        return np.ascontiguousarray((A @ (B.T @ coef.T)).T)


class Wrapping(Kernel):
    """A kernel that is computed from the values of another, on the same columns."""

    def __init__(self, kernel: Kernel, *, name: str | None = None) -> None:
        self.kernel = kernel
        super().__init__(columns=kernel.columns, name=kernel.name if name is None else name)

    @property
    def matrix_free(self) -> bool:  # type: ignore[override]
        return self.kernel.matrix_free

    @property
    def known_definite(self) -> bool:
        return is_built_in(self) and self.kernel.known_definite

    @property
    def precision(self) -> float:  # type: ignore[override]
        return 2 * self.kernel.precision

    def lacking(self, X: Data) -> Array:
        return self.kernel.lacking(X)


def _brief(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, slice):
        return describe(value)
    return f"array{value.shape}" if isinstance(value, np.ndarray) else str(value)
