"""Scoring a grid of C and p on one fold, along a warm-started path."""

import copy
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from traceback import format_exc
from typing import NamedTuple

import numpy as np
from sklearn.metrics import check_scoring

from unimkl.arrays import Array, Data, Indices
from unimkl.estimators.base import BaseMKL
from unimkl.frames import take_rows
from unimkl.problem import Problem
from unimkl.runtime import seconds_left
from unimkl.solution import Status
from unimkl.solvers.methods import Options, Outcome, continued, warn_if_short
from unimkl.solvers.path import walk

Scorer = Callable[..., float]


class Sample(NamedTuple):
    """The arguments of `fit`."""

    X: Data
    y: Data
    weight: Array | None

    def take(self, rows: Indices) -> "Sample":
        rows = np.asarray(rows)
        weight = None if self.weight is None else self.weight[rows]
        return Sample(take_rows(self.X, rows), take_rows(self.y, rows), weight)


@dataclass(frozen=True, eq=False)
class GridSearch:
    """All that a worker needs to score a fold. Without `ps`, the estimator's norm is kept."""

    estimator: BaseMKL
    scoring: str | Scorer | None
    Cs: list[float]
    ps: list[float] | None
    sample: Sample

    @property
    def grid(self) -> list[dict[str, float]]:
        if self.ps is None:
            return [{"C": C} for C in self.Cs]
        return [{"C": C, "p": p} for C, p in product(self.Cs, self.ps)]

    def scores(self, fold: tuple[Indices, Indices]) -> list[float]:
        """The held-out score of each point of the grid."""
        scorer = check_scoring(self.estimator, self.scoring)
        training, held_out = map(self.sample.take, fold)
        posed = self.estimator._pose(*training)
        solve = partial(_solve_in_time, self.estimator._options())
        paths = [walk(task.on(posed.bank), self.Cs, self.ps, None, solve) for task in posed.tasks]
        _, fixed_norm = next(iter(paths[0]))  # the key of a norm that is not searched over
        scores = []
        for point in self.grid:
            model = copy.copy(self.estimator).set_params(**point)
            key = point["C"], point.get("p", fixed_norm)
            model._record = posed.fitted([path[key] for path in paths])
            scores.append(_score(scorer, model, *held_out))
        return scores


def _solve_in_time(options: Options, problem: Problem, last: Outcome | None) -> Outcome:
    """A grid point that was cut short would be scored unfairly, so it ends the search."""
    outcome = continued(problem, options, last)
    solution = outcome.solution
    if solution.status == Status.TIME_LIMIT or seconds_left() <= 0:
        raise TimeoutError(
            "time_limit ran out during cross-validation, before there was a model. Raise it, or "
            "use a smaller grid or fewer folds."
        )
    warn_if_short(solution, options.tol)
    return outcome


def _score(scorer: Scorer, model: BaseMKL, X: Data, y: Data, weight: Array | None) -> float:
    """As in `GridSearchCV`, a scorer that takes no weights or that fails gives a warning."""
    named = "sample_weight" in inspect.signature(scorer).parameters
    try:
        if weight is not None and (named or type(scorer).__module__.startswith("sklearn.")):
            try:
                return float(scorer(model, X, y, sample_weight=weight))
            except TypeError as error:  # from the metric inside a scorer of scikit-learn's
                if "sample_weight" not in str(error):
                    raise
        if weight is not None:
            warnings.warn(f"The scoring {scorer} does not support sample_weight.", stacklevel=2)
        return float(scorer(model, X, y))
    except (TimeoutError, Warning):
        raise
    except Exception:
        warnings.warn(f"Scoring failed, so this score is NaN:\n{format_exc()}", stacklevel=2)
        return np.nan
