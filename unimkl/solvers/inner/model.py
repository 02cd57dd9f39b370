"""A quadratic model of one task's dual on some examples, and the move to its maximiser.

In the change d of `alpha`, and for a kernel K that is given apart, the model is

    max  r'd − ½ d'(K + diag(c))d − kink·‖alpha + d‖₁,   1'd = 0,   lower ≤ alpha + d ≤ upper.

It is exact if the loss's conjugate is quadratic. Otherwise a line search follows it.
"""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks import Operator
from unimkl.fits.task import Task
from unimkl.solvers.inner.assessment import Assessment, assess

_LENGTHS = 0.5 ** np.arange(30)
_ROUNDING = 1e-14  # a relative loss that the line search does not hold against a step


class QuadraticModel(NamedTuple):
    """The terms of the formula above: curvatures `c` and slopes `r` at `alpha`."""

    c: Array
    r: Array
    alpha: Array
    lower: Array
    upper: Array
    kink: float


def model_at(task: Task, point: Assessment, index: Indices) -> QuadraticModel:
    """Its arrays are copies."""
    t = point.outputs + point.intercept
    slope, curvature, lower, upper = task.piece(point.about, t, index)
    slope = slope - point.outputs[index] - point.intercept
    return QuadraticModel(curvature, slope, point.alpha[index], lower, upper, point.about.kink)


def moved(
    task: Task,
    kernel: Operator,
    point: Assessment,
    index: Indices,
    model: QuadraticModel,
    new: Array,
) -> Assessment:
    """The point after a move towards `new`, halved until it does not lower the dual."""
    old = point.alpha[index]
    excess = 0.0
    if task.has_intercept:
        excess = float(point.alpha.sum() + (new - old).sum()) - task.loss.total
    new = task.snapped(new, model.lower, model.upper, excess)
    change = new - old
    changed = change.nonzero()[0]
    image = kernel.apply(index[changed], change[changed])
    for length in _LENGTHS:
        alpha = point.alpha.copy()
        alpha[index] = new if length == 1 else old + length * change
        trial = assess(task, alpha, point.outputs + length * image, point.margin, point.about)
        if task.quadratic or _rises(point, trial, index):
            return trial
    return point


def _rises(point: Assessment, trial: Assessment, index: Indices) -> bool:
    """The dual's change is summed from small terms, since it may be far below the dual's digits."""
    change = (trial.alpha - point.alpha)[index]
    midway = (point.outputs + trial.outputs)[index] / 2 + point.intercept
    gains = point.about.gains[index]
    rise = (trial.about.gains[index] - gains).sum() - change @ midway
    return bool(rise >= -_ROUNDING * np.abs(gains).sum() - point.margin * np.abs(change).sum())
