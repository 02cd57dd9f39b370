"""Kernels scaled to a unit diagonal."""

import copy
from collections.abc import Hashable
from dataclasses import replace
from typing import Self

import numpy as np

from unimkl.arrays import Array, Data
from unimkl.kernels.base import Kernel
from unimkl.kernels.columns import Columns, Rows
from unimkl.kernels.linear import Cosine, Linear
from unimkl.kernels.training import Training
from unimkl.parameters import is_built_in


class Spherical(Kernel):
    """k(x, z) / sqrt(k(x, x) k(z, z)), and 0 where either diagonal value is 0."""

    def __init__(self, kernel: Kernel, *, name: str | None = None) -> None:
        if not isinstance(kernel, Kernel):
            raise ValueError(f"Spherical takes a kernel, such as Linear(); got {kernel!r}")
        self.kernel = kernel
        super().__init__(columns=kernel.columns, name=kernel.name if name is None else name)

    @property
    def matrix_free(self) -> bool:  # type: ignore[override]
        return self.kernel.matrix_free

    @property
    def known_definite(self) -> bool:
        return is_built_in(self) and self.kernel.known_definite

    @property
    def precision(self) -> float:  # type: ignore[override]
        return 2 * self.kernel.precision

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
        K *= self._factors(A)[:, None]
        K *= self._factors(B)
        return K

    def diagonal(self, A: Rows) -> Array:
        return (self.kernel.diagonal(A) > 0).astype(np.float64)

    def apply(self, A: Rows, B: Rows, coef: Array) -> Array:
        return self.kernel.apply(A, B, coef * self._factors(B)) * self._factors(A)

    def on(self, columns: Columns, name: str | None = None) -> Self:
        return type(self)(self.kernel.on(columns), name=name)

    def _factors(self, A: Rows) -> Array:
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
    """The simplest kernel that equals `Spherical(kernel)`."""
    if kernel.unit_diagonal or type(kernel) in (Cosine, Spherical):
        return kernel
    if type(kernel) is Linear:
        return Cosine(columns=kernel.columns, name=kernel.name)
    return Spherical(kernel)
