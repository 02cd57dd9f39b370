"""Kernels that are computed from features, and the default family of them."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data, Indices
from unimkl.banks import Bank, LearntKernel, kernel_bank
from unimkl.banks.learnt import active_kernels
from unimkl.frames import Frame, is_frame, native
from unimkl.kernels import Gaussian, Kernel, Linear
from unimkl.kernels.columns import Columns, Rows, parse
from unimkl.kernels.linear import FAR
from unimkl.kernels.support import Support
from unimkl.kernels.training import Training, moments
from unimkl.runtime import in_time

_CONSTANT = 1e-13  # the rounding of a mean square
_FACTORS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4)  # of the gamma SVC takes for standardised data


@dataclass(frozen=True, eq=False)
class Computed:
    """The counterpart of `Precomputed` for kernel objects. `seed` draws the landmarks of `rank`."""

    kernels: list[Kernel]
    normalize: str | None
    rank: int | None = None
    seed: int = 0

    @property
    def M(self) -> int:
        return len(self.kernels)

    def bank(self, X: Data, normalize: str | None, weight: Array | None, cache_size: float) -> Bank:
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

    def prepare(self, X: Data) -> Rows:
        A = super().prepare(X)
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


def all_linear(kernels: list[Kernel]) -> bool:
    return set(map(type, kernels)) == {Linear}


def lie_far(bank: Bank, weight: Array) -> bool:
    """Whether some linear kernel of the bank may want its origin moved into the data."""
    share = weight / weight.sum()
    squares, variances = bank.weighted_traces(share), bank.variances(share)
    # A constant column has no digits to lose, and does no harm unless it is huge.
    constant = bank.peaks + variances <= (1 + _CONSTANT) * squares
    return bool((squares > FAR**2 / 2 * np.where(constant, np.median(variances), variances)).any())


def fitted_kernels(kernels: list[Kernel], X: Data, weight: Array, shiftable: bool) -> list[Kernel]:
    """The kernels with the widths and origins that they take from the training rows."""
    training = Training(Frame(X) if is_frame(X) else X, weight, shiftable)
    return [kernel.fitted(training) for kernel in in_time(kernels)]


def default_kernels(X: Data, weight: Array, covariates: Indices | None) -> list[Kernel]:
    """Seven Gaussians on the standardised columns, but for covariates and constant ones."""
    variance = moments(X, weight).variance
    if covariates is not None:
        if len(np.unique(covariates)) == len(variance):
            raise ValueError(
                f"covariates takes every column of X (n_features={len(variance)}), which leaves "
                "none for the default kernels. Choose fewer, or pass kernels."
            )
        variance[covariates] = 0
    varies = variance > 0
    factors = (1 / np.sqrt(np.where(varies, variance, np.inf))).tobytes()
    return [StandardisedGaussian(f / max(varies.sum(), 1), factors) for f in _FACTORS]
