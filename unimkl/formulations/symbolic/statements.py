"""(P) and (D) as SymPy objects. They hold symbols and no kernel data, so any size is cheap."""

import sympy as sp

from unimkl.formulations.symbolic.display import Maximise, Minimise, Statement, equal
from unimkl.formulations.symbolic.joint import notation
from unimkl.formulations.symbolic.notation import Notation
from unimkl.problem import Problem


def primal(problem: Problem) -> Statement:
    """(P), with the attributes `objective`, `variables` and `constraints`."""
    return primal_in(notation(problem))


def dual(problem: Problem) -> Statement:
    """(D), with the attributes `objective`, `variables` and `constraints`."""
    return dual_in(notation(problem))


def primal_in(s: Notation) -> Statement:
    objective = s.regulariser + s.data_term
    variables = sp.Tuple(s.w, *(x for x in (s.b, s.beta) if x != 0 and s.unpenalised.has(x)))
    constraints = equal(s.t, s.output) + s.allowed + s.v_definition
    return Minimise(objective, variables, constraints, s.legend(sp.Tuple(objective, constraints)))


def dual_in(s: Notation) -> Statement:
    objective = s.dual_term - s.dual_regulariser
    constraints = s.balance + s.dual_domain + s.u_definition
    legend = s.legend(sp.Tuple(objective, constraints))
    return Maximise(objective, sp.Tuple(s.alpha), constraints, legend)
