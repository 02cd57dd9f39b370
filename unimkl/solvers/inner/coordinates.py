"""Dual coordinate ascent on sparse features, as in liblinear (Hsieh et al., 2008).

With w = X'α at hand, one variable's step costs only its example's entries. If g_i is its slope in
the quadratic model of `model`, and h_i = c_i + ‖x_i‖² its curvature, the step is

    α_i ← α_i + g_i/h_i,   shrunk towards 0 by kink/h_i and clipped to its bounds.

The sum of α is held by the method of multipliers, whose penalty acts as one more feature.
"""

import numpy as np

from unimkl.arrays import TINY, Array, Indices
from unimkl.banks import Operator
from unimkl.fits import DataFit, Task
from unimkl.runtime import compiled
from unimkl.solvers.inner.assessment import Assessment
from unimkl.solvers.inner.by_task import first_size
from unimkl.solvers.inner.model import model_at, moved
from unimkl.solvers.inner.working_sets import SMO, WorkingSet

_SWEEPS = 4  # in a round, which also pays for two products with all the features
_PENALTY = 0.1  # of the kernel's mean diagonal entry


class CoordinateAscent(SMO):
    """Suits a quadratic dual on sparse features. Once its progress is slow, SMO takes over."""

    def suits(self, fit: DataFit, kernel: Operator) -> bool:
        return fit.has_tasks and fit.tasks[0].quadratic and kernel.sparse_features is not None

    def improve(
        self,
        task: Task,
        kernel: Operator,
        point: Assessment,
        carry: WorkingSet | None,
        size: int,
        target: float,
    ) -> tuple[Assessment, WorkingSet | None]:
        n = len(task.y)
        if size > first_size(n):
            return super().improve(task, kernel, point, carry, size, target)
        X = kernel.sparse_features
        assert X is not None
        everyone = np.arange(n)
        model = model_at(task, point, everyone)
        penalty = _PENALTY * float(X.data @ X.data) / n if task.has_intercept else 0.0
        new = model.alpha.copy()
        w = np.zeros(X.shape[1])
        sums = np.zeros(2)
        rng = np.random.default_rng(point.support)
        for _ in range(_SWEEPS):
            _sweep(X.indptr, X.indices, X.data, rng.permutation(n), *model, penalty, new, w, sums)
        if task.has_intercept:
            new = task.balanced(new)
        return moved(task, kernel, point, everyone, model, new), None


@compiled
def _sweep(
    starts: Indices, columns: Indices, values: Array, order: Indices,
    c: Array, r: Array, old: Array, lower: Array, upper: Array, kink: float,
    penalty: float, alpha: Array, w: Array, sums: Array,
) -> None:  # fmt: skip
    """On a `QuadraticModel`. w and `sums` hold the changes of X'α, of Σα and of the intercept."""
    for i in order:
        first, last = np.uintp(starts[i]), np.uintp(starts[i + 1])
        slope = r[i] - c[i] * (alpha[i] - old[i]) - penalty * sums[0] - sums[1]
        curvature = c[i] + penalty + TINY
        for e in range(first, last):
            slope -= values[e] * w[np.uintp(columns[e])]
            curvature += values[e] ** 2
        pull = alpha[i] * curvature + slope
        best = min(max((pull - min(max(pull, -kink), kink)) / curvature, lower[i]), upper[i])
        change = best - alpha[i]
        if change != 0:
            alpha[i] = best
            sums[0] += change
            for e in range(first, last):
                w[np.uintp(columns[e])] += change * values[e]
    sums[1] += penalty * sums[0]
