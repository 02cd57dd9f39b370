"""The symbols of losses that couple their predictions."""

from typing import cast

import numpy as np
import sympy as sp

from unimkl.arrays import Array
from unimkl.formulations.symbolic.display import Line, equal
from unimkl.formulations.symbolic.notation import Notation
from unimkl.formulations.symbolic.signs import Dot, Supremum, Vector
from unimkl.losses import Cox, CrammerSinger, JointLoss, Multinomial
from unimkl.ops.symbolic import Index, Largest, NamedArray, Whole, XLogX, opaque, over
from unimkl.parameters import has_formula_of
from unimkl.problem import Problem


class JointNotation(Notation):
    """F is the whole data fit, costs included, since L names the Lagrangian in a derivation."""

    allowed = sp.Tuple()

    @property
    def general_data_term(self) -> sp.Expr:
        problem = self.problem

        def value(values: dict[str, Array]) -> float:
            return problem.fit.risk(problem.by_task(values["t"]), None).value

        return opaque("F", value, Whole)(sp.Symbol("t"))

    @property
    def general_dual_term(self) -> sp.Expr:
        problem = self.problem

        def value(values: dict[str, Array]) -> float:
            alpha, t = problem.by_task(values["alpha"]), problem.by_task(values["t"])
            return -problem.fit.dual_point(alpha, t).gain.value

        return -opaque("F*", value, Whole)(-sp.Symbol("alpha"))

    @property
    def data_term(self) -> sp.Expr:
        return self.general_data_term

    @property
    def dual_term(self) -> sp.Expr:
        return self.general_dual_term

    @property
    def dual_domain(self) -> sp.Tuple:
        return sp.Tuple()

    def loss_legend(self, opaque: set[str]) -> list[Line]:
        import cvxpy as cp

        from unimkl.formulations.symbolic.transcription import Transcriber

        problem, (t, z) = self.problem, sp.symbols("t z", real=True)
        predictions, F = cp.Variable(problem.shape), sp.Function("F")(t)
        read = Transcriber(predictions, t, (NamedArray("y", problem.y),))
        value = self.C * read(cast(JointLoss, problem.loss).expression(predictions, problem.y))
        lines = [Line(*equal(F, value)), *(Line("with ", *c.args) for c in read.conditions)]
        if read.latent:
            lines.append(Line("at the best ", Vector(*read.latent)))
        if "F*" in opaque:
            (definition,) = equal(sp.Function("F*")(z), Supremum(Dot(z, t) - F, t))
            lines.append(Line(definition, ", which is found numerically"))
        return lines

    def weighted(self, term: sp.Expr) -> sp.Expr:
        """Σ_i C_i term."""
        return self.C * over(term, self.i) if self.uniform else over(self.C * term, self.i)


class MulticlassNotation(JointNotation):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.k = Index("k", (1, problem.shape[1]))
        self.Y = sp.IndexedBase("Y", nonnegative=True)[self.example]
        if not self.uniform:
            self.C = sp.IndexedBase("C", positive=True)[self.i]

    @property
    def dual_domain(self) -> sp.Tuple:
        below = sp.Le(self.alpha, self.C * self.Y, evaluate=False)
        return sp.Tuple(below) + equal(over(self.alpha, self.k), 0)

    def loss_legend(self, opaque: set[str]) -> list[Line]:
        return [Line(self.Y, " is 1 if example ", self.i, " is of class ", self.k, ", or else 0")]


class MultinomialNotation(MulticlassNotation):
    @property
    def data_term(self) -> sp.Expr:
        return self.weighted(sp.log(over(sp.exp(self.t), self.k)) - over(self.Y * self.t, self.k))

    @property
    def dual_term(self) -> sp.Expr:
        return -self.weighted(over(XLogX(self.Y - self.alpha / self.C), self.k))


class CrammerSingerNotation(MulticlassNotation):
    @property
    def data_term(self) -> sp.Expr:
        return self.weighted(Largest(self.t + 1 - self.Y, self.k) - over(self.Y * self.t, self.k))

    @property
    def dual_term(self) -> sp.Expr:
        return over(self.Y * self.alpha, *self.example)


class CoxNotation(JointNotation):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.event = sp.IndexedBase("delta", nonnegative=True)[self.i]
        self.R = sp.IndexedBase("R", nonnegative=True)[self.i, self.j]
        self.P = sp.IndexedBase("P", nonnegative=True)[self.i, self.j]

    @property
    def data_term(self) -> sp.Expr:
        at_risk = over(self.R * sp.exp(self.t.xreplace({self.i: self.j})), self.j)
        return self.weighted(self.event * (sp.log(at_risk) - self.t))

    def loss_legend(self, opaque: set[str]) -> list[Line]:
        i, j = self.i, self.j
        lines = [
            Line(self.event, " is 1 for an event, or else 0"),
            Line(
                self.R,
                " is the sample weight of ",
                j,
                " if it is at risk when ",
                i,
                " ends, or else 0",
            ),
        ]
        if "F*" not in opaque:
            return lines
        entropy = self.weighted(self.event * over(self.P * sp.log(self.P / self.R), j))
        own = (self.C * self.event).xreplace({i: j})
        (balance,) = equal(self.alpha.xreplace({i: j}), own - self.weighted(self.event * self.P))
        least = Line(
            -self.general_dual_term, " is the least ", entropy, " over the ", self.P.base.label,
            " whose rows are distributions with ", balance,
        )  # fmt: skip
        return [*lines, least]


_BUILT_IN = {
    Multinomial: MultinomialNotation,
    CrammerSinger: CrammerSingerNotation,
    Cox: CoxNotation,
}


def notation(problem: Problem) -> Notation:
    """The notation that suits the problem's loss."""
    if not isinstance(problem.loss, JointLoss):
        return Notation(problem)
    known = (kind for loss, kind in _BUILT_IN.items() if has_formula_of(problem.loss, loss))
    return next(known, JointNotation)(problem)


def joint_values(problem: Problem) -> dict[str, Array]:
    """The arrays that the symbols of its loss stand for."""
    y = problem.y
    if problem.loss.targets == "classes":
        costs = np.maximum(problem.costs[0], np.finfo(float).tiny)
        return {"Y": y[:, None] == np.arange(problem.shape[1]), "C": costs}
    if problem.loss.targets == "survival":
        at_risk = (y[:, 0] >= y[:, :1]) * problem.sample_weight
        return {"delta": y[:, 1], "R": np.maximum(at_risk, np.finfo(float).tiny)}
    return {}
