"""Choosing C and p by cross-validation along warm-started paths."""

import copy
import inspect
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from traceback import format_exc
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.stats import rankdata
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils.multiclass import check_classification_targets

from unimkl.arguments import number, row_weights
from unimkl.arrays import Array, Data, Indices
from unimkl.estimators.base import BaseMKL
from unimkl.estimators.classifier import Classification, MKLClassifier
from unimkl.estimators.regressor import MKLRegressor, Regression
from unimkl.estimators.stack import KernelStack
from unimkl.estimators.targets import checked_targets
from unimkl.estimators.workers import spread
from unimkl.frames import take_rows
from unimkl.labels import aligned
from unimkl.problem import Problem
from unimkl.runtime import seconds_left
from unimkl.solution import Solution
from unimkl.solvers.methods import Options, run, warn_if_short
from unimkl.solvers.path import walk


@dataclass(repr=False, eq=False, kw_only=True)
class Selection(BaseMKL):
    """Scores a grid of C and p as `GridSearchCV` would, then fits all rows at the best point.

    Each fold builds one bank, from its training rows alone, and solves the grid along a path.

    Args:
        Cs, ps: The grid. If `norm` is given, `ps` is not used.
        cv, scoring: As in `GridSearchCV`, with one score. Sample weights weigh the scores too.

    Attributes:
        C_, p_, best_params_, best_score_: The first point with the best mean score.
        cv_results_: As in `GridSearchCV`, without its times.
    """

    Cs: Sequence[float] = (0.01, 0.1, 1.0, 10.0, 100.0)
    ps: Sequence[float] = (1.0, 4 / 3, 2.0, 4.0, np.inf)
    cv: Any = 5
    scoring: str | Callable[..., float] | None = None

    _plain: ClassVar[type[BaseMKL]]

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose C and p, and fit. `groups` goes to the splitter."""
        with self._time_limit():
            self._choose(X, y, sample_weight, groups)
            return self._fit(X, y, sample_weight)

    def _choose(self, X: Data, y: Data, weight: ArrayLike | None, groups: ArrayLike | None) -> None:
        self.__dict__.pop("_expansion", None)
        Cs = _axis("Cs", self.Cs, 0, "()")
        ps = _axis("ps", self.ps, 1, "[]") if self.norm is None else [None]
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError("scoring must be one name or one scorer.")
        shared = {k: v for k, v in self.get_params(deep=False).items() if hasattr(self._plain, k)}
        rows = self._plain(**shared)._rows(X, reset=True)
        if isinstance(rows, KernelStack):
            y, weight, groups = aligned(rows.labels, y=y, sample_weight=weight, groups=groups)
        labels = checked_targets(y, rows.shape[0])
        if isinstance(rows, KernelStack) or sparse.issparse(X) or not hasattr(X, "__getitem__"):
            X = rows  # otherwise a scorer gets the kind of X and y that was given
        y = y if isinstance(y, list) or hasattr(y, "iloc") else labels
        if is_classifier(self):
            check_classification_targets(labels)  # splitters and scorers know fewer kinds than fit
        weight = None if weight is None else row_weights(weight, len(labels))
        splitter = check_cv(self.cv, labels, classifier=is_classifier(self))
        if not (folds := list(splitter.split(rows, labels, groups))):
            raise ValueError("cv gives no folds.")
        search = _Search(self._plain, shared, self.scoring, Cs, ps, X, y, weight)
        scores = np.array(spread(_Search.scores, search, folds, self.n_jobs))

        mean = scores.mean(axis=0)
        if np.isnan(mean).all():
            raise ValueError("Every mean score is NaN: the score is undefined on some fold.")
        best = int(np.nanargmax(mean))
        grid = [{"C": C} if p is None else {"C": C, "p": p} for C, p in product(Cs, ps)]
        self.cv_results_ = {
            "params": grid,
            **{f"param_{name}": np.array([point[name] for point in grid]) for name in grid[0]},
            "mean_test_score": mean,
            "rank_test_score": rankdata(-np.nan_to_num(mean, nan=-np.inf), method="min"),
            "std_test_score": scores.std(axis=0),
            **{f"split{k}_test_score": fold for k, fold in enumerate(scores)},
        }
        self.best_params_, self.best_score_ = grid[best], float(mean[best])
        self.C_, self.p_ = grid[best]["C"], grid[best].get("p")

    @property
    def C(self) -> float | None:
        """The chosen C, under the plain estimator's name for it."""
        return self.C_

    @property
    def p(self) -> float | None:
        """The chosen p, under the plain estimator's name for it."""
        return self.p_


@dataclass(repr=False, eq=False)
class MKLClassifierCV(Selection, Classification):
    """`MKLClassifier` with C and p chosen by cross-validation. See `Selection`."""

    _plain = MKLClassifier


@dataclass(repr=False, eq=False)
class MKLRegressorCV(Selection, Regression):
    """`MKLRegressor` with C and p chosen by cross-validation. See `Selection`."""

    _plain = MKLRegressor


@dataclass(frozen=True, eq=False)
class _Search:
    """All that a worker needs to score a fold."""

    estimator: type[BaseMKL]
    parameters: dict[str, Any]
    scoring: Any
    Cs: list[Any]
    ps: list[Any]
    X: Any
    y: Data
    weight: Array | None

    def scores(self, fold: tuple[Indices, Indices]) -> list[float]:
        posed = self.estimator(**self.parameters)
        scorer = check_scoring(posed, self.scoring)
        (X, y, weight), held_out = map(self._part, fold)
        X, bank, statements = posed._pose(X, y, weight)
        ps = None if self.ps == [None] else self.ps
        solve = partial(_solve_in_time, posed._options())
        paths = [walk(Problem(bank, **task), self.Cs, ps, None, solve) for task in statements]
        own = next(iter(paths[0]))[1]  # the key of a norm that is not searched over
        scores = []
        for C, p in product(self.Cs, self.ps):
            model = copy.copy(posed).set_params(**{"C": C} if p is None else {"C": C, "p": p})
            model._adopt(X, [path[C, p or own] for path in paths])
            scores.append(_score(scorer, model, *held_out))
        return scores

    def _part(self, rows: Indices) -> list[Any]:
        return [
            a if a is None else take_rows(a, np.asarray(rows))
            for a in (self.X, self.y, self.weight)
        ]


def _solve_in_time(options: Options, problem: Problem, start: Solution | None) -> Solution:
    """A grid point that was cut short would be scored unfairly, so it ends the search."""
    solution = run(problem, options, start)
    if solution.status == "time_limit" or seconds_left() <= 0:
        raise TimeoutError(
            "time_limit ran out during cross-validation, before there was a model. Raise it, or "
            "use a smaller grid or fewer folds."
        )
    warn_if_short(solution, options.tol)
    return solution


def _score(scorer: Callable[..., float], model: BaseMKL, X: Data, y: Data, weight: Data) -> float:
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


def _axis(name: str, values: Any, low: float, ends: str) -> list[Any]:
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(f"{name} must be a list of numbers, not {values!r}.")
    return [number(f"each of {name}", value, low, np.inf, ends) for value in values]
