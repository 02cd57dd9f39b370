"""Eigenvalues λ_mj of the kernels' uncentred covariance operators, listed or given by a law."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import zeta

from unimkl.arguments import whole
from unimkl.arrays import Array
from unimkl.runtime import compiled
from unimkl.theory.conditions import ROUNDING


class Spectra(ABC):
    """The eigenvalues λ_mj of the uncentred covariance operators of M kernels.

    The bounds read them only through `capped_sums`, so a subclass needs just that and `M`.

    Attributes:
        M: The number of kernels.
        estimated: Whether the eigenvalues were estimated from a sample.
        sum_spectrum: The spectrum of the single kernel Σ_m k_m, or None if it is not known.
    """

    M: int
    estimated: bool = False
    sum_spectrum: "Spectra | None" = None

    @abstractmethod
    def capped_sums(self, cap: float) -> Array:
        """Sum each kernel's eigenvalues, with none counting for more than a cap.

        Args:
            cap: The cap, from 0 to infinity.

        Returns:
            The M values Σ_j min(cap, λ_mj).
        """

    @cached_property
    def traces(self) -> Array:
        """τ_m = Σ_j λ_mj = E k_m(x, x)."""
        return self.capped_sums(math.inf)


class Eigenvalues(Spectra):
    """Spectra that are listed in an array.

    Args:
        values: An (M, J) array with a row of eigenvalues for each kernel. They may come in any
            order, and zeros pad the shorter rows.
        sum_spectrum: All the eigenvalues of the sum of the kernels. They tighten `sum_kernel_bound`
            if the kernels are correlated.
    """

    def __init__(self, values: ArrayLike, *, sum_spectrum: ArrayLike | None = None) -> None:
        if isinstance(values, Spectra):
            raise ValueError(f"this needs an (M, J) array of eigenvalues, not {values!r}")
        self.values = np.asarray(values, dtype=float, order="C")
        if self.values.ndim != 2 or self.values.size == 0:
            raise ValueError(
                "spectra must be a non-empty (M, J) array with a row of eigenvalues for each "
                f"kernel, got shape {self.values.shape}"
            )
        self.M = len(self.values)
        least = self.values.min()
        if least < 0:
            if least < -ROUNDING * self.values.max():
                raise ValueError(f"eigenvalues must not be negative, got {least:g}")
            self.values = np.maximum(self.values, 0)
        if not (np.isfinite(least) and np.isfinite(self.traces).all()):
            raise ValueError("eigenvalues must be finite, got NaN or infinity")
        if sum_spectrum is not None:
            self.sum_spectrum = Eigenvalues(np.atleast_2d(sum_spectrum))
            total = self.sum_spectrum.traces
            if len(total) > 1 or total[0] < (1 - ROUNDING) * self.traces.sum():
                raise ValueError(
                    "sum_spectrum must list all eigenvalues of the one sum kernel: they add up "
                    f"to the kernels' total trace, {self.traces.sum():g}"
                )

    def capped_sums(self, cap: float) -> Array:
        return _capped_sums(self.values, float(cap))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(M={self.M}, J={self.values.shape[1]})"


@compiled
def _capped_sums(values: Array, cap: float) -> Array:
    sums = np.empty(values.shape[0])
    for m in range(values.shape[0]):
        total = 0.0
        for j in range(values.shape[1]):
            total += values[m, j] if values[m, j] < cap else cap
        sums[m] = total
    return sums


class _Law(Spectra):
    """A decreasing λ_j. Each parameter is one number for all kernels, or one for each."""

    def __init__(self, M: int, **parameters: ArrayLike) -> None:
        self.M = whole("M", M)
        self._given = parameters

    def _parameter(self, name: str, above: float = 0) -> Array:
        value = np.array(self._given[name], dtype=float)
        if value.shape not in ((), (self.M,)):
            raise ValueError(f"{name} must be a number or M = {self.M} numbers, got {value.shape}")
        if not (np.isfinite(value) & (value > above)).all():
            raise ValueError(f"{name} must be finite and above {above}, got {value}")
        return value

    @abstractmethod
    def _count(self, cap: float) -> Array:
        """How many eigenvalues are at least `cap`."""

    @abstractmethod
    def _tail(self, k: Array) -> Array:
        """Σ_{j > k} λ_j, in closed form."""

    def capped_sums(self, cap: float) -> Array:
        if cap == 0:
            return np.zeros(self.M)
        k = self._count(cap)
        return np.full(self.M, k * min(cap, np.finfo(float).max) + self._tail(k))

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={getattr(self, name)}" for name in self._given)
        return f"{type(self).__name__}(M={self.M}, {given})"


class FiniteRank(_Law):
    """Spectra of `rank` equal eigenvalues, which give the largest bounds for that rank and trace.

    Each parameter but M is one number for all the kernels, or an array with one for each.

    Args:
        M: The number of kernels.
        rank: The number of non-zero eigenvalues.
        trace: Their sum.
    """

    def __init__(self, M: int, *, rank: ArrayLike, trace: ArrayLike = 1.0) -> None:
        super().__init__(M, rank=rank, trace=trace)
        self.rank = self._parameter("rank")
        self.trace = self._parameter("trace")
        if (self.rank % 1).any():
            raise ValueError(f"rank must be a whole number, got {self.rank}")

    def _count(self, cap: float) -> Array:
        return np.where(self.trace / self.rank >= cap, self.rank, 0)

    def _tail(self, k: Array) -> Array:
        return self.trace * (1 - k / self.rank)


class PolynomialDecay(_Law):
    """Infinite spectra λ_j = d j^(−α), for j = 1, 2, and so on. The trace is d ζ(α).

    Each parameter but M is one number for all the kernels, or an array with one for each.

    Args:
        M: The number of kernels.
        alpha: The exponent α of the decay, which must exceed 1.
        d: The largest eigenvalue.
    """

    def __init__(self, M: int, *, alpha: ArrayLike, d: ArrayLike) -> None:
        super().__init__(M, alpha=alpha, d=d)
        self.alpha = self._parameter("alpha", above=1)
        self.d = self._parameter("d")

    def _count(self, cap: float) -> Array:
        return np.floor((self.d / cap) ** (1 / self.alpha))

    def _tail(self, k: Array) -> Array:
        return self.d * zeta(self.alpha, k + 1)


class ExponentialDecay(_Law):
    """Infinite spectra λ_j = d exp(−rate·j), for j = 1, 2, and so on.

    The trace is d / (exp(rate) − 1). Each parameter but M is one number for all the kernels, or an
    array with one for each.

    Args:
        M: The number of kernels.
        rate: The positive rate of the decay.
        d: The positive factor d of the decay.
    """

    def __init__(self, M: int, *, rate: ArrayLike, d: ArrayLike) -> None:
        super().__init__(M, rate=rate, d=d)
        self.rate = self._parameter("rate")
        self.d = self._parameter("d")

    def _count(self, cap: float) -> Array:
        return np.floor(np.maximum(np.log(self.d) - math.log(cap), 0) / self.rate)

    def _tail(self, k: Array) -> Array:
        return self.d * np.exp(-self.rate * (k + 1)) / -np.expm1(-self.rate)


def as_spectra(spectra: Spectra | ArrayLike) -> Spectra:
    return spectra if isinstance(spectra, Spectra) else Eigenvalues(spectra)
