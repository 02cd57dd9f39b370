"""What one way of holding kernels must offer to a bank."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Indices
from unimkl.banks.operators import Operator
from unimkl.runtime import in_time

#: Below this `cost`, reading everything afresh beats keeping track of single rows.
CHEAP = 1e6
#: The cost of computing one kernel value, in stored entries read.
VALUE_COST = 10.0
#: Gathering a column costs as much as reading this many in a row.
SCATTERED = 16


@dataclass(frozen=True)
class Factor:
    """The vectors K_m alpha_t, as the rows of `left[t] @ right[t]`; no `left` is the identity.

    Thousands of related kernels span few directions, so `right[t]` can be far smaller than M x n.
    """

    right: Array
    left: Sequence[Array | sparse.csr_array] | None = None
    #: Whether the vectors are right to their last digit, whatever cancelled in them.
    compensated: bool = False

    def forms(self, alpha: Array) -> Array:
        """`against` the alpha of these products."""
        return self.against(alpha)

    def against(self, x: Array) -> Array:
        """The sum over tasks of x_t' K_m alpha_t."""
        return reduce(np.add, [self._lifted(t, self.right[t].dot(x[t])) for t in range(len(x))])

    def combined(self, theta: Array) -> Array:
        """K_theta alpha_t for every task."""
        if self.left is None:
            return theta @ self.right
        return np.array([theta @ L @ R for L, R in zip(self.left, self.right, strict=True)])

    @property
    def height(self) -> int:
        """The rows of `basis`: one for each kernel, or fewer if they span fewer directions."""
        return self.right.shape[1] if self.left is None else min(self.left[0].shape)

    def basis(self, task: int, index: Indices) -> Array:
        """An array B such that row m of `lift(task, B)` is (K_m alpha_task)[index]."""
        right = self.right[task]
        if len(right) == self.height:
            return right.take(index, axis=1)
        if SCATTERED * len(index) > right.shape[1]:
            return self._lifted(task, right).take(index, axis=1)
        return self._lifted(task, right.take(index, axis=1))

    def lift(self, task: int, x: Array) -> Array:
        return self._lifted(task, x) if len(x) == self.right.shape[1] else x

    def _lifted(self, task: int, x: Array) -> Array:
        return x if self.left is None else self.left[task] @ x


class Part(ABC):
    """Unnormalised kernels on the same n examples. Coefficients have shape (tasks, n)."""

    n: int
    #: Roughly the time of one `products`, in stored entries read. It bounds work spent elsewhere.
    cost: float
    #: Whether `Factor.right` is linear in alpha, so that only changed rows need reading.
    incremental = True
    #: Whether `sweep` costs hardly more than one of its two results.
    fused = False
    #: The typical error of an entry, relative to the largest on the diagonal.
    precision: float = 0.0
    #: The share of each kernel's trace that a low rank has lost.
    errors: Array | float = 0.0
    #: The bytes that K_theta may take.
    budget: float = 0.0
    #: Whether `precise_products` are any better than `products`.
    can_compensate = False
    #: Whether reading its `rows` is the way to a product with many tasks.
    has_rows = False

    @property
    @abstractmethod
    def height(self) -> int:
        """How many vectors of length n the products of one task take."""

    @property
    @abstractmethod
    def peaks(self) -> Array:
        """Each kernel's largest diagonal entry, or a bound on it."""

    @abstractmethod
    def traces(self, weight: Array) -> Array:
        """The weighted sum of each kernel's diagonal."""

    def variances(self, weight: Array) -> Array:
        """Each kernel's variance in feature space, for weights that sum to 1."""
        return self.traces(weight) - self.products(weight[None]).forms(weight[None])

    @abstractmethod
    def restricted(self, kept: Indices) -> "Part":
        """The kernels at these ascending positions. They share its memory where they can."""

    @abstractmethod
    def block(self, m: int, index: Indices) -> Array:
        """K_m[index][:, index]."""

    @abstractmethod
    def products(self, alpha: Array) -> Factor:
        """Every K_m alpha_t."""

    def rows(self, m: int, rows: slice, start: int) -> Array:
        """K_m[rows, start:], if the part `has_rows`. It must not be changed."""
        raise NotImplementedError

    def precise_products(self, alpha: Array) -> Factor:
        """`products`, in extended precision if that is possible."""
        return self.products(alpha)

    @abstractmethod
    def combine(self, theta: Array) -> Operator:
        """The sum of theta_m K_m."""

    def sweep(self, alpha: Array, theta: Array) -> tuple[Factor, Operator]:
        """`products` and `combine` together."""
        return self.products(alpha), self.combine(theta)

    def triangle(self, alpha: Array, theta: Array) -> tuple[Factor, Array]:
        """`products`, and a new matrix that holds K_theta on and above its diagonal."""
        return self.products(alpha), self.upper(theta)

    def upper(self, theta: Array) -> Array:
        """A new matrix that holds K_theta on and above its diagonal."""
        return self.matrix(theta, np.arange(self.n))

    def matrix(self, theta: Array, index: Indices) -> Array:
        """A new matrix of K_theta among some examples, in double precision."""
        total = np.zeros((len(index), len(index)))
        for m in in_time(np.flatnonzero(theta).tolist()):
            total += theta[m] * self.block(m, index)
        return total
