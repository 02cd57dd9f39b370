"""What an estimator looks at of its training rows before it builds their kernels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unimkl.arrays import Array, Data, Indices
from unimkl.banks.nystroem import gathered, row_shards, sample_of
from unimkl.estimators.covariates import covariate_values
from unimkl.estimators.inputs import Layout, refuse_views, training_rows
from unimkl.frames import is_lazy
from unimkl.kernels import Kernel
from unimkl.kernels.columns import Columns


@dataclass(frozen=True, eq=False)
class Sight:
    """The n `rows`, for the bank, and the checked `sample` of them on which the kernels are fitted.

    That is all of them, unless there is a `rank`. Then `rows` are shards, and the sample is
    `index`.
    """

    rows: Data
    n: int
    layout: Layout
    covariates: Array | None
    sample: Data
    index: Indices | None = None
    rank: int | None = None
    seed: int = 0

    @classmethod
    def of_all(cls, rows: Data, layout: Layout) -> "Sight":
        Z = None if layout.covariates is None else covariate_values(rows, layout.covariates)
        return cls(rows, rows.shape[0], layout, Z, rows)

    @classmethod
    def of_sample(
        cls, X: Data, kernels: Sequence[Kernel] | None, covariates: Columns, rank: int, seed: int
    ) -> "Sight":
        refuse_views(X, kernels or [])
        shards = row_shards(X)
        index = sample_of(shards.n, rank, seed)
        sample, layout = training_rows(gathered(shards, index), kernels, covariates)
        Z = None
        if layout.covariates is not None:
            Z = np.vstack(shards.each(covariate_values, layout.covariates))
        return cls(shards, shards.n, layout, Z, sample, index, rank, seed)

    def weights_of_sample(self, weight: Array) -> Array:
        if self.index is None:
            return weight
        return weight[self.index] if weight[self.index].any() else np.ones(len(self.index))


def in_memory(values: Data) -> Data:
    """Targets or weights, which are small beside X."""
    return values.compute() if is_lazy(values) else values
