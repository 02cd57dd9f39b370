"""Read a user's cvxpy expression as a NumPy function or as a SymPy formula."""

import operator
from collections.abc import Callable, Hashable
from functools import partialmethod, reduce

import cvxpy as cp
import numpy as np
from scipy import sparse

from unimkl import ops
from unimkl.arrays import Array
from unimkl.ops import Value


def as_function(expression: cp.Expression, x: cp.Variable) -> Callable[[Array], Array]:
    """The expression as a function of x. Unlike setting `x.value`, it is safe from threads."""
    if expression is x:
        return lambda value: value
    if not expression.variables():
        constant = expression.value
        return lambda value: constant
    parts = [as_function(argument, x) for argument in expression.args]
    return lambda value: expression.numeric([part(value) for part in parts])


def at_present(expression: cp.Expression) -> cp.Expression:
    """The expression with each cvxpy parameter replaced by its value."""
    values = {id(leaf): cp.Constant(leaf.value) for leaf in expression.parameters()}
    return expression.tree_copy(values) if values else expression


def fingerprint(node: cp.Expression) -> Hashable:
    """The atoms of an expression and the present values of its constants and parameters."""
    if isinstance(node, cp.Variable):
        return node.shape
    if not isinstance(node, cp.Expression):
        return repr(node)
    if not node.args:
        value = node.value
        return np.asarray(value.toarray() if sparse.issparse(value) else value).tobytes()
    return type(node), *map(fingerprint, [*node.args, *(node.get_data() or ())])


class StandIn(cp.Parameter):
    """Stands in for the array y in a formula, and follows what NumPy does to it in SymPy.

    Its `meaning` is an expression or, for targets with columns, a tuple of them.
    """

    def __init__(self, meaning: Value, size: int) -> None:
        columns = (len(meaning),) if hasattr(meaning, "__len__") else ()
        super().__init__((size, *columns), name="y" if columns else str(meaning))
        self.meaning = meaning

    @classmethod
    def named(cls, name: str, shape: tuple[int, ...]) -> "StandIn":
        import sympy

        pattern = f"{name}:{shape[1]}" if len(shape) > 1 else name
        return cls(sympy.symbols(pattern, real=True), shape[0])

    def __getitem__(self, key: Value) -> "StandIn":
        rows, column = key
        if rows != slice(None):
            raise NotImplementedError("only whole columns have a meaning")
        return StandIn(self.meaning[column], self.shape[0])

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: Value) -> Value:
        meanings = [x.meaning if isinstance(x, StandIn) else float(x) for x in inputs]
        return StandIn(_NUMPY_TWINS[function.__name__](*meanings), self.shape[0])

    def _arithmetic(self, name: str, other: Value) -> Value:
        """With numbers and other targets the result is a target again, which NumPy can take."""
        if not isinstance(other, StandIn | int | float):
            return getattr(cp.Parameter, name)(self, other)
        meaning = other.meaning if isinstance(other, StandIn) else other
        return StandIn(getattr(self.meaning, name)(meaning), self.shape[0])

    __add__ = partialmethod(_arithmetic, "__add__")
    __radd__ = partialmethod(_arithmetic, "__radd__")
    __sub__ = partialmethod(_arithmetic, "__sub__")
    __rsub__ = partialmethod(_arithmetic, "__rsub__")
    __mul__ = partialmethod(_arithmetic, "__mul__")
    __rmul__ = partialmethod(_arithmetic, "__rmul__")
    __truediv__ = partialmethod(_arithmetic, "__truediv__")
    __rtruediv__ = partialmethod(_arithmetic, "__rtruediv__")
    __pow__ = partialmethod(_arithmetic, "__pow__")


def as_formula(
    function: Callable[..., cp.Expression], *arguments: Value, size: int = 1
) -> Value | None:
    """`function` of SymPy arguments, or None if it uses something that has no SymPy twin here.

    Each argument stands for a vector of `size` entries. Those after the first are constants.
    """
    import sympy

    arguments = tuple(map(sympy.sympify, arguments))
    stand_ins = [cp.Variable(size)] + [
        StandIn(argument, size) if argument.free_symbols else np.full(size, float(argument))
        for argument in arguments[1:]
    ]
    leaves = {id(stand_ins[0]): arguments[0]}
    for attempt in (lambda: function(*arguments), lambda: _read(function(*stand_ins), leaves)):
        try:
            formula = attempt()
        except Exception:  # the function is the user's, and was promised only cvxpy arguments
            continue
        if ops.library(formula) == "sympy":
            return formula
    return None


def _read(node: cp.Expression, leaves: dict[int, Value]) -> Value:
    if id(node) in leaves:
        return leaves[id(node)]
    if isinstance(node, StandIn):
        return node.meaning
    if not node.variables() and not any(isinstance(leaf, StandIn) for leaf in node.parameters()):
        values = np.unique(node.value)
        return float(values[0]) if len(values) == 1 else np.reshape(node.value, len(node.value))
    if getattr(node, "axis", None) is not None:
        return _across_stack(node, leaves)
    if node.ndim > 1:
        raise NotImplementedError("only scalars and vectors have a SymPy twin")
    parts = [_read(argument, leaves) for argument in node.args]
    match atom_name(node):
        case "MulExpression":
            return ops.total(ops.multiply(*parts))
        case "Sum":
            return ops.total(parts[0])
        case "quad_over_lin":
            return ops.total(ops.square(parts[0])) / parts[1]
        case "Pnorm" | "norm1" | "norm_inf":
            return ops.pnorm(parts[0], norm_exponent(node))
        case "max" if parts[0].is_nonnegative:
            return ops.pnorm(parts[0], np.inf)
        case "sum_largest" if parts[0].is_nonnegative and node.k == int(node.k):
            from unimkl.ops.symbolic import sum_largest

            return sum_largest(parts[0], int(node.k))
    return elementwise(node, parts)


def _across_stack(node: cp.Expression, leaves: dict[int, Value]) -> Value:
    """A reduction of stacked vectors, such as `cp.norm2(cp.vstack([a, b]), axis=0)`."""
    (stack,) = node.args
    if atom_name(stack) != "Vstack" or node.axis != 0 or any(a.ndim > 1 for a in stack.args):
        raise NotImplementedError("only a stack of vectors has a SymPy twin")
    rows = [_read(row, leaves) for row in stack.args]
    match atom_name(node):
        case "max":
            return reduce(ops.maximum, rows)
        case "log_sum_exp":
            return ops.log(sum(map(ops.exp, rows)))
        case "Pnorm":
            p = norm_exponent(node)
            return ops.power(sum(ops.power(ops.abs(row), p) for row in rows), 1 / p)
    raise NotImplementedError(f"{atom_name(node)} has no SymPy twin")


def atom_name(node: cp.Expression) -> str:
    """The name of its class, which is the same whether or not cvxpy approximates the atom."""
    return type(node).__name__.removesuffix("Approx")


def norm_exponent(node: cp.Expression) -> float:
    """The p of one of cvxpy's ℓp norms."""
    return {"norm1": 1.0, "norm_inf": np.inf}.get(atom_name(node)) or float(node.p)


def elementwise(node: cp.Expression, parts: list[Value]) -> Value:
    """An atom that acts entry by entry, at SymPy arguments. Raises KeyError for any other."""
    match name := atom_name(node):
        case "AddExpression":
            return sum(parts)
        case "NegExpression":
            return -parts[0]
        case "Promote":
            return parts[0]
        case "maximum":
            return reduce(ops.maximum, parts)
        case "minimum":
            return -reduce(ops.maximum, (-part for part in parts))
        case "log1p":
            return ops.log(1 + parts[0])
        case "rel_entr" | "kl_div":
            a, b = parts
            relative = -ops.entropy(a) - a * ops.log(b)
            return relative if name == "rel_entr" else relative - a + b
        case "HuberAtom":
            return 2 * ops.huber(parts[0], float(node.M.value))
        case "Power":
            return ops.power(parts[0], float(node.p_used))
    return _TWINS[name](*parts)


_TWINS: dict[str, Callable[..., Value]] = {
    "DivExpression": ops.divide,
    "multiply": ops.multiply,
    "abs": ops.abs,
    "exp": ops.exp,
    "log": ops.log,
    "logistic": ops.softplus,
    "entr": ops.entropy,
}
_NUMPY_TWINS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "power": ops.power,
    "absolute": ops.abs,
    "square": ops.square,
    "sqrt": ops.sqrt,
    "exp": ops.exp,
    "log": ops.log,
    "log1p": lambda x: ops.log(1 + x),
    "maximum": ops.maximum,
    "minimum": lambda a, b: -ops.maximum(-a, -b),
}
