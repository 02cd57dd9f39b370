"""Solutions over a grid of C and p, each started from a neighbour."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from unimkl.certificate import vanishes
from unimkl.norms import LpWeights
from unimkl.problem import Problem
from unimkl.solution import Solution
from unimkl.solvers.methods import Resumable, within
from unimkl.solvers.options import Options

_FREE_STEPS = 2  # more would overshoot, since alpha does not follow them
_REVIVED = 0.01  # of the largest weight: where a smaller one starts, as steps only multiply it


def solve_path(
    problem: Problem,
    *,
    Cs: Iterable[float] | None = None,
    ps: Iterable[float] | None = None,
    **options: Any,
) -> dict[tuple[float, float | None], Solution]:
    """Solve a problem over a grid of C and p, starting each point from a neighbour's solution.

    Args:
        problem: The problem whose C and norm are to vary.
        Cs: The values of C. By default there is only the problem's own.
        ps: The values of p, each of which stands for the norm `LpWeights(p)`. By default the
            problem keeps its own norm.
        **options: Any other arguments of `solve`, by name. `max_iter` and `time_limit` apply to
            each point on its own, and `warm_start` to the first.

    Returns:
        The solutions, keyed by (C, p). Without `ps`, p is that of the problem's norm, or None if
        that norm has none.
    """
    start = options.pop("warm_start", None)
    time_limit = options.pop("time_limit", None)
    inner = options.pop("inner", None)
    how = Options(**options)
    return walk(problem, Cs, ps, start, lambda at, last: within(time_limit, at, how, last, inner))


def walk(
    problem: Problem,
    Cs: Iterable[float] | None,
    ps: Iterable[float] | None,
    start: Solution | None,
    solve_from: Callable[[Problem, Resumable | None], Resumable],
) -> dict[tuple[float, float | None], Solution]:
    """`solve_path`, with any way of solving one point."""
    norms = {getattr(problem.norm, "p", None): problem.norm}
    if ps is not None:
        norms = {p: LpWeights(p) for p in sorted(ps, reverse=True)}
    Cs = [problem.C] if Cs is None else sorted(set(Cs))
    path: dict[tuple[float, float | None], Solution] = {}
    last = problem
    outcome = Resumable.of(start)
    # The grid is walked back and forth, so that each point follows a neighbour.
    for row, C in enumerate(Cs):
        for p in reversed(norms) if row % 2 else norms:
            current = problem.replace(C=C, norm=norms[p])
            if path and outcome is not None and outcome.memory is None:
                if C == last.C:
                    outcome = _reweighted(outcome, current)
                else:
                    outcome = Resumable(_rescaled(outcome.solution, last, current))
            outcome = solve_from(current, outcome)
            path[C, p] = outcome.solution
            last = current
    return path


def _rescaled(solution: Solution, old: Problem, new: Problem) -> Solution:
    """If most support vectors are at their bounds, they are likely to follow the bounds."""
    if not old.fit.has_tasks:
        return solution
    alpha = old.by_task(solution.alpha)
    bounded = (alpha != 0) & ((alpha == old.lower) | (alpha == old.upper))
    if 2 * bounded.sum() < np.count_nonzero(alpha):
        return solution
    alpha *= new.costs.max() / old.costs.max()
    alpha = np.where(bounded, np.where(alpha > 0, new.upper, new.lower), alpha)
    return replace(solution, alpha=alpha.T.reshape(solution.alpha.shape))


def _reweighted(outcome: Resumable, new: Problem) -> Resumable:
    """Block-coordinate steps under the new norm, at the old alpha. They read no kernel."""
    products = outcome.products
    if products is None or products.bank is not new.bank or vanishes(products):
        return outcome
    u = np.sqrt(np.maximum(products.forms, 0))
    theta = outcome.solution.theta
    theta = np.maximum(theta, _REVIVED * theta.max())
    for _ in range(_FREE_STEPS):
        theta = new.norm.update(theta, u)
    return outcome._replace(solution=replace(outcome.solution, theta=theta))
