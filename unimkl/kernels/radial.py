"""Kernels of the form exp(-gamma * distance)."""

import copy
from abc import abstractmethod
from typing import Self

import numpy as np

from unimkl.arguments import positive
from unimkl.arrays import Array
from unimkl.kernels.base import Kernel
from unimkl.kernels.columns import Columns, Rows
from unimkl.kernels.distances import ABSOLUTE, squared_distances, sums
from unimkl.kernels.exponential import decay
from unimkl.kernels.lifted import Lifted
from unimkl.kernels.training import Training


class Radial(Kernel):
    """The kernel exp(-gamma * distance(x, z)). A subclass defines `distances`.

    Args:
        gamma: The positive factor of the distance. A larger one gives a narrower kernel. None means
            1 / (number of selected columns).
        columns: The columns that the kernel reads, as for `Kernel`. By default, all of them.
        name: The label in results and plots.
    """

    unit_diagonal = True
    precision = 1e-15

    def __init__(
        self, gamma: float | None = None, *, columns: Columns = None, name: str | None = None
    ) -> None:
        self.gamma = None if gamma is None else positive("gamma", gamma)
        super().__init__(columns=columns, name=name)

    def rate(self, A: Rows) -> float:
        """gamma, with None resolved for these prepared rows."""
        return self.gamma or 1 / A.shape[1]

    @abstractmethod
    def distances(self, A: Rows, B: Rows) -> Array:
        """Like `block`, but of distances: never negative, and exactly 0 for equal rows."""

    def block(self, A: Rows, B: Rows) -> Array:
        return decay(self.distances(A, B), self.rate(A))

    def _scaled_to(self, spread: float) -> Self:
        """A copy with gamma = 1/spread. If no column varies, any width will do."""
        other = copy.copy(self)
        vars(other)["gamma"] = positive("the default gamma", 1 / spread) if spread > 0 else 1.0
        return other


class Gaussian(Radial):
    """The kernel exp(-gamma * sum((x - z)²)).

    Args:
        gamma: The positive factor of the distance. A larger one gives a narrower kernel. In an
            estimator, None means 1 / (the sum of the training columns' variances). Elsewhere it
            means 1 / (number of selected columns), which is the same for standardised columns.
        columns: The columns that the kernel reads, as for `Kernel`. By default, all of them.
        name: The label in results and plots.
    """

    def fitted(self, training: Training) -> Kernel:
        if self.gamma is not None or type(self).distances is not Gaussian.distances:
            return super().fitted(training)
        return self._scaled_to(float(training.moments(self).variance.sum()))

    def lifted(self, A: Rows, precision: type) -> Lifted | None:
        plain = type(self).distances is Gaussian.distances and isinstance(A, np.ndarray)
        return Lifted.of(A, self.rate(A), precision) if plain else None

    def distances(self, A: Rows, B: Rows) -> Array:
        return squared_distances(A, B)


class Laplacian(Radial):
    """The kernel exp(-gamma * sum(|x - z|)).

    Args:
        gamma: The positive factor of the distance. A larger one gives a narrower kernel. In an
            estimator, None means 1 / (the sum of the training columns' standard deviations).
            Elsewhere it means 1 / (number of selected columns), which is the same for standardised
            columns.
        columns: The columns that the kernel reads, as for `Kernel`. By default, all of them.
        name: The label in results and plots.
    """

    def fitted(self, training: Training) -> Kernel:
        if self.gamma is not None or type(self).distances is not Laplacian.distances:
            return super().fitted(training)
        return self._scaled_to(float(np.sqrt(training.moments(self).variance).sum()))

    def distances(self, A: Rows, B: Rows) -> Array:
        return sums(ABSOLUTE, A, B)
