"""What every kernel offers: prepare rows once, then evaluate blocks of them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from scipy import sparse

from unimkl.arrays import Array
from unimkl.kernels import tiles
from unimkl.kernels.columns import Columns, Rows, describe, numbers, parse
from unimkl.kernels.products import alike, compact, products, squared_norms

_DIAGONAL_ROWS = 64


class Kernel(ABC):
    """A positive semidefinite function of two examples.

    A subclass defines `block`. Its public attributes are its parameters: they decide `==`, the
    repr and the label.

    Args:
        columns: What the kernel reads: a position, a DataFrame name, a list of either, a boolean
            mask or a slice. By default, every column.
        name: The label in results and plots.
    """

    matrix_free = False  # apply() is far cheaper than forming the block
    unit_diagonal = False  # k(x, x) = 1 for every x

    def __init__(self, *, columns: Columns = None, name: str | None = None) -> None:
        parse(columns)
        self.columns = columns
        self.name = name

    def __call__(self, X: Any, Z: Any = None) -> Array:
        """The float64 matrix of k(X[i], Z[j]). Z defaults to X."""
        A = self.prepare(X)
        if Z is None or Z is X:
            return tiles.symmetric(self.block, A)
        return tiles.rectangular(self.block, A, self.prepare(Z))

    def prepare(self, X: Any) -> Rows:
        """Select, check and encode X. Each row of the result depends on that example alone."""
        return numbers(X, self.columns)

    def source(self) -> Hashable:
        """Equal for kernels whose `prepare` gives the same result."""
        if type(self).prepare is Kernel.prepare:
            return "numbers", parse(self.columns)
        return self.on(self.columns)

    @abstractmethod
    def block(self, A: Rows, B: Rows) -> Array:
        """A new C-contiguous float64 matrix of the kernel between prepared rows, on one thread."""

    def diagonal(self, A: Rows) -> Array:
        """k(a, a) for every prepared row."""
        diagonal = np.ones(A.shape[0])
        if not self.unit_diagonal:
            for rows in tiles.spans(A.shape[0], _DIAGONAL_ROWS):
                part = A[rows]
                diagonal[rows] = self.block(part, part).diagonal()
        return diagonal

    def apply(self, A: Rows, B: Rows, coef: Array) -> Array:
        """`coef @ K(B, A)` in bounded memory, for coef of shape (T, len(B))."""
        return tiles.product(self.block, A, B, coef)

    def on(self, columns: Columns, name: str | None = None) -> Self:
        """The same kernel on other columns, under a new name."""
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
        return type(self).__module__.startswith("unimkl.")

    def _formula(self) -> str:
        given = [f"{k}={_brief(v)}" for k, v in self._parameters().items() if v is not None]
        return type(self).__name__ + (f"({', '.join(given)})" if given else "")

    def _parameters(self) -> dict[str, Any]:
        items = vars(self).items()
        return {k: v for k, v in items if k not in ("columns", "name") and not k.startswith("_")}

    def __repr__(self) -> str:
        arguments = {**self._parameters(), "columns": self.columns, "name": self.name}
        given = (f"{key}={value!r}" for key, value in arguments.items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Kernel) or self._outline() != other._outline():
            return False
        mine, theirs = self._parameters(), other._parameters()
        return mine.keys() == theirs.keys() and all(
            np.array_equal(value, theirs[key]) for key, value in mine.items()
        )

    def __hash__(self) -> int:
        scalars = {v for v in self._parameters().values() if isinstance(v, int | float)}
        return hash((self._outline(), frozenset(scalars)))

    def _outline(self) -> Hashable:
        return type(self), parse(self.columns), self.name


class FeatureKernel(Kernel):
    """The inner product of the features that `prepare` returns.

    Sparse features may have more columns than any dense vector could: see `products.compact`.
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


def _brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, slice):
        return describe(value)
    return f"array{value.shape}" if isinstance(value, np.ndarray) else str(value)
