"""`solve`: one entry point to every method."""

import contextlib
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from unimkl.problem import Problem
from unimkl.runtime import serial_blas
from unimkl.solution import Solution
from unimkl.solvers.block_coordinate import Anderson, Plain
from unimkl.solvers.cutting_plane import CuttingPlane
from unimkl.solvers.driver import Driver
from unimkl.solvers.newton import Diagonal, Newton
from unimkl.solvers.progress import Log
from unimkl.solvers.step import BallStep, Step

_STEPS: dict[str, type[Step]] = {
    "block-coordinate": Anderson,
    "block-coordinate-plain": Plain,
    "newton": Newton,
    "newton-diagonal": Diagonal,
    "cutting-plane": CuttingPlane,
}
_REFERENCES = ("cvxpy-primal", "cvxpy-dual")
_MAX_ITER = 10_000
_TURN = 200  # iterations that Newton gets under "auto" before the next method takes over
_SMALL = 1e6  # kernel entries up to which "auto" can afford a reference as its last resort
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
    _check_limits(tol, max_iter, time_limit)
    plan = _plan(problem, method)
    alpha, theta = _start(problem, warm_start)
    limit = max_iter or _MAX_ITER
    progress = tqdm(desc=plan[0], unit=" steps") if verbose else contextlib.nullcontext()
    with progress as bar:
        log = Log(tol, time_limit, bar)
        for name in plan:
            left = limit - len(log.history)
            steps = min(left, _TURN) if (method, name) == ("auto", "newton") else left
            if name in _REFERENCES:
                from unimkl.solvers.reference import run_reference

                stopped = run_reference(problem, name, log, backend, max_iter)
            else:
                with serial_blas():
                    step = _STEPS[name](problem, tol)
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


def _plan(problem: Problem, method: str) -> list[str]:
    """The methods to run, each taking over if the one before it falls short."""
    if method not in ("auto", *_STEPS, *_REFERENCES):
        raise ValueError(
            f"method must be one of {('auto', *_STEPS, *_REFERENCES)}, not {method!r}."
        )
    if method in _REFERENCES:
        return [method]
    try:
        problem.loss.derivatives(np.zeros(problem.n), problem.targets[0])
    except NotImplementedError as reason:
        if method == "auto":
            return ["cvxpy-dual"]
        raise ValueError(f"{method} cannot take this loss. {reason}") from None
    ball = problem.norm.ball(problem.M) is not None
    if method == "auto":
        plan = ["newton"] * ball + ["block-coordinate"] + ["cutting-plane"] * ball
        return plan + ["cvxpy-dual"] * (problem.M * problem.n**2 <= _SMALL)
    if issubclass(_STEPS[method], BallStep) and not ball:
        raise ValueError(
            f"{method} needs kernel weights that fill an ℓp ball, as those of LpWeights do. For "
            f"{problem.norm} use method='block-coordinate'."
        )
    return [method]


def _check_limits(tol: float, max_iter: int | None, time_limit: float | None) -> None:
    if not 0 < tol < np.inf:
        raise ValueError(f"tol must be positive and finite, not {tol}.")
    if max_iter is not None and not (isinstance(max_iter, int | np.integer) and max_iter > 0):
        raise ValueError(f"max_iter must be a positive integer, not {max_iter}.")
    if time_limit is not None and not time_limit >= 0:
        raise ValueError(f"time_limit must be a number of seconds, not {time_limit}.")
