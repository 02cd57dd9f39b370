"""Kernels that are computed from features, and the default family of them."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Indices
from unimkl.banks import Bank, LearntKernel, kernel_bank
from unimkl.frames import take_rows
from unimkl.kernels import Gaussian, Kernel
from unimkl.kernels.columns import Rows, parse
from unimkl.kernels.training import moments

_FACTORS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4)  # of the gamma SVC takes for standardised data


@dataclass(frozen=True, eq=False)
class Computed:
    """The counterpart of `Precomputed` for kernel objects."""

    kernels: list[Kernel]
    normalize: str | None

    @property
    def M(self) -> int:
        return len(self.kernels)

    def bank(self, X: Any, normalize: str | None, weight: Array | None, cache_size: float) -> Bank:
        return kernel_bank(
            self.kernels, X, normalize=normalize, sample_weight=weight, cache_size=cache_size
        )

    def learnt(self, weights: Array, X: Any, support: Indices) -> LearntKernel:
        rows = take_rows(X, support)
        return LearntKernel(self.kernels, weights, rows, normalize=self.normalize)


class StandardisedGaussian(Gaussian):
    """A Gaussian kernel on columns that are first multiplied by fixed factors.

    The factors are the bytes of a float64 vector, so that a family shares and hashes them once.
    """

    def __init__(self, gamma: float, factors: bytes) -> None:
        super().__init__(gamma)
        self._factors = factors

    def prepare(self, X: Any) -> Rows:
        A, factors = super().prepare(X), np.frombuffer(self._factors)
        if sparse.issparse(A):
            return sparse.csr_array((A.data * factors[A.indices], A.indices, A.indptr), A.shape)
        return A * factors

    def source(self) -> Hashable:
        return parse(self.columns), self._factors

    def _public(self) -> dict[str, Any]:
        return super()._public() | {"factors": self._factors}

    def __repr__(self) -> str:
        return f"StandardisedGaussian(gamma={self.gamma!r})"

    def _formula(self) -> str:
        return Gaussian(self.gamma).label


def default_kernels(X: Any, weight: Array) -> list[Kernel]:
    """Seven Gaussians on the standardised columns. Columns that do not vary are ignored."""
    variance = moments(X, weight).variance
    varies = variance > 0
    factors = (1 / np.sqrt(np.where(varies, variance, np.inf))).tobytes()
    return [StandardisedGaussian(f / max(varies.sum(), 1), factors) for f in _FACTORS]
