"""The steps from the kernel weights to (P), to (D) and back, for one problem's loss and norm."""

from collections.abc import Iterator
from textwrap import indent

import sympy as sp

from unimkl.formulations.symbolic import regularisers, weights
from unimkl.formulations.symbolic.display import (
    Display,
    Line,
    Maximise,
    Row,
    Statement,
    at_most,
    equal,
    rows,
)
from unimkl.formulations.symbolic.joint import JointNotation, notation
from unimkl.formulations.symbolic.notation import Notation, general_conjugate, general_loss
from unimkl.formulations.symbolic.printing import Printer
from unimkl.formulations.symbolic.regularisers import SET, THETA
from unimkl.formulations.symbolic.signs import (
    Apply,
    Feature,
    In,
    Infimum,
    Inner,
    Kernel,
    Maximum,
    Partial,
    Supremum,
)
from unimkl.formulations.symbolic.statements import dual_in, primal_in
from unimkl.formulations.symbolic.tables import tables
from unimkl.ops.symbolic import Largest, is_opaque, over
from unimkl.problem import Problem

_t, _v, _alpha, _x = sp.symbols("t v alpha x")
_L = sp.Symbol("L")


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
            margin = "" if isinstance(part, Line) else r"\qquad " if show.latex else "    "
            if not isinstance(part, Statement):
                lines = [text for _, text in rows(part, show)]
            else:
                lines = [sp.latex(part) if show.latex else str(part)]
            yield from (("", margin + x if show.latex else indent(x, margin)) for x in lines)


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
    """θ and (P), the Lagrangian and its minima over t, b and w, (D), and the way back to θ."""
    s = notation(problem)
    steps = [
        _kernel_weights(s),
        _primal(s),
        _lagrangian(s),
        _over_all_t(s) if isinstance(s, JointNotation) else _over_t(s),
    ]
    if problem.fit.has_intercept:
        steps.append(_over_b(s))
    if problem.covariates is not None:
        steps.append(_over_beta(s))
    steps += [_over_w(s), _dual(s)]
    if problem.norm.has_weight_set(problem.M):
        steps.append(_min_max(s))
    largest = s.dual_regulariser.as_coeff_Mul()[1].as_base_exp()[0]
    if isinstance(largest, Largest) and largest.args[1] == s.m:
        steps.append(_quadratic_constraints(s, largest))
    return Derivation(*steps, _recovery(s))


def _general(s: Notation) -> regularisers.General:
    return regularisers.general(s.problem.norm, s.v, s.u)


def _kernel_weights(s: Notation) -> DerivationStep:
    z = sp.Symbol("z")
    return DerivationStep(
        "The kernel weights",
        Line("Kernel ", s.m, " has the feature map ", Feature(s.m, _x), " and a weight ",
             sp.Ge(s.theta, 0, evaluate=False), ". The learnt kernel is"),
        over(s.theta * Kernel(s.m, _x, z), s.m),
        Line("A model in that kernel has a block ", s.w, " of length ", s.v,
             " for each kernel, and its usual regulariser is ", weights.weighted_squares(s), "."),
        *weights.elimination(s),
    )  # fmt: skip


def _primal(s: Notation) -> DerivationStep:
    return DerivationStep(
        "The primal (P)",
        Line("Add the loss of the predictions ", s.t, " on the training examples."),
        primal_in(s),
    )


def _lagrangian(s: Notation) -> DerivationStep:
    coupling = over(s.alpha * (s.t - s.output), *s.example)
    general = _general(s).omega + s.general_data_term + coupling
    return DerivationStep(
        "The Lagrangian",
        Line("Give the constraint on each prediction ", s.t, " a multiplier ", s.alpha, ":"),
        equal(_L, general),
        Line("(D) maximises the minimum of ", _L, " over the primal variables. Each term holds "
             "only one kind of them, so each kind is minimised out on its own."),
    )  # fmt: skip


def _over_t(s: Notation) -> DerivationStep:
    loss, conjugate = general_loss(_t, *s.targets), general_conjugate(s.z, *s.targets)
    least = Infimum(s.C * loss + s.alpha * _t, _t)
    general = -s.C * general_conjugate(-s.alpha / s.C, *s.targets)
    domain = s.within_domain(s.z, 1)
    box = s.within_domain(s.alpha, -s.C)
    definition = equal(conjugate, Supremum(s.z * _t - loss, _t))
    parts = [Line("The Fenchel conjugate of the loss is")]
    if is_opaque(s.conjugate):
        parts.append(definition)
        parts.append(Line("No closed form was found for it, so it is computed numerically."))
    else:
        parts.append(definition + equal(definition[0].rhs, s.conjugate))
    parts += [Line("It is infinite unless"), domain] if domain else [Line("It is always finite.")]
    parts.append(Line("With ", *equal(s.z, -s.alpha / s.C), ", each example contributes"))
    parts.append(equal(least, general) if is_opaque(s.conjugate) else equal(least, general, s.gain))
    if box:
        parts += [Line("provided that"), box, *tables(box)]
    return DerivationStep("Minimise over the predictions", *parts)


def _over_all_t(s: JointNotation) -> DerivationStep:
    least = Infimum(s.general_data_term + over(s.alpha * s.t, *s.example), _t)
    closed = [] if is_opaque(s.dual_term) else [s.dual_term]
    return DerivationStep(
        "Minimise over the predictions",
        Line("The loss couples the predictions, so they are minimised out together. That gives "
             "the Fenchel conjugate of the whole data fit ", s.general_data_term, ":"),
        equal(least, s.general_dual_term, *closed),
        *([Line("provided that"), s.dual_domain] if s.dual_domain else []),
    )  # fmt: skip


def _over_beta(s: Notation) -> DerivationStep:
    total = over(s.Z * s.alpha, s.i)
    return DerivationStep(
        "Minimise over the coefficients of the covariates",
        Line(_L, " holds ", s.beta, " only in ", -s.beta * total, ", which is unbounded unless"),
        equal(total, 0),
    )


def _over_b(s: Notation) -> DerivationStep:
    total = over(s.alpha, s.i)
    term = s.b * (s.total - total)
    return DerivationStep(
        "Minimise over the intercept",
        Line(_L, " holds ", s.b, " only in ", term, ", which is unbounded unless"),
        equal(total, s.total),
    )


def _over_w(s: Notation) -> DerivationStep:
    direction = over(s.alpha * s.feature, s.i)
    remainder = _general(s).omega - over(s.u * s.v, s.m)
    closed = [] if is_opaque(s.dual_regulariser) else [-s.dual_regulariser]
    return DerivationStep(
        "Minimise over the blocks",
        Line(_L, " holds ", s.w, " in its length ", s.v, " and in ", -Inner(s.w, direction),
             ". For a given length, the Cauchy-Schwarz inequality aligns the two vectors:"),
        equal(s.w, s.v / s.u * direction),
        Line("This is the representer theorem: each block is a sum over the training examples. "
             "The length ", s.u, " of that sum needs only the kernel matrix:"),
        s.u_definition,
        Line("What is left is the conjugate of the regulariser:"),
        equal(Infimum(remainder, _v), -_general(s).omega_star, *closed),
    )  # fmt: skip


def _dual(s: Notation) -> DerivationStep:
    return DerivationStep(
        "The dual (D)",
        Line("Add up the minima and keep their conditions."),
        dual_in(s),
        Line("(P) is convex, and the constraints that got multipliers are affine. So Slater's "
             "condition holds, and the two optima are equal, if some model predicts strictly "
             "inside the domain of the loss. For a loss that is finite everywhere, all do."),
    )  # fmt: skip


def _min_max(s: Notation) -> DerivationStep:
    R = regularisers.penalty(s.problem.norm, s.problem.M)
    allowed, J = In(THETA, SET), sp.Function("J")(THETA)
    combined = over(s.theta * s.u**2, s.m) / 2
    return DerivationStep(
        "The min-max form",
        Line("The conjugate of the regulariser is a maximum over the weights of the first step:"),
        equal(_general(s).omega_star, Maximum(combined - R, allowed)),
        Line("So (D) is a maximum over ", _alpha, " of a minimum over ", THETA, ". It is concave "
             "in the one and convex in the other, so the two can be exchanged, which gives ",
             Infimum(J + R, allowed), " with"),
        equal(J, Maximum(s.dual_term - combined, _alpha)),
        Line("Here ", _alpha, " keeps its constraints from (D). ", J, " is the dual of one kernel "
             "machine on the learnt kernel, and the alternating solvers minimise it."),
    )  # fmt: skip


def _quadratic_constraints(s: Notation, largest: sp.Expr) -> DerivationStep:
    """For an ℓ1 norm, whose Ω* is a multiple of the square of this maximum."""
    xi = sp.Symbol("xi", real=True)
    form = s.u_definition[0].rhs ** 2
    objective = s.dual_term - s.dual_regulariser.xreplace({largest**2: xi})
    bound = at_most((largest.args[0] ** 2).xreplace({s.u: sp.sqrt(form)}), xi)
    constraints = s.balance + s.dual_domain + bound
    return DerivationStep(
        "The dual with quadratic constraints",
        Line("A variable ", xi, " that bounds every term of the maximum can take its place:"),
        Maximise(objective, sp.Tuple(s.alpha, xi), constraints, sp.Tuple()),
        Line("With the hinge loss this is the familiar quadratically constrained quadratic "
             "program (QCQP). The multipliers of its last constraints give the kernel weights. By "
             "complementary slackness, a kernel whose constraint is not tight has weight 0."),
    )  # fmt: skip


def _recovery(s: Notation) -> DerivationStep:
    general = Apply(1 / s.u, Partial(_general(s).omega_star, s.u))
    offset = s.unpenalised.xreplace({s.Z: sp.IndexedBase("Z")[s.s]})
    kernel = Kernel(s.m, sp.IndexedBase("x")[s.i], _x)
    multipliers = []
    if s.b != 0:
        multipliers.append(Line(s.b, " is the multiplier of ", s.balance[0], " in (D)."))
    if offset != s.b:
        multipliers.append(Line(s.beta, " is that of ", s.balance[-1], "."))
    return DerivationStep(
        "Recover the kernel weights and the predictor",
        Line("The KKT conditions say that the optimal model attains every minimum above. The best ",
             _v, " is a gradient, or at a corner a subgradient, and so"),
        equal(s.theta, s.v / s.u, general),
        *weights.closed_form(s),
        Line("Then ", *equal(s.w, s.theta * over(s.alpha * s.feature, s.i)), ", and the model is"),
        equal(
            over(Inner(s.w, Feature(s.m, _x)), s.m) + offset,
            over(s.theta * over(s.alpha * kernel, s.i), s.m) + offset,
        ),
        *multipliers,
        Line("For the loss, the conditions say that ", -s.alpha, " is a slope of the data fit in ",
             s.t, ". This is complementary slackness: where the loss is flat, ",
             *equal(s.alpha, 0), "."),
    )  # fmt: skip
