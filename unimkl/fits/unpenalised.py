"""The columns Z whose coefficients β are not penalised: the intercept's ones, and any covariates.

β has a row for each task. Its first entry is the intercept, which is 0 if there is none. The others
belong to a basis of the covariates whose columns are orthogonal and of size 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unimkl.arrays import EPSILON, Array

_DEPENDENT = 1e-12  # a smaller relative singular value is rounding, and the column redundant
_CONSTANT = 4 * EPSILON  # and so is a smaller deviation, relative to the column's mean


@dataclass(frozen=True, eq=False)
class Unpenalised:
    """The covariates are `mean + basis @ to_basis`, on the examples that count."""

    has_intercept: bool
    basis: Array
    mean: Array
    to_basis: Array
    from_basis: Array

    @classmethod
    def plain(cls, n: int, has_intercept: bool) -> "Unpenalised":
        return cls(has_intercept, np.empty((n, 0)), np.empty(0), np.empty((0, 0)), np.empty((0, 0)))

    @classmethod
    def of(cls, Z: Array, used: Array, has_intercept: bool, centred: bool) -> "Unpenalised":
        """The covariates may be `centred` if a constant in the predictions costs nothing."""
        mean = Z[used].mean(axis=0) if centred else np.zeros(Z.shape[1])
        sizes = np.sqrt(np.mean((Z[used] - mean) ** 2, axis=0))
        varies = sizes > _CONSTANT * np.abs(mean)
        scale = np.where(varies, sizes, np.inf)
        standard = (Z[used] - mean) / scale / np.sqrt(np.count_nonzero(used))
        _, values, vectors = np.linalg.svd(standard, full_matrices=False)
        noise = max(_DEPENDENT, _CONSTANT * float(np.max(np.abs(mean) / scale)))
        kept = values > noise * max(values[0], 1)
        from_basis = vectors[kept].T / values[kept] / scale[:, None]
        to_basis = values[kept, None] * vectors[kept] * np.where(varies, sizes, 0)
        return cls(has_intercept, (Z - mean) @ from_basis, mean, to_basis, from_basis)

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    @cached_property
    def columns(self) -> Array:
        """Z, with a column for each entry of β. The first is 0 if there is no intercept."""
        return np.column_stack([np.full(len(self.basis), float(self.has_intercept)), self.basis])

    @cached_property
    def active(self) -> slice:
        """The entries of β that can vary."""
        return slice(0 if self.has_intercept else 1, None)

    @property
    def active_columns(self) -> Array:
        """Z, without the column of a missing intercept."""
        return self.columns[:, self.active]

    def zero_beta(self, tasks: int) -> Array:
        return np.zeros((tasks, 1 + self.rank))

    def offset(self, beta: Array) -> Array:
        """What β adds to the predictions."""
        return beta @ self.columns.T

    def beta(self, intercepts: Array, coefficients: Array) -> Array:
        """From each task's intercept and its coefficients on the covariates as given."""
        shifted = np.zeros(len(intercepts))
        if self.has_intercept:
            shifted = intercepts + coefficients @ self.mean
        return np.column_stack([shifted, coefficients @ self.to_basis.T])

    def coefficients(self, beta: Array) -> tuple[Array, Array]:
        """The inverse of `beta`."""
        coefficients = beta[:, 1:] @ self.from_basis.T
        shift = coefficients @ self.mean if self.has_intercept else 0.0
        return beta[:, 0] - shift, coefficients
