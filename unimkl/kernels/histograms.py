"""Kernels on non-negative features, such as counts and histograms."""

from collections.abc import Hashable

import numpy as np

from unimkl.arguments import positive
from unimkl.arrays import Array, Data
from unimkl.kernels.base import Kernel
from unimkl.kernels.columns import Columns, Rows, entries, parse
from unimkl.kernels.distances import CHI_SQUARE, MINIMUM, sums
from unimkl.kernels.radial import Radial


class _OnHistograms(Kernel):
    def prepare(self, X: Data) -> Rows:
        A = super().prepare(X)
        if (least := entries(A).min(initial=0)) < 0:
            raise ValueError(
                f"{self.label} needs non-negative features, such as histograms, but X has the "
                f"negative value {least:.4g}. Were the features centred or standardised?"
            )
        return A

    def source(self) -> Hashable:
        if type(self).prepare is _OnHistograms.prepare:
            return "histograms", parse(self.columns)
        return super().source()


class ChiSquare(_OnHistograms, Radial):
    """The kernel exp(-gamma * sum((x - z)² / (x + z))), for non-negative features.

    A bin that is empty in both histograms adds nothing to the sum.

    Args:
        gamma: The positive factor of the distance. A larger one gives a narrower kernel.
        columns: The columns that the kernel reads, as for `Kernel`. By default, all of them.
        name: The label in results and plots.
    """

    def __init__(
        self, gamma: float = 1.0, *, columns: Columns = None, name: str | None = None
    ) -> None:
        super().__init__(positive("gamma", gamma), columns=columns, name=name)

    def distances(self, A: Rows, B: Rows) -> Array:
        return sums(CHI_SQUARE, A, B)


class Intersection(_OnHistograms):
    """The histogram intersection kernel sum(min(x, z)), for non-negative features."""

    def block(self, A: Rows, B: Rows) -> Array:
        return sums(MINIMUM, A, B)

    def diagonal(self, A: Rows) -> Array:
        return np.asarray(A.sum(axis=1))
