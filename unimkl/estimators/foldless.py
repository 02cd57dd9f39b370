"""Scoring a grid of C and p without folds, by the predictions of `leave_one_out`."""

import copy
from dataclasses import dataclass, field, fields, replace

import numpy as np
from sklearn.metrics import check_scoring

from unimkl.arrays import TINY, Array, Data
from unimkl.estimators.fitted import Fitted
from unimkl.estimators.folds import GridSearch, Scores, solve_in_time
from unimkl.estimators.posed import Posed
from unimkl.estimators.scoring import checked_score, target_scores
from unimkl.problem import Problem
from unimkl.solution import Solution
from unimkl.solvers.methods import Options, Resumable
from unimkl.spans import check_suited, held_out, predictions

_SCORING_GAP = 3e-3  # a gap whose effect on the predictions is below that of the approximation
# A prediction that moves by `_LARGE_MOVE` deviations of the target is found again by refitting, for
# up to `_MOST_REFITTED` of the rows. These are shared among `_REFITS` fits, so each keeps 95%.
_LARGE_MOVE = 0.5
_MOST_REFITTED = 0.1
_REFITS = 2


@dataclass(frozen=True, eq=False)
class _HeldOut(Fitted):
    """A model that answers for each training row as if it had not seen it."""

    values: Array = field(kw_only=True)

    def predictions(self, rows: Data) -> Array:
        if rows.shape[0] != len(self.values):
            raise ValueError(
                "With cv='approximate-loo', a scorer can predict only the X it is given."
            )
        return self.values


def scores_without_folds(search: GridSearch, posed: Posed) -> Scores:
    """The score of each point of the grid, or its score on each target."""
    estimator = search.estimator
    options = estimator._options()
    options = replace(options, tol=max(options.tol, _SCORING_GAP))
    paths = [
        _path(search, task.on(posed.bank), options, 1 / len(posed.tasks)) for task in posed.tasks
    ]
    scorer = check_scoring(estimator, search.scoring)
    scores: list = []
    for k, point in enumerate(search.grid):
        solutions, values = zip(*(path[k] for path in paths), strict=True)
        fitted = posed.fitted(list(solutions))
        model = copy.copy(estimator).set_params(**point)
        known = {own.name: getattr(fitted, own.name) for own in fields(fitted)}
        model._record = record = _HeldOut(**known, values=np.column_stack(values))
        if search.per_target:
            decisions = record.decoded(record.values).reshape(posed.bank.n, -1)
            scores.append(
                target_scores(estimator, search.scoring, posed.coding, *search.sample, decisions)
            )
        else:
            scores.append(checked_score(scorer, model, *search.sample))
    return scores


def _path(
    search: GridSearch, problem: Problem, options: Options, share: float
) -> list[tuple[Solution, Array]]:
    """One task's solution and its held-out predictions, at each point of the grid."""
    check_suited(problem.fit, problem.norm, problem.M)
    values: dict[int, Array] = {}

    def solve(at: Problem, last: Resumable | None) -> Resumable:
        outcome = solve_in_time(options, share, at, last)
        found = held_out(at, outcome.solution, outcome.products, np.float32)
        if at.loss.targets == "real" and not at.fit.smooth:
            found = _with_refits(at, outcome, found, options)
        values[id(outcome.solution)] = found
        return outcome

    return [(solution, values[id(solution)]) for solution in search.solutions(problem, solve)]


def _with_refits(problem: Problem, outcome: Resumable, found: Array, options: Options) -> Array:
    """The predictions, with those that moved furthest replaced by truly held-out ones.

    Under a loss with kinks, a few first-order changes overshoot many times. That hardly matters to
    a class, but it would decide a squared error.
    """
    fitted = predictions(problem, outcome.solution, outcome.products)
    sizes = problem.targets.reshape(len(fitted), -1).std(axis=1, keepdims=True) + TINY
    moved = (np.abs(problem.by_task(found) - fitted) / sizes).max(axis=0)
    furthest = np.argsort(-moved)[: int(_MOST_REFITTED * problem.n)]
    furthest = furthest[moved[furthest] > _LARGE_MOVE]
    for rows in (furthest[k::_REFITS] for k in range(min(_REFITS, len(furthest)))):
        weight = problem.sample_weight.copy()
        weight[rows] = 0
        without = problem.replace(sample_weight=weight)
        again = solve_in_time(options, 0.0, without, outcome._replace(memory=None))
        f = predictions(without, again.solution, again.products)
        found[rows] = f.T.reshape(problem.shape)[rows]
    return found
