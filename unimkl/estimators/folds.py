"""Scoring a grid of C and p on one fold, along a warm-started path."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product, takewhile
from typing import NamedTuple, cast

import numpy as np
from sklearn.metrics import check_scoring

from unimkl.arrays import Array, Data, Indices
from unimkl.estimators.base import BaseMKL
from unimkl.estimators.batches import batch_of, held_out_path
from unimkl.estimators.posed import Posed
from unimkl.estimators.scoring import Scorer, checked_score, target_scores
from unimkl.estimators.targets import Coding
from unimkl.frames import take_rows
from unimkl.problem import Problem
from unimkl.runtime import seconds_left
from unimkl.runtime.bars import count_share
from unimkl.solution import Solution, Status
from unimkl.solvers.methods import Options, Resumable, continued, warn_if_short
from unimkl.solvers.path import walk

Fold = tuple[Indices, Indices]  # the training and the held-out rows, as splitters give them
Scores = list[float] | list[Array]  # for each point of a grid: one score, or one for each target


class Sample(NamedTuple):
    """The arguments of `fit`."""

    X: Data
    y: Data
    weight: Array | None

    def take(self, rows: Indices) -> "Sample":
        rows = np.asarray(rows)
        weight = None if self.weight is None else self.weight[rows]
        y = None if self.y is None else take_rows(self.y, rows)
        return Sample(take_rows(self.X, rows), y, weight)


@dataclass(frozen=True, eq=False)
class GridSearch:
    """All that a worker needs to score a fold. Without `ps`, the estimator's norm is kept."""

    estimator: BaseMKL
    scoring: str | Scorer | None
    Cs: list[float]
    ps: list[float] | None
    sample: Sample
    per_target: bool = False

    @property
    def grid(self) -> list[dict[str, float]]:
        if self.ps is None:
            return [{"C": C} for C in self.Cs]
        return [{"C": C, "p": p} for C, p in product(self.Cs, self.ps)]

    def solutions(
        self, problem: Problem, solve: Callable[[Problem, Resumable | None], Resumable]
    ) -> list[Solution]:
        """One for each point of the grid, in its order. They are found along a path."""
        path = walk(problem, self.Cs, self.ps, None, solve)
        _, fixed_norm = next(iter(path))  # the key of a norm that is not searched over
        return [path[point["C"], point.get("p", fixed_norm)] for point in self.grid]

    def scores(self, fold: Fold) -> Scores:
        """The held-out score of each point of the grid, or its score on each target."""
        training, held_out = map(self.sample.take, fold)
        posed = self.estimator._pose(*training)
        if self.per_target:
            score = partial(target_scores, self.estimator, self.scoring, posed.coding, *held_out)
            return [score(values) for values in self._decision_values(posed, held_out.X)]
        scorer = check_scoring(self.estimator, self.scoring)
        return [checked_score(scorer, model, *held_out) for model in self._models(posed)]

    def _models(self, posed: Posed) -> Iterator[BaseMKL]:
        solve = partial(solve_in_time, self.estimator._options(), 1 / len(posed.tasks))
        paths = [self.solutions(task.on(posed.bank), solve) for task in posed.tasks]
        for k, point in enumerate(self.grid):
            yield self._model(posed, [path[k] for path in paths]).set_params(**point)

    def _model(self, posed: Posed, solutions: list[Solution]) -> BaseMKL:
        model = copy.copy(self.estimator)
        model._record = posed.fitted(solutions)
        return model

    def _decision_values(self, posed: Posed, X: Data) -> Iterable[Array]:
        """At each point of the grid, with a column for each target."""
        options = self.estimator._options()
        if batch := batch_of(posed.bank, posed.tasks, options):
            expand = partial(self._expand, posed, X)
            order = _back_and_forth(self.grid)
            points = [self.grid[k] for k in order]
            path = held_out_path(batch, posed.tasks[0], points, options.tol, expand)
            found = list(takewhile(lambda f: f is not None, path))
            if len(found) == len(order):
                coding = posed.coding
                return [
                    coding.scaled(cast(Array, found[k]).T) + coding.origin
                    for k in np.argsort(order)
                ]
        values = (model._decision_values(X) for model in self._models(posed))
        return (each.reshape(len(each), -1) for each in values)

    def _expand(self, posed: Posed, X: Data, m: int, coef: Array) -> Array:
        """coef @ K_m between the training rows and X, as a model with those coefficients has it."""
        solution = Solution(  # it only predicts, so it needs no certificate
            alpha=coef.T,
            theta=np.eye(1, posed.bank.M, m)[0],
            intercept=np.zeros(len(coef)),
            primal=0,
            dual=0,
            gap=0,
            status=Status.OPTIMAL,
            history=(),
            method="",
        )
        model = self._model(replace(posed, coding=Coding(is_vector=False)), [solution])
        return model._decision_values(X).T


def _back_and_forth(grid: list[dict[str, float]]) -> list[int]:
    """An order in which each point follows a neighbour."""
    rows = {C: row for row, C in enumerate(sorted({point["C"] for point in grid}))}

    def place(k: int) -> tuple[int, float]:
        row = rows[grid[k]["C"]]
        p = grid[k].get("p", 0)
        return row, -p if row % 2 else p

    return sorted(range(len(grid)), key=place)


def solve_in_time(
    options: Options, share: float, problem: Problem, last: Resumable | None
) -> Resumable:
    """A grid point that was cut short would be scored unfairly, so it ends the search.

    The problem is this `share` of a fit.
    """
    outcome = continued(problem, options, last)
    solution = outcome.solution
    if solution.status == Status.TIME_LIMIT or seconds_left() <= 0:
        raise TimeoutError(
            "time_limit ran out during cross-validation, before there was a model. Raise it, or "
            "use a smaller grid or fewer folds."
        )
    warn_if_short(solution, options.tol)
    count_share(share)
    return outcome
