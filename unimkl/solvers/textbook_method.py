"""Running `textbook.py` as a method of `solve`."""

from dataclasses import dataclass

import numpy as np

from unimkl.certificate import judge
from unimkl.fits import DataFit, Task
from unimkl.norms import BlockLp, Regulariser
from unimkl.parameters import has_formula_of
from unimkl.problem import Problem
from unimkl.runtime import has_room, in_time, seconds_left
from unimkl.solution import Status
from unimkl.solvers import textbook
from unimkl.solvers.method import Attempt, Method
from unimkl.solvers.progress import Candidate, Log

_MEMORY = 8e9  # bytes for its own float64 copy of the kernels
_FEW_STEPS = 10  # of SMO between updates of the weights, at least
_EXAMPLES_PER_STEP = 10  # with more examples, there is one step for so many
_WRAPPER_STEPS = 100  # for each example
_SLOPE_TOLERANCE = 0.01  # of tol, in units of the slopes at the start


@dataclass(frozen=True)
class Textbook(Method):
    interleaved: bool

    @property
    def name(self) -> str:
        return "textbook"

    @staticmethod
    def check(fit: DataFit, norm: Regulariser, M: int) -> None:
        plain = has_formula_of(norm, BlockLp) and norm.weights is None and norm.q <= 2
        n = fit.shape[1]
        if not (plain and fit.tasks and fit.tasks[0].loss.quadratic):
            raise ValueError(
                "textbook needs LpWeights and a loss with a quadratic dual, such as the hinge, "
                "and no covariates: use method='auto'."
            )
        if not has_room(8 * M * n**2, _MEMORY):
            raise ValueError(
                f"textbook holds every kernel, which would need {8e-9 * M * n**2:,.1f} GB of "
                "memory. Use method='auto'."
            )

    def run(self, problem: Problem, attempt: Attempt, log: Log) -> Status:
        bank = problem.bank
        n = problem.n
        K = np.empty((problem.M, n, n))
        for m in in_time(range(problem.M)):
            K[m] = bank.gram(m)
        duals = [_dual(task) for task in problem.fit.tasks]
        alpha = problem.fit.start(attempt.alpha)
        slopes = max(np.ptp(dual.y) for dual in duals) or bank.sizes.max()
        steps = max(_FEW_STEPS, n // _EXAMPLES_PER_STEP) if self.interleaved else _WRAPPER_STEPS * n
        assert isinstance(problem.norm, BlockLp)
        tolerance = _SLOPE_TOLERANCE * log.tol * slopes
        products = None
        models = textbook.mkl(K, duals, alpha, problem.norm.p, attempt.steps, steps, tolerance)
        for alpha, theta, intercepts in models:
            products = bank.products(alpha, products)
            certificate = judge(problem, products, theta, intercepts[:, None])
            log.add(Candidate(alpha, theta, intercepts[:, None], certificate, products))
            if certificate.error <= log.tol:
                return Status.OPTIMAL
            if seconds_left() <= 0:
                return Status.TIME_LIMIT
        return Status.MAX_ITER


def _dual(task: Task) -> textbook.Dual:
    zero = np.zeros(len(task.y))
    first, second = task.loss.derivatives(zero, task.y)
    curvature = second * task.inverse_costs
    return textbook.Dual(
        zero + first, curvature, task.loss.kink, task.lower, task.upper, task.has_intercept
    )
