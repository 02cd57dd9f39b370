"""A cvxpy expression in the notation of vectors and matrices, which is shown but not evaluated."""

from collections.abc import Iterator
from itertools import count

import cvxpy as cp
import numpy as np
import sympy as sp
from cvxpy.constraints import SOC, Equality, Inequality
from scipy import sparse

from unimkl.arrays import Array
from unimkl.formulations.symbolic import signs
from unimkl.formulations.symbolic.display import Line, at_most, equal
from unimkl.ops import Value
from unimkl.ops.symbolic import NamedArray, exact
from unimkl.ops.trees import atom_name, elementwise, norm_exponent

_LISTED = 6  # positions that a subscript lists, before they get a name
# The letters that (P) and (D) leave free.
_LETTERS = {"vector": "aeh", "matrix": "ABE", "positions": "IJN"}


class Transcriber:
    """Reads the expressions of one statement, so that their arrays and variables share names.

    Args:
        variable: The argument of the statement, such as θ.
        symbol: Its name.
        arrays: Constants that have a name already.
    """

    def __init__(
        self, variable: cp.Variable, symbol: sp.Symbol, arrays: tuple[NamedArray, ...] = ()
    ) -> None:
        self.variables = {variable.id: symbol}
        self.arrays = list(arrays)
        self.conditions: list[Line] = []  # that the expressions have brought with them
        self._names = {kind: _names(letters) for kind, letters in _LETTERS.items()}

    @property
    def latent(self) -> list[sp.Expr]:
        """The other variables that it has met, which are minimised over."""
        return list(self.variables.values())[1:]

    def condition(self, constraint: cp.Constraint) -> Line:
        sides = [self(side) for side in constraint.args]
        if isinstance(constraint, Equality):
            return Line(*equal(*sides))
        if isinstance(constraint, Inequality):
            return Line(*at_most(*sides))
        if isinstance(constraint, SOC) and constraint.args[0].size == 1:
            return Line(*at_most(signs.Lp(sides[1], 2), sides[0]))
        return Line(signs.Vector(*sides), f" in the {type(constraint).__name__} cone")

    def __call__(self, node: cp.Expression) -> sp.Expr:
        name = atom_name(node)
        if isinstance(node, cp.Variable):
            return self._variable(node)
        if not node.args:
            return self._constant(node.value)
        if name == "indicator":
            self.conditions += map(self.condition, node.args)
            return sp.S.Zero
        if name == "PartialProblem":
            self.conditions += map(self.condition, node.args[0].constraints)
            return self(node.args[0].objective.expr)
        formula = self._atom(name, node, [self(argument) for argument in node.args])
        if (axis := getattr(node, "axis", None)) is not None and node.args[0].ndim > 1:
            return (signs.Rows if axis else signs.Columns)(formula)
        return exact(formula)

    def _atom(self, name: str, node: cp.Expression, parts: list[sp.Expr]) -> sp.Expr:
        x = parts[0]
        match name:
            case "index" | "special_index":
                return self._entries(node, x)
            case "Hstack" | "Vstack":
                return signs.Vector(*parts)
            case "reshape" | "broadcast_to" | "psd_wrap" | "nonneg_wrap":
                return x
            case "Sum":
                return signs.Total(x)
            case "max" | "min":
                entries = x.args if x.func == signs.Vector else [x]
                return sp.Function(name.title(), real=True)(*entries)
            case "sum_largest":
                return signs.SumLargest(exact(float(node.k)), x)
            case "dotsort":
                return signs.Dot(*map(sp.Function("sort", real=True), reversed(parts)))
            case "log_sum_exp":
                return sp.log(signs.Total(sp.exp(x)))
            case "Pnorm" | "norm1" | "norm_inf":
                return signs.Lp(x, exact(norm_exponent(node)))
            case "quad_over_lin":
                return signs.Lp(x, 2) ** 2 / parts[1]
            case "QuadForm":
                return signs.Dot(x, signs.Apply(parts[1], x))
            case "MulExpression":
                return _matrix_product(node, *parts)
            case "multiply" if not any(part.is_number for part in parts):
                return signs.Hadamard(*parts)
        try:
            return elementwise(node, parts)
        except KeyError:
            return sp.Function(name.lower(), real=True)(*parts)

    def _entries(self, node: cp.Expression, x: sp.Expr) -> sp.Expr:
        """Positions count from 1, and in a matrix they run along its rows."""
        whole = node.args[0]
        places = np.ravel(node.numeric([np.arange(1, whole.size + 1).reshape(whole.shape)]))
        if len(places) == 1:
            return signs.Entry(x, places[0])
        if len(places) > 2 and (np.diff(places) == 1).all():
            return signs.Entries(x, signs.Range(places[0], places[-1]))
        if len(places) <= _LISTED:
            return signs.Entries(x, *places)
        return signs.Entry(x, self._named(places, "positions"))

    def _variable(self, node: cp.Variable) -> sp.Expr:
        if node.id not in self.variables:
            self.variables[node.id] = sp.Symbol(f"z{len(self.variables)}", real=True)
            self.conditions += map(self.condition, node.domain)
        return self.variables[node.id]

    def _constant(self, value: Value) -> sp.Expr:
        value = np.asarray(value.toarray() if sparse.issparse(value) else value, dtype=float)
        if (value == value.flat[0]).all():
            return exact(float(value.flat[0]))
        return self._named(value, "matrix" if value.ndim > 1 else "vector")

    def _named(self, values: Array, kind: str) -> NamedArray:
        for array in self.arrays:
            if np.array_equal(array.values, values):
                return array
        self.arrays.append(NamedArray(next(self._names[kind]), values))
        return self.arrays[-1]


def _matrix_product(node: cp.Expression, a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """A factor that is a number stands for an array of equal entries."""
    if node.args[1].shape[0] == 1 and (a.is_number or b.is_number):  # how cvxpy broadcasts
        return a * b
    a, b = (x * signs.ONES if x.is_number else x for x in (a, b))
    return signs.Dot(a, b) if node.args[0].ndim == 1 else signs.Apply(a, b)


def _names(letters: str) -> Iterator[str]:
    yield from letters
    yield from (f"{letters[0]}{k}" for k in count(1))
