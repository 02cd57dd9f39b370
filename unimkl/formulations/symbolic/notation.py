"""The symbols of one problem, and its loss and norm written in them."""

from functools import cached_property
from itertools import pairwise
from typing import cast

import numpy as np
import sympy as sp

from unimkl.arrays import Array
from unimkl.formulations.symbolic import regularisers
from unimkl.formulations.symbolic.conjugation import NoClosedForm, conjugate, conjugate_for_labels
from unimkl.formulations.symbolic.display import Line
from unimkl.losses import Loss
from unimkl.ops.symbolic import NamedArray, exact, is_opaque, over
from unimkl.problem import Problem

# An end of the domain is a line in y if one with this many decimals fits it up to rounding.
_DECIMALS = 10
_ROUNDING = 1e-12
_NO_SLOPE = 1e-18
_SHOWN = 10  # entries of an array that the legend lists

Length = sp.Function("Length", nonnegative=True)  # ‖w‖, in a feature space
Inner = sp.Function("Inner", real=True)  # ⟨w, w'⟩
Feature = sp.Function("Feature")  # φ_m(x)


def equal(*sides: sp.Expr) -> sp.Tuple:
    """a = b = ..., as relations that SymPy leaves alone."""
    return sp.Tuple(*(sp.Eq(a, b, evaluate=False) for a, b in pairwise(sides)))


class Notation:
    """Indices count from 1: examples i and j, kernels m, and tasks k if y has columns."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.i, self.j = sp.Idx("i", (1, problem.n)), sp.Idx("j", (1, problem.n))
        self.m = sp.Idx("m", (1, problem.M))
        self.tasks = (sp.Idx("k", (1, problem.shape[1])),) if len(problem.shape) > 1 else ()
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
        self.s = sp.Idx("s", (1, 1 if problem.covariates is None else problem.covariates.shape[1]))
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
        return self.risk(sp.Function("l")(self.t, *self.targets))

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
        return _between(self._end("first", first), self.t, self._end("last", last))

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
        # A derived conjugate would not know of the ends of the loss's own domain.
        if not is_opaque(given) or loss.y_columns is not None or self.allowed:
            return given
        positive = sp.Symbol("y", positive=True)
        attempts = [(y, lambda: conjugate(loss(t, y), t, self.z).formula)]
        if self.labels:
            attempts.append((y, lambda: conjugate_for_labels(loss, self.z, y)))
        elif self.problem.targets.min() > 0:
            attempts.append((positive, lambda: conjugate(loss(t, positive), t, self.z).formula))
        for symbol, attempt in attempts:
            try:
                return attempt().xreplace({symbol: self.y})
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
        first, last = self._end("lo", low) * factor, self._end("hi", high) * factor
        first, last = (first, last) if factor == 1 else (last, first)
        return _between(first, x, last)

    def _end(self, name: str, values: Array) -> sp.Expr:
        """One end of the domain: a number, a multiple of y_i plus a number, or else a table."""
        y = self.problem.targets
        if (values == values.flat[0]).all():  # a slope that only tends to 0 is found as nearly 0
            return exact(float(values.flat[0]) if abs(values.flat[0]) > _NO_SLOPE else 0.0)
        if np.isfinite(values).all() and y.shape == values.shape:
            fit = np.round(np.polyfit(y.ravel(), values.ravel(), 1), _DECIMALS)
            if np.allclose(np.polyval(fit, y), values, rtol=_ROUNDING, atol=0):
                return exact(fit[0] * self.y + fit[1])
        table = NamedArray(name, values.T.reshape(self.problem.shape))
        return sp.IndexedBase(table, real=True)[self.example]

    def legend(self, formulas: sp.Basic) -> sp.Tuple:
        """Lines that say what the indices and the data in these formulas are."""
        problem, kinds = (
            self.problem,
            {"i": "examples", "m": "kernels", "g": "groups", "k": "tasks", "s": "covariates"},
        )
        uppers = {index.name: index.upper for index in formulas.atoms(sp.Idx)}
        ranges = [f"{i} = 1…{uppers[i]} ({kind})" for i, kind in kinds.items() if i in uppers]
        lines = [Line(", ".join(ranges))]
        if formulas.has(self.C):
            low, high = problem.costs.min(), problem.costs.max()
            unused = "; examples of cost 0 are left out" * int(low == 0)
            weighted = f" lies between {low:g} and {high:g}, by the sample weights{unused}"
            lines.append(
                Line(*equal(self.C, exact(low))) if self.uniform else Line(self.C, weighted)
            )
        for table in sorted(formulas.atoms(NamedArray), key=str):
            entries = ", ".join(f"{x:g}" for x in table.values.flat[:_SHOWN])
            what = _TABLES.get(table.name, f"{table.name}, an end of the domain of l*, is")
            more = ", …" if table.values.size > _SHOWN else ""
            lines.append(Line(f"{what} {entries}{more}"))
        opaque = {type(f).__name__ for f in formulas.atoms(sp.Function) if is_opaque(f)}
        if "l" in opaque:
            lines.append(Line(f"l is {problem.loss}"))
        if "l*" in opaque:
            lines.append(Line("l*(z, y) is the supremum over t of zt − l(t, y), found numerically"))
        lines += regularisers.legend(problem.norm, opaque, self.v, self.u, self.theta)
        return sp.Tuple(*lines)


_TABLES = {
    "d": "the weights d are",
    "group": "the kernels lie in the groups",
    "first": "the least predictions allowed are",
    "last": "the greatest predictions allowed are",
}


def _between(first: sp.Expr, x: sp.Expr, last: sp.Expr) -> sp.Tuple:
    """first ≤ x ≤ last, without the sides that are infinite."""
    pairs = [sp.Tuple(first, x), sp.Tuple(x, last)]
    return sp.Tuple(
        *(sp.Le(*pair, evaluate=False) for pair in pairs if not pair.has(sp.oo, -sp.oo))
    )


def _real(name: str) -> sp.IndexedBase:
    return sp.IndexedBase(name, real=True)
