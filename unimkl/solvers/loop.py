"""The loop that the fast solvers share, after Algorithm 1 of Kloft's thesis.

repeat
    K_θ ← Σ θ_m K_m
    α ← the inner solver's, on K_θ              see `accuracy` for how far it goes
    stop if the certificate accepts (α, θ)
    θ ← the weight step's, from the forms α'K_mα
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

from unimkl.certificate import judge
from unimkl.problem import Problem
from unimkl.runtime import solving
from unimkl.solution import Status
from unimkl.solvers.accuracy import inner_goal
from unimkl.solvers.inner import InnerSolver
from unimkl.solvers.method import Attempt, Method
from unimkl.solvers.moves import Move, Pruner, take_step
from unimkl.solvers.progress import Candidate, Log, Trend
from unimkl.solvers.reading import Reader
from unimkl.solvers.turns import solve_inner
from unimkl.solvers.weights.base import State, WeightStep
from unimkl.solvers.weights.domain import WeightDomain


@dataclass(frozen=True)
class Alternation(Method, Generic[State]):
    """A weight step, alternated with the first of the inner `solvers` that suits each K_theta."""

    step: WeightStep[State]
    solvers: Sequence[InnerSolver]
    interleaved: bool

    @property
    def name(self) -> str:
        return self.step.name

    @solving()
    def run(self, problem: Problem, attempt: Attempt, log: Log) -> Status:
        step = self.step
        tol = log.tol
        domain = WeightDomain.of(problem)
        move = Move(domain.start(attempt.theta), problem.fit.start(attempt.alpha))
        state = step.init(problem)
        reader = Reader(problem, tol, attempt.products)
        trend = Trend(problem.baseline)
        pruner = Pruner(domain, tol)
        turn = None

        for _ in range(attempt.steps):
            theta = move.theta
            start = reader.combine(move)

            error = min(trend.error, step.distance(state))
            goal = inner_goal(problem, theta, error, trend.setbacks, tol, self.interleaved)
            turn = solve_inner(self.solvers, problem.fit, reader.kernel, start, goal, turn)

            # If the forms can be foreseen, one read gives both the products and the next K_theta.
            may_step_early = self.interleaved and trend.falling and not step.needs_exact_forms
            forecast = reader.forecast(turn.result, may_step_early)
            early = None
            if forecast.step_now:
                early, state = take_step(step, state, domain, reader.iterate(turn.result, forecast))
            reading = reader.read(turn.result.alpha, early, forecast.last)

            beta = turn.result.beta
            certificate = judge(problem, reading.products, theta, beta)
            candidate = Candidate(turn.result.alpha, theta, beta, certificate, *reading)
            log.add(candidate)
            trend = trend.after(certificate)

            if certificate.error <= tol:
                sparser, pruner = pruner.without_fading_kernels(theta, reading.products)
                if sparser is None:
                    return Status.OPTIMAL
                move = Move(sparser)
            elif status := trend.reason_to_stop(reading.products):
                return status
            elif early is None:
                move, state = take_step(step, state, domain, reader.iterate(turn.result))
            else:
                move = early
        return Status.MAX_ITER
