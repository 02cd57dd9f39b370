"""Kernels that are computed from features."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data
from unimkl.banks import Bank, LearntKernel, kernel_bank, stored_bank
from unimkl.banks.learnt import active_kernels
from unimkl.banks.repair import check_repairable
from unimkl.estimators.gaps import imputed_in_training
from unimkl.estimators.training_set import TrainingSet
from unimkl.frames import MissingValues, framed, native, table
from unimkl.kernels import Gaussian, Kernel, spherical
from unimkl.kernels.categorical import Vacant
from unimkl.kernels.columns import Columns, Rows, check_table, parse, resolved
from unimkl.kernels.linear import FAR
from unimkl.kernels.support import Support
from unimkl.kernels.training import Training
from unimkl.runtime import in_time

_CONSTANT = 1e-13  # the rounding of a mean square


@dataclass(frozen=True, eq=False)
class Computed:
    """The counterpart of `Precomputed` for kernel objects. `seed` draws the landmarks of `rank`.

    If it `repairs`, a user's kernels lose their negative eigenvalues on the training rows.
    """

    kernels: list[Kernel]
    normalize: str | None
    rank: int | None = None
    seed: int = 0
    repairs: bool = False

    @property
    def M(self) -> int:
        return len(self.kernels)

    def trained(
        self, data: TrainingSet, normalize: str | None, weight: Array, cache_size: float
    ) -> "tuple[Computed, Bank]":
        """The bank of the training rows, and this record with the means of views that some lack."""
        try:
            return self, self.bank(data.rows, normalize, weight, cache_size)
        except MissingValues:
            source = replace(
                self, kernels=imputed_in_training(self.kernels, normalize, data, weight)
            )
        return source, source.bank(data.rows, normalize, weight, cache_size)

    def bank(self, X: Data, normalize: str | None, weight: Array | None, cache_size: float) -> Bank:
        if self.repairs and not all(kernel.known_definite for kernel in self.kernels):
            return _bank_with_repairs(self.kernels, native(X), normalize, weight, cache_size)
        return kernel_bank(
            self.kernels,
            native(X),
            normalize=normalize,
            sample_weight=weight,
            cache_size=cache_size,
            rank=self.rank,
            random_state=self.seed,
        )

    def support(self, weights: Array, rows: Data) -> Support:
        """What the kernels of non-zero weight need of these rows."""
        return Support.of(active_kernels(self.kernels, weights, self.normalize), rows)

    def learnt(self, weights: Array, support: Support | None) -> LearntKernel:
        return LearntKernel(self.kernels, weights, support, normalize=self.normalize)

    def matrix(self, weights: Array, X: Data, Z: Data) -> Array:
        """Σ_m weights[m] k_m(X, Z)."""
        return self.learnt(weights, Support(0, None, {}))(X, Z)


class StandardisedGaussian(Gaussian):
    """A Gaussian kernel on columns that are first multiplied by fixed factors.

    The factors are the bytes of a float64 vector, so that a family shares and hashes them once.
    """

    _stored_as = {"factors": "_factors"}

    def __init__(
        self, gamma: float, factors: bytes, *, columns: Columns = None, name: str | None = None
    ) -> None:
        super().__init__(gamma, columns=columns, name=name)
        self._factors = factors

    def unscaled(self, X: Data) -> Rows:
        return super().prepare(X)

    def prepare(self, X: Data) -> Rows:
        A = self.unscaled(X)
        factors = np.frombuffer(self._factors)
        if sparse.issparse(A):
            return sparse.csr_array((A.data * factors[A.indices], A.indices, A.indptr), A.shape)
        return A * factors

    def source(self) -> Hashable:
        return parse(self.columns), self._factors

    def _public(self) -> dict[str, object]:
        return super()._public() | {"factors": self._factors}

    def __repr__(self) -> str:
        return f"StandardisedGaussian(gamma={self.gamma!r})"

    def _formula(self) -> str:
        return Gaussian(self.gamma).label


def lie_far(bank: Bank, weight: Array) -> bool:
    """Whether some linear kernel of the bank may want its origin moved into the data."""
    share = weight / weight.sum()
    squares, variances = bank.weighted_traces(share), bank.variances(share)
    # A constant column has no digits to lose, and does no harm unless it is huge.
    constant = bank.peaks + variances <= (1 + _CONSTANT) * squares
    return bool((squares > FAR**2 / 2 * np.where(constant, np.median(variances), variances)).any())


def fitted_kernels(kernels: list[Kernel], X: Data, weight: Array, shiftable: bool) -> list[Kernel]:
    """The kernels with the widths and origins that they take from the training rows."""
    training = Training(framed(X), weight, shiftable)
    return [kernel.fitted(training) for kernel in in_time(kernels)]


def with_columns_chosen(kernels: list[Kernel], X: Data) -> list[Kernel]:
    """The kernels, with each function for `columns` replaced by its choice among those of X."""
    if not any(callable(kernel.columns) for kernel in kernels):
        return kernels
    X = table(X)
    check_table(X)
    selectors = {id(k.columns): k.columns for k in kernels if callable(k.columns)}
    choices = {key: resolved(X, selector) for key, selector in selectors.items()}
    chosen = list(kernels)
    empty = []
    for m, kernel in enumerate(kernels):
        if id(kernel.columns) not in choices:
            continue
        if (columns := choices[id(kernel.columns)]) is None:
            empty.append(kernel.label)
            chosen[m] = Vacant(columns=0, name=kernel.label)
        else:
            chosen[m] = kernel.on(columns, kernel.name)
    if len(empty) == len(kernels):
        raise ValueError(f"The columns of every kernel select nothing of X: {empty[0]}, and so on.")
    if empty:
        warnings.warn(f"The columns of {empty} select nothing, so they are 0.", stacklevel=2)
    return chosen


def _bank_with_repairs(
    kernels: list[Kernel], X: Data, normalize: str | None, weight: Array | None, cache_size: float
) -> Bank:
    """A user's kernels become matrices, and join the bank of the others."""
    users = [kernel for kernel in kernels if not kernel.known_definite]
    others = [kernel for kernel in kernels if kernel.known_definite]
    check_repairable(X.shape[0])
    on_sphere = normalize == "spherical"
    bank = stored_bank(
        [(spherical(kernel) if on_sphere else kernel)(X) for kernel in in_time(users)],
        names=[kernel.label for kernel in users],
        normalize=None if on_sphere else normalize,
        sample_weight=weight,
        cache_size=cache_size,
        indefinite="repair",
    )
    if others:
        bank += kernel_bank(
            others, X, normalize=normalize, sample_weight=weight, cache_size=cache_size
        )
    joined_order = np.argsort([kernel.known_definite for kernel in kernels], kind="stable")
    return bank.restricted(joined_order.argsort())
