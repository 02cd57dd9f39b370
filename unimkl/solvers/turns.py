"""Handing the inner problem to a solver that suits it."""

from collections.abc import Sequence
from dataclasses import dataclass

from unimkl.banks import Operator
from unimkl.fits import DataFit
from unimkl.solvers.inner import Goal, InnerResult, InnerSolver, InnerStart


@dataclass(frozen=True)
class InnerTurn:
    """The solver that ran, and what it found."""

    solver: InnerSolver
    result: InnerResult


def solve_inner(
    solvers: Sequence[InnerSolver],
    fit: DataFit,
    kernel: Operator,
    start: InnerStart,
    goal: Goal,
    last: InnerTurn | None,
) -> InnerTurn:
    """The choice is made afresh for each kernel, since its rank falls as weights reach zero."""
    solver = next((solver for solver in solvers if solver.suits(fit, kernel)), None)
    if solver is None:
        names = " or ".join(type(solver).__name__ for solver in solvers)
        raise ValueError(f"{names} does not suit this loss and these kernels. Leave out inner=.")
    if last is not None and last.solver is solver:
        start = start._replace(memory=last.result.memory)
    return InnerTurn(solver, solver.solve(fit, kernel, start, goal))
