"""How far one task's alpha is from optimal at fixed weights, and where the fault lies."""

import math
from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.fits.box import best_intercept
from unimkl.fits.task import DualTerm, Task
from unimkl.runtime import compiled

_MATTERS = 0.1  # of the mean share of the gap, below which an example's violation is ignored


class Assessment(NamedTuple):
    """One task's alpha, with the slopes and the bounds that follow from it.

    Attributes:
        alpha: The task's dual variables.
        outputs: K_theta alpha.
        intercept: The best intercept for them.
        about: The loss's term of the dual about alpha.
        margin: How far its slopes aim past the loss's kinks.
        rise: The dual's slope if alpha_i rises; −∞ at the upper bound.
        fall: Its slope if alpha_i falls; ∞ at the lower bound.
        free: Where the two agree.
        violation: How far they lie on the wrong side of the intercept.
        gaps: Each example's share of primal − dual.
        primal: An upper bound on the task's share of J(theta).
        dual: A lower bound on it.
        outside: Whether a loss is infinite. Its gap and `primal` are then only stand-ins.
        form: alpha'K_theta alpha.
        mass: ‖alpha‖₁.
        support: The number of non-zeros in alpha.
        worst: The largest violation among the examples that matter to the gap.
    """

    alpha: Array
    outputs: Array
    intercept: float
    about: DualTerm
    margin: float
    rise: Array
    fall: Array
    free: Array
    violation: Array
    gaps: Array
    primal: float
    dual: float
    outside: bool
    form: float
    mass: float
    support: int
    worst: float


@np.errstate(over="ignore", invalid="ignore")
def assess(
    task: Task, alpha: Array, outputs: Array, margin: float = 0.0, near: DualTerm | None = None
) -> Assessment:
    """`near` is the expansion about an earlier alpha, if there is one."""
    about = task.expand(alpha, margin, near)
    rise = about.rise - outputs
    fall = about.fall - outputs
    intercept = best_intercept(rise, fall, about.curvature) if task.has_intercept else 0.0
    violation = np.maximum(rise - intercept, intercept - fall)

    t = outputs + intercept
    losses = task.losses(t)
    outside = not math.isfinite(losses.sum())
    if outside:
        stand_ins = about.gains - alpha * t + np.abs(violation) * (np.abs(alpha) + task.costs)
        losses = np.where(np.isfinite(losses), losses, np.where(task.costs > 0, stand_ins, 0.0))
    gaps = losses - about.gains + alpha * t
    form = float(alpha @ outputs)
    return Assessment(
        alpha=alpha,
        outputs=outputs,
        intercept=intercept,
        about=about,
        margin=margin,
        rise=rise,
        fall=fall,
        free=rise == fall,
        violation=violation,
        gaps=gaps,
        primal=form / 2 + float(losses.sum()) + task.loss.total * intercept - task.baseline,
        dual=float(about.gains.sum()) - form / 2 - task.baseline,
        outside=outside,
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
