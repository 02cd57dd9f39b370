"""Kernels of the form exp(-gamma * distance)."""

from abc import abstractmethod

from unimkl.arguments import positive
from unimkl.arrays import Array
from unimkl.kernels.base import Kernel
from unimkl.kernels.columns import Columns, Rows
from unimkl.kernels.distances import ABSOLUTE, squared_distances, sums
from unimkl.kernels.exponential import decay


class Radial(Kernel):
    """exp(-gamma * distance(x, z)). `gamma=None` means 1 / (number of selected columns)."""

    unit_diagonal = True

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


class Gaussian(Radial):
    """exp(-gamma * sum((x - z)²)). `gamma=None` means 1 / (number of selected columns)."""

    def distances(self, A: Rows, B: Rows) -> Array:
        return squared_distances(A, B)


class Laplacian(Radial):
    """exp(-gamma * sum(|x - z|)). `gamma=None` means 1 / (number of selected columns)."""

    def distances(self, A: Rows, B: Rows) -> Array:
        return sums(ABSOLUTE, A, B)
