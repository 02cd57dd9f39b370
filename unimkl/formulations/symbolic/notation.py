"""The symbols of one problem, and its loss and norm written in them."""

from functools import cached_property, partial
from typing import cast

import numpy as np
import sympy as sp

from unimkl.arrays import Array
from unimkl.formulations.symbolic import regularisers
from unimkl.formulations.symbolic.conjugation import NoClosedForm, conjugate, conjugate_for_labels
from unimkl.formulations.symbolic.display import Line, at_most, equal
from unimkl.formulations.symbolic.signs import Feature, Inner, Length, Range, Supremum
from unimkl.formulations.symbolic.tables import tables
from unimkl.losses import Loss
from unimkl.ops.symbolic import Index, NamedArray, exact, is_opaque, over
from unimkl.problem import Problem

# An end of the domain is a line in y if one with this many decimals fits it up to rounding.
_DECIMALS = 10
_ROUNDING = 1e-12
_NO_SLOPE = 1e-18  # a slope that only tends to 0 is found as less than this
_INDICES = {
    "i": "examples",
    "m": "kernels",
    "g": "groups",
    "r": "ranks",
    "k": "tasks",
    "s": "covariates",
}

general_loss, general_conjugate = sp.Function("l"), sp.Function("l*")


class Notation:
    """Indices count from 1: examples i and j, kernels m, and tasks k if y has columns."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.i, self.j = Index("i", (1, problem.n)), Index("j", (1, problem.n))
        self.m = Index("m", (1, problem.M))
        self.tasks = (Index("k", (1, problem.shape[1])),) if len(problem.shape) > 1 else ()
        self.example = (self.i, *self.tasks)
        self.t, self.y, self.alpha = (_real(name)[self.example] for name in ("t", "y", "alpha"))
        self.v, self.u, self.theta = (
            sp.IndexedBase(name, nonnegative=True)[self.m] for name in ("v", "u", "theta")
        )
        self.w = sp.IndexedBase("w")[self.m, *self.tasks]
        self.feature = Feature(self.m, sp.IndexedBase("x")[self.i])
        self.b: sp.Expr = sp.S.Zero
        if problem.fit.has_intercept:
            self.b = _real("b")[self.tasks] if self.tasks else sp.Symbol("b", real=True)
        self.uniform = np.ptp(problem.costs) == 0
        self.C = sp.Symbol("C", positive=True)
        if not self.uniform:
            self.C = sp.IndexedBase("C", positive=True)[self.example]
        self.z = sp.Symbol("z", real=True)
        self.total = exact(problem.loss.total)
        self.labels = bool((np.abs(problem.y) == 1).all()) and problem.y.shape == problem.shape
        if problem.y.shape != problem.shape:
            self.y = sp.Tuple(*(_real("y")[self.i, k + 1] for k in range(problem.y[0].size)))
        # The covariates are indexed by s. Without them, their term in f is 0.
        self.s = Index("s", (1, 1 if problem.covariates is None else problem.covariates.shape[1]))
        self.Z = _real("Z")[self.i, self.s]
        self.beta = _real("beta")[self.s, *self.tasks]
        self.unpenalised = self.b
        if problem.covariates is not None:
            self.unpenalised += over(self.Z * self.beta, self.s)

    @property
    def data_term(self) -> sp.Expr:
        """The terms of (P) beside the regulariser."""
        return self.risk(self.loss)

    @property
    def general_data_term(self) -> sp.Expr:
        """The same, for any loss."""
        return self.risk(general_loss(self.t, *self.targets))

    @property
    def dual_term(self) -> sp.Expr:
        """The loss's share of (D)."""
        return over(self.gain, *self.example) if self.gain != 0 else sp.S.Zero

    @property
    def dual_domain(self) -> sp.Tuple:
        """Where that share is finite."""
        return self.within_domain(self.alpha, -self.C)

    @cached_property
    def allowed(self) -> sp.Tuple:
        """The inequalities that keep a prediction where the loss is finite."""
        loss, y = cast(Loss, self.problem.loss), self.problem.targets
        if loss.states_derivatives or loss.why_no_derivatives(y[0]):
            return sp.Tuple()
        first, last = np.swapaxes([loss.curve(own).ends for own in y], 0, 1)
        return at_most(self._end("first", first), self.t, self._end("last", last))

    @property
    def targets(self) -> sp.Tuple:
        """The numbers that an example's target consists of."""
        return self.y if isinstance(self.y, sp.Tuple) else sp.Tuple(self.y)

    @property
    def balance(self) -> sp.Tuple:
        """The equalities of (D), one for each unpenalised coefficient."""
        equalities = sp.Tuple()
        if self.b != 0:
            equalities += equal(over(self.alpha, self.i), self.total)
        if self.problem.covariates is not None:
            equalities += equal(over(self.Z * self.alpha, self.i), 0)
        return equalities

    @cached_property
    def loss(self) -> sp.Expr:
        """l(t_i, y_i)."""
        return exact(self.problem.loss(self.t, self.y))

    @cached_property
    def conjugate(self) -> sp.Expr:
        """l*(z, y_i): the loss's own formula, or else one derived here, or else just the name."""
        loss = cast(Loss, self.problem.loss)
        (t, y) = sp.symbols("t y", real=True)
        given = exact(loss.conjugate(self.z, self.y))
        ends = self.allowed.xreplace({self.t: t})
        if not is_opaque(given) or loss.y_columns is not None or ends.has(sp.Indexed):
            return given

        def derived(y: sp.Symbol) -> sp.Expr:
            confined = sp.Piecewise((loss(t, y), sp.And(*ends)), (sp.oo, True))
            return conjugate(confined, t, self.z).formula

        positive = sp.Symbol("y", positive=True)
        attempts = [(y, derived)]
        if self.labels and not ends:
            attempts.append((y, partial(conjugate_for_labels, loss, self.z)))
        elif self.problem.targets.min() > 0:
            attempts.append((positive, derived))
        for symbol, attempt in attempts:
            try:
                return attempt(symbol).xreplace({symbol: self.y})
            except NoClosedForm:
                continue
        return given

    @cached_property
    def gain(self) -> sp.Expr:
        """−C l*(−α_i/C, y_i), an example's share of (D)."""

        def scaled(x: sp.Expr) -> sp.Expr:
            if isinstance(x, sp.Piecewise):
                return sp.Piecewise(*((scaled(value), case) for value, case in x.args))
            return sp.Add(*(-self.C * term for term in sp.Add.make_args(x)))

        return scaled(self.conjugate.xreplace({self.z: -self.alpha / self.C}))

    @cached_property
    def regulariser(self) -> sp.Expr:
        """Ω(v)."""
        return exact(self.problem.norm.symbolic_omega(self.v))

    @cached_property
    def dual_regulariser(self) -> sp.Expr:
        """Ω*(u)."""
        return exact(self.problem.norm.symbolic_omega_star(self.u))

    @property
    def output(self) -> sp.Expr:
        """f(x_i)."""
        return over(Inner(self.w, self.feature), self.m) + self.unpenalised

    @property
    def v_definition(self) -> sp.Tuple:
        length = Length(self.w)
        return equal(self.v, sp.sqrt(over(length**2, *self.tasks)) if self.tasks else length)

    @property
    def u_definition(self) -> sp.Tuple:
        other = self.alpha.xreplace({self.i: self.j})
        K = _real("K")[self.m, self.i, self.j]
        return equal(self.u, sp.sqrt(over(self.alpha * other * K, self.j, *self.example)))

    def risk(self, loss: sp.Expr) -> sp.Expr:
        """The terms of (P) beside the regulariser."""
        outside = self.C if self.uniform else 1
        offset = over(self.b, *self.tasks) * self.total
        return outside * over(self.C / outside * loss, *self.example) + offset

    def within_domain(self, x: sp.Expr, factor: sp.Expr) -> sp.Tuple:
        """The inequalities that say x/factor is in the domain of l*; factor is 1 or −C."""
        y = self.problem.targets
        (low, high) = self.problem.domain
        if self.labels and not ((low == low.flat[0]) & (high == high.flat[0])).all():
            ends = np.sort([y * low, y * high], axis=0)
            if (ends == ends[:, :1, :1]).all():  # as for any loss of the margin yt
                x = self.y * x
                (low, high) = ends
        first, last = (sp.expand(self._end(*end) * factor) for end in [("lo", low), ("hi", high)])
        first, last = (first, last) if factor == 1 else (last, first)
        return at_most(first, x, last)

    def _end(self, name: str, values: Array) -> sp.Expr:
        """One end of the domain: a number, a line in one of the targets, or else a table."""
        values = np.where(np.abs(values) > _NO_SLOPE, values, 0.0)
        if (values == values.flat[0]).all():
            return exact(float(values.flat[0]))
        columns = self.problem.targets.reshape(values.size, -1).T
        for symbol, y in zip(self.targets, columns, strict=True):
            if np.isfinite(values).all() and np.ptp(y) > 0:
                line = np.round(np.polyfit(y, values.ravel(), 1), _DECIMALS)
                if np.allclose(np.polyval(line, y), values.ravel(), rtol=_ROUNDING, atol=0):
                    return exact(line[0] * symbol + line[1])
        table = NamedArray(name, values.T.reshape(self.problem.shape))
        return sp.IndexedBase(table, real=True)[self.example]

    def legend(self, formulas: sp.Basic) -> sp.Tuple:
        """Lines that say what the indices, the functions and the data in these formulas are."""
        opaque = {type(f).__name__ for f in formulas.atoms(sp.Function) if is_opaque(f)}
        lines = [
            *self.loss_legend(opaque),
            *regularisers.legend(self.problem.norm, opaque, self.v, self.u, self.theta),
        ]
        costs = [self._costs()] if formulas.has(self.C) or opaque & {"F", "F*"} else []
        return sp.Tuple(_ranges(formulas), *costs, *lines, *tables(sp.Tuple(formulas, *lines)))

    def loss_legend(self, opaque: set[str]) -> list[Line]:
        """Lines that explain those functions of the loss that are among the `opaque` names."""
        t = sp.Symbol("t")
        loss, lines = general_loss(t, *self.targets), []
        if opaque & {"l", "l*"}:
            lines.append(self._loss_definition(t))
        if "l*" in opaque:
            (definition,) = equal(
                general_conjugate(self.z, *self.targets), Supremum(self.z * t - loss, t)
            )
            lines.append(Line(definition, ", which is found numerically"))
        return lines

    def _loss_definition(self, t: sp.Symbol) -> Line:
        name = general_loss(t, *self.targets)
        if not is_opaque(self.loss):
            return Line(*equal(name, self.loss.xreplace({self.t: t})))
        from unimkl.formulations.symbolic.transcription import Transcriber

        loss = cast(Loss, self.problem.loss)
        y = self.problem.targets.reshape(-1, *loss.target_shape)
        expression, predictions = loss.in_cvxpy(y)
        formula = Transcriber(predictions, t, (NamedArray("y", y),))(expression)
        return Line(
            "the losses ", general_loss(self.t, *self.targets), " are the entries of ", formula
        )

    def _costs(self) -> Line:
        low, high = self.problem.costs.min(), self.problem.costs.max()
        if self.uniform:
            return Line(*equal(self.C, exact(low)))
        unused = "; examples of cost 0 are left out" if low == 0 else ""
        return Line(self.C, f" lies between {low:g} and {high:g}, by the sample weights{unused}")


def _ranges(formulas: sp.Basic) -> Line:
    indices = {index.name: index for index in formulas.atoms(sp.Idx)}
    parts: list[sp.Basic | str] = []
    for name, kind in _INDICES.items():
        if name in indices:
            parts += [", ", *equal(indices[name], Range(1, indices[name].upper)), f" ({kind})"]
    return Line(*parts[1:])


def _real(name: str) -> sp.IndexedBase:
    return sp.IndexedBase(name, real=True)
