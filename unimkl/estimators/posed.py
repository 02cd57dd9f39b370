"""A fit that is ready to be solved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unimkl.arrays import Array, Data
from unimkl.banks import Bank
from unimkl.banks.linear import ColumnGroups, linear_part
from unimkl.banks.nystroem import Nystroem
from unimkl.estimators.computed import Computed
from unimkl.estimators.expansion import alphas, largest_weights, rows_needed
from unimkl.estimators.fitted import Fitted
from unimkl.estimators.inputs import Layout
from unimkl.estimators.precomputed import Precomputed
from unimkl.estimators.targets import Coding
from unimkl.estimators.tasks import Setting
from unimkl.frames import ColumnSet, Excerpt, table
from unimkl.kernels.support import Support
from unimkl.solution import Solution

_MOST_TRAINING_ROWS = 100_000  # beyond this, a kernel against all of them is of no use


@dataclass(frozen=True, eq=False)
class Posed:
    """The checked training `rows`, their normalised `bank`, and the `tasks` to solve on it.

    Each row counts `weight` times. The other fields pass to `Fitted`.
    """

    rows: Data
    bank: Bank
    tasks: list[Setting]
    layout: Layout
    source: Computed | Precomputed
    names: Sequence[str]
    coding: Coding
    weight: Array

    def fitted(self, solutions: list[Solution]) -> Fitted:
        """The model, from a solution for each task."""
        scales = self.bank.scale.copy()
        model = Fitted(self.layout, self.source, self.names, scales, self.coding, solutions, None)
        if self.source.repairs:
            model = replace(model, ranges=dict(self.bank.ranges or {}))
        if not isinstance(self.source, Computed):
            return model
        weights = largest_weights(solutions) * scales
        if isinstance(part := linear_part(self.bank), Nystroem):
            return _on_landmarks(model, part, weights, self._mean(part))
        if part is not None and len(alphas(solutions)) < len(rows_needed(solutions)):
            return self._as_vectors(model, part, weights)
        support = self.source.support(weights, self.rows)
        return replace(model, support=support, share=self.weight / self.weight.sum())

    def _as_vectors(self, model: Fitted, part: ColumnGroups, weights: Array) -> Fitted:
        """Under linear kernels, the one row X'alpha stands for all of a task's support.

        A copy of X could cost more than the fit, so `transform` borrows it.
        """
        columns = np.unique(part.groups.take(np.flatnonzero(weights)).items)
        rows = np.vstack([part.table.project(alphas(model.solutions)), self._mean(part)])
        held = ColumnSet(part.positions[columns], rows[:, columns])
        n, width = self.rows.shape
        support = Support(
            len(rows), Excerpt(self.layout.labels or [], (len(rows), width), [held]), {}
        )
        axes = np.eye(len(rows))
        training = Support(n, table(self.rows), {}) if n <= _MOST_TRAINING_ROWS else None
        return replace(model, support=support, coef=axes[:-1], share=axes[-1], training=training)

    def _mean(self, part: ColumnGroups) -> Array:
        """That of the features over the training rows."""
        if not np.ptp(self.weight):
            return part.summary.sums / part.n
        return part.table.project(self.weight[None] / self.weight.sum())[0]


def _on_landmarks(model: Fitted, part: Nystroem, weights: Array, mean: Array) -> Fitted:
    """Each kernel's landmarks are its support. Those of a lower rank repeat one, to no effect."""
    features = part.table.features
    raw = features.coefficients(np.vstack([part.table.project(alphas(model.solutions)), mean]))
    count = int(features.groups.sizes.max())
    coef = np.zeros((len(weights), len(raw), count))
    prepared = {}
    for m in np.flatnonzero(weights).tolist():
        own = features.landmarks[m]
        coef[m, :, : own.rank] = raw[:, features.groups[m]]
        prepared[m] = own.rows[np.minimum(np.arange(count), own.rank - 1)]
    return replace(
        model,
        support=Support(count, None, prepared),
        coef=coef[:, :-1].copy(),
        share=coef[:, -1].copy(),
        errors=np.array(part.errors),
    )
