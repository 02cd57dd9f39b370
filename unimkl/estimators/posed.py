"""A fit that is ready to be solved."""

from collections.abc import Sequence
from dataclasses import dataclass

from unimkl.arrays import Data
from unimkl.banks import Bank
from unimkl.estimators.computed import Computed
from unimkl.estimators.expansion import largest_weights, rows_needed
from unimkl.estimators.fitted import Fitted
from unimkl.estimators.inputs import Layout
from unimkl.estimators.precomputed import Precomputed
from unimkl.estimators.targets import Coding
from unimkl.estimators.tasks import Setting
from unimkl.frames import take_rows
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
        support = None
        if isinstance(self.source, Computed):
            rows = take_rows(self.rows, rows_needed(solutions))
            support = self.source.support(largest_weights(solutions) * scales, rows)
        return Fitted(self.layout, self.source, self.names, scales, self.coding, solutions, support)
