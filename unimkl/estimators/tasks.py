"""The problems that a fit consists of, and solving several of them within one time limit."""

import time
import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from joblib import effective_n_jobs
from sklearn.exceptions import ConvergenceWarning

from unimkl.arrays import Array
from unimkl.banks import Bank
from unimkl.estimators.workers import spread
from unimkl.fits import data_fit, observations
from unimkl.losses import JointLoss, Loss
from unimkl.norms import LpWeights, Regulariser
from unimkl.problem import Problem
from unimkl.runtime import check_time, deadline, seconds_left, until
from unimkl.solution import Solution, Status
from unimkl.solvers.choice import choose
from unimkl.solvers.methods import Options, run


@dataclass(frozen=True, eq=False)
class Setting:
    """A `Problem` without its kernels. Each has its own kernel weights."""

    loss: Loss | JointLoss
    norm: Regulariser
    sample_weight: Array
    y: Array | None = None
    C: float = 1.0
    fit_intercept: bool = True
    covariates: Array | None = None

    def on(self, bank: Bank) -> Problem:
        return Problem(bank, **vars(self))

    def at(self, point: dict[str, float]) -> "Setting":
        """With the C, and any p, of a point of a grid."""
        norm = LpWeights(point["p"]) if "p" in point else self.norm
        return replace(self, C=point["C"], norm=norm)

    def check(self, M: int, options: Options) -> None:
        """Raise what `solve` would for the norm, method or size, before any kernel is computed."""
        if isinstance(self.norm, Regulariser) and M:
            self.norm.check(M)
            sample = observations(
                self.loss, len(self.sample_weight), self.y, self.sample_weight, self.covariates
            )
            choose(options, data_fit(self.loss, sample, self.C, self.fit_intercept), self.norm, M)


class _Turn(NamedTuple):
    """One attempt at a task, which may use this `share` of the time that is left."""

    task: Setting
    share: float
    earlier: Solution | None = None


def solve_separately(
    bank: Bank, tasks: list[Setting], options: Options, n_jobs: int | None
) -> list[Solution]:
    """Each task first gets its share of any time limit. The unfinished then get the rest."""
    take_turns = partial(spread, _take_turn, (bank, options), n_jobs=n_jobs)
    workers = effective_n_jobs(n_jobs)
    solutions = take_turns(
        [_Turn(task, min(workers / (len(tasks) - k), 1)) for k, task in enumerate(tasks)]
    )
    unfinished = [k for k, solution in enumerate(solutions) if solution.status == Status.TIME_LIMIT]
    if unfinished and seconds_left() > 0:
        continued = take_turns([_Turn(tasks[k], 1.0, solutions[k]) for k in unfinished])
        for k, solution in zip(unfinished, continued, strict=True):
            solutions[k] = solution
    return solutions


def warn_if_any_short(solutions: list[Solution]) -> None:
    if short := [solution.gap for solution in solutions if solution.status != Status.OPTIMAL]:
        warnings.warn(
            f"{len(short)} of {len(solutions)} tasks stopped at a duality gap of up to "
            f"{max(short):.2g}. Raise tol, max_iter or time_limit.",
            ConvergenceWarning,
            stacklevel=4,
        )


def _take_turn(shared: tuple[Bank, Options], turn: _Turn) -> Solution:
    bank, options = shared
    if turn.earlier is not None and seconds_left() <= 0:
        return turn.earlier
    check_time()
    try:
        with until(deadline()._replace(stop=time.time() + turn.share * seconds_left())):
            return run(turn.task.on(bank), options, turn.earlier)
    except TimeoutError:
        if turn.earlier is None:
            raise
        return turn.earlier
