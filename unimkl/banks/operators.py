"""The weighted sum of the kernels, in the forms that an inner solver reads."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Indices
from unimkl.kernels.tiles import spans
from unimkl.runtime import compiled, in_parallel

if TYPE_CHECKING:
    from unimkl.banks.low_rank import FeatureOperator

_BAND = 48  # rows that are copied at once, and are still in cache when they are multiplied
_GATHER_COST = 8  # of one scattered entry, in entries that are read in a row


class Operator(ABC):
    """The weighted sum of the kernels, K = Σ_m theta_m K_m, which need not be held whole."""

    #: Whether the rows that it has once computed are kept.
    holds_rows = False
    #: Whether a product with all of it costs less than one block.
    matrix_free = False

    @property
    def rank(self) -> float:
        """The number of its `features`; infinite if it has none."""
        return np.inf

    @property
    def features(self) -> "FeatureOperator | None":
        """The same kernel as Z'Z, if its features Z are at hand."""
        return None

    @property
    def sparse_features(self) -> sparse.csr_array | None:
        """The same kernel as XX', if X is sparse and at hand."""
        return None

    @abstractmethod
    def block(self, index: Indices) -> Array:
        """A new array holding `K[index][:, index]`."""

    @abstractmethod
    def apply(self, index: Indices, coef: Array) -> Array:
        """A new array holding `coef @ K[index]`."""

    def multiply(self, index: Indices, coef: Array) -> Array:
        """`apply` for each row of `coef`."""
        return np.array([self.apply(index, row) for row in coef])


@dataclass
class Dense(Operator):
    """`factor * matrix`, held in memory."""

    holds_rows = True

    matrix: Array
    factor: float = 1.0

    def block(self, index: Indices) -> Array:
        return gather(self.matrix, index, index, self.factor, np.empty((len(index),) * 2))

    def apply(self, index: Indices, coef: Array) -> Array:
        return sum_rows(self.matrix, index, self.factor * coef)

    def multiply(self, index: Indices, coef: Array) -> Array:
        return mix_rows(self.matrix, index, self.factor * coef)


@dataclass
class Sum(Operator):
    terms: list[Operator]
    n: int

    def block(self, index: Indices) -> Array:
        out = np.zeros((len(index), len(index)))
        for term in self.terms:
            out += term.block(index)
        return out

    def apply(self, index: Indices, coef: Array) -> Array:
        return sum((term.apply(index, coef) for term in self.terms), np.zeros(self.n))

    def multiply(self, index: Indices, coef: Array) -> Array:
        zero = np.zeros((len(coef), self.n))
        return sum((term.multiply(index, coef) for term in self.terms), zero)


class Cached(Operator):
    """Rows computed on demand, within `budget` bytes; the least recently used make way.

    `fill(index, matrix, slots)` writes rows of K_theta to `matrix[slots]`. `direct` gives a block,
    if there is a cheaper way to it than through its rows.
    """

    holds_rows = True

    def __init__(
        self,
        fill: Callable[[Indices, Array, Indices], None],
        n: int,
        budget: float,
        direct: Callable[[Indices], Array] | None = None,
        dtype: type = float,
    ) -> None:
        capacity = int(np.clip(budget // (np.dtype(dtype).itemsize * n), 1, n))
        self.fill = fill
        self.direct = direct
        self.rows: Array = np.empty((capacity, n), dtype)
        self.owner = np.full(capacity, n)  # n stands for nobody
        self.used = np.zeros(capacity, dtype=int)
        self.slot = np.full(n + 1, -1)

    def block(self, index: Indices) -> Array:
        if self.direct:
            return self.direct(index)
        out = np.empty((len(index), len(index)))
        for chunk in spans(len(index), len(self.rows)):
            gather(self.rows, self._slots(index[chunk]), index, 1.0, out[chunk])
        return out

    def apply(self, index: Indices, coef: Array) -> Array:
        out = np.zeros(self.rows.shape[1])
        for chunk in spans(len(index), len(self.rows)):
            out += sum_rows(self.rows, self._slots(index[chunk]), coef[chunk])
        return out

    def multiply(self, index: Indices, coef: Array) -> Array:
        # The rows that are held come first, or a long list would evict each just before its turn.
        held = self.slot[index] >= 0
        out = np.zeros((len(coef), self.rows.shape[1]))
        for group in (np.flatnonzero(held), np.flatnonzero(~held)):
            for chunk in spans(len(group), len(self.rows)):
                out += mix_rows(self.rows, self._slots(index[group[chunk]]), coef[:, group[chunk]])
        return out

    def reserve(self, index: Indices) -> Indices:
        """Slots for rows that are not held, which the caller must fill."""
        freed = np.argsort(self.used, kind="stable")[: len(index)]
        self.slot[self.owner[freed]] = -1
        self.owner[freed] = index
        self.slot[index] = freed
        self.used[freed] = self.used.max() + 1
        return freed

    def _slots(self, index: Indices) -> Indices:
        held = self.slot[index] >= 0
        self.used[self.slot[index[held]]] = self.used.max() + 1
        if not held.all():
            self.fill(index[~held], self.rows, self.reserve(index[~held]))
        return self.slot[index]


def gather(matrix: Array, rows: Indices, columns: Indices, factor: float, out: Array) -> Array:
    """out = factor * matrix[rows][:, columns]."""
    in_parallel(
        lambda *part: _gather(matrix, rows, columns, factor, out, *part), _GATHER_COST * out.size
    )
    return out


def sum_rows(matrix: Array, index: Indices, coef: Array) -> Array:
    """coef @ matrix[index], without copying the rows."""

    def task(part: int, parts: int) -> Array:
        out = np.zeros(matrix.shape[1])
        _add_rows(matrix, index, coef, out, part, parts)
        return out

    return reduce(np.add, in_parallel(task, len(index) * matrix.shape[1]))


def mix_rows(matrix: Array, index: Indices, coef: Array) -> Array:
    """`sum_rows` for each row of `coef`, in one read of the matrix."""
    if len(coef) == 1:
        return sum_rows(matrix, index, np.ascontiguousarray(coef[0]))[None]

    def task(part: int, parts: int) -> Array:
        out = np.zeros((len(coef), matrix.shape[1]))
        for band in spans(len(index), _BAND)[part::parts]:
            out += coef[:, band] @ matrix[index[band]]
        return out

    return reduce(np.add, in_parallel(task, len(index) * matrix.shape[1]))


@compiled
def _add_rows(
    matrix: Array, index: Indices, coef: Array, out: Array, part: int, parts: int
) -> None:
    # Four rows at a time keep four memory streams in flight.
    whole = len(index) // 4 * 4
    for k in range(4 * part, whole, 4 * parts):
        a, b = matrix[index[k]], matrix[index[k + 1]]
        c, d = matrix[index[k + 2]], matrix[index[k + 3]]
        ca, cb, cc, cd = coef[k], coef[k + 1], coef[k + 2], coef[k + 3]
        for j in range(len(out)):
            out[j] += ca * a[j] + cb * b[j] + cc * c[j] + cd * d[j]
    for k in range(whole + part, len(index), parts):
        a = matrix[index[k]]
        ca = coef[k]
        for j in range(len(out)):
            out[j] += ca * a[j]


@compiled
def _gather(
    matrix: Array, rows: Indices, columns: Indices, factor: float, out: Array, part: int, parts: int
) -> None:
    for i in range(len(rows) * part // parts, len(rows) * (part + 1) // parts):
        source, target = matrix[rows[i]], out[i]
        for j in range(len(columns)):
            target[j] = factor * source[np.uintp(columns[j])]
