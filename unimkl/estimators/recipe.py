"""How an estimator's parameters turn its training X into a bank of kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unimkl.arguments import seed_of, whole
from unimkl.arrays import Array, Data
from unimkl.banks import Bank
from unimkl.banks.names import KernelNames
from unimkl.banks.nystroem import needs_rank
from unimkl.banks.planning import checked_kernels, copies
from unimkl.banks.precomputed import wants_repair
from unimkl.banks.sizes import check_rows
from unimkl.estimators.computed import Computed, fitted_kernels, lie_far, with_columns_chosen
from unimkl.estimators.defaults import default_kernels
from unimkl.estimators.inputs import Layout, training_rows
from unimkl.estimators.precomputed import Precomputed
from unimkl.estimators.stack import as_stack
from unimkl.estimators.training_set import TrainingSet
from unimkl.frames import is_lazy
from unimkl.kernels import Gaussian, Kernel, Linear
from unimkl.kernels.columns import Columns


class Built(NamedTuple):
    """A normalised bank, what a model needs to extend it to new rows, and its kernels' names."""

    bank: Bank
    source: Computed | Precomputed
    names: Sequence[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    """The parameters of `BaseMKL` that concern its kernels.

    Attributes:
        kernels: The user's kernel objects, or None for the default or precomputed kernels.
        precomputed: Whether X holds the kernels' matrices.
        shiftable: Whether a linear kernel's origin may move, as that changes only the intercept.
    """

    kernels: list[Kernel] | None
    precomputed: bool
    shiftable: bool
    normalize: str | None
    covariates: Columns
    indefinite: str
    rank: int | None
    random_state: int | np.random.RandomState | None
    cache_size: float

    def training_set(self, X: Data) -> TrainingSet:
        if self.rank is not None:
            if self.precomputed:
                raise ValueError("rank needs kernels that are computed from X, not 'precomputed'.")
            if wants_repair(self.indefinite):
                raise ValueError("indefinite='repair' needs whole matrices, so it takes no rank.")
            rank = whole("rank", self.rank)
            seed = seed_of(self.random_state)
            return TrainingSet.of_sample(X, self.kernels, self.covariates, rank, seed)
        if is_lazy(X):
            raise needs_rank()
        self.check_size(X)
        return TrainingSet.of_all(*self.checked_rows(X))

    def check_size(self, X: Data) -> None:
        """Raise ValueError if X has too many rows for exact kernels."""
        if self.rank is None and not self.precomputed:
            check_rows(self.kernels or [Gaussian()], X)

    def checked_rows(self, X: Data) -> tuple[Data, Layout]:
        if not self.precomputed:
            return training_rows(X, self.kernels, self.covariates)
        if self.covariates is not None:
            raise ValueError(
                "covariates chooses columns of X, but with kernels='precomputed' X holds only "
                "kernels. Use Problem(kernels, y, covariates=Z)."
            )
        stack = as_stack(X)
        return stack.symmetric() if stack.square else stack, Layout()

    def for_columns_of(self, data: TrainingSet) -> "Recipe":
        """With each function that selects a kernel's columns replaced by its choice."""
        if self.kernels is None:
            return self
        return replace(self, kernels=with_columns_chosen(self.kernels, data.sample))

    def source(self, data: TrainingSet, weight: Array) -> Computed | Precomputed:
        """The kernels, fitted to the training rows. No bank is built yet."""
        repairs = wants_repair(self.indefinite)
        if self.precomputed:
            return Precomputed.of(data.rows, self.normalize == "spherical", repairs, weight)
        weight = data.weights_of_sample(weight)
        if self.kernels is None:
            kernels = default_kernels(data.sample, weight, data.layout.covariates)
        elif self._all_linear:
            kernels = copies(self.kernels)
        else:
            kernels = fitted_kernels(self.kernels, data.sample, weight, self.shiftable)
        return Computed(kernels, self.normalize, data.rank, data.seed, repairs)

    def built(self, source: Computed | Precomputed, data: TrainingSet, weight: Array) -> Built:
        source, bank = source.trained(data, self.normalize, weight, self.cache_size)
        if self.kernels is None:
            return Built(bank, source, bank.names)
        if not self._all_linear:
            return Built(bank, source, KernelNames(copies(self.kernels)))
        names = bank.names
        if self.shiftable and lie_far(bank, weight):
            kernels = fitted_kernels(self.kernels, data.rows, weight, shiftable=True)
            source = Computed(kernels, self.normalize)
            source, bank = source.trained(data, self.normalize, weight, self.cache_size)
        return Built(bank, source, names)

    @cached_property
    def _all_linear(self) -> bool:
        """Whether the bank is just groups of the columns of X.

        There may be thousands of such kernels, so they are fitted one by one only if their bank
        shows that some origin should move.
        """
        if self.kernels is None or self.rank is not None or self.normalize == "spherical":
            return False
        return set(map(type, self.kernels)) == {Linear}


def kernel_objects(kernels: object) -> list[Kernel] | None:
    """A `kernels` parameter that is not "precomputed", as a checked list or None."""
    if kernels is None:
        return None
    if not isinstance(kernels, list | tuple | Kernel):
        raise ValueError(
            f"kernels must be a list of kernels, 'precomputed' or None, not {kernels!r}."
        )
    return checked_kernels([kernels] if isinstance(kernels, Kernel) else kernels)
