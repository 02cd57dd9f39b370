"""Cut a SymPy formula in one variable into smooth pieces."""

from collections.abc import Iterator
from functools import cmp_to_key
from itertools import combinations, pairwise
from typing import NamedTuple

import sympy as sp

_MOST_OPERATIONS = 30  # in an equation; on longer ones SymPy's solver can take minutes

_SWITCHES = (sp.Abs, sp.Max, sp.Min, sp.Piecewise)


class NoClosedForm(ValueError):
    """The conjugate cannot be derived symbolically. The message says why."""


class Piece(NamedTuple):
    """A formula, valid from `start` to `stop`."""

    formula: sp.Expr
    start: sp.Expr
    stop: sp.Expr


def sign(x: sp.Expr) -> int:
    """The sign that x has for every value of its parameters."""
    x = sp.simplify(x)
    if not (x.is_zero or x.is_extended_positive or x.is_extended_negative):
        raise NoClosedForm(
            f"the sign of {x} is unknown; give its parameters values, or declare them positive"
        )
    return 0 if x.is_zero else 1 if x.is_extended_positive else -1


def _compare(a: sp.Expr, b: sp.Expr) -> int:
    return sign(a - b)


_by_size = cmp_to_key(_compare)


def inside(start: sp.Expr, stop: sp.Expr, step: sp.Expr = 1) -> sp.Expr:
    """A point between the two, which moves from `start` to `stop` as `step` goes from 0 to ∞."""
    if start is -sp.oo:
        return step - 1 / sp.S(step) if stop is sp.oo else stop - 1 / sp.S(step)
    return start + step if stop is sp.oo else (start + step * stop) / (1 + sp.S(step))


def roots(equation: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Candidate roots of an equation simple enough for SymPy to answer promptly."""
    exponents = [p.exp for p in equation.atoms(sp.Pow) if p.base.has(x)]
    rates = [abs(e.args[0].diff(x)) for e in equation.atoms(sp.exp) if e.has(x)]
    mild = all((2 * e).is_Integer and abs(e) <= 2 for e in exponents) and len(set(rates)) <= 1
    if equation.count(x) > 1 and not (mild and sp.count_ops(equation) <= _MOST_OPERATIONS):
        raise NoClosedForm(f"an equation in {x.name} that it leads to is too hard to solve")
    try:
        return sp.solve(equation, x, check=False, simplify=False, cubics=False, quartics=False)
    except NotImplementedError as error:
        raise NoClosedForm(f"an equation in {x.name} has no closed-form solution") from error


def smooth_pieces(piece: Piece, t: sp.Symbol) -> Iterator[Piece]:
    """From left to right. Each level of the recursion removes one abs, max, min or Piecewise."""
    formula, start, stop = piece
    switches = [s for s in sp.postorder_traversal(formula) if isinstance(s, _SWITCHES) and s.has(t)]
    if not switches:
        yield piece
        return
    switch = switches[0]  # an innermost one
    points = {sp.expand(r) for gap in _gaps(switch) if gap.has(t) for r in roots(gap, t)}
    cuts = [
        point
        for point in points
        if point.is_real is not False
        and (start is -sp.oo or sign(point - start) > 0)
        and (stop is sp.oo or sign(stop - point) > 0)
    ]
    cuts.sort(key=_by_size)
    for a, b in pairwise([start, *cuts, stop]):
        branch = _branch(switch, {t: inside(a, b)})
        yield from smooth_pieces(Piece(formula.xreplace({switch: branch}), a, b), t)


def _gaps(switch: sp.Expr) -> list[sp.Expr]:
    """Expressions whose signs decide the branch."""
    if isinstance(switch, sp.Abs):
        return list(switch.args)
    if isinstance(switch, sp.Piecewise):
        return [r.lhs - r.rhs for r in switch.atoms(sp.Rel)]
    return [a - b for a, b in combinations(switch.args, 2)]


def _branch(switch: sp.Expr, point: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    if isinstance(switch, sp.Abs):
        return switch.args[0] * sign(switch.args[0].subs(point))
    if isinstance(switch, sp.Piecewise):
        truths = {r: r.func(sign((r.lhs - r.rhs).subs(point)), 0) for r in switch.atoms(sp.Rel)}
        return next((value for value, case in switch.args if case.xreplace(truths)), sp.oo)
    choose = max if isinstance(switch, sp.Max) else min
    return choose(switch.args, key=lambda x: _by_size(x.subs(point)))
