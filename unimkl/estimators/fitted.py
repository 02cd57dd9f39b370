"""What a fitted estimator is.

These records, and those that their fields name, are what `save` and `pickle` store. A new field
needs only a default. Renaming a record or a field needs a migration in `unimkl.storage`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar, cast

import numpy as np
from scipy.stats import rankdata

from unimkl.arrays import Array, Data
from unimkl.banks.learnt import LearntKernel, active_kernels
from unimkl.estimators.computed import Computed
from unimkl.estimators.covariates import covariate_values
from unimkl.estimators.expansion import (
    Expansion,
    covariate_coefs,
    intercepts,
    largest_weights,
    rows_needed,
)
from unimkl.estimators.gaps import imputed_on_support
from unimkl.estimators.inputs import Layout
from unimkl.estimators.precomputed import Precomputed
from unimkl.estimators.targets import Coding
from unimkl.estimators.terms import Hyperplane, Term, is_linear, is_shifted
from unimkl.frames import Excerpt, MissingValues
from unimkl.kernels.support import Support
from unimkl.solution import Solution

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class GridScores:
    """The outcome of cross-validation: `scores[fold, k]` is that of the parameters `grid[k]`.

    If each target is tuned on its own, there is a last axis over the targets.
    """

    grid: list[dict[str, float]]
    scores: Array

    @property
    def best(self) -> Array:
        """The first point with the best mean score, for each target if they have their own."""
        return np.nanargmax(self.scores.mean(axis=0), axis=0)

    @property
    def best_parameters(self) -> dict[str, Array]:
        return {name: self._axis(name)[self.best] for name in self.grid[0]}

    @cached_property
    def results(self) -> dict[str, Array | list[dict[str, float]]]:
        """In the form of `GridSearchCV.cv_results_`."""
        mean = self.scores.mean(axis=0)
        return {
            "params": [dict(point) for point in self.grid],
            **{f"param_{name}": self._axis(name) for name in self.grid[0]},
            "mean_test_score": mean,
            "rank_test_score": rankdata(-np.nan_to_num(mean, nan=-np.inf), method="min", axis=0),
            "std_test_score": self.scores.std(axis=0),
            **{f"split{k}_test_score": fold.copy() for k, fold in enumerate(self.scores)},
        }

    def _axis(self, name: str) -> Array:
        return np.array([point[name] for point in self.grid])


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that `fit` has learnt.

    Attributes:
        layout: The columns of X.
        source: The fitted kernels, or what is known of precomputed ones.
        names: A name for each kernel.
        scales: The factor that normalisation put on each kernel.
        coding: How the solutions' values turn into the estimator's outputs.
        solutions: One for each set of kernel weights.
        support: The rows on which the model is expanded: the training rows, unless there is a
            `coef`. Precomputed kernels need none.
        search: The scores from which C and p were chosen, if they were.
        coef: What the support rows multiply, if they are not the solutions' own.
        errors: What `rank` lost of each kernel, if it was given.
        share: The combination of the support rows whose features are the training mean, or a row
            of those for each kernel. Older models have none, and hold only the rows of non-zero α.
        training: The training rows of a linear model, whose support is w. They are the caller's
            own until the model is stored.
        ranges: For each similarity that was repaired, a basis of what is left of it.
    """

    layout: Layout
    source: Computed | Precomputed
    names: Sequence[str]
    scales: Array
    coding: Coding
    solutions: list[Solution]
    support: Support | None
    search: GridScores | None = None
    coef: Array | None = None
    errors: Array | None = None
    share: Array | None = None
    training: Support | None = None
    ranges: dict[int, Array] | None = None

    def outputs(self, rows: Data) -> Array:
        """The decision values of checked rows: (rows,), or (rows, tasks)."""
        return self.decoded(self.predictions(rows))

    def decoded(self, f: Array) -> Array:
        return self.coding.shaped(self.coding.scaled(f) + self.coding.origin)

    def predictions(self, rows: Data) -> Array:
        """The solver's f: (rows, tasks)."""
        f = self.despite_gaps(lambda model: model._expansion(rows).T)
        if self.layout.covariates is not None:
            f = f + covariate_values(rows, self.layout.covariates) @ covariate_coefs(self.solutions)
        return f

    def parts(self, rows: Data) -> Array:
        """Each kernel's part of `predictions`: (rows, M, tasks)."""
        return self.despite_gaps(lambda model: model._expansion.terms(rows).transpose(2, 0, 1))

    def contributions(self, rows: Data) -> Array:
        """Each kernel's part of `outputs`: (rows, M), or (rows, M, tasks)."""
        return self.coding.shaped(self.coding.scaled(self.parts(rows)) + self.shifts)

    def between(self, X: Data, Z: Data, theta: Array) -> Array:
        """The computed kernel with these weights, between two sets of checked rows."""
        weights = theta * self.scales
        return self.despite_gaps(lambda model: cast(Computed, model.source).matrix(weights, X, Z))

    def against_training(self, rows: Data, theta: Array) -> Array:
        """The kernel with these weights, between checked rows and the training rows."""
        weights = theta * self.scales
        ranges = {m: basis for m, basis in (self.ranges or {}).items() if weights[m]}
        unrepaired = weights.copy()
        unrepaired[list(ranges)] = 0.0
        total = self.despite_gaps(lambda model: model._against_training(rows, unrepaired))
        for m, basis in ranges.items():
            alone = np.zeros_like(weights)
            alone[m] = weights[m]
            given = self.despite_gaps(partial(Fitted._against_training, rows=rows, weights=alone))
            total += given @ basis @ basis.T
        return total

    def despite_gaps(self, evaluate: "Callable[[Fitted], T]") -> T:
        """If some row lacks a view, the model is evaluated with kernels that impute it."""
        try:
            return evaluate(self)
        except MissingValues as error:
            if self.share is None:
                raise ValueError(
                    f"{error}. A model stored by an earlier version must be fitted again before "
                    "it can make up for a missing view."
                ) from None
        return evaluate(self._imputing)

    def terms(self) -> Iterator[Term]:
        """Those of the computed kernels that have weight, in the units of the decision values."""
        expansion = self._expansion
        learnt = cast(LearntKernel, expansion.kernel)
        for m, kernel in learnt.kernels.items():
            coef = expansion.coef if expansion.coef.ndim == 2 else expansion.coef[m]
            coef = self.coding.scaled(learnt.weights[m] * expansion.shares[m] * coef.T).T
            yield from Term(m, kernel, learnt.support.read_by(m, kernel), coef).plain()

    @cached_property
    def is_linear(self) -> bool:
        source = self.source
        if not isinstance(source, Computed) or source.normalize == "spherical":
            return False
        return all(map(is_linear, source.kernels))

    @cached_property
    def hyperplane(self) -> Hyperplane:
        """That of a model that `is_linear`, without its covariates."""
        like = Excerpt(self.layout.labels or [], (0, cast(int, self.layout.width)), [])
        tasks = len(self.coding.scaled(intercepts(self.solutions)))
        return Hyperplane.of(self.terms(), self.source.M, tasks, like)

    @cached_property
    def shifts(self) -> Array:
        """What the terms gain, and the intercept loses, if a linear model's origin is X's own."""
        moved = self.is_linear and any(map(is_shifted, cast(Computed, self.source).kernels))
        return self.hyperplane.shifts if moved else np.zeros((1, 1))

    def for_storage(self) -> "Fitted":
        """A model on landmarks goes without alpha, which alone has an entry for each example."""
        solutions = self.solutions
        if self.errors is not None:
            solutions = [replace(own, alpha=own.alpha[:0].copy()) for own in solutions]
        training = self.training
        if training is not None:
            source = cast(Computed, self.source)
            training = source.support(largest_weights(solutions), training.rows)
        return replace(self, names=list(self.names), solutions=solutions, training=training)

    def check(self) -> None:
        """Raise ValueError unless the parts agree in size, as those from a file may not."""
        kernels = {len(solution.theta) for solution in self.solutions}
        if kernels | {len(self.names), len(self.scales)} != {self.source.M}:
            raise ValueError("the numbers of kernels and of their weights differ")
        coefs = (solution.covariate_coef for solution in self.solutions)
        if len({0 if each is None else len(each) for each in (self.layout.covariates, *coefs)}) > 1:
            raise ValueError("the numbers of covariates and of their coefficients differ")
        if self.support is not None:
            held = [self.support.rows, *self.support.prepared.values()]
            counts = {rows.shape[0] for rows in held if rows is not None}
            if counts != {self._support_count}:
                raise ValueError("the numbers of support rows and of coefficients differ")

    @property
    def _support_count(self) -> int:
        if self.coef is not None:
            return self.coef.shape[-1]
        return len(rows_needed(self.solutions) if self.share is None else self.solutions[0].alpha)

    @cached_property
    def _expansion(self) -> Expansion:
        weights = largest_weights(self.solutions) * self.scales
        if isinstance(self.source, Precomputed):
            return Expansion(
                self.source.learnt(weights, rows_needed(self.solutions)), self.solutions
            )
        support = cast(Support, self.support)
        if self.coef is None:
            support = support.take(rows_needed(self.solutions))
        return Expansion(self.source.learnt(weights, support), self.solutions, self.coef)

    @cached_property
    def _imputing(self) -> "Fitted":
        source = cast(Computed, self.source)
        active = active_kernels(source.kernels, largest_weights(self.solutions), source.normalize)
        imputed, support = imputed_on_support(
            active, cast(Support, self.support), cast(Array, self.share)
        )
        kernels = [imputed.get(m, kernel) for m, kernel in enumerate(source.kernels)]
        return replace(self, source=replace(source, kernels=kernels), support=support)

    def _against_training(self, rows: Data, weights: Array) -> Array:
        if isinstance(self.source, Precomputed):
            return self.source.matrix(weights, rows)
        training = self.support if self.coef is None else self.training
        if training is None or training.count != len(self.solutions[0].alpha):
            raise ValueError(
                "The model does not hold its training rows: it is linear and they were too many, "
                "or an earlier version stored it. Use learnt_kernel(X, X_train)."
            )
        return self.source.learnt(weights, training).against_support(rows)
