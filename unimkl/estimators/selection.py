"""Choosing C and p by cross-validation along warm-started paths."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils.multiclass import check_classification_targets

from unimkl.arguments import flag, number, row_weights
from unimkl.arrays import Array, Data
from unimkl.estimators.base import BaseMKL
from unimkl.estimators.classifier import Classification, MKLClassifier
from unimkl.estimators.fitted import GridScores
from unimkl.estimators.foldless import scores_without_folds
from unimkl.estimators.folds import Fold, GridSearch, Sample, Scores
from unimkl.estimators.posed import Posed
from unimkl.estimators.regressor import MKLRegressor, Regression
from unimkl.estimators.scoring import Scorer
from unimkl.estimators.stack import KernelStack, in_order_of
from unimkl.estimators.targets import checked_targets
from unimkl.estimators.workers import as_they_come
from unimkl.frames import is_lazy
from unimkl.runtime.bars import count_fits, showing


@dataclass(repr=False, eq=False, kw_only=True)
class Selection(BaseMKL):
    """Scores a grid of C and p as `GridSearchCV` would, then fits all rows at the best point.

    Each fold builds one bank, from its training rows alone, and solves the grid along a path. The
    two public subclasses describe the parameters.
    """

    Cs: Sequence[float] = (0.01, 0.1, 1.0, 10.0, 100.0)
    ps: Sequence[float] = (1.0, 4 / 3, 2.0, 4.0, np.inf)
    cv: int | str | BaseCrossValidator | Iterable[Fold] | None = 5
    scoring: str | Scorer | None = None
    per_target: bool = False

    _plain: ClassVar[type[BaseMKL]]

    def fit(
        self,
        X: Data,
        y: Data = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose C and p by cross-validation, and fit all the rows with them.

        Args:
            X: The training rows, as an array, a sparse matrix, a data frame, or a list of whatever
                the kernels read. With `kernels="precomputed"`, it is the M square kernel matrices.
            y: The targets, in the form that the estimator's own description gives.
            sample_weight: A weight for each row, which counts as that many copies of the row. By
                default all are 1.
            groups: A group for each row, for a splitter such as `GroupKFold`.

        Returns:
            The estimator itself.

        Raises:
            ValueError: If a parameter or the data are invalid.
            TimeoutError: If `time_limit` runs out before there is a model.
        """
        with self._time_limit():
            self._forget()
            search, folds = self._search_of(X, y, sample_weight, groups)
            fits = max(len(folds), 1) * len(search.grid) + 1
            with showing(self._options().verbose, "cross-validation", fits):
                if folds:
                    scores = _checked(search, _on_folds(search, folds, self.n_jobs))
                posed = search.estimator._pose(X, y, sample_weight)
                if not folds:
                    scores = _checked(search, [scores_without_folds(search, posed)])
                fitted = search.estimator._solve(_at_best(posed, scores))
                count_fits(fits)
            self._record = replace(fitted, search=scores)
        return self

    def _pose(self, X: Data, y: Data, sample_weight: ArrayLike | None) -> Posed:
        return _at_best(self._plain_estimator()._pose(X, y, sample_weight), self._search)

    def _plain_estimator(self) -> BaseMKL:
        """The estimator that does not search, with the parameters that it shares with this one."""
        parameters = self.get_params(deep=False).items()
        return self._plain(**{k: v for k, v in parameters if hasattr(self._plain, k)})

    def _search_of(
        self, X: Data, y: Data, weight: Data, groups: Data
    ) -> tuple[GridSearch, list[Fold]]:
        if is_lazy(X):
            raise ValueError(
                "Cross-validation needs X in memory or memory-mapped. Tune on a sample of a Dask "
                "collection, and fit all of it with the plain estimator."
            )
        self._recipe().check_size(X)
        Cs = _axis("Cs", self.Cs, 0, "()")
        ps = _axis("ps", self.ps, 1, "[]") if self.norm is None else None
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError("scoring must be one name or one scorer.")
        if flag("per_target", self.per_target) and getattr(self, "joint", True):
            raise ValueError(
                "per_target=True gives each target its own C, so they cannot share one problem. "
                "Pass joint=False too."
            )
        sample, folds = self._split(X, y, weight, groups)
        quiet = self._plain_estimator().set_params(verbose=False)
        return GridSearch(quiet, self.scoring, Cs, ps, sample, bool(self.per_target)), folds

    def _split(self, X: Data, y: Data, weight: Data, groups: Data) -> tuple[Sample, list[Fold]]:
        """The checked data, and the training and held-out rows of each fold, if there are folds."""
        if isinstance(self.cv, str):
            _check_foldless(self.cv, groups)
        rows, _ = self._recipe().checked_rows(X)
        labelled = rows if self._precomputed else X
        y, weight, groups = in_order_of(labelled, y=y, sample_weight=weight, groups=groups)
        labels = checked_targets(y, rows.shape[0])
        if isinstance(rows, KernelStack) or sparse.issparse(X) or not hasattr(X, "__getitem__"):
            X = rows  # otherwise a scorer gets the kind of X and y that was given
        y = y if isinstance(y, list) or hasattr(y, "iloc") else labels
        if is_classifier(self):
            check_classification_targets(labels)  # splitters and scorers know fewer kinds than fit
        weight = None if weight is None else row_weights(weight, len(labels))
        if isinstance(self.cv, str):
            if len(labels) < 2:
                raise ValueError("Leaving one row out needs more than one sample.")
            return Sample(X, y, weight), []
        splitter = check_cv(self.cv, labels, classifier=is_classifier(self))
        if not (folds := list(splitter.split(rows, labels, groups))):
            raise ValueError("cv gives no folds.")
        return Sample(X, y, weight), folds

    @property
    def _search(self) -> GridScores:
        search = self._fitted.search
        assert search is not None
        return search

    @property
    def cv_results_(self) -> dict[str, Array | list[dict[str, float]]]:
        return self._search.results

    @property
    def best_params_(self) -> dict[str, float | Array]:
        return {
            name: _float_if_scalar(value) for name, value in self._search.best_parameters.items()
        }

    @property
    def best_score_(self) -> float | Array:
        return _float_if_scalar(np.nanmax(self._search.scores.mean(axis=0), axis=0))

    @property
    def C_(self) -> float | Array:
        return self.best_params_["C"]

    @property
    def p_(self) -> float | Array | None:
        return self.best_params_.get("p")

    @property
    def C(self) -> float | Array:
        """The chosen C, under the plain estimator's name for it."""
        return self.C_

    @property
    def p(self) -> float | Array | None:
        """The chosen p, under the plain estimator's name for it."""
        return self.p_


@dataclass(repr=False, eq=False)
class MKLClassifierCV(Selection, Classification):
    """An `MKLClassifier` that chooses C and p by cross-validation.

    Each fold builds its kernels once, and starts each point of the grid from the solution of a
    neighbour. All the rows are then fitted at the best point. See `BaseMKL` for the parameters,
    attributes and methods that all the estimators share.

    Args:
        Cs: The values of C to try.
        ps: The values of p to try with each C. They are not used if `norm` is given.
        cv: A number of folds, a splitter or a list of splits, as in `GridSearchCV`.
            "approximate-loo" needs no folds, and instead scores the predictions of `leave_one_out`.
        scoring: The name of one scikit-learn score, or one scorer. The default is accuracy. Sample
            weights apply to the scores too.
        per_target: Whether each class or label gets its own C and p, chosen by its own score. This
            needs `joint=False`, and a scorer is then given one at a time.
        loss: It means the same as in `MKLClassifier`.
        class_weight: It means the same as in `MKLClassifier`.
        joint: It means the same as in `MKLClassifier`.
        fit_intercept: It means the same as in `MKLClassifier`.

    Attributes:
        C_: The C of the first grid point with the best mean score. With `per_target`, this and the
            next three have an entry for each class or label.
        p_: The p of that point, or None if `norm` is given.
        best_params_: Those values, in a dict by name.
        best_score_: Their mean held-out score.
        cv_results_: The scores of the whole grid, as in `GridSearchCV` but without its times.
    """

    _: KW_ONLY
    # With many classes, the logistic loss fits best near C = 100, so the grid goes beyond that.
    Cs: Sequence[float] = (0.1, 1.0, 10.0, 100.0, 1000.0)

    _plain = MKLClassifier


@dataclass(repr=False, eq=False)
class MKLRegressorCV(Selection, Regression):
    """An `MKLRegressor` that chooses C and p by cross-validation.

    Each fold builds its kernels once, and starts each point of the grid from the solution of a
    neighbour. All the rows are then fitted at the best point. See `BaseMKL` for the parameters,
    attributes and methods that all the estimators share.

    Args:
        Cs: The values of C to try.
        ps: The values of p to try with each C. They are not used if `norm` is given.
        cv: A number of folds, a splitter or a list of splits, as in `GridSearchCV`.
            "approximate-loo" needs no folds, and instead scores the predictions of `leave_one_out`.
        scoring: The name of one scikit-learn score, or one scorer. The default is R². Sample
            weights apply to the scores too.
        per_target: Whether each target gets its own C and p, chosen by its own score. This needs
            `joint=False`, and a scorer is then given one at a time.
        loss: It means the same as in `MKLRegressor`.
        scale_target: It means the same as in `MKLRegressor`.
        joint: It means the same as in `MKLRegressor`.
        fit_intercept: It means the same as in `MKLRegressor`.

    Attributes:
        C_: The C of the first grid point with the best mean score. With `per_target`, this and the
            next three have an entry for each target.
        p_: The p of that point, or None if `norm` is given.
        best_params_: Those values, in a dict by name.
        best_score_: Their mean held-out score.
        cv_results_: The scores of the whole grid, as in `GridSearchCV` but without its times.
    """

    _plain = MKLRegressor


def _check_foldless(cv: str, groups: Data) -> None:
    if cv != "approximate-loo":
        raise ValueError(
            f"cv must be a number of folds, a splitter or 'approximate-loo', not {cv!r}."
        )
    if groups is not None:
        raise ValueError(
            "cv='approximate-loo' leaves out one row at a time, so it cannot keep groups together. "
            "Use a splitter such as GroupKFold."
        )


def _on_folds(search: GridSearch, folds: list[Fold], n_jobs: int | None) -> list[Scores]:
    each = []
    for found in as_they_come(GridSearch.scores, search, folds, n_jobs):
        each.append(found)
        count_fits(len(each) * len(search.grid))
    return each


def _checked(search: GridSearch, each: list[Scores]) -> GridScores:
    scores = np.array(each)
    if np.isnan(scores.mean(axis=0)).all(axis=0).any():
        raise ValueError(
            "Every mean score is NaN: the score is undefined on some fold, or scoring failed as "
            "the warnings say. A score of probabilities needs loss='logistic' or 'multinomial'."
        )
    return GridScores(search.grid, scores)


def _at_best(posed: Posed, search: GridScores) -> Posed:
    chosen = np.broadcast_to(search.best, len(posed.tasks))
    tasks = [task.at(search.grid[k]) for task, k in zip(posed.tasks, chosen, strict=True)]
    return replace(posed, tasks=tasks)


def _float_if_scalar(values: Array) -> float | Array:
    return values if np.ndim(values) else float(values)


def _axis(name: str, values: Sequence[float], low: float, ends: str) -> list[float]:
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(f"{name} must be a list of numbers, not {values!r}.")
    return [number(f"each of {name}", value, low, np.inf, ends) for value in values]
