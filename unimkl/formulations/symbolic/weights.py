"""What a derivation says of θ: how it leaves (P), and its formula at the optimum."""

from collections.abc import Iterator

import sympy as sp

from unimkl.formulations.symbolic import regularisers
from unimkl.formulations.symbolic.display import Line, at_most, equal
from unimkl.formulations.symbolic.notation import Notation
from unimkl.formulations.symbolic.regularisers import SET, THETA
from unimkl.formulations.symbolic.signs import In, Infimum
from unimkl.formulations.symbolic.tables import tables
from unimkl.norms import BlockLp
from unimkl.ops.symbolic import (
    Index,
    Largest,
    Least,
    Reduction,
    Top,
    entry,
    exact,
    is_opaque,
    over,
    pnorm,
)
from unimkl.parameters import has_formula_of

_g, _c, _mu = sp.symbols("g c mu")
_MEANINGS = {
    "g": Line("where ", _g, " is the group of the kernel."),
    "c": Line("where ", _c, " attains the minimum in (D). Kernels below it are dropped."),
    "mu": Line("The multipliers ", _mu, " of a maximum are at least 0 and sum to 1. By "
               "complementary slackness they are 0 except where it is attained."),
}  # fmt: skip


def weighted_squares(s: Notation) -> sp.Expr:
    """½ Σ v²/θ, the regulariser of one kernel machine on the learnt kernel."""
    return over(s.v**2 / s.theta, s.m) / 2


def elimination(s: Notation) -> list[sp.Basic]:
    """The minimum over θ that leaves a regulariser of the lengths alone."""
    norm, M = s.problem.norm, s.problem.M
    if not norm.has_weight_set(M):
        return [
            Line("This norm is stated on the lengths instead. It takes the place of that term, "
                 "and the weights come out of the last step."),
        ]  # fmt: skip
    least = Infimum(weighted_squares(s) + regularisers.penalty(norm, M), In(THETA, SET))
    if not has_formula_of(norm, BlockLp):
        return [
            Line("The weights range over a convex set ", SET, ". They appear nowhere else, so "
                 "they can be minimised out, which leaves a function of the lengths:"),
            equal(least, s.regulariser),
        ]  # fmt: skip
    p, q = exact(norm.p), exact(norm.q)
    d = sp.S.One if norm.weights is None else entry(norm.weights, s.v)
    ball = at_most(pnorm(d**2 * s.theta, norm.p), 1)
    lengths = pnorm(d * s.v, norm.q).xreplace({s.m: Index("r", s.m.args[1])})
    exponents = sp.symbols("p q")
    (rule,) = equal(exponents[1], 2 * exponents[0] / (exponents[0] + 1))
    return [
        Line("The weights range over the set ", SET, " with ", *ball, ", a ball of exponent ",
             *equal(exponents[0], p), ". Hölder's inequality gives"),
        at_most(2 * s.regulariser, 2 * ball[0].lhs * weighted_squares(s)),
        Line("The two sides are equal on the boundary of the ball, at"),
        equal(s.theta, (d * s.v) ** (2 - q) * lengths ** (q - 2) / d**2),
        Line("Putting them in leaves the block norm of exponent ", rule, ", which is ", q, ":"),
        equal(least, s.regulariser),
        *tables(ball),
    ]  # fmt: skip


def closed_form(s: Notation) -> list[sp.Basic]:
    """θ as a function of u, with the meanings of its symbols, if the chain rule gives it."""
    omega_star = s.dual_regulariser
    # The chain rule passes max(0, ·) only where it is squared, as in the elastic net.
    squared = {p.base for p in omega_star.atoms(sp.Pow) if p.exp == 2 and 0 in p.base.args}
    if is_opaque(omega_star) or omega_star.has(Top) or not omega_star.atoms(sp.Max) <= squared:
        return []
    theta = sp.powsimp(_gradient(omega_star, s) / s.u)
    names = {symbol.name for symbol in theta.atoms(sp.Symbol)}
    meanings = [line for name, line in _MEANINGS.items() if name in names]
    return [Line("For this norm,"), equal(s.theta, theta), *meanings]


def _gradient(x: sp.Expr, s: Notation) -> sp.Expr:
    """∂x/∂u_m by the chain rule, through sums, maxima and minima."""
    if isinstance(x, sp.Sum | Least):  # only kernel m's term moves; at a minimum, c does not matter
        return _gradient(x.args[0], s)
    if isinstance(x, Largest):
        return sp.IndexedBase("mu", nonnegative=True)[x.args[1]] * _gradient(x.args[0], s)
    x = sp.Mul(*(f for f in sp.Mul.make_args(x) if not isinstance(f, sp.KroneckerDelta)))
    inner = {part: sp.Dummy(positive=True) for part in _outermost(x)}
    outer = x.xreplace(inner | {s.u: (u := sp.Dummy(positive=True))})
    value = outer.diff(u) + sum(outer.diff(d) * _gradient(part, s) for part, d in inner.items())
    value = value.replace(sp.Heaviside, lambda *_: sp.S.One)
    # The indices m and g are now free, so the sums that remain need others.
    fresh = {i: Index({"m": "r", "g": "h"}[i.name], i.args[1]) for i in x.atoms(sp.Idx)}
    back = {
        d: part.xreplace({i: j for i, j in fresh.items() if i not in part.free_symbols})
        for part, d in inner.items()
    }
    return value.xreplace(back | {u: s.u})


def _outermost(x: sp.Expr) -> Iterator[sp.Expr]:
    if isinstance(x, sp.Sum | Reduction):
        yield x
    else:
        for argument in x.args:
            yield from _outermost(argument)
