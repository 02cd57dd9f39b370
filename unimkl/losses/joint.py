"""A loss of all the predictions together."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np

from unimkl import ops
from unimkl.arguments import whole
from unimkl.arrays import Array
from unimkl.losses.custom import DCP_ADVICE, Function, words
from unimkl.ops import Value
from unimkl.snapshots import Formula

if TYPE_CHECKING:
    import cvxpy as cp

_SHOWN_ROWS = 2  # of the stand-in from which the formula is printed


class LinearMap(Protocol):
    def __matmul__(self, direction: Array, /) -> Array: ...


class JointLoss(Formula):
    """A convex loss of all predictions: `JointLoss(lambda t, y: cp.norm_inf(y - t))`.

    The data fit of (P) is C times it. The formula alone serves the references and the certificate.
    A subclass may write `__call__` in place of `formula`, and reaches the fast solvers if it also
    defines `derivatives`.

    Args:
        formula: Maps the cvxpy predictions t and the NumPy array y to a scalar. Any other cvxpy
            variables that it holds are minimised over.
        outputs: The number of predictions for each example, if t is to be a matrix.
    """

    targets: Literal["labels", "real", "none", "classes", "survival"] = "real"
    total = 0.0
    formula: Function | None = None
    outputs: int | None = None

    _closed_forms = ("derivatives",)

    def __init__(self, formula: Function | None = None, *, outputs: int | None = None) -> None:
        if type(self).__call__ is JointLoss.__call__ and not callable(formula):
            raise ValueError("a JointLoss takes a function, such as lambda t, y: cp.max(y - t)")
        self.formula = formula
        self.outputs = None if outputs is None else whole("outputs", outputs)

    def __call__(self, t: Value, y: Array) -> Value:
        """L(t, y), a scalar."""
        import cvxpy as cp

        assert self.formula is not None
        if ops.library(t) == "cvxpy":
            return self.formula(t, y)
        return float(self.formula(cp.Constant(t), np.asarray(y, dtype=float)).value)

    def derivatives(self, t: Array, y: Array) -> tuple[Array, LinearMap]:
        """The gradient of L at t, and its Hessian: a matrix or a SciPy `LinearOperator`."""
        raise NotImplementedError

    def expression(self, t: "cp.Expression", y: Array) -> "cp.Expression":
        """L at cvxpy predictions. Raises ValueError unless that is a convex scalar."""
        import cvxpy as cp

        from unimkl.ops.trees import at_present

        try:
            with np.errstate(all="ignore"):
                value = self(t, y.copy())
        except Exception as error:
            raise ValueError(f"the formula fails on cvxpy predictions: {error}") from error
        if not isinstance(value, cp.Expression) or value.size != 1:
            raise ValueError(
                "the formula of a JointLoss must give a scalar cvxpy expression: sum over the "
                "examples, or use CustomLoss"
            )
        if any(np.isnan(np.sum(leaf.value)) for leaf in value.constants()):
            raise ValueError(
                "the formula holds NaN: check that y lies in the domain of its logarithms and roots"
            )
        if not value.is_convex():
            raise ValueError(f"cvxpy cannot prove the loss convex in t; {DCP_ADVICE}")
        return at_present(value).reshape((), order="C")

    def __repr__(self) -> str:
        if self.formula is None:
            return super().__repr__()
        shape = (_SHOWN_ROWS,) if self.outputs is None else (_SHOWN_ROWS, self.outputs)
        outputs = "" if self.outputs is None else f", outputs={self.outputs}"
        return f"{type(self).__name__}({words(self.formula, 't', shape, shape)}{outputs})"

    def _fingerprint(self, size: int) -> Hashable:
        """A formula of all the examples has values only with its data: see `DataFit.is_stale`."""
        return None
