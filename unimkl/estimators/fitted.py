"""What a fitted estimator is.

These records, and those that their fields name, are what `save` and `pickle` store. A new field
needs only a default. Renaming a record or a field needs a migration in `unimkl.storage`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from unimkl.arrays import Array, Data
from unimkl.estimators.computed import Computed
from unimkl.estimators.covariates import covariate_values
from unimkl.estimators.expansion import Expansion, covariate_coefs, largest_weights, rows_needed
from unimkl.estimators.inputs import Layout
from unimkl.estimators.precomputed import Precomputed
from unimkl.estimators.targets import Coding
from unimkl.kernels.support import Support
from unimkl.solution import Solution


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
        support: The training rows that prediction reads. Precomputed kernels need none.
        search: The scores from which C and p were chosen, if they were.
        coef: What the support rows multiply, if they are not the solutions' own.
        errors: What `rank` lost of each kernel, if it was given.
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

    def outputs(self, rows: Data) -> Array:
        """The decision values of checked rows: (rows,), or (rows, tasks)."""
        f = self._expansion(rows).T
        if self.layout.covariates is not None:
            f = f + covariate_values(rows, self.layout.covariates) @ covariate_coefs(self.solutions)
        return self.coding.shaped(self.coding.scaled(f) + self.coding.origin)

    def contributions(self, rows: Data) -> Array:
        """Each kernel's part of `outputs`: (rows, M), or (rows, M, tasks)."""
        terms = self._expansion.terms(rows).transpose(2, 0, 1)
        return self.coding.shaped(self.coding.scaled(terms))

    def for_storage(self) -> "Fitted":
        """A model on landmarks goes without alpha, which alone has an entry for each example."""
        solutions = self.solutions
        if self.errors is not None:
            solutions = [replace(own, alpha=own.alpha[:0].copy()) for own in solutions]
        return replace(self, names=list(self.names), solutions=solutions)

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
            expected = (
                len(rows_needed(self.solutions)) if self.coef is None else self.coef.shape[-1]
            )
            if counts != {expected}:
                raise ValueError("the numbers of support rows and of coefficients differ")

    @cached_property
    def _expansion(self) -> Expansion:
        weights = largest_weights(self.solutions) * self.scales
        if isinstance(self.source, Precomputed):
            return Expansion(
                self.source.learnt(weights, rows_needed(self.solutions)), self.solutions
            )
        return Expansion(self.source.learnt(weights, self.support), self.solutions, self.coef)
