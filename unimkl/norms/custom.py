"""A norm given by one cvxpy expression."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.norms import checks
from unimkl.norms.base import Norm
from unimkl.ops import Value

Function = Callable[[Any], Any]


class CustomNorm(Norm):
    """Any absolute norm, such as `CustomNorm(lambda v: cp.norm1(v) + cp.norm_inf(v))`.

    The formula is checked when a `Problem` fixes the number of kernels.

    Args:
        formula: Maps the cvxpy vector v ≥ 0 of block lengths to a scalar.
        dual: The dual norm in closed form, written likewise. It is checked against `formula`.
            Without it, the dual norm is derived automatically.
    """

    _stored_as = {"dual": "closed_form"}

    def __init__(self, formula: Function, dual: Function | None = None) -> None:
        if not callable(formula) or not (dual is None or callable(dual)):
            raise ValueError("a CustomNorm takes functions, such as lambda v: cp.norm1(v)")
        self.formula, self.closed_form = formula, dual

    def __repr__(self) -> str:
        names = [getattr(f, "__name__", f) for f in (self.formula, self.closed_form)]
        return f"CustomNorm({names[0]}{f', dual={names[1]}' if self.closed_form else ''})"

    def __call__(self, v: Value) -> Value:
        return self._apply(self.formula, "norm", v)

    def dual(self, u: Value) -> Value:
        if self.closed_form is not None:
            value = self._apply(self.closed_form, "dual_norm", u)
            if ops.library(value) != "cvxpy" or value.is_convex():
                return value
        return super().dual(u)

    def _check(self, M: int) -> None:
        function = self._function(self.formula, M)
        checks.absolute_norm(function, M)
        checks.blind_to_signs(function, M)
        if not _expression(self.formula, M)[0].is_convex():
            raise ValueError(
                "cvxpy cannot prove the norm convex; rewrite it by the rules of disciplined "
                "convex programming (DCP)"
            )
        if self.closed_form is not None:
            checks.dual_pair(super().dual, self._function(self.closed_form, M), M)

    def _fingerprint(self, size: int) -> Hashable:
        from unimkl.ops.trees import fingerprint

        formulas = [f for f in (self.formula, self.closed_form) if f is not None]
        return tuple(fingerprint(_expression(formula, size)[0]) for formula in formulas)

    def _apply(self, formula: Function, name: str, x: Value) -> Value:
        library = ops.library(x)
        if library == "cvxpy":
            from cvxpy.atoms.affine.wraps import nonneg_wrap

            from unimkl.ops.trees import at_present

            return at_present(formula(nonneg_wrap(x))).reshape((), order="C")
        if library == "sympy":
            from unimkl.ops.symbolic import NamedArray, Reduction, index_of, opaque
            from unimkl.ops.trees import as_formula

            m = index_of(x)
            closed = as_formula(formula, x, size=int(m.upper))
            # Every array is shown as d, so a formula that holds two would mislead.
            if (
                closed is not None
                and m not in closed.free_symbols
                and len(closed.atoms(NamedArray)) < 2
            ):
                return closed
            return opaque(name, partial(self._apply, formula, name), Reduction)(x, m)
        x = np.abs(x, dtype=float)
        top = float(x.max())
        return top * self._function(formula, len(x))(x / top) if 0 < top < np.inf else top

    def _function(self, formula: Function, M: int) -> Callable[[Array], float]:
        from unimkl.ops.trees import as_function

        key = (formula is self.formula, M)
        function = self._cached(key, lambda _: as_function(*_expression(formula, M)), M)
        return lambda x: float(np.asarray(function(x)).item())


def _expression(formula: Function, M: int) -> tuple[Any, Any]:
    """The formula at a new cvxpy variable, and that variable."""
    import cvxpy as cp

    x = cp.Variable(M, nonneg=True)
    try:
        value = formula(x)
    except Exception as error:
        raise ValueError(f"the formula fails on a cvxpy vector of {M} kernels: {error}") from error
    if not isinstance(value, cp.Expression) or value.size != 1:
        raise ValueError("the formula of a norm must give a scalar cvxpy expression")
    if any(variable is not x for variable in value.variables()):
        raise ValueError("the formula must not hold cvxpy variables of its own")
    return value, x
