"""Fenchel conjugates of piecewise-smooth convex formulas, in closed form.

Where f is strictly convex, f*(z) = zt − f(t) at the t with f'(t) = z. A corner of f at c gives the
straight piece zc − f(c), over the slopes that the corner spans. A straight piece of f gives a
corner of f*. Convexity and every inversion are confirmed at sample points.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import sympy as sp

from unimkl.formulations.symbolic.pieces import (
    NoClosedForm,
    Piece,
    inside,
    roots,
    sign,
    smooth_pieces,
)
from unimkl.ops.symbolic import XLogX, exact, is_opaque

__all__ = ["Conjugate", "NoClosedForm", "conjugate", "conjugate_for_labels"]

# Formulas are compared at sample points to this many digits, of which cancellation may cost ten.
_DIGITS = 30
_EQUAL = 1e-20
_STEPS = [sp.Rational(p, q) for p, q in [(1, 13), (2, 5), (10, 11), (8, 7), (7, 3), (12, 1)]]


class Conjugate(NamedTuple):
    """f*(z) is `formula` for z in the SymPy set `domain`, and +∞ elsewhere."""

    formula: sp.Expr
    domain: sp.Basic


def conjugate(formula: sp.Expr, t: sp.Symbol, z: sp.Symbol) -> Conjugate:
    """The conjugate sup_t zt − formula. Other symbols are real parameters.

    The formula may hold `Abs`, `Max`, `Min` and `Piecewise`, with `oo` outside its domain.

    Raises:
        NoClosedForm: With the reason, if the formula is not convex or the supremum has no closed
            form that is found here.
    """
    formula = exact(formula)
    if is_opaque(formula) or formula.atoms(sp.core.function.AppliedUndef):
        raise NoClosedForm(f"{formula} holds a function that has no formula")
    # A float is kept whole as a symbol. Only if its size matters does it become a long fraction.
    floats = {abs(x): sp.Symbol(f"_{abs(x)}", positive=True) for x in formula.atoms(sp.Float)}
    if floats:
        with suppress(NoClosedForm):
            named = {x: sp.sign(x) * floats[abs(x)] for x in formula.atoms(sp.Float)}
            found = _conjugate(formula.xreplace(named), t, z)
            return Conjugate(*(part.xreplace({s: x for x, s in floats.items()}) for part in found))
    return _conjugate(sp.nsimplify(formula, rational=True), t, z)


def _conjugate(formula: sp.Expr, t: sp.Symbol, z: sp.Symbol) -> Conjugate:
    real = {s: sp.Symbol(s.name, real=True) for s in formula.free_symbols if not s.is_real}
    real |= {s: sp.Symbol(s.name, real=True) for s in (t, z)}
    formula = _elementary(formula).xreplace(real)
    t = real[t]
    z = real[z]
    formula = formula.replace(  # an even power is inverted one side at a time
        lambda x: x.is_Pow and x.exp.is_even and x.exp.is_number and x.exp > 2 and x.base.has(t),
        lambda x: sp.Max(x.base, -x.base) ** x.exp,
    )
    pieces = smooth_pieces(Piece(formula, -sp.oo, sp.oo), t)
    parts = list(_parts([piece for piece in pieces if not piece.formula.has(sp.oo)], t, z))
    if not parts:
        raise NoClosedForm("the formula is finite on no interval")
    first, last = parts[0], parts[-1]
    domain = sp.Interval(
        first.start, last.stop, _open(first, z, first.start, "+"), _open(last, z, last.stop, "-")
    )
    back = {twin: symbol for symbol, twin in real.items()}
    return Conjugate(_join(parts, z).xreplace(back), domain.xreplace(back))


def conjugate_for_labels(
    loss: Callable[[sp.Expr, sp.Expr], sp.Expr], z: sp.Symbol, y: sp.Symbol
) -> sp.Expr:
    """The formula of l*(z, y) for y = ±1. For a loss of the margin yt, it is one of yz."""
    t = sp.Symbol("t", real=True)
    plus, minus = (conjugate(loss(t, sp.S(label)), t, z).formula for label in (1, -1))
    of_margin = exact(loss(-t, sp.S.One)) == exact(loss(t, -sp.S.One))
    if not of_margin and sp.expand(plus.xreplace({z: -z}) - minus) != 0:
        return sp.Piecewise((plus, y > 0), (minus, True))
    return plus.xreplace({z: y * z}).subs(y**2, 1)


def _elementary(formula: sp.Expr) -> sp.Expr:
    return formula.replace(XLogX, lambda x: x * sp.log(x)).rewrite([sp.cosh, sp.sinh], sp.exp)


def _parts(pieces: list[Piece], t: sp.Symbol, z: sp.Symbol) -> Iterator[Piece]:
    """The pieces of the conjugate, from left to right."""
    slope = -sp.oo
    height = None
    end = None
    for piece in pieces:
        f, start, stop = piece
        first, last = _limit(f.diff(t), t, start, "+"), _limit(f.diff(t), t, stop, "-")
        if start is not -sp.oo:
            value = _limit(f, t, start, "+")
            if end is not None and (end != start or sign(value - height)):
                raise NoClosedForm(f"the formula is not convex: it jumps at t = {end}")
            if first != slope and sign(first - slope) < 0:
                raise NoClosedForm(f"the formula is not convex: its slope falls at t = {start}")
            if first != slope and sign(first - slope) > 0:
                yield Piece(sp.expand(z * start - value), slope, first)
        if sp.simplify(f.diff(t, 2)) != 0:
            yield Piece(_legendre(piece, t, z, first, last), first, last)
        elif piece is pieces[0] is pieces[-1] and (start, stop) == (-sp.oo, sp.oo):
            yield Piece(-f.subs(t, 0), first, last)
        slope = last
        height = _limit(f, t, stop, "-") if stop.is_finite else None
        end = stop
    if height is not None and slope is not sp.oo:
        yield Piece(sp.expand(z * end - height), slope, sp.oo)


def _limit(x: sp.Expr, t: sp.Symbol, point: sp.Expr, side: str) -> sp.Expr:
    try:
        value = sp.limit(x, t, point, side)
    except (NotImplementedError, ValueError, sp.PoleError):
        value = sp.nan
    if value not in (sp.oo, -sp.oo) and value.has(
        sp.oo, -sp.oo, sp.zoo, sp.nan, sp.I, sp.Limit, sp.AccumBounds
    ):
        raise NoClosedForm(f"the limit of {x} at {point} is unknown, or depends on a parameter")
    return sp.expand(value)


def _legendre(piece: Piece, t: sp.Symbol, z: sp.Symbol, first: sp.Expr, last: sp.Expr) -> sp.Expr:
    """zt − f(t) at f'(t) = z, for slopes from `first` to `last`."""
    f, start, stop = piece
    slope = f.diff(t)
    samples = list(_samples(piece, t))
    for sample in samples:
        if not (slope.diff(t).xreplace(sample).evalf()).is_extended_nonnegative:
            raise NoClosedForm(f"the formula is not convex at t = {sample[t]}")
        sample[z] = slope.xreplace(sample)

    # Measured from a finite end, t and z are positive, and SymPy can take their roots.
    s = sp.Dummy("t", positive=True)
    w = sp.Dummy("z", positive=True)
    along = start + s if start.is_finite else stop - s if stop.is_finite else t
    unknown = s if along.has(s) else t
    shifts = [(z, z)]
    if first.is_finite or last.is_finite:
        shift = (first + w, z - first) if first.is_finite else (last - w, last - z)
        shifts.insert(along == t and first.is_finite and last.is_finite, shift)
    for (z_of_w, w_of_z), tidy in product(shifts, (_tidy, lambda x, *_: x)):
        equation = sp.factor_terms(slope.xreplace({t: along})) - z_of_w
        for root in roots(equation, unknown):
            value = (z_of_w * t - f).xreplace({t: along}).xreplace({unknown: root})
            if value.has(sp.I, sp.LambertW, sp.RootOf):
                continue
            value = tidy(value, z, w, w_of_z, samples[0])
            terms = sp.Add.make_args(value.xreplace({w: w_of_z}))
            value = sum(sp.expand(term) if term.is_polynomial(z) else term for term in terms)
            if all(_close(value, z * t - f, sample) for sample in samples):
                return value
    raise NoClosedForm(f"the slope {slope} has no elementary inverse")


def _samples(piece: Piece, t: sp.Symbol) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Points across the piece, with parameters of each sign that they may have."""
    parameters = sorted(sp.Tuple(*piece).free_symbols - {t}, key=str)
    for step, side in product(_STEPS, (1, -1) if parameters else (1,)):
        values = {
            p: sp.Rational(7 + 4 * k, 9)
            * (1 if p.is_nonnegative else -1 if p.is_negative else side)
            for k, p in enumerate(parameters)
        }
        yield values | {t: inside(piece.start, piece.stop, step).xreplace(values)}


def _close(a: sp.Expr, b: sp.Expr, sample: dict[sp.Symbol, sp.Expr]) -> bool:
    sample = {symbol: value.evalf(2 * _DIGITS) for symbol, value in sample.items()}
    error = abs(sp.N((a - b).xreplace(sample), _DIGITS))
    return bool(error.is_comparable and error < _EQUAL * (1 + abs(sp.N(b.xreplace(sample)))))


def _tidy(
    value: sp.Expr, z: sp.Symbol, w: sp.Symbol, w_of_z: sp.Expr, sample: dict[sp.Symbol, sp.Expr]
) -> sp.Expr:
    """Split logarithms and roots into factors that are positive at the sample, and collect them."""
    sample = sample | {w: w_of_z.xreplace(sample)}

    def positive_factors(x: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
        pairs = [factor.as_base_exp() for factor in sp.Mul.make_args(sp.factor(x))]
        return [(base * sp.sign(base.xreplace(sample).evalf()), power) for base, power in pairs]

    def factored(x: sp.Expr) -> sp.Expr:
        size = sp.Mul(*(b**e for b, e in positive_factors(x)))
        return sp.sign(x.xreplace(sample).evalf()) * size

    value = value.replace(
        lambda x: x.is_Pow and not x.exp.is_Integer,
        lambda x: sp.Mul(*(b ** (e * x.exp) for b, e in positive_factors(x.base))),
    )
    value = value.replace(sp.log, lambda x: sum(e * sp.log(b) for b, e in positive_factors(x)))
    logs = [log for log in value.atoms(sp.log) if log.has(z, w)]
    terms = sp.collect(sp.expand_mul(value), logs, evaluate=False)
    plain = sp.expand(terms.pop(1, 0))
    by_parameter = sp.collect(plain, sorted(plain.free_symbols - {z, w}, key=str), evaluate=False)
    parts = [(key, x.as_coeff_Add()) for key, x in by_parameter.items()]
    candidates = (
        plain,
        sum(key * factored(number + x) for key, (number, x) in parts),
        sum(key * (number + factored(x)) for key, (number, x) in parts),
        sp.simplify(plain),
    )
    rest = min(candidates, key=sp.count_ops)
    for log, factor in terms.items():
        ratio = sp.cancel(factor / log.args[0])
        rest += factor * log if ratio.has(z, w) or log not in logs else ratio * XLogX(log.args[0])
    return rest


def _join(parts: list[Piece], z: sp.Symbol) -> sp.Expr:
    """One formula for all the pieces, using |z| if two of them mirror each other."""
    distinct = [
        part
        for part, after in zip(parts, [*parts[1:], None], strict=True)
        if after is None or sp.expand(part.formula - after.formula) != 0
    ]
    if len(distinct) == 2 and distinct[0].stop == 0:
        left, right = distinct[0].formula, distinct[1].formula
        tilt = sp.expand((right - left.xreplace({z: -z})) / (2 * z))
        if not tilt.has(z):
            return tilt * z + sp.expand(right - tilt * z).xreplace({z: abs(z)})
    cases = [(part.formula, z <= part.stop) for part in distinct[:-1]]
    return sp.Piecewise(*cases, (distinct[-1].formula, True))


def _open(part: Piece, z: sp.Symbol, end: sp.Expr, side: str) -> bool:
    """Whether the conjugate is infinite at this end of its domain."""
    return end.is_infinite or _limit(_elementary(part.formula), z, end, side).is_infinite is True
