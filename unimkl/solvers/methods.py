"""`solve`: one entry point to every method."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from unimkl.arguments import number
from unimkl.arrays import Array
from unimkl.banks import Products
from unimkl.banks.repair import coefficients
from unimkl.certificate import confirm
from unimkl.definiteness import Definiteness
from unimkl.problem import Problem
from unimkl.runtime import Deadline, until
from unimkl.runtime.bars import showing
from unimkl.solution import Solution, Status, check_same_shape, public_offsets
from unimkl.solvers.choice import choose
from unimkl.solvers.inner import InnerSolver
from unimkl.solvers.method import Attempt, Method
from unimkl.solvers.options import Options
from unimkl.solvers.progress import Candidate, Log
from unimkl.solvers.weights import WeightStep

__all__ = ["Options", "run", "solve", "warn_if_short"]

_MAX_ITER = 10_000
_ADVICE = {
    Status.MAX_ITER: "Raise max_iter or tol, or try method='auto'.",
    Status.TIME_LIMIT: "Raise time_limit or tol, or continue with warm_start.",
    Status.INACCURATE: "Raise tol, normalise the kernels, bring C nearer 1, or try another method.",
    Status.INDEFINITE: "The kernels have too few digits for this C: lower C or use exact kernels.",
    Status.STALLED: "Rounding is probably the limit: raise tol, lower C or normalise the kernels.",
}
_NO_DIGIT = 0.5  # a gap at which the bounds agree in nothing
_FINAL = (Status.OPTIMAL, Status.TIME_LIMIT, Status.INDEFINITE)  # no other method would do better


class Resumable(NamedTuple):
    """A solution, and what can be reused at a neighbouring C or norm."""

    solution: Solution
    memory: object = None
    products: Products | None = None

    @classmethod
    def of(cls, solution: Solution | None) -> "Resumable | None":
        if solution is not None and not isinstance(solution, Solution):
            raise ValueError(f"warm_start must be a Solution, not a {type(solution).__name__}.")
        return None if solution is None else cls(solution)


def solve(
    problem: Problem,
    method: str | WeightStep = "auto",
    *,
    inner: InnerSolver | None = None,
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
        problem: The problem to solve.
        method: How to solve it. "auto" chooses, and turns to another method if the first falls
            short. The fast solvers are "block-coordinate", "newton", "cutting-plane" and, for
            linear kernels, "proximal-newton". The exact references, for small problems, are
            "cvxpy-primal" and "cvxpy-dual". The steps as published are "block-coordinate-plain"
            and "newton-diagonal", and "textbook" is plain NumPy. A `WeightStep` of your own is
            taken too.
        inner: An `InnerSolver` of your own, which finds alpha at fixed kernel weights in place of
            the one that suits the problem. It goes with "auto" or a weight step.
        tol: The relative duality gap to reach. The kernel weights must suit alpha to the same
            tolerance.
        interleaved: Whether to step the weights before the inner solver has converged. False gives
            the wrapper form, which solves for alpha in full before every step.
        backend: The cone solver of the references: "clarabel", "ecos" or "osqp".
        max_iter: The most weight steps, which is 10,000 by default. For a reference it is the most
            iterations of the cone solver.
        time_limit: The seconds after which the best model so far is returned.
        warm_start: A solution to start from, of a problem with as many examples, tasks and
            kernels. The references ignore it.
        verbose: Whether to show a progress bar with the current gap.

    Returns:
        The best model that was found, with its bounds. If its `status` is not "optimal", a
        `ConvergenceWarning` says what to try.

    Raises:
        ValueError: If an argument is invalid, if the method cannot take this problem, or if a
            kernel proves to be indefinite.
        TimeoutError: If the time runs out before there is any model.
    """
    options = Options(method, tol, interleaved, backend, max_iter, verbose)
    return within(time_limit, problem, options, Resumable.of(warm_start), inner).solution


def within(
    time_limit: float | None,
    problem: Problem,
    options: Options,
    last: Resumable | None,
    inner: InnerSolver | None = None,
) -> Resumable:
    """`continued`, with a time limit and a warning."""
    if not isinstance(problem, Problem):
        raise ValueError(f"solve takes a Problem(kernels, y), not a {type(problem).__name__}.")
    seconds = np.inf if time_limit is None else number("time_limit", time_limit, 0, np.inf)
    with until(Deadline.after(seconds)):
        outcome = continued(problem, options, last, inner)
    warn_if_short(outcome.solution, options.tol, stacklevel=4)
    return outcome


def run(
    problem: Problem,
    options: Options,
    warm_start: Solution | None = None,
    inner: InnerSolver | None = None,
) -> Solution:
    """`solve`, within the deadline that is in force, and without its warning."""
    return continued(problem, options, Resumable.of(warm_start), inner).solution


def continued(
    problem: Problem, options: Options, last: Resumable | None, inner: InnerSolver | None = None
) -> Resumable:
    """`run`, from where a solve on the same data ended."""
    problem = problem.current()
    stages = choose(options, problem.fit, problem.norm, problem.M, inner)
    stages = [stage for stage in stages if stage.method.suits(problem)]
    if not stages:
        raise ValueError(
            f"{options.method} needs a bank of features, such as kernel_bank makes of many Linear "
            "kernels, and a built-in loss of one prediction that suits them. Use method='auto'."
        )
    limit = options.max_iter or _MAX_ITER
    attempt = _first_attempt(problem, last, limit)
    log = Log(options.tol)
    with showing(options.verbose, stages[0].method.name):
        for method, most in stages:
            steps = min(attempt.steps, most or limit)
            status = _confirmed(method, problem, attempt._replace(steps=steps), log)
            if log.has_model:
                attempt = Attempt(log.best.alpha, log.best.theta, limit - len(log.history))
            if status in _FINAL or attempt.steps <= 0:
                break
    memory = log.best.memory if status == Status.OPTIMAL else None
    return Resumable(_solution(problem, log, method.name, status), memory, log.best.products)


def accepted(
    problem: Problem, options: Options, alpha: Array, theta: Array, beta: Array, method: str
) -> Solution:
    """A model that this method found elsewhere, if the certificate accepts it, or else a better."""
    log = Log(options.tol)
    certificate = confirm(problem, alpha, theta, beta)
    log.add(Candidate(alpha, theta, beta, certificate))
    solution = _solution(problem, log, method, Status.OPTIMAL)
    return solution if certificate.error <= options.tol else run(problem, options, solution)


def _confirmed(method: Method, problem: Problem, attempt: Attempt, log: Log) -> Status:
    """Run a method. Only the whole certificate can make the status "optimal".

    If the method was misled by products that it had updated many times, it gets one more try.
    """
    for _ in range(2):
        before = len(log.history)
        try:
            status = method.run(problem, attempt, log)
            if status == Status.TIME_LIMIT or not log.has_model:
                return status
            log.confirm(problem)
        except TimeoutError:
            if not log.has_model:
                raise
            return Status.TIME_LIMIT
        if log.best.certificate.definiteness == Definiteness.VIOLATED:
            return Status.INDEFINITE
        if log.best.certificate.error <= log.tol:
            return Status.OPTIMAL
        if status != Status.OPTIMAL:
            return status
        left = attempt.steps - (len(log.history) - before)
        attempt = Attempt(log.best.alpha, log.best.theta, left)
    return Status.INACCURATE


def warn_if_short(solution: Solution, tol: float, stacklevel: int = 3) -> None:
    if solution.status == Status.OPTIMAL:
        return
    shortfall = f"at a duality gap of {solution.gap:.2g}, above tol={tol:g}"
    if solution.gap <= tol:
        shortfall = f"before it could certify the kernel weights to tol={tol:g}"
    advice = _ADVICE[solution.status]
    if solution.covariate_coef is not None and solution.gap > _NO_DIGIT:
        advice += " Or the covariates alone fit y perfectly, which leaves nothing to learn."
    warnings.warn(
        f"{solution.method} stopped ({solution.status}) {shortfall}. {advice}",
        ConvergenceWarning,
        stacklevel=stacklevel,
    )


def _solution(problem: Problem, log: Log, method: str, status: Status) -> Solution:
    best = log.best
    alpha = best.alpha.T.reshape(problem.shape).copy()
    theta = best.theta.copy()
    alpha.flags.writeable = theta.flags.writeable = False
    intercept, covariate_coef = public_offsets(problem, best.beta)
    return Solution(
        alpha=alpha,
        theta=theta,
        intercept=intercept,
        primal=best.certificate.primal,
        dual=best.certificate.dual,
        gap=best.certificate.gap,
        status=status,
        history=tuple(log.history),
        method=method,
        definiteness=best.certificate.definiteness,
        coefficients=coefficients(problem.bank, alpha),
        labels=problem.bank.labels,
        covariate_coef=covariate_coef,
        approximated=best.certificate.approximated,
    )


def _first_attempt(problem: Problem, last: Resumable | None, steps: int) -> Attempt:
    if last is None:
        return Attempt(None, None, steps)
    solution = last.solution
    check_same_shape("warm_start", solution, problem)
    alpha = problem.by_task(solution.alpha)
    return Attempt(alpha, solution.theta, steps, last.memory, last.products)
