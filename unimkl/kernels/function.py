"""A kernel from a user's function."""

from collections.abc import Callable
from numbers import Number

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data
from unimkl.frames import objects, table
from unimkl.kernels.base import Kernel
from unimkl.kernels.columns import Columns, Rows, numbers, select
from unimkl.kernels.products import alike

_ASYMMETRY = 1e-4  # relative; leaves room for a function that works in float32


class FunctionKernel(Kernel):
    """The kernel whose Gram matrix between two batches of examples is `f(X, Z)`.

    Numbers reach `f` as 2-D float64 (CSR if sparse and wide). Anything else, such as strings,
    graphs or series of different lengths, reaches it as an object array, 1-D if there is one
    column.

    Args:
        f: A symmetric, positive semidefinite function that returns a len(X) × len(Z) matrix. It is
            called on small batches, from several threads.
        columns: The columns that the kernel reads, as for `Kernel`. By default, all of them.
        name: The label in results and plots. By default it is made from the name of `f`.
    """

    known_definite = False

    def __init__(
        self, f: Callable[[Rows, Rows], Rows], *, columns: Columns = None, name: str | None = None
    ) -> None:
        if not callable(f):
            raise ValueError(f"f must be a function f(X, Z) that returns a matrix; got {f!r}")
        self.f = f
        super().__init__(columns=columns, name=name)

    def prepare(self, X: Data) -> Rows:
        X = table(X)
        if len(X.shape) > 2:  # each example is itself a matrix
            X = objects(X)
        if len(X.shape) == 1 and X.dtype.kind in "OS":
            X = X[:, None]
        part = select(X, self.columns)
        if part.dtype.kind in "OS" and not all(isinstance(x, Number | np.bool_) for x in part.flat):
            return np.array(part, dtype=object, order="C")
        return numbers(X, self.columns)

    def lacking(self, X: Data) -> Array:
        """Only numbers can be missing: what None means among objects is for `f` to say."""
        X = table(X)
        if len(X.shape) == 2 and select(X, self.columns).dtype.kind == "f":
            return super().lacking(X)
        return np.zeros(X.shape[0], dtype=bool)

    def block(self, A: Rows, B: Rows) -> Array:
        result = self.f(*map(_argument, _comparable(A, B)))
        K = np.array(result.toarray() if sparse.issparse(result) else result, float, order="C")
        if K.shape != (A.shape[0], B.shape[0]):
            raise ValueError(
                f"{self.label} returned shape {K.shape} for batches of {A.shape[0]} and "
                f"{B.shape[0]} examples: f(X, Z) must return a len(X) × len(Z) matrix"
            )
        if not np.isfinite(K).all():
            raise ValueError(f"{self.label} returned NaN or infinity")
        # Only one triangle of a Gram matrix is kept, which would hide this mistake.
        if A is B and abs(K - K.T).max(initial=0) > _ASYMMETRY * abs(K).max(initial=0):
            raise ValueError(f"{self.label} is not symmetric: f(X, X) differs from its transpose")
        return K

    def _formula(self) -> str:
        name = getattr(self.f, "__name__", "")
        return name if name.isidentifier() else type(self).__name__


def _comparable(A: Rows, B: Rows) -> tuple[Rows, Rows]:
    """A batch of series that happen to be of one length was read as a table. That is undone."""
    if _holds_objects(A) == _holds_objects(B) or sparse.issparse(A) or sparse.issparse(B):
        return alike(A, B)
    return (A, objects(B.copy())[:, None]) if _holds_objects(A) else (objects(A.copy())[:, None], B)


def _holds_objects(A: Rows) -> bool:
    return A.dtype == object and A.shape[1] == 1


def _argument(A: Rows) -> Rows:
    """A copy, because `f` might write to it and A may be a view of the caller's data."""
    return A[:, 0].copy() if _holds_objects(A) else A.copy()
