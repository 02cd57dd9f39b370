"""The steps from (P) to (D), in general and for one problem's loss and norm."""

from collections.abc import Iterator

import sympy as sp

from unimkl.formulations.symbolic import regularisers
from unimkl.formulations.symbolic.display import Display, Line, Row, Statement, rows
from unimkl.formulations.symbolic.joint import JointNotation, notation
from unimkl.formulations.symbolic.notation import Feature, Inner, Notation, equal
from unimkl.formulations.symbolic.printing import Printer
from unimkl.formulations.symbolic.statements import dual_in, primal_in
from unimkl.ops.symbolic import Largest, Least, Reduction, is_opaque, over
from unimkl.problem import Problem

# The general loss, and other notation that is only shown.
_loss, _conjugate = sp.Function("l"), sp.Function("l*")
_Infimum, _Partial, _Kernel = (sp.Function(name) for name in ("Infimum", "Partial", "Kernel"))


class DerivationStep(Display):
    """A title, then prose and formulas."""

    @property
    def title(self) -> str:
        return str(self.args[0])

    @property
    def relations(self) -> list[sp.Basic]:
        """The equations and inequalities that the step states."""
        return [r for part in self.args if isinstance(part, sp.Tuple) for r in part]

    def rows(self, show: Printer) -> Iterator[Row]:
        yield "", rf"\textbf{{{self.title}}}" if show.latex else self.title
        for part in self.args[1:]:
            indent = "" if isinstance(part, Line) else r"\qquad " if show.latex else "    "
            if isinstance(part, Statement):
                lines = [sp.latex(part)] if show.latex else str(part).splitlines()
                yield from (("", indent + line) for line in lines)
            else:
                yield from (("", indent + text) for _, text in rows(part, show))


class Derivation(Display):
    """A sequence of `steps`, each of which can be displayed on its own."""

    @property
    def steps(self) -> tuple[DerivationStep, ...]:
        return self.args

    def rows(self, show: Printer) -> Iterator[Row]:
        for number, step in enumerate(self.steps, 1):
            if number > 1:
                yield "", ""
            for k, (_, text) in enumerate(step.rows(show)):
                yield "" if k else f"{number}.", text


def derive(problem: Problem) -> Derivation:
    """Lagrangian, minimisation over t, b and w, (D), and the recovery of θ."""
    s = notation(problem)
    steps = [
        _primal(s),
        _lagrangian(s),
        _over_all_t(s) if isinstance(s, JointNotation) else _over_t(s),
    ]
    if problem.fit.has_intercept:
        steps.append(_over_b(s))
    if problem.covariates is not None:
        steps.append(_over_beta(s))
    return Derivation(*steps, _over_w(s), _dual(s), _recovery(s))


def _general(s: Notation) -> regularisers.General:
    return regularisers.general(s.problem.norm, s.v, s.u)


def _primal(s: Notation) -> DerivationStep:
    return DerivationStep(
        "The primal (P)",
        Line(f"The loss is {s.problem.loss} and the {_general(s).name} is {s.problem.norm}."),
        Line("Kernel m has the feature map ", s.feature, " and its own block ", s.w, "."),
        primal_in(s),
    )


def _lagrangian(s: Notation) -> DerivationStep:
    coupling = over(s.alpha * (s.t - s.output), *s.example)
    general = _general(s).omega + s.general_data_term + coupling
    return DerivationStep(
        "The Lagrangian",
        Line("Give the constraint on each prediction ", s.t, " a multiplier ", s.alpha, ":"),
        equal(sp.Symbol("L"), general),
        Line("(D) maximises the minimum of L over the primal variables. L is a sum of terms"),
        Line("that each hold only one kind of them, so each kind is minimised out on its own."),
    )


def _over_t(s: Notation) -> DerivationStep:
    least = _Infimum(s.C * _loss(s.t, *s.targets) + s.alpha * s.t, sp.Symbol("t"))
    general = -s.C * _conjugate(-s.alpha / s.C, *s.targets)
    domain = s.within_domain(s.z, 1)
    box = s.within_domain(s.alpha, -s.C)
    known = [
        equal(name, formula)
        for name, formula in [
            (_loss(s.t, *s.targets), s.loss),
            (_conjugate(s.z, *s.targets), s.conjugate),
        ]
        if not is_opaque(formula)
    ]
    return DerivationStep(
        "Minimise over the predictions t",
        Line("The conjugate ", _conjugate(s.z, *s.targets), " is the supremum over t of ",
             s.z * s.t - _loss(s.t, *s.targets), "."),
        *known,
        *([Line("No closed form was found for it, so it is computed numerically.")]
          if is_opaque(s.conjugate) else []),
        *([Line("It is infinite unless"), domain] if domain else [Line("It is always finite.")]),
        Line("With ", *equal(s.z, -s.alpha / s.C), ", each example contributes"),
        equal(least, general) if is_opaque(s.conjugate) else equal(least, general, s.gain),
        *([Line("provided that"), box] if box else []),
    )  # fmt: skip


def _over_all_t(s: JointNotation) -> DerivationStep:
    least = _Infimum(s.general_data_term + over(s.alpha * s.t, *s.example), sp.Symbol("t"))
    closed = [] if is_opaque(s.dual_term) else [s.dual_term]
    return DerivationStep(
        "Minimise over the predictions t",
        Line("The loss couples the predictions, so they are minimised out together."),
        Line("That gives the conjugate of the whole data fit ", s.general_data_term, ":"),
        equal(least, s.general_dual_term, *closed),
        *([Line("provided that"), s.dual_domain] if s.dual_domain else []),
        *s.meanings,
    )


def _over_beta(s: Notation) -> DerivationStep:
    total = over(s.Z * s.alpha, s.i)
    return DerivationStep(
        "Minimise over the coefficients of the covariates",
        Line("L holds ", s.beta, " only in ", -s.beta * total, ", which is unbounded unless"),
        equal(total, 0),
    )


def _over_b(s: Notation) -> DerivationStep:
    total = over(s.alpha, s.i)
    return DerivationStep(
        "Minimise over the intercept b",
        Line("L holds b only in the term ", s.b * (s.total - total), ", which is unbounded unless"),
        equal(total, s.total),
    )


def _over_w(s: Notation) -> DerivationStep:
    direction = over(s.alpha * s.feature, s.i)
    remainder = _general(s).omega - over(s.u * s.v, s.m)
    general = _general(s).omega_star
    closed = not is_opaque(s.dual_regulariser)
    return DerivationStep(
        "Minimise over the blocks w",
        Line("L holds ", s.w, " in its length ", s.v, " and in ", -Inner(s.w, direction), "."),
        Line("For a given length, Cauchy–Schwarz aligns the two vectors:"),
        equal(s.w, s.v / s.u * direction),
        Line("Here ", s.u, " is the length of the sum, which needs only the kernel matrix:"),
        s.u_definition,
        Line(f"What is left is a problem in the lengths, whose value is {_general(s).value}:"),
        equal(_Infimum(remainder, sp.Symbol("v")), -general, *[-s.dual_regulariser] * closed),
    )


def _dual(s: Notation) -> DerivationStep:
    return DerivationStep(
        "The dual (D)",
        Line("Add up the minima and keep their conditions. (P) is convex, so there is no gap."),
        dual_in(s),
    )


def _recovery(s: Notation) -> DerivationStep:
    general = _Partial(_general(s).omega_star, s.u) / s.u
    x = sp.Symbol("x")
    half_square = s.dual_regulariser
    lines = [Line(text) for text in _general(s).remarks]
    # The chain rule below passes max(0, ·) only where it is squared, as in the elastic net.
    squared = {p.base for p in half_square.atoms(sp.Pow) if p.exp == 2 and 0 in p.base.args}
    if not is_opaque(half_square) and half_square.atoms(sp.Max) <= squared:
        theta = sp.powsimp(_gradient(half_square, s) / s.u)
        lines += [Line("For this norm,"), equal(s.theta, theta)]
        names = {symbol.name for symbol in theta.atoms(sp.Symbol)}
        lines += [Line(text) for name, text in _MEANINGS.items() if name in names]
    offset = s.unpenalised.xreplace({s.Z: sp.IndexedBase("Z")[s.s]})
    kernel = _Kernel(s.m, sp.IndexedBase("x")[s.i], x)
    return DerivationStep(
        "Recover the kernel weights and the predictor",
        Line("The best v is a gradient (at a corner, a subgradient), and so"),
        equal(s.theta, s.v / s.u, general),
        *lines,
        Line("Then ", *equal(s.w, s.theta * over(s.alpha * s.feature, s.i)), ", and the model is"),
        equal(
            over(Inner(s.w, Feature(s.m, x)), s.m) + offset,
            over(s.theta * over(s.alpha * kernel, s.i), s.m) + offset,
        ),
        *([Line("where b is the multiplier of the equality in (D).")] if s.b != 0 else []),
        *(
            [Line("Z holds the covariates of x, and β the multipliers of their equalities.")]
            if offset != s.b
            else []
        ),
    )


_MEANINGS = {
    "g": "where g is the group of kernel m.",
    "c": "where c attains the minimum in (D): kernels below that threshold are dropped.",
    "mu": "The multipliers μ ≥ 0 of a maximum sum to 1, and are 0 except where it is attained.",
}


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
    fresh = {i: sp.Idx({"m": "r", "g": "h"}[i.name], i.args[1]) for i in x.atoms(sp.Idx)}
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
