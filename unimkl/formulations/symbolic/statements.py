"""(P) and (D) as SymPy objects. They hold symbols and no kernel data, so any size is cheap."""

import sympy as sp

from unimkl.formulations.symbolic.display import Maximise, Minimise, Statement
from unimkl.formulations.symbolic.notation import Notation, equal
from unimkl.ops.symbolic import over
from unimkl.problem import Problem


def primal(problem: Problem) -> Statement:
    """(P), with the attributes `objective`, `variables` and `constraints`."""
    return primal_in(Notation(problem))


def dual(problem: Problem) -> Statement:
    """(D), with the attributes `objective`, `variables` and `constraints`."""
    return dual_in(Notation(problem))


def primal_in(s: Notation) -> Statement:
    objective = s.regulariser + s.risk(s.loss)
    variables = sp.Tuple(s.w, s.b) if s.problem.fit_intercept else sp.Tuple(s.w)
    constraints = equal(s.t, s.output) + s.v_definition
    return Minimise(objective, variables, constraints, s.legend(sp.Tuple(objective, constraints)))


def dual_in(s: Notation) -> Statement:
    objective = (over(s.gain, *s.example) if s.gain != 0 else 0) - s.dual_regulariser
    balance = equal(over(s.alpha, s.i), s.total) if s.problem.fit_intercept else sp.Tuple()
    constraints = balance + s.within_domain(s.alpha, -s.C) + s.u_definition
    legend = s.legend(sp.Tuple(objective, constraints))
    return Maximise(objective, sp.Tuple(s.alpha), constraints, legend)
