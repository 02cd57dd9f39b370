"""An estimator's training rows, and the sample of them on which its kernels are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unimkl.arrays import Array, Data, Indices
from unimkl.banks.nystroem import gathered, row_shards, sample_of
from unimkl.estimators.covariates import covariate_values
from unimkl.estimators.inputs import Layout, refuse_views, training_rows
from unimkl.kernels import Kernel
from unimkl.kernels.columns import Columns


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows of X, ready for a bank to be built on them.

    Attributes:
        rows: All the rows. With a `rank` they are shards, which need not be in memory.
        n: Their number.
        layout: Their columns.
        covariates: The values of any unpenalised columns, on all the rows.
        sample: The checked rows from which the kernels take their widths and origins. These are
            all the rows, unless there is a `rank`.
        index: The positions of the sample among the rows, if there is a `rank`.
        rank: The most features that a kernel may have.
        seed: Draws the sample and the landmarks.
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
    def of_all(cls, rows: Data, layout: Layout) -> "TrainingSet":
        Z = None if layout.covariates is None else covariate_values(rows, layout.covariates)
        return cls(rows, rows.shape[0], layout, Z, rows)

    @classmethod
    def of_sample(
        cls, X: Data, kernels: Sequence[Kernel] | None, covariates: Columns, rank: int, seed: int
    ) -> "TrainingSet":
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
