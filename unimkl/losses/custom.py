"""A loss given by one cvxpy expression."""

import re
from collections.abc import Callable, Hashable
from functools import partial
from textwrap import shorten
from typing import TYPE_CHECKING, Literal

import numpy as np

from unimkl import ops
from unimkl.arguments import whole
from unimkl.arrays import Array
from unimkl.losses import checks
from unimkl.losses.base import Loss
from unimkl.ops import Value

if TYPE_CHECKING:
    import cvxpy as cp

Function = Callable[[Value, Value], Value]
DCP_ADVICE = "rewrite it by the rules of disciplined convex programming (DCP)"
_LONGEST_TEXT = 80


class CustomLoss(Loss):
    """A convex loss in cvxpy, such as `CustomLoss(lambda t, y: cp.exp(-cp.multiply(y, t)))`.

    Args:
        formula: Maps a cvxpy vector t and a NumPy array y to the vector of losses. Where it is
            undefined, as `-cp.log(t)` is below 0, the loss is infinite.
        conjugate: l*(z, y) in closed form, written likewise. It is checked against `formula`.
            Without it, l* is derived automatically.
        targets: "labels" makes `Problem` insist on y = ±1.
        y_columns: The width of y, if each prediction has a row of it, such as (time, event).
    """

    _stored_as = {"conjugate": "closed_form"}
    _typical_targets = [1.0]  # some for which the formula is a loss

    def __init__(
        self,
        formula: Function,
        conjugate: Function | None = None,
        *,
        targets: Literal["labels", "real"] = "real",
        y_columns: int | None = None,
    ) -> None:
        if not callable(formula) or not (conjugate is None or callable(conjugate)):
            raise ValueError("a CustomLoss takes functions, such as lambda t, y: cp.abs(y - t)")
        if targets not in ("labels", "real"):
            raise ValueError(f'targets must be "labels" or "real", got {targets!r}')
        if targets == "labels" and y_columns is not None:
            raise ValueError('targets="labels" is for one column of labels: leave it out')
        self.formula = formula
        self.closed_form = conjugate
        self.targets = targets
        if y_columns is not None:
            self.y_columns = whole("y_columns", y_columns)
        self._check_without_data()

    @np.errstate(all="ignore")
    def _fingerprint(self, size: int) -> Hashable:
        from unimkl.ops.trees import fingerprint

        y = self._rows(self._typical_targets)
        formulas = [f for f in (self.formula, self.closed_form) if f is not None]
        return tuple(fingerprint(_expression(formula, y)[0]) for formula in formulas)

    def __repr__(self) -> str:
        parts = [words(self.formula, "t", (1,), (1, *self.target_shape))]
        if self.closed_form:
            parts.append(f"conjugate={words(self.closed_form, 'z', (1,), (1, *self.target_shape))}")
        if self.targets == "labels":
            parts.append("targets='labels'")
        if self.y_columns is not None:
            parts.append(f"y_columns={self.y_columns}")
        return f"CustomLoss({', '.join(parts)})"

    def __call__(self, t: Value, y: Value) -> Value:
        return self._apply(self.formula, "l", t, y)

    def conjugate(self, z: Value, y: Value) -> Value:
        if self.closed_form is not None:
            value = self._apply(self.closed_form, "l*", z, y)
            if ops.library(value) != "cvxpy" or value.is_convex():
                return value
        return super().conjugate(z, y)

    def _apply(self, formula: Function, name: str, x: Value, y: Value) -> Value:
        """The formula on values of any library and shape. It is itself given only vectors."""
        library = ops.library(x, y)
        if library == "sympy":
            from unimkl.ops.symbolic import opaque_in_targets
            from unimkl.ops.trees import as_formula

            closed = as_formula(formula, x, y)
            if closed is not None:
                return closed
            return opaque_in_targets(name, partial(self._apply, formula, name), x, y)
        if library == "cvxpy":
            from unimkl.losses.tracing import confined
            from unimkl.ops.trees import at_present

            value = formula(x.flatten(order="C"), self._flat(np.zeros(x.shape), y)[2].copy())
            return confined(at_present(value)).reshape(x.shape, order="C")
        shape, x, y = self._flat(x, y)
        return np.reshape(self._function(formula, y)(x), shape)

    def _function(self, formula: Function, y: Array) -> Callable[[Array], Array]:
        from unimkl.losses.tracing import values
        from unimkl.ops.trees import as_function

        # A closed form is asked only inside its domain, which rounding may seem to leave.
        return (values if formula is self.formula else as_function)(*_expression(formula, y))

    def _given(self, y: Array) -> Callable[[Array], Array]:
        return self._function(self.formula, y)

    def in_cvxpy(self, y: Array) -> "tuple[cp.Expression, cp.Variable]":
        return _expression(self.formula, y)

    def _rows(self, targets: list[float]) -> Array:
        """Targets of the right shape."""
        return np.multiply.outer(targets, np.ones(self.target_shape))

    def _check_without_data(self) -> None:
        """Refuse a formula that is a loss for no typical target; `Problem` tries the real ones."""
        errors = []
        for y in [[-1.0, 1.0]] if self.targets == "labels" else [[1.0], [0.5], [2.0]]:
            try:
                self._typical_targets = y
                self._check(self._rows(y))
                return checks.both_sides(self._given, self._rows(y))
            except ValueError as error:
                errors.append(error)
        if self.y_columns is None:  # columns may need a relation that these targets lack
            raise errors[0]
        _expression(self.formula, self._rows(self._typical_targets))
        return None

    @np.errstate(all="ignore")
    def _check(self, y: Array) -> None:
        from unimkl.ops.trees import as_function

        for target in y:
            t = checks.probes(target)
            f = as_function(*_expression(self.formula, checks.copies(target, len(t))))
            moved = np.random.default_rng(0).random(len(t)) < 1 / 2
            if not np.allclose(f(t + moved)[~moved], f(t)[~moved], atol=0, equal_nan=True):
                raise ValueError(
                    "the loss must be elementwise, but one t_i changes another's loss: use "
                    "JointLoss"
                )
        super()._check(y)
        if not _expression(self.formula, y)[0].is_convex():
            raise ValueError(f"cvxpy cannot prove the loss convex in t; {DCP_ADVICE}")
        if (closed_form := self.closed_form) is not None:
            checks.conjugate_pair(self._given, partial(self._function, closed_form), y)


def words(formula: Function, name: str, shape: tuple[int, ...], of_y: tuple[int, ...]) -> str:
    """The formula as cvxpy prints it, or its name if it needs the values of y."""
    import cvxpy as cp

    from unimkl.ops.trees import StandIn

    try:
        text = str(formula(cp.Variable(shape, name=name), StandIn.named("y", of_y)))
    except Exception:
        text = getattr(formula, "__name__", repr(formula))
    text = re.sub(r"Promote\(([^,()]*), \([\d, ]*\)\)", r"\1", text)  # a number, as a vector
    text = re.sub(r"Approx|(, None)?, False", "", text)  # settings that change nothing
    return shorten(text.replace(" + -", " - "), _LONGEST_TEXT, placeholder=" …")


def _expression(formula: Function, y: Array) -> "tuple[cp.Expression, cp.Variable]":
    """The formula at a new cvxpy variable, and that variable."""
    import cvxpy as cp

    from unimkl.ops.trees import at_present

    x = cp.Variable(len(y))
    try:
        with np.errstate(all="ignore"):
            value = formula(x, y.copy())
    except Exception as error:
        raise ValueError(f"the formula fails on a cvxpy vector: {error}") from error
    if not isinstance(value, cp.Expression) or value.shape != x.shape:
        raise ValueError(
            "the formula must give an elementwise cvxpy expression, with one value per example; "
            "do not sum, and write cp.multiply(y, t) for y * t"
        )
    if any(variable is not x for variable in value.variables()):
        raise ValueError(
            "the formula must not hold cvxpy variables of its own; those of a JointLoss may"
        )
    return at_present(value), x
