"""Kernels that arrive as matrices: which columns were trained on, and sums over them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unimkl.arrays import Array, Data, Indices
from unimkl.banks import Bank, stored_bank
from unimkl.banks.normalisation import normalised
from unimkl.banks.precomputed import conjugated
from unimkl.banks.repair import MOST_REPAIRED
from unimkl.estimators.matrices import filled, mean_distances, presence
from unimkl.estimators.stack import KernelStack, as_stack
from unimkl.estimators.training_set import TrainingSet
from unimkl.labels import Labels, find
from unimkl.runtime import in_time


@dataclass(frozen=True, eq=False)
class Precomputed:
    """What a model remembers of its training stack. It keeps no matrix.

    Attributes:
        M: The number of kernels.
        names: Their names, if they had any.
        n: The number of training examples.
        width: The number of columns in the stack that they came from.
        rows: The examples' places in that stack, or None if they were all of it.
        reordered: Whether they were all of it, but in another order.
        diagonals: k_m(x, x) for each example, if the normalisation is spherical.
        labels: The examples' labels.
        shuffled: Whether they came in several orders, so that only labels can place a column.
        repairs: Whether indefinite matrices lose their negative eigenvalues.
        widths: If the kernels come from distances, the mean of each among the examples.
        present: For each kernel, the examples that have its view, unless all have all.
        share: The examples' weights, which sum to 1. Older models have none.
        means: Each kernel's mean row under those weights. Older models have none.
    """

    M: int
    names: list[str] | None
    n: int
    width: int
    rows: Indices | None
    reordered: bool
    diagonals: Array | None
    labels: Labels = None
    shuffled: bool = False
    repairs: bool = False
    widths: Array | None = None
    present: Array | None = None
    share: Array | None = None
    means: Array | None = None

    @classmethod
    def of(cls, stack: KernelStack, spherical: bool, repairs: bool, weight: Array) -> "Precomputed":
        if not stack.square:
            raise ValueError(
                f"Training kernels must be square, of shape (M, n, n); got "
                f"{(stack.M, *stack.grams[0].shape)}. To split them by rows, as cross-validation "
                "does, wrap the square kernels in a KernelStack."
            )
        n, width = stack.shape
        share = weight / weight.sum()
        present = presence(stack)
        from_distances = stack.widths is not None
        spherical = spherical and not from_distances  # whose diagonal is 1 already
        return cls(
            M=stack.M,
            names=stack.names,
            n=n,
            width=width,
            rows=stack.rows,
            reordered=n == width and bool(np.any(stack.numbers != np.arange(n))),
            diagonals=_own_diagonals(stack)[:, stack.numbers] if spherical else None,
            labels=stack.labels,
            shuffled=stack.shuffled,
            repairs=repairs or (from_distances and n <= MOST_REPAIRED),
            widths=mean_distances(stack, present, share) if from_distances else None,
            present=present,
            share=share,
        )

    def trained(
        self, data: TrainingSet, normalize: str | None, weight: Array, cache_size: float
    ) -> "tuple[Precomputed, Bank]":
        """The bank of the training rows, and this record with their means."""
        bank = self.bank(data.rows, None, None, cache_size)
        products = bank.products(weight[None] / weight.sum())
        means = products.lift(0, products.basis(0, np.arange(self.n)))
        return replace(self, means=means), normalised(bank, normalize, weight, means)

    def new_stack(self, X: Data) -> KernelStack:
        """X as a stack, unless the order of its columns is unclear."""
        stack = as_stack(X)
        if (stack.widths is None) != (self.widths is None):
            raise ValueError(
                "Distances go through KernelStack.from_distances both in fit and after it, but "
                f"here only the {'training' if stack.widths is None else 'new'} rows did."
            )
        if len(stack) and all(
            np.isnan(gram[row]).all() for gram in stack.grams for row in stack.numbers
        ):
            raise ValueError("The kernels have nothing but non-finite entries (NaN).")
        if self.reordered and stack is not X and not (stack.column_labels and self.labels):
            raise ValueError(
                "The model was fitted on the rows of a KernelStack in another order, so the order "
                "of these columns is unclear. Pass a KernelStack with that stack's columns."
            )
        return stack

    def bank(
        self, stack: KernelStack, normalize: str | None, weight: Array | None, cache_size: float
    ) -> Bank:
        columns = self._columns(stack)
        grams = stack.grams
        diagonals = self.diagonals
        if self.repairs or self.widths is not None or self.present is not None:
            grams = list(in_time(replace(self, means=None).matrices(stack, np.arange(self.M))))
            diagonals = None
        elif columns is not None or stack.rows is not None:
            grams = [stack.matrix(m, columns) for m in in_time(range(self.M))]
        factors = None if diagonals is None else _inverse_roots(diagonals)
        bank = stored_bank(
            grams,
            names=self.names,
            cache_size=cache_size,
            indefinite="repair" if self.repairs else "error",
        )
        return normalised(bank if factors is None else conjugated(bank, factors), normalize, weight)

    def learnt(self, weights: Array, support: Indices) -> "WeightedStack":
        return WeightedStack(self, weights, support)

    def matrix(self, weights: Array, stack: KernelStack) -> Array:
        """Σ_m weights[m] K_m, between the stack's rows and the training examples."""
        total = np.zeros((len(stack), self.n))
        active = np.flatnonzero(weights)
        for m, matrix in zip(active, self.matrices(stack, active), strict=True):
            total += weights[m] * matrix
        return _finite(total)

    def matrices(self, stack: KernelStack, kernels: Indices) -> Iterator[Array]:
        """Each of `kernels` between the stack's rows and the training examples."""
        columns = self._columns(stack)
        if self.diagonals is not None:
            left = _inverse_roots(self._row_diagonals(stack, columns, self.diagonals))
            right = _inverse_roots(self.diagonals)
        for m in kernels.tolist():
            K = stack.matrix(m, columns)
            if stack.widths is not None and self.widths is not None:
                K = K ** (stack.widths[m] / self.widths[m])
            if self.diagonals is not None:
                K = K * np.outer(left[m], right[m])
            mean = None if self.means is None else self.means[m]
            yield K if self.share is None else filled(K, m, self.present, self.share, mean)

    def _columns(self, stack: KernelStack) -> Indices | None:
        """The stack's columns that are training examples; None for all, in their order."""
        by_label = bool(self.labels and stack.column_labels)
        if stack.M != self.M or not (by_label or stack.shape[1] in (self.width, self.n)):
            whole = "" if self.width == self.n else f" or ({self.M}, rows, {self.width})"
            hint = " They look transposed." if len(stack) == self.n else ""
            raise ValueError(
                f"Expected kernels of shape ({self.M}, rows, {self.n}){whole}, with a column for "
                f"each training example; got {(stack.M, *stack.shape)}.{hint}"
            )
        if self.names and stack.names and stack.names != self.names:
            raise ValueError(
                "The kernels' names differ from those in fit, or are in another order."
            )
        if self.labels and stack.column_labels:
            if self.labels == stack.column_labels:
                return None
            if (
                self.rows is not None
                and self.width == stack.shape[1]
                and self.labels == [stack.column_labels[row] for row in self.rows]
            ):
                return self.rows  # right even if labels repeat
            return find(self.labels, stack.column_labels, "the training examples", "these columns")
        if self.shuffled:
            raise ValueError(
                "The training kernels were matched by their labels, so the order of these columns "
                "is unclear. Pass data frames whose columns are labelled."
            )
        return self.rows if stack.shape[1] == self.width else None

    def _row_diagonals(self, stack: KernelStack, columns: Indices | None, known: Array) -> Array:
        if stack.diagonals is not None:
            return stack.diagonals[:, stack.numbers]
        if stack.row_labels and stack.column_labels:
            if set(stack.labels or ()) <= set(stack.column_labels):
                own = find(stack.labels or [], stack.column_labels, "the rows", "the columns")
                return np.array([gram[stack.numbers, own] for gram in stack.grams], dtype=float)
        elif stack.square:  # which a test stack may be by chance, so it must match the training one
            own = _own_diagonals(stack)
            if np.allclose(
                own if columns is None else own[:, columns], known, atol=0, equal_nan=True
            ):
                return own[:, stack.numbers]
        if np.allclose(np.nanmin(known, axis=1), largest := np.nanmax(known, axis=1), atol=0):
            return largest[:, None]
        raise ValueError(
            "normalize='spherical' needs k(x, x) for the new rows. Pass KernelStack(grams, "
            "diagonals=...), or slice training and test rows from one square KernelStack."
        )


@dataclass(frozen=True, eq=False)
class WeightedStack:
    """The counterpart of `LearntKernel` for precomputed kernels."""

    source: Precomputed
    weights: Array
    support: Indices

    def expand(self, stack: KernelStack, coef: Array) -> Array:
        terms = (term for _, term in self._terms(stack, coef))
        return sum(terms, np.zeros((len(coef), len(stack))))

    def contributions(self, stack: KernelStack, coef: Array) -> Array:
        out = np.zeros((len(self.weights), coef.shape[-2], len(stack)))
        for m, term in self._terms(stack, coef):
            out[m] = term
        return out

    def _terms(self, stack: KernelStack, coef: Array) -> Iterator[tuple[int, Array]]:
        padded = np.zeros((*coef.shape[:-1], self.source.n))  # cheaper than gathering the columns
        padded[..., self.support] = coef
        each = np.broadcast_to(padded, (len(self.weights), *padded.shape[-2:]))
        active = np.flatnonzero(self.weights)
        for m, matrix in zip(active, self.source.matrices(stack, active), strict=True):
            yield int(m), _finite(self.weights[m] * (each[m] @ matrix.T))


def _own_diagonals(stack: KernelStack) -> Array:
    return np.array([gram.diagonal() for gram in stack.grams], dtype=float)


def _inverse_roots(diagonals: Array) -> Array:
    """The NaN of a missing view stays in the matrix, and not here."""
    diagonals = np.where(np.isnan(diagonals), 1.0, diagonals)
    if not (valid := np.isfinite(diagonals) & (diagonals >= 0)).all():
        raise ValueError(
            f"kernel {valid.all(axis=1).argmin()} has a negative or non-finite diagonal entry."
        )
    return 1 / np.sqrt(np.where(diagonals > 0, diagonals, np.inf))


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise ValueError("The kernels have non-finite entries (NaN or infinity).")
    return values
