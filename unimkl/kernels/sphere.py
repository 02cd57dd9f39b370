"""Kernels scaled to a unit diagonal."""

import copy
from collections.abc import Hashable
from dataclasses import replace
from typing import Self

import numpy as np

from unimkl.arrays import Array, Data
from unimkl.kernels.base import Kernel, Wrapping
from unimkl.kernels.columns import Columns, Rows
from unimkl.kernels.imputed import MeanImputed
from unimkl.kernels.linear import Cosine, Linear
from unimkl.kernels.training import Training


class Spherical(Wrapping):
    """The kernel k(x, z) / sqrt(k(x, x) k(z, z)), and 0 where either diagonal value is 0.

    Args:
        kernel: The kernel k, whose columns are read.
        name: The label in results and plots. By default, the name of `kernel` if it has one.
    """

    def __init__(self, kernel: Kernel, *, name: str | None = None) -> None:
        if not isinstance(kernel, Kernel):
            raise ValueError(f"Spherical takes a kernel, such as Linear(); got {kernel!r}")
        super().__init__(kernel, name=name)

    def prepare(self, X: Data) -> Rows:
        return self.kernel.read(X)

    def fitted(self, training: Training) -> Kernel:
        other = copy.copy(self)
        vars(other)["kernel"] = self.kernel.fitted(replace(training, shiftable=False))
        return other

    def source(self) -> Hashable:
        return self.kernel.source()

    def block(self, A: Rows, B: Rows) -> Array:
        K = self.kernel.block(A, B)
        K *= self.factors(A)[:, None]
        K *= self.factors(B)
        return K

    def diagonal(self, A: Rows) -> Array:
        return (self.kernel.diagonal(A) > 0).astype(np.float64)

    def apply(self, A: Rows, B: Rows, coef: Array) -> Array:
        return self.kernel.apply(A, B, coef * self.factors(B)) * self.factors(A)

    def on(self, columns: Columns, name: str | None = None) -> Self:
        return type(self)(self.kernel.on(columns), name=name)

    def factors(self, A: Rows) -> Array:
        """1/√k(a, a), for every prepared row."""
        diagonal = self.kernel.diagonal(A)
        if diagonal.min(initial=0) < 0:
            raise ValueError(f"{self.kernel.label} is not a kernel: k(x, x) is negative for some x")
        return 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))

    def _formula(self) -> str:
        return f"Spherical({self.kernel._formula()})"

    def __repr__(self) -> str:
        name = "" if self.name == self.kernel.name else f", name={self.name!r}"
        return f"Spherical({self.kernel!r}{name})"


def spherical(kernel: Kernel) -> Kernel:
    """Scale a kernel to a unit diagonal, in the simplest way that equals `Spherical(kernel)`.

    Args:
        kernel: Any kernel.

    Returns:
        The kernel itself if it is so scaled already, `Cosine` for `Linear`, and otherwise
        `Spherical(kernel)`. A kernel in which an estimator imputes a missing view is also returned
        as it is, so that the imputed mean is not rescaled.
    """
    if kernel.unit_diagonal or type(kernel) in (Cosine, Spherical, MeanImputed):
        return kernel
    if type(kernel) is Linear:
        return Cosine(columns=kernel.columns, name=kernel.name)
    return Spherical(kernel)
