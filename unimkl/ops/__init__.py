"""Functions that take NumPy, SymPy or cvxpy arguments, so that a formula is written once.

`+`, `-` and scaling by a number work in all three as they are. The product of two arrays needs
`multiply`, because cvxpy reads `*` as a matrix product. In SymPy a vector is an expression in an
index, such as `v[m]`, and the norms sum over that index.
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from numbers import Integral
from types import ModuleType
from typing import Any

from numpy import array, ndarray

from unimkl.arrays import Indices
from unimkl.ops import numeric

Value = Any  # a number or NumPy array, a SymPy expression, or a cvxpy expression


def library(*values: Value) -> str:
    """Whose values these are: "cvxpy", "sympy" or "numpy". Constants join the other two."""
    for value in values:
        if value.__class__ is not ndarray and (name := _owner(value.__class__)) != "numpy":
            return name
    return "numpy"


@cache
def _owner(kind: type) -> str:
    # A function that SymPy makes at run time has None for its module.
    packages = {str(base.__module__).partition(".")[0] for base in kind.__mro__}
    return next((name for name in ("cvxpy", "sympy") if name in packages), "numpy")


def _side(*values: Value) -> ModuleType:
    name = library(*values)
    if name == "numpy":
        return numeric
    return import_module("unimkl.ops.conic" if name == "cvxpy" else "unimkl.ops.symbolic")


def multiply(a: Value, b: Value) -> Value:
    """The elementwise product."""
    return _side(a, b).multiply(a, b)


def divide(a: Value, b: Value) -> Value:
    """The elementwise quotient."""
    return _side(a, b).divide(a, b)


def maximum(a: Value, b: Value) -> Value:
    """The elementwise larger of the two."""
    return _side(a, b).maximum(a, b)


def pos(x: Value) -> Value:
    """max(x, 0)."""
    return _side(x).pos(x)


def abs(x: Value) -> Value:
    """|x|."""
    return _side(x).abs(x)


def square(x: Value) -> Value:
    """x²."""
    return _side(x).square(x)


def sqrt(x: Value) -> Value:
    """√x."""
    return _side(x).sqrt(x)


def power(x: Value, exponent: float) -> Value:
    """x to a constant power, for x ≥ 0."""
    return _side(x).power(x, exponent)


def exp(x: Value) -> Value:
    """eˣ."""
    return _side(x).exp(x)


def log(x: Value) -> Value:
    """The natural logarithm."""
    return _side(x).log(x)


def softplus(x: Value) -> Value:
    """log(1 + eˣ)."""
    return _side(x).softplus(x)


def entropy(x: Value) -> Value:
    """−x log x, which is 0 at 0."""
    return _side(x).entropy(x)


def binary_entropy(x: Value) -> Value:
    """entropy(x) + entropy(1 − x), without the rounding of 1 − x at a tiny x."""
    return numeric.binary_entropy(x) if library(x) == "numpy" else entropy(x) + entropy(1 - x)


def huber(x: Value, delta: float) -> Value:
    """x²/2 up to |x| = δ, then δ|x| − δ²/2."""
    return _side(x).huber(x, delta)


def total(x: Value) -> Value:
    """The sum of a vector."""
    return _side(x).total(x)


def pnorm(x: Value, q: float) -> Value:
    """The ℓq norm of a vector, 1 ≤ q ≤ ∞."""
    return _side(x).pnorm(x, q)


def group_norms(x: Value, labels: Indices | Sequence[int], q: float) -> Value:
    """The vector of each group's ℓq norm; `labels` numbers the groups from 0, without gaps."""
    if not isinstance(labels, ndarray):
        if not all(isinstance(label, Integral) for label in labels):
            raise ValueError("labels must hold the group of each entry, such as [0, 0, 1].")
        labels = array(labels)
    return _side(x).group_norms(x, labels, q)


def hypot(a: Value, b: Value) -> Value:
    """√(a² + b²) of two non-negative scalars."""
    return _side(a, b).hypot(a, b)


def least(f: Callable[[Value], Value], x: Value, argmin: Callable[[Value], float]) -> Value:
    """min f(c) over c ≥ 0, for a convex f ≥ 0 that depends on x and is least at `argmin(x)`."""
    return _side(x).least(f, x, argmin)


def where(condition: Value, a: Value, b: Value) -> Value:
    """a where a condition on the targets holds, and b elsewhere."""
    return _side(condition, a, b).where(condition, a, b)
