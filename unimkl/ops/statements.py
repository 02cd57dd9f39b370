"""What a user's function of one vector states: a cvxpy expression, constraints, or both."""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.transforms import indicator
from cvxpy.transforms.partial_optimize import PartialProblem
from scipy import sparse

from unimkl.ops import Value


class Stated(NamedTuple):
    """The function of x ≥ 0 that is the least `value` that the other variables can reach."""

    x: cp.Variable
    value: cp.Expression
    constraints: tuple[cp.Constraint, ...] = ()

    @property
    def explicit(self) -> bool:
        """Whether its value needs no optimisation."""
        nodes = list(_nodes(self.value))
        return not (
            self.constraints
            or any(isinstance(node, indicator | PartialProblem | SuppFuncAtom) for node in nodes)
            or any(isinstance(node, cp.Variable) and node is not self.x for node in nodes)
        )

    def fingerprint(self) -> Hashable:
        """Its atoms, and the present values of its constants and parameters."""
        numbers = {self.x.id: 0}
        nodes = _nodes([self.value, *self.constraints])
        return tuple(_mark(node, numbers) for node in nodes)


def scalar(function: Callable[[Value], Value], x: cp.Variable, what: str) -> Stated:
    """From a scalar expression, one with its constraints, or a problem that minimises one."""
    parts = _parts(function, x, what)
    if len(parts) == 1 and isinstance(parts[0], cp.Problem):
        parts = [parts[0].objective, *parts[0].constraints]
    value, *constraints = parts or [None]
    if isinstance(value, cp.Minimize):
        value = value.expr
    if isinstance(value, int | float) and not isinstance(value, bool):
        value = cp.Constant(value)
    if not isinstance(value, cp.Expression) or value.size != 1 or value.is_complex():
        raise ValueError(
            f"{what} must give a scalar cvxpy expression, or (expression, constraints) for the "
            "least value under those constraints"
        )
    return Stated(x, value, _checked(constraints, what))


def constraints(
    function: Callable[[Value], Value], x: cp.Variable, what: str
) -> tuple[cp.Constraint, ...]:
    """From one constraint, or a list of them."""
    return _checked(_parts(function, x, what), what)


def _parts(function: Callable[[Value], Value], x: cp.Variable, what: str) -> list[object]:
    try:
        return list(_flat(function(x)))
    except Exception as error:
        raise ValueError(f"{what} fails on a cvxpy vector of {x.size} kernels: {error}") from error


def _flat(given: object) -> Iterator[object]:
    if isinstance(given, list | tuple | Iterator):
        for part in given:
            yield from _flat(part)
    else:
        yield given


def _checked(parts: list[object], what: str) -> tuple[cp.Constraint, ...]:
    for part in parts:
        if not isinstance(part, cp.Constraint):
            raise ValueError(
                f"{what} gave a {_kind(part)} where a cvxpy constraint belongs. Return a "
                "list such as [cp.sum(theta) <= 1]"
            )
    return tuple(parts)


def _kind(part: object) -> str:
    return "cvxpy expression" if isinstance(part, cp.Expression) else type(part).__name__


def _nodes(node: object) -> Iterator[object]:
    """All that an expression, a constraint or a problem is made of."""
    yield node
    if isinstance(node, list | tuple):
        children = list(node)
    elif isinstance(node, cp.Problem):
        children = [node.objective, *node.constraints]
    elif isinstance(node, cp.Constraint):
        children = [*node.args, getattr(node, "alpha", None), getattr(node, "axis", None)]
    elif isinstance(node, SuppFuncAtom):
        children = [*node.args, *node.get_data()[0].constraints]
    elif isinstance(node, cp.Variable):
        children = list(node.attributes.values())
    elif isinstance(node, cp.Expression | cp.Minimize | cp.Maximize) and node.args:
        children = [
            *node.args,
            *(() if isinstance(node, PartialProblem) else node.get_data() or ()),
        ]
    else:
        children = []
    for child in children:
        yield from _nodes(child)


def _mark(node: object, numbers: dict[int, int]) -> Hashable:
    if isinstance(node, cp.Variable):
        return node.shape, numbers.setdefault(node.id, len(numbers))
    if isinstance(node, cp.Constant | cp.Parameter):
        node = node.value
    if isinstance(node, sparse.sparray | sparse.spmatrix):
        node = node.toarray()
    if isinstance(node, np.ndarray):
        return node.shape, node.tobytes()
    if isinstance(node, list | tuple):
        return len(node)
    composite = hasattr(node, "args") or isinstance(node, cp.Problem)
    return type(node).__name__ if composite else repr(node)
