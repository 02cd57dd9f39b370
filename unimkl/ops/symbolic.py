"""The SymPy side of `unimkl.ops`, and the few kinds of expression that SymPy lacks.

A vector is an expression in one free `Idx`. A function that has an `_imp_` is evaluated by it, on
whole NumPy arrays.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import TypeAlias

import numpy as np
import sympy as sp
from scipy.special import xlogy
from sympy import Expr
from sympy.printing.latex import LatexPrinter

from unimkl.arrays import Array, Indices

Operand: TypeAlias = Expr | Array | float

# A float is shown as a fraction if one with a small denominator equals it up to rounding.
_LARGEST_DENOMINATOR = 1000
_ROUNDING = 1e-14
_UNITS = sp.S.One, sp.log(2), 1 / sp.log(2)  # losses are often shifted or scaled by log 2

abs, sqrt, exp, log, maximum = sp.Abs, sp.sqrt, sp.exp, sp.log, sp.Max


class Index(sp.Idx):
    """An index that LaTeX shows without its range, which the legend gives."""

    def _latex(self, printer: LatexPrinter) -> str:
        return self.name


class NamedArray(sp.Symbol):
    """The name of an array, which carries its values."""

    values: Array

    def __new__(cls, name: str, values: Array) -> "NamedArray":
        table = sp.Symbol.__xnew__(cls, name, real=True)
        table.values = values
        return table

    def __getnewargs_ex__(self) -> tuple[tuple[str, Array], dict[str, object]]:
        return (self.name, self.values), {}

    def _hashable_content(self) -> tuple[object, ...]:
        return (*super()._hashable_content(), self.values.tobytes())


class XLogX(sp.Function):
    """x log x, which is 0 at 0."""

    @classmethod
    def eval(cls, x: Expr) -> Expr | None:
        return sp.S.Zero if x.is_zero else x * sp.log(x) if x.is_number else None

    def fdiff(self, argindex: int = 1) -> Expr:
        return sp.log(self.args[0]) + 1

    def _latex(self, printer: LatexPrinter) -> str:
        return printer._print(self.args[0] * sp.log(self.args[0]))

    @staticmethod
    def _imp_(x: Array) -> Array:
        return xlogy(x, np.maximum(x, np.finfo(float).tiny))  # rounding can leave x just below 0


class Reduction(sp.Function):
    """f(x, index): a number made from x by running over the index, which is therefore bound."""

    is_extended_nonnegative = is_nonnegative = is_extended_real = is_real = True

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return self.args[0].free_symbols - {self.args[1]}


class Largest(Reduction):
    """The maximum of a non-negative vector."""

    def _latex(self, printer: LatexPrinter, exp: str = "") -> str:
        x, index = map(printer._print, self.args)
        return rf"\left(\max_{{{index}}} {x}\right)^{{{exp}}}"


class Top(Reduction):
    """Top(x, index, k) is the sum of the k largest entries of a non-negative vector."""

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return super().free_symbols | self.args[2].free_symbols


class Least(Reduction):
    """The minimum of a convex, non-negative function of a scalar c ≥ 0."""


class Whole(sp.Function):
    """A function of a whole array, whose `_imp_` takes the values of all symbols by name."""

    is_real = True


def opaque(name: str, numeric: Callable[..., object], kind: type = sp.Function) -> type:
    """A function that has no closed form, but can be evaluated."""
    return type(name, (kind,), {"_imp_": staticmethod(numeric), "opaque": True})


def opaque_in_targets(name: str, numeric: Callable[..., object], x: Expr, y: Expr) -> Expr:
    """Such a function at (x, y), where y may be a tuple with an entry for each of its columns."""
    if not isinstance(y, sp.Tuple):
        return opaque(name, numeric)(x, y)

    def stacked(x: Array, *columns: Array) -> object:
        return numeric(x, np.stack(np.broadcast_arrays(*columns), axis=-1))

    return opaque(name, stacked)(x, *y)


def is_opaque(formula: Expr) -> bool:
    """Whether the formula holds such a function."""
    return any(hasattr(f, "opaque") for f in formula.atoms(sp.Function))


def exact(formula: Expr | float) -> Expr:
    """The formula with each float that is a simple fraction, or one of log 2, written as such."""

    def recognised(x: sp.Float) -> Expr:
        for unit in _UNITS:
            count = float(x) / float(unit)
            simple = Fraction(count).limit_denominator(_LARGEST_DENOMINATOR)
            if np.isclose(float(simple), count, _ROUNDING, 0):
                return sp.Rational(simple) * unit
        return x

    formula = sp.sympify(formula)
    return formula.xreplace({x: recognised(x) for x in formula.atoms(sp.Float)})


def index_of(x: Expr) -> sp.Idx:
    """The index that makes x a vector."""
    (index,) = (symbol for symbol in x.free_symbols if isinstance(symbol, sp.Idx))
    return index


def over(x: Expr, *indices: sp.Idx) -> Expr:
    """The sum of x over the whole range of each index."""
    return sp.Sum(x, *((i, i.lower, i.upper) for i in indices)) if indices else x


def entry(constant: Operand, x: Operand) -> Operand:
    """A constant as it meets the vector x: an array becomes the table d, at the index of x."""
    if np.ndim(constant) == 0:
        return constant
    table = NamedArray("d", np.asarray(constant, dtype=float))
    assumption = "positive" if (table.values > 0).all() else "real"
    return sp.IndexedBase(table, **{assumption: True})[index_of(x)]


def multiply(a: Operand, b: Operand) -> Expr:
    return entry(a, b) * entry(b, a)


def divide(a: Operand, b: Operand) -> Expr:
    return entry(a, b) / entry(b, a)


def pos(x: Expr) -> Expr:
    return sp.Max(0, x)


def square(x: Expr) -> Expr:
    return x**2


def power(x: Expr, exponent: float) -> Expr:
    return x ** exact(exponent)


def softplus(x: Expr) -> Expr:
    return sp.log(1 + sp.exp(x))


def entropy(x: Expr) -> Expr:
    return -XLogX(x)


def huber(x: Expr, delta: float) -> Expr:
    return sp.Piecewise((x**2 / 2, abs(x) <= delta), (delta * abs(x) - delta**2 / 2, True))


def total(x: Expr) -> Expr:
    return over(x, index_of(x))


def pnorm(x: Expr, q: float) -> Expr:
    return _pnorm(x, q, index_of(x), sp.S.One)


def sum_largest(x: Expr, k: Expr) -> Expr:
    return Top(x, index_of(x), k)


def group_norms(x: Expr, labels: Indices, q: float) -> Expr:
    m = index_of(x)
    g = Index("g", (1, int(labels.max()) + 1))
    return _pnorm(x, q, m, sp.KroneckerDelta(g, sp.IndexedBase(NamedArray("group", labels + 1))[m]))


def _pnorm(x: Expr, q: float, index: sp.Idx, member: Expr) -> Expr:
    x = x if _nonnegative(x) else abs(x)
    if q == np.inf:
        return Largest(member * x, index)
    return over(member * power(x, q), index) ** (1 / exact(q))


def _nonnegative(x: Expr) -> bool:
    """SymPy does not see that a sum of non-negative terms is one."""
    sums = {s: sp.Dummy(nonnegative=True) for s in x.atoms(sp.Sum) if _nonnegative(s.function)}
    members = dict.fromkeys(x.atoms(sp.KroneckerDelta), sp.S.One)
    return bool(x.xreplace(sums | members).is_nonnegative)


def hypot(a: Expr, b: Expr) -> Expr:
    return sp.sqrt(a**2 + b**2)


def least(f: Callable[[Expr], Expr], x: Expr, argmin: object) -> Expr:
    c = sp.Symbol("c", nonnegative=True)
    return sp.sqrt(Least(f(c) ** 2, c))  # (D) holds the square, and reads best without the root


def where(condition: Expr, a: Expr, b: Expr) -> Expr:
    return sp.Piecewise((a, condition), (b, True))
