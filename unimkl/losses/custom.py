"""A loss given by one cvxpy expression."""

from collections.abc import Callable, Hashable
from textwrap import shorten
from typing import Any, Literal

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.losses import checks
from unimkl.losses.base import Loss
from unimkl.ops import Value

Function = Callable[[Any, Any], Any]


class CustomLoss(Loss):
    """Any convex loss, such as `CustomLoss(lambda t, y: cp.exp(-cp.multiply(y, t)))`.

    Args:
        formula: Maps a cvxpy vector t and a NumPy vector y to the vector of losses.
        conjugate: l*(z, y) in closed form, written likewise. It is checked against `formula`, and
            opens the fast solvers to the loss. Without it, l* is derived automatically.
        targets: "labels" makes `Problem` insist on y = ±1.
    """

    _stored_as = {"conjugate": "closed_form"}
    _typical_targets = [1.0]  # some for which the formula is a loss

    def __init__(
        self,
        formula: Function,
        conjugate: Function | None = None,
        *,
        targets: Literal["labels", "real"] = "real",
    ) -> None:
        if not callable(formula) or not (conjugate is None or callable(conjugate)):
            raise ValueError("a CustomLoss takes functions, such as lambda t, y: cp.abs(y - t)")
        if targets not in ("labels", "real"):
            raise ValueError(f'targets must be "labels" or "real", got {targets!r}')
        self.formula, self.closed_form, self.targets = formula, conjugate, targets
        self._check_without_data()

    @property
    def kink(self) -> float:  # type: ignore[override]
        return self._shape()[0]

    @property
    def quadratic(self) -> bool:  # type: ignore[override]
        return self._shape()[1]

    def _shape(self) -> tuple[float, bool]:
        if self.closed_form is None:
            return 0.0, False
        from unimkl.losses.derivatives import shape

        return self._cached("shape", shape)

    @np.errstate(all="ignore")
    def _fingerprint(self, size: int) -> Hashable:
        from unimkl.ops.trees import fingerprint

        y = np.array(self._typical_targets)
        formulas = [f for f in (self.formula, self.closed_form) if f is not None]
        return tuple(fingerprint(_expression(formula, y)[0]) for formula in formulas)

    def __repr__(self) -> str:
        conjugate = f", conjugate={_words(self.closed_form, 'z')}" if self.closed_form else ""
        targets = ", targets='labels'" if self.targets == "labels" else ""
        return f"CustomLoss({_words(self.formula, 't')}{conjugate}{targets})"

    def __call__(self, t: Value, y: Value) -> Value:
        return _apply(self.formula, "l", t, y)

    def conjugate(self, z: Value, y: Value) -> Value:
        if self.closed_form is not None:
            value = _apply(self.closed_form, "l*", z, y)
            if ops.library(value) != "cvxpy" or value.is_convex():
                return value
        return super().conjugate(z, y)

    def _given(self, y: Array) -> Callable[[Array], Array]:
        return _function(self.formula, y)

    def _check_without_data(self) -> None:
        """Refuse a formula that is a loss for no typical target; `Problem` tries the real ones."""
        errors = []
        for y in [[-1.0, 1.0]] if self.targets == "labels" else [[1.0], [0.5], [2.0]]:
            try:
                self._typical_targets = y
                return self._check(np.array(y))
            except ValueError as error:
                errors.append(error)
        raise errors[0]

    @np.errstate(all="ignore")
    def _check(self, y: Array) -> None:
        from unimkl.ops.trees import as_function

        for target in y:
            t = checks.probes(target)
            loss, variable = _expression(self.formula, np.full(len(t), target))
            for constraint in loss.domain:
                excess = as_function(constraint.expr, variable)(t)
                checks.defined(~(np.broadcast_to(excess, t.shape) > 0), t, target)
            f, moved = as_function(loss, variable), np.random.default_rng(0).random(len(t)) < 0.5
            if not np.allclose(f(t + moved)[~moved], f(t)[~moved], atol=0, equal_nan=True):
                raise ValueError("the loss must be elementwise, but one t_i changes another's loss")
        super()._check(y)
        if not _expression(self.formula, y)[0].is_convex():
            raise ValueError(
                "cvxpy cannot prove the loss convex in t; rewrite it by the rules of disciplined "
                "convex programming (DCP)"
            )
        if (closed_form := self.closed_form) is not None:
            checks.conjugate_pair(self._given, lambda y: _function(closed_form, y), y)


def _apply(formula: Function, name: str, x: Value, y: Value) -> Value:
    """The formula on values of any library and shape. It is itself given only vectors."""
    library = ops.library(x, y)
    if library == "sympy":
        import sympy

        from unimkl.ops.symbolic import opaque
        from unimkl.ops.trees import as_formula

        closed = as_formula(formula, sympy.sympify(x), sympy.sympify(y))
        if closed is not None:
            return closed
        return opaque(name, lambda x, y: _apply(formula, name, x, y))(x, y)
    if library == "cvxpy":
        from unimkl.ops.trees import at_present

        value = formula(x.flatten(order="C"), np.broadcast_to(y, x.shape).astype(float).ravel())
        return at_present(value).reshape(x.shape, order="C")
    x, y = np.broadcast_arrays(np.asarray(x, dtype=float), np.asarray(y, dtype=float))
    return np.reshape(_function(formula, y.ravel())(x.ravel()), x.shape)


def _words(formula: Function, name: str) -> str:
    """The formula as cvxpy prints it, or its name if it needs the values of y."""
    import cvxpy as cp

    try:
        text = str(formula(cp.Variable(1, name=name), cp.Parameter(1, name="y")))
    except Exception:
        text = getattr(formula, "__name__", repr(formula))
    return shorten(text.replace(" + -", " - "), 80, placeholder=" …")


def _function(formula: Function, y: Array) -> Callable[[Array], Array]:
    from unimkl.ops.trees import as_function

    return as_function(*_expression(formula, y))


def _expression(formula: Function, y: Array) -> tuple[Any, Any]:
    """The formula at a new cvxpy variable, and that variable."""
    import cvxpy as cp

    x = cp.Variable(len(y))
    try:
        value = formula(x, y.copy())
    except Exception as error:
        raise ValueError(f"the formula fails on a cvxpy vector: {error}") from error
    if not isinstance(value, cp.Expression) or value.shape != x.shape:
        raise ValueError(
            "the formula must give an elementwise cvxpy expression, with one value per example; "
            "do not sum, and write cp.multiply(y, t) for y * t"
        )
    if any(variable is not x for variable in value.variables()):
        raise ValueError("the formula must not hold cvxpy variables of its own")
    return value, x
