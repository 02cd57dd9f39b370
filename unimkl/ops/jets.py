"""The first two derivatives of a cvxpy expression of a vector, by the chain rule through its tree.

Each entry of the expression must depend on one entry of the vector at most. At a kink the
derivatives are those of one side, and `branches` tells the sides apart.
"""

from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from scipy import sparse
from scipy.special import expit, logsumexp

from unimkl.arrays import Array
from unimkl.ops.trees import atom_name

Term = Array | float


class Jet(NamedTuple):
    value: Term
    first: Term = 0.0
    second: Term = 0.0


#: Gives the jet at a point, and appends an array for each choice between branches that it makes.
Evaluator = Callable[[Array, list[Array]], Jet]


def jets(node: cp.Expression, x: cp.Variable) -> Evaluator:
    """Raises NotImplementedError if the expression holds an atom whose derivatives are unknown."""
    if node is x:
        return lambda t, branches: Jet(t, 1.0, 0.0)
    if not node.variables():
        constant = Jet(node.value if sparse.issparse(node.value) else np.asarray(node.value, float))
        return lambda t, branches: constant
    name = atom_name(node)
    rule = _RULES.get(name) or (_affine if isinstance(node, AffAtom) else None)
    if rule is None:
        raise NotImplementedError(f"the derivatives of cvxpy's {name} are not known here")
    parts = [jets(argument, x) for argument in node.args]
    return lambda t, branches: rule(node, [part(t, branches) for part in parts], branches)


Rule = Callable[[cp.Expression, list[Jet], list[Array]], Jet]


def _is_zero(term: Term) -> bool:
    """Whether it is zero by the form of the expression, and so at every point."""
    return type(term) is float and term == 0


def _times(a: Term, b: Term) -> Term:
    """A product in which an exact zero wins over an infinite derivative."""
    if _is_zero(a) or _is_zero(b):
        return 0.0
    product = np.asarray(a * b)
    if np.isnan(product).any():
        return np.where((a == 0) | (b == 0), 0.0, product)
    return product


def _chain(inner: Jet, value: Term, first: Term, second: Term) -> Jet:
    """The jet of g(inner), from g and its derivatives at the inner value."""
    curved = _times(second, inner.first * inner.first) + _times(first, inner.second)
    return Jet(value, _times(first, inner.first), curved)


def _sum(parts: list[Jet]) -> Jet:
    return Jet(*(sum(terms[1:], terms[0]) for terms in zip(*parts, strict=True)))


def _negated(a: Jet) -> Jet:
    return Jet(-a.value, -a.first, -a.second)


def _product(a: Jet, b: Jet) -> Jet:
    first = _times(a.value, b.first) + _times(b.value, a.first)
    mixed = 2 * _times(a.first, b.first)
    return Jet(
        _times(a.value, b.value),
        first,
        _times(a.value, b.second) + mixed + _times(b.value, a.second),
    )


def _raised(a: Jet, p: float) -> Jet:
    x = np.asarray(a.value)
    if p == 2:
        return _chain(a, x * x, 2 * x, 2.0)
    return a if p == 1 else _chain(a, x**p, p * x ** (p - 1), p * (p - 1) * x ** (p - 2))


def _exp(a: Jet) -> Jet:
    value = np.exp(a.value)
    return _chain(a, value, value, value)


def _log(a: Jet, shift: float = 0.0) -> Jet:
    x = np.asarray(a.value)
    inverse = 1 / (x + shift)
    return _chain(a, np.log1p(x) if shift else np.log(x), inverse, -(inverse**2))


def _softplus(a: Jet) -> Jet:
    slope = expit(a.value)
    return _chain(a, np.logaddexp(0.0, a.value), slope, slope * expit(-a.value))


def _entropy(a: Jet) -> Jet:
    x = np.asarray(a.value)
    logarithm = np.log(x)
    return _chain(a, -np.where(x == 0, 0.0, x * logarithm), -logarithm - 1, -1 / x)


def _relative_entropy(a: Jet, b: Jet) -> Jet:
    """a log(a/b)."""
    return _negated(_sum([_entropy(a), _product(a, _log(b))]))


def _larger(a: Jet, b: Jet, branches: list[Array]) -> Jet:
    """The sign of the difference's slope is noted too, so that no branch is ever taken twice."""
    first_wins = np.asarray(a.value >= b.value)
    branches.append(first_wins)
    if not (_is_zero(a.second) and _is_zero(b.second)):
        branches.append(np.asarray(a.first >= b.first))
    return Jet(*(
        0.0 if _is_zero(ours) and _is_zero(theirs) else np.where(first_wins, ours, theirs)
        for ours, theirs in zip(a, b, strict=True)
    ))  # fmt: skip


def _maximum(parts: list[Jet], branches: list[Array]) -> Jet:
    largest, *others = parts
    for other in others:
        largest = _larger(largest, other, branches)
    return largest


def _huber(node: cp.Expression, parts: list[Jet], branches: list[Array]) -> Jet:
    (a,), limit = parts, float(node.M.value)
    branches += [np.asarray(a.value >= -limit), np.asarray(a.value >= limit)]
    slope = np.clip(a.value, -limit, limit)
    inside = np.where(branches[-1] == branches[-2], 0.0, 2.0)
    return _chain(a, slope * (2 * a.value - slope), 2 * slope, inside)


def _affine(node: cp.Expression, parts: list[Jet], branches: list[Array]) -> Jet:
    """Stacking, reshaping, sums, and products with a constant matrix."""
    is_product = type(node).__name__ == "MulExpression"

    def term(order: int) -> Array:
        return node.numeric([
            part.value
            if is_product and not argument.variables()
            else np.broadcast_to(part[order], argument.shape)
            for part, argument in zip(parts, node.args, strict=True)
        ])  # fmt: skip

    return Jet(term(0), term(1), term(2))


def _slices(node: cp.Expression, a: Jet) -> list[Jet]:
    """The rows or columns that an atom with an `axis` reduces."""
    if node.axis is None:
        raise NotImplementedError(f"{type(node).__name__} must reduce along an axis")
    terms = [np.moveaxis(np.broadcast_to(term, node.args[0].shape), node.axis, 0) for term in a]
    return [Jet(*each) for each in zip(*terms, strict=True)]


def _shaped(node: cp.Expression, a: Jet) -> Jet:
    return Jet(*(np.reshape(term, node.shape) if np.ndim(term) else term for term in a))


def _log_sum_exp(node: cp.Expression, parts: list[Jet], branches: list[Array]) -> Jet:
    slices = _slices(node, parts[0])
    value = logsumexp([each.value for each in slices], axis=0)
    shares = [(np.exp(each.value - value), each) for each in slices]
    first = sum(share * each.first for share, each in shares)
    second = sum(share * (each.second + (each.first - first) ** 2) for share, each in shares)
    return _shaped(node, Jet(value, first, second))


def _pnorm(node: cp.Expression, parts: list[Jet], branches: list[Array]) -> Jet:
    p = float(node.p)
    sizes = [_larger(each, _negated(each), branches) for each in _slices(node, parts[0])]
    return _shaped(node, _raised(_sum([_raised(size, p) for size in sizes]), 1 / p))


def _quad_over_lin(node: cp.Expression, parts: list[Jet], branches: list[Array]) -> Jet:
    squares = _sum([_raised(each, 2) for each in _slices(node, parts[0])])
    return _shaped(node, _product(squares, _raised(parts[1], -1)))


def _extreme(sign: float, absolute: bool = False) -> Rule:
    def rule(node: cp.Expression, parts: list[Jet], branches: list[Array]) -> Jet:
        each = _slices(node, parts[0]) if hasattr(node, "axis") else parts
        each = each if sign > 0 else [_negated(part) for part in each]
        each = each + [_negated(part) for part in each] if absolute else each
        largest = _maximum(each, branches)
        return _shaped(node, largest if sign > 0 else _negated(largest))

    return rule


def _norm1(node: cp.Expression, parts: list[Jet], branches: list[Array]) -> Jet:
    sizes = [_larger(each, _negated(each), branches) for each in _slices(node, parts[0])]
    return _shaped(node, _sum(sizes))


_RULES: dict[str, Rule] = {
    "AddExpression": lambda node, parts, _: _sum(parts),
    "NegExpression": lambda node, parts, _: _negated(*parts),
    "multiply": lambda node, parts, _: _product(*parts),
    "DivExpression": lambda node, parts, _: _product(parts[0], _raised(parts[1], -1)),
    "Power": lambda node, parts, _: _raised(parts[0], float(node.p_used)),
    "exp": lambda node, parts, _: _exp(*parts),
    "xexp": lambda node, parts, _: _product(parts[0], _exp(*parts)),
    "log": lambda node, parts, _: _log(parts[0]),
    "log1p": lambda node, parts, _: _log(parts[0], 1.0),
    "logistic": lambda node, parts, _: _softplus(*parts),
    "entr": lambda node, parts, _: _entropy(*parts),
    "rel_entr": lambda node, parts, _: _relative_entropy(*parts),
    "kl_div": lambda node, parts, _: _sum(
        [_relative_entropy(*parts), _negated(parts[0]), parts[1]]
    ),
    "abs": _extreme(1, absolute=True),
    "maximum": _extreme(1),
    "minimum": _extreme(-1),
    "max": _extreme(1),
    "min": _extreme(-1),
    "norm_inf": _extreme(1, absolute=True),
    "norm1": _norm1,
    "Pnorm": _pnorm,
    "quad_over_lin": _quad_over_lin,
    "HuberAtom": _huber,
    "log_sum_exp": _log_sum_exp,
}
