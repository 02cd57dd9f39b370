"""Choosing C and p by cross-validation along warm-started paths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing
from sklearn.utils.multiclass import check_classification_targets

from unimkl.arguments import number, row_weights
from unimkl.arrays import Array, Indices
from unimkl.estimators.base import BaseMKL
from unimkl.estimators.classifier import Classification, MKLClassifier
from unimkl.estimators.expansion import Expansion
from unimkl.estimators.regressor import MKLRegressor, Regression
from unimkl.estimators.targets import checked_targets
from unimkl.estimators.workers import spread
from unimkl.problem import Problem
from unimkl.solvers import solve_path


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
        Cs = _axis("Cs", self.Cs, 0, "()")
        ps = _axis("ps", self.ps, 1, "[]") if self.norm is None else [None]
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError("scoring must be one name or one scorer.")
        shared = {k: v for k, v in self.get_params(deep=False).items() if hasattr(self._plain, k)}
        rows = self._plain(**shared)._rows(X, reset=True)
        rows = X if hasattr(X, "iloc") else rows  # a scorer may want the frame
        labels = checked_targets(y, rows.shape[0])
        if is_classifier(self):
            check_classification_targets(labels)  # splitters and scorers know fewer kinds than fit
        weight = None if sample_weight is None else row_weights(sample_weight, len(labels))
        splitter = check_cv(self.cv, labels, classifier=is_classifier(self))
        if not (folds := list(splitter.split(rows, labels, groups))):
            raise ValueError("cv gives no folds.")
        search = _Search(self._plain, shared, self.scoring, Cs, ps, rows, labels, weight)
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
        return super().fit(X, y, sample_weight)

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
    y: Array
    weight: Array | None

    def scores(self, fold: tuple[Indices, Indices]) -> list[float]:
        model = self.estimator(**self.parameters)
        scorer = check_scoring(model, self.scoring)
        (X, y, weight), (X_test, y_test, test_weight) = map(self._part, fold)
        X, bank, statements = model._pose(X, y, weight)
        ps = None if self.ps == [None] else self.ps
        problems = (Problem(bank, **statement) for statement in statements)
        paths = [solve_path(each, Cs=self.Cs, ps=ps, **model._options()) for each in problems]
        own = next(iter(paths[0]))[1]  # the key of a norm that is not searched over
        grid = [[path[C, p or own] for path in paths] for C, p in product(self.Cs, self.ps)]

        expansion = Expansion(model._source, X, bank.scale, [s for point in grid for s in point])
        known = expansion(model._rows(X_test, reset=False))

        def outputs(point: int, Z: Any) -> Array:
            every = known if Z is X_test else expansion(model._rows(Z, reset=False))
            return model._restored(every.reshape(len(grid), -1, every.shape[1])[point])

        options = {} if test_weight is None else {"sample_weight": test_weight}
        scores = []
        for point, solutions in enumerate(grid):  # the scorer sees a model fitted at that point
            model._adopt(solutions)
            model._outputs = partial(outputs, point)  # type: ignore[method-assign, assignment]
            scores.append(float(scorer(model, X_test, y_test, **options)))
        return scores

    def _part(self, rows: Indices) -> list[Any]:
        return [a if a is None else _safe_indexing(a, rows) for a in (self.X, self.y, self.weight)]


def _axis(name: str, values: Any, low: float, ends: str) -> list[Any]:
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(f"{name} must be a list of numbers, not {values!r}.")
    return [number(f"each of {name}", value, low, np.inf, ends) for value in values]
