"""`solve`: one entry point to every method."""

import contextlib
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from unimkl.arguments import flag, number, positive, whole
from unimkl.problem import Problem
from unimkl.runtime import serial_blas
from unimkl.solution import Solution
from unimkl.solvers.choice import REFERENCES, STEPS, choose
from unimkl.solvers.driver import Driver
from unimkl.solvers.progress import Log

_MAX_ITER = 10_000
_TURN = 200  # iterations that Newton gets under "auto" before the next method takes over
_ADVICE = {
    "max_iter": "Raise max_iter or tol, or try method='auto'.",
    "time_limit": "Raise time_limit or tol, or continue with warm_start.",
    "inaccurate": "Raise tol, normalise the kernels, bring C nearer 1, or try another method.",
    "indefinite": "The kernels have too few digits for this C: lower C or use exact kernels.",
    "stalled": "Rounding is probably the limit: raise tol, lower C or normalise the kernels.",
}


def solve(
    problem: Problem,
    method: str = "auto",
    *,
    tol: float = 1e-4,
    interleaved: bool = True,
    backend: str = "clarabel",
    max_iter: int | None = None,
    time_limit: float | None = None,
    warm_start: Solution | None = None,
    verbose: bool = False,
) -> Solution:
    """Solve `problem` to a certified relative duality gap of `tol`.

    Args:
        problem: What to solve.
        method: "auto", "block-coordinate", "newton", "cutting-plane", the exact references
            "cvxpy-primal" and "cvxpy-dual", or the published steps "block-coordinate-plain" and
            "newton-diagonal".
        tol: The gap to reach. Falling short raises a `ConvergenceWarning`.
        interleaved: Step the weights before SMO has converged. False gives the wrapper form.
        backend: The references' cone solver: "clarabel", "ecos" or "osqp".
        max_iter: The most weight steps (10,000 by default), or iterations of the cone solver.
        time_limit: Seconds after which the best model so far is returned.
        warm_start: The solution of a problem of the same shape, for the fast solvers.
        verbose: Show a progress bar with the current gap.
    """
    if not isinstance(problem, Problem):
        raise ValueError(f"solve takes a Problem(kernels, y), not a {type(problem).__name__}.")
    tol, max_iter = positive("tol", tol), None if max_iter is None else whole("max_iter", max_iter)
    seconds = np.inf if time_limit is None else number("time_limit", time_limit, 0, np.inf)
    plan = choose(method, backend, problem.loss, problem.norm, problem.M, problem.targets)
    interleaved, verbose = flag("interleaved", interleaved), flag("verbose", verbose)
    alpha, theta = _start(problem, warm_start)
    limit = max_iter or _MAX_ITER
    progress = tqdm(desc=plan[0], unit=" steps") if verbose else contextlib.nullcontext()
    with progress as bar:
        log = Log(tol, seconds, bar)
        for name in plan:
            left = limit - len(log.history)
            steps = min(left, _TURN) if (method, name) == ("auto", "newton") else left
            if name in REFERENCES:
                from unimkl.solvers.reference import run_reference

                stopped = run_reference(problem, name, log, backend, max_iter)
            else:
                with serial_blas():
                    step = STEPS[name](problem, tol)
                    stopped = Driver(step, log, interleaved, alpha, theta).run(steps)
            alpha, theta = log.best.alpha, log.best.theta
            spent = stopped in ("time_limit", "indefinite") or len(log.history) >= limit
            if log.best.certificate.gap <= tol or spent:
                break
    return _conclude(problem, log, name, stopped)


def _conclude(problem: Problem, log: Log, method: str, stopped: str) -> Solution:
    """Only the certificate can make the status "optimal"."""
    best, certificate = log.best, log.best.certificate
    status = "optimal" if certificate.gap <= log.tol else stopped
    if status != "optimal":
        warnings.warn(
            f"{method} stopped ({status}) at a duality gap of {certificate.gap:.2g}, "
            f"above tol={log.tol:g}. {_ADVICE[status]}",
            ConvergenceWarning,
            stacklevel=3,
        )
    alpha, theta = best.alpha.T.reshape(problem.y.shape).copy(), best.theta.copy()
    alpha.flags.writeable = theta.flags.writeable = False
    intercept = float(best.intercepts[0]) if problem.y.ndim == 1 else np.array(best.intercepts)
    bounds = certificate.primal, certificate.dual, certificate.gap
    return Solution(alpha, theta, intercept, *bounds, status, tuple(log.history), method)


def _start(problem: Problem, solution: Solution | None) -> tuple[Any, Any]:
    if solution is None:
        return None, None
    if (solution.alpha.shape, len(solution.theta)) != (problem.y.shape, problem.M):
        raise ValueError("warm_start solves a problem with other examples, tasks or kernels.")
    return problem.by_task(solution.alpha), solution.theta
