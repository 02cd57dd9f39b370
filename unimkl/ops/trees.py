"""Read a user's cvxpy expression as a NumPy function or as a SymPy formula."""

from collections.abc import Callable, Hashable
from functools import reduce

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


def as_formula(
    function: Callable[..., cp.Expression], *arguments: Value, size: int = 1
) -> Value | None:
    """`function` of SymPy arguments, or None if it uses something that has no SymPy twin here.

    Each argument stands for a vector of `size` entries. Those after the first are constants.
    """
    stand_ins = [cp.Variable(size)] + [
        cp.Parameter(size) if argument.free_symbols else np.full(size, float(argument))
        for argument in arguments[1:]
    ]
    leaves = {id(leaf): argument for leaf, argument in zip(stand_ins, arguments, strict=True)}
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
    if not node.variables() and not any(id(leaf) in leaves for leaf in node.parameters()):
        values = np.unique(node.value)
        return float(values[0]) if len(values) == 1 else np.reshape(node.value, len(node.value))
    if node.ndim > 1 or getattr(node, "axis", None) is not None:
        raise NotImplementedError("only scalars and vectors have a SymPy twin")
    name = type(node).__name__
    parts = [_read(argument, leaves) for argument in node.args]
    match name.removesuffix("Approx"):
        case "AddExpression":
            return sum(parts)
        case "NegExpression":
            return -parts[0]
        case "Promote":
            return parts[0]
        case "MulExpression":
            return ops.total(ops.multiply(*parts))
        case "maximum":
            return reduce(ops.maximum, parts)
        case "minimum":
            return -reduce(ops.maximum, (-part for part in parts))
        case "log1p":
            return ops.log(1 + parts[0])
        case "HuberAtom":
            return 2 * ops.huber(parts[0], float(node.M.value))
        case "Power":
            return ops.power(parts[0], float(node.p_used))
        case "Pnorm":
            return ops.pnorm(parts[0], float(node.p))
        case "norm1":
            return ops.pnorm(parts[0], 1)
        case "norm_inf" | "max" if name == "norm_inf" or parts[0].is_nonnegative:
            return ops.pnorm(parts[0], np.inf)
    return _TWINS[name](*parts)


_TWINS: dict[str, Callable[..., Value]] = {
    "DivExpression": ops.divide,
    "multiply": ops.multiply,
    "abs": ops.abs,
    "exp": ops.exp,
    "log": ops.log,
    "logistic": ops.softplus,
    "entr": ops.entropy,
    "Sum": ops.total,
}
