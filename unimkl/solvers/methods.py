"""`solve`: one entry point to every method."""

import contextlib
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from unimkl.arguments import flag, number, positive, whole
from unimkl.banks.repair import coefficients
from unimkl.definiteness import Definiteness
from unimkl.problem import Problem
from unimkl.runtime import Deadline, solving, until
from unimkl.solution import Solution, Status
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
        time_limit: Seconds after which the best model so far is returned. If there is none yet,
            `TimeoutError` is raised.
        warm_start: The solution of a problem of the same shape, for the fast solvers.
        verbose: Show a progress bar with the current gap.
    """
    if not isinstance(problem, Problem):
        raise ValueError(f"solve takes a Problem(kernels, y), not a {type(problem).__name__}.")
    seconds = np.inf if time_limit is None else number("time_limit", time_limit, 0, np.inf)
    options = Options(method, tol, interleaved, backend, max_iter, verbose)
    with until(Deadline.after(seconds)):
        solution = run(problem, options, warm_start)
    warn_if_short(solution, options.tol)
    return solution


@dataclass
class Options:
    """The arguments of `solve` that say how, checked."""

    method: str
    tol: float
    interleaved: bool
    backend: str
    max_iter: int | None
    verbose: bool

    def __post_init__(self) -> None:
        self.tol = positive("tol", self.tol)
        self.max_iter = None if self.max_iter is None else whole("max_iter", self.max_iter)
        self.interleaved = flag("interleaved", self.interleaved)
        self.verbose = flag("verbose", self.verbose)


def run(problem: Problem, options: Options, warm_start: Solution | None = None) -> Solution:
    """`solve`, within the deadline that is in force, and without its warning."""
    problem = problem.current()
    method, tol = options.method, options.tol
    plan = choose(method, options.backend, problem.loss, problem.norm, problem.M, problem.targets)
    alpha, theta = _start(problem, warm_start)
    limit = options.max_iter or _MAX_ITER
    progress = tqdm(desc=plan[0], unit=" steps") if options.verbose else contextlib.nullcontext()
    with progress as bar:
        log, retried = Log(tol, bar), False
        while plan:
            name, left = plan[0], limit - len(log.history)
            steps = min(left, _TURN) if (method, name) == ("auto", "newton") else left
            try:
                if name in REFERENCES:
                    from unimkl.solvers.reference import run_reference

                    stopped = run_reference(problem, name, log, options.backend, options.max_iter)
                else:
                    with solving():
                        step = STEPS[name](problem, tol)
                        stopped = Driver(step, log, options.interleaved, alpha, theta).run(steps)
                if stopped != "time_limit":
                    log.confirm(problem)
            except TimeoutError:
                if not log.history:
                    raise
                stopped = "time_limit"
            alpha, theta = log.best.alpha, log.best.theta
            if log.best.certificate.definiteness == Definiteness.VIOLATED:
                stopped = "indefinite"
            spent = stopped in ("time_limit", "indefinite") or len(log.history) >= limit
            if log.best.error <= tol or spent:
                break
            if stopped == "optimal" and not retried:  # but not with fresh products
                retried = True
            else:
                plan = plan[1:]
    return _conclude(problem, log, name, stopped)


def warn_if_short(solution: Solution, tol: float) -> None:
    if solution.status == "optimal":
        return
    shortfall = f"at a duality gap of {solution.gap:.2g}, above tol={tol:g}"
    if solution.gap <= tol:
        shortfall = f"before it could certify the kernel weights to tol={tol:g}"
    warnings.warn(
        f"{solution.method} stopped ({solution.status}) {shortfall}. {_ADVICE[solution.status]}",
        ConvergenceWarning,
        stacklevel=3,
    )


def _conclude(problem: Problem, log: Log, method: str, stopped: str) -> Solution:
    """Only the whole certificate can make the status "optimal"."""
    best, certificate = log.best, log.best.certificate
    status = "inaccurate" if stopped == "optimal" else stopped
    if certificate.error <= log.tol and stopped != "time_limit":
        status = "optimal"
    alpha, theta = best.alpha.T.reshape(problem.y.shape).copy(), best.theta.copy()
    alpha.flags.writeable = theta.flags.writeable = False
    intercept = float(best.intercepts[0]) if problem.y.ndim == 1 else np.array(best.intercepts)
    bounds = certificate.primal, certificate.dual, certificate.gap
    kernels = certificate.definiteness, coefficients(problem.bank, alpha), problem.bank.labels
    return Solution(
        alpha, theta, intercept, *bounds, Status(status), tuple(log.history), method, *kernels
    )


def _start(problem: Problem, solution: Solution | None) -> tuple[Any, Any]:
    if solution is None:
        return None, None
    if (solution.alpha.shape, len(solution.theta)) != (problem.y.shape, problem.M):
        raise ValueError("warm_start solves a problem with other examples, tasks or kernels.")
    return problem.by_task(solution.alpha), solution.theta
