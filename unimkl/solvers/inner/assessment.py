"""How far one task's alpha is from optimal at fixed weights, and where the fault lies."""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.fits.task import Task, conjugate_variables
from unimkl.runtime import compiled
from unimkl.solvers.inner.box import all_offsets, best_intercept

_MATTERS = 0.1  # of the mean share of the gap, below which an example's violation is ignored


class Assessment(NamedTuple):
    """One task's alpha, with the slopes and the bounds that follow from it.

    Attributes:
        outputs: K_theta alpha.
        slope, curvature: The first derivative of the dual without its kink, and minus the second
            derivative of its loss term.
        kink: The coefficient of −|alpha_i| in the dual.
        rise, fall: The dual's slope if alpha_i rises and if it falls; infinite at a bound.
        free: Where the two agree.
        violation: How far they lie on the wrong side of the intercept.
        gaps: Each example's share of primal − dual.
        primal, dual: Bounds on the task's share of J(theta).
        form, mass, support: alpha'K_theta alpha, ‖alpha‖₁, and the number of its non-zeros.
        worst: The largest violation among the examples that matter to the gap.
    """

    alpha: Array
    outputs: Array
    intercept: float
    slope: Array
    curvature: Array
    kink: float
    rise: Array
    fall: Array
    free: Array
    violation: Array
    gaps: Array
    primal: float
    dual: float
    form: float
    mass: float
    support: int
    worst: float


def assess(task: Task, alpha: Array, outputs: Array, margin: float = 0.0) -> Assessment:
    """With a `margin`, the slopes aim that far past each kink of the loss, on its cheap side."""
    loss = task.loss
    z = conjugate_variables(alpha, task.costs, task.low, task.high)
    first, second = loss.derivatives(z, task.y)
    slope = first - outputs
    curvature = second * task.inverse_costs
    kink = max(loss.kink - margin, 0.0)
    if margin:
        slope += np.where(task.lower == 0, margin, 0.0) - np.where(task.upper == 0, margin, 0.0)

    rise, fall = all_offsets(alpha, task.lower, task.upper, kink)
    free = rise == fall
    rise += slope
    fall += slope
    intercept = best_intercept(rise, fall, curvature) if task.has_intercept else 0.0
    violation = np.maximum(rise - intercept, intercept - fall)

    t = outputs + intercept
    losses = task.costs * loss(t, task.y)
    gains = -task.costs * loss.conjugate(z, task.y)
    gaps = losses - gains + alpha * t
    form = float(alpha @ outputs)
    return Assessment(
        alpha=alpha,
        outputs=outputs,
        intercept=intercept,
        slope=slope,
        curvature=curvature,
        kink=kink,
        rise=rise,
        fall=fall,
        free=free,
        violation=violation,
        gaps=gaps,
        primal=form / 2 + float(losses.sum()) + loss.total * intercept - task.baseline,
        dual=float(gains.sum()) - form / 2 - task.baseline,
        form=form,
        mass=float(np.abs(alpha).sum()),
        support=int(np.count_nonzero(alpha)),
        worst=_worst(violation, gaps),
    )


@compiled
def _worst(violation: Array, gaps: Array) -> float:
    total = worst = 0.0
    for gap in gaps:
        total += gap
    for i in range(len(gaps)):
        if gaps[i] >= _MATTERS * total / len(gaps):
            worst = max(worst, violation[i])
    return worst
