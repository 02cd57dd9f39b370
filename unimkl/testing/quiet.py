"""Solving for callers that judge the certificate themselves."""

import warnings

from sklearn.exceptions import ConvergenceWarning

from unimkl.problem import Problem
from unimkl.solution import Solution
from unimkl.solvers import solve


def solve_quietly(
    problem: Problem, method: str, tol: float, warm_start: Solution | None = None
) -> Solution:
    """`solve` without its warning, which a user's test run might turn into an error."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return solve(problem, method, tol=tol, warm_start=warm_start)
