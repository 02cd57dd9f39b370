"""What kernels may learn from an estimator's training rows: the columns' means and variances."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unimkl.arrays import EPSILON, Array, Data
from unimkl.kernels.base import Kernel
from unimkl.kernels.columns import Rows
from unimkl.kernels.imputed import read_observed
from unimkl.kernels.tiles import spans

# Values that differ by less than this share of their size differ only by rounding.
_CONSTANT = 4 * EPSILON
_CHUNK = 100_000  # entries that are centred at once


class Moments(NamedTuple):
    mean: Array
    variance: Array


@dataclass(frozen=True)
class Training:
    """The rows X, each counted `weight` times.

    `shiftable` says that adding a constant to a feature changes nothing but the intercept.
    """

    X: Data
    weight: Array
    shiftable: bool
    _known: dict[Hashable, Moments] = field(default_factory=dict)

    def moments(self, kernel: Kernel) -> Moments:
        """Those of the columns that the kernel reads, over the rows that have them."""
        if (source := kernel.source()) not in self._known:
            self._known[source] = moments(*read_observed(kernel, self.X, self.weight))
        return self._known[source]


def moments(A: Rows, weight: Array) -> Moments:
    """The variance is accurate however large the mean, and exactly 0 for a constant column."""
    share = weight / weight.sum()
    if sparse.issparse(A):
        width = A.shape[1]
        shares = np.repeat(share, np.diff(A.indptr))
        mean = np.bincount(A.indices, shares * A.data, width)
        stored = np.bincount(A.indices[shares > 0], minlength=width)
        zeros = np.where(
            stored < np.count_nonzero(share), 1 - np.bincount(A.indices, shares, width), 0
        )
        deviations = A.data - mean[A.indices]
        error = np.bincount(A.indices, shares * deviations, width) - zeros * mean
        square = np.bincount(A.indices, shares * deviations**2, width) + zeros * mean**2
    else:
        mean = share @ A
        error, square = np.zeros((2, A.shape[1]))
        for rows in spans(len(A), max(_CHUNK // A.shape[1], 1)):
            deviations = A[rows] - mean
            error += share[rows] @ deviations
            square += share[rows] @ deviations**2
    variance = square - error**2  # the second term takes out the mean's own rounding error
    return Moments(mean + error, np.where(variance > (_CONSTANT * mean) ** 2, variance, 0.0))
