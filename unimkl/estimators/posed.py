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
from unimkl.frames import ColumnSet, Excerpt, take_rows
from unimkl.kernels.support import Support
from unimkl.solution import Solution


@dataclass(frozen=True, eq=False)
class Posed:
    """The checked training `rows`, their normalised `bank`, and the `tasks` to solve on it.

    The other fields pass to `Fitted`.
    """

    rows: Data
    bank: Bank
    tasks: list[Setting]
    layout: Layout
    source: Computed | Precomputed
    names: Sequence[str]
    coding: Coding

    def fitted(self, solutions: list[Solution]) -> Fitted:
        """The model, from a solution for each task."""
        scales = self.bank.scale.copy()
        model = Fitted(self.layout, self.source, self.names, scales, self.coding, solutions, None)
        if not isinstance(self.source, Computed):
            return model
        weights = largest_weights(solutions) * scales
        if isinstance(part := linear_part(self.bank), Nystroem):
            return _on_landmarks(model, part, weights)
        needed, alpha = rows_needed(solutions), alphas(solutions)
        if part is not None and len(alpha) < len(needed):
            support = self._as_vectors(part, alpha, weights)
            return replace(model, support=support, coef=np.eye(len(alpha)))
        return replace(model, support=self.source.support(weights, take_rows(self.rows, needed)))

    def _as_vectors(self, part: ColumnGroups, alpha: Array, weights: Array) -> Support:
        """Under linear kernels, the one row X'alpha stands for all of a task's support."""
        columns = np.unique(part.groups.take(np.flatnonzero(weights)).items)
        held = ColumnSet(part.positions[columns], part.table.project(alpha)[:, columns])
        shape = len(alpha), self.rows.shape[1]
        return Support(len(alpha), Excerpt(self.layout.labels or [], shape, [held]), {})


def _on_landmarks(model: Fitted, part: Nystroem, weights: Array) -> Fitted:
    """Each kernel's landmarks are its support. Those of a lower rank repeat one, to no effect."""
    features = part.table.features
    raw = features.coefficients(part.table.project(alphas(model.solutions)))
    count = int(features.groups.sizes.max())
    coef = np.zeros((len(weights), len(raw), count))
    prepared = {}
    for m in np.flatnonzero(weights).tolist():
        own = features.landmarks[m]
        coef[m, :, : own.rank] = raw[:, features.groups[m]]
        prepared[m] = own.rows[np.minimum(np.arange(count), own.rank - 1)]
    return replace(
        model, support=Support(count, None, prepared), coef=coef, errors=np.array(part.errors)
    )
