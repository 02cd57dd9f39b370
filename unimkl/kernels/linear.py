"""Kernels that depend on the inner product."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from unimkl.arguments import number, positive, whole
from unimkl.arrays import Array, Data
from unimkl.kernels.base import FeatureKernel, Kernel
from unimkl.kernels.columns import Columns, Rows
from unimkl.kernels.products import products, squared_norms
from unimkl.kernels.training import Training
from unimkl.runtime import compiled

#: Data this many standard deviations from 0 cost their products four of their sixteen digits.
FAR = 100
_CHUNK = 512  # values raised to a power together, in the nearest cache


class Linear(FeatureKernel):
    """The inner product x·z of the selected columns."""

    def fitted(self, training: Training) -> Kernel:
        """Move the origin into data that lie far from it, if that leaves the model as it is."""
        if type(self) is not Linear or not training.shiftable:
            return super().fitted(training)
        mean, variance = training.moments(self)
        if mean @ mean <= FAR**2 * variance.sum():
            return super().fitted(training)
        origin = np.where(mean**2 > variance, mean, 0.0)  # sparse columns stay sparse
        return ShiftedLinear(origin, columns=self.columns, name=self.name)


class ShiftedLinear(FeatureKernel):
    """The inner product (x − origin)·(z − origin).

    An estimator puts it in place of `Linear` on data that lie far from 0, if that changes only the
    intercept.

    Args:
        origin: The point that is subtracted, with an entry for each selected column.
        columns: The columns that the kernel reads, as for `Kernel`. By default, all of them.
        name: The label in results and plots.
    """

    def __init__(
        self, origin: ArrayLike, *, columns: Columns = None, name: str | None = None
    ) -> None:
        self.origin = np.array(origin, dtype=float)
        super().__init__(columns=columns, name=name)

    def prepare(self, X: Data) -> Rows:
        A = super().prepare(X)
        if A.shape[1:] != self.origin.shape:
            raise ValueError(f"X has {A.shape[1]} columns, but the origin has {len(self.origin)}")
        if not sparse.issparse(A):
            return A - self.origin
        return A - sparse.csr_array(np.ones((A.shape[0], 1))) @ sparse.csr_array(self.origin[None])


class Cosine(FeatureKernel):
    """The cosine x·z / (|x| |z|) of the selected columns, and 0 where either row is zero."""

    def prepare(self, X: Data) -> Rows:
        A = super().prepare(X)
        # Dividing by the largest entry first keeps the squares from overflowing or vanishing.
        largest = abs(A).max(axis=1)
        A = _divide_rows(A, largest.toarray().ravel() if sparse.issparse(A) else largest)
        return _divide_rows(A, np.sqrt(squared_norms(A)))


class Polynomial(Kernel):
    """The kernel (gamma * x·z + coef0)^degree.

    A fractional degree or a negative coef0 would make the kernel indefinite, and is refused.

    Args:
        degree: The power, a whole number of at least 1.
        gamma: The positive factor of the inner product. None means 1 / (number of selected
            columns).
        coef0: The constant, which gives weight to the terms of lower degree.
        columns: The columns that the kernel reads, as for `Kernel`. By default, all of them.
        name: The label in results and plots.
    """

    def __init__(
        self,
        degree: int = 3,
        gamma: float | None = None,
        coef0: float = 1.0,
        *,
        columns: Columns = None,
        name: str | None = None,
    ) -> None:
        self.degree = whole("degree", degree)
        self.gamma = None if gamma is None else positive("gamma", gamma)
        self.coef0 = number("coef0", coef0, 0, np.inf, "[)")
        super().__init__(columns=columns, name=name)

    @property
    def precision(self) -> float:  # type: ignore[override]
        return self.degree * Kernel.precision

    def block(self, A: Rows, B: Rows) -> Array:
        return self._raised(products(A, B), A.shape[1])

    def diagonal(self, A: Rows) -> Array:
        return self._raised(squared_norms(A), A.shape[1])

    def _raised(self, inner: Array, width: int) -> Array:
        if not _raise(inner.reshape(-1), self.gamma or 1 / width, self.coef0, self.degree):
            raise ValueError(f"{self.label} overflows: scale the features or lower gamma or degree")
        return inner


def _divide_rows(A: Rows, divisors: Array) -> Rows:
    divisors = np.where(divisors > 0, divisors, 1.0)
    if sparse.issparse(A):
        values = A.data / np.repeat(divisors, np.diff(A.indptr))
        return sparse.csr_array((values, A.indices, A.indptr), shape=A.shape)
    return A / divisors[:, None]


@compiled
def _raise(values: Array, gamma: float, coef0: float, degree: int) -> bool:
    """(gamma * values + coef0)^degree in place, by repeated squaring. False if it overflows."""
    base = np.empty(_CHUNK)
    finite = True
    for start in range(0, len(values), _CHUNK):
        part = values[start : start + _CHUNK]
        exponent = degree
        for i in range(len(part)):
            base[i] = gamma * part[i] + coef0
            part[i] = 1.0
        while exponent:
            for i in range(len(part)):
                part[i] *= base[i] if exponent & 1 else 1.0
                base[i] *= base[i]
            exponent >>= 1
        for i in range(len(part)):
            finite &= abs(part[i]) < np.inf
    return finite
