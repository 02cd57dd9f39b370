"""What the solvers of a separable data fit share: they take the tasks in turn, round by round."""

import time
from abc import abstractmethod
from typing import Generic, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from unimkl.banks import Operator
from unimkl.fits import DataFit, Task
from unimkl.solvers.inner.assessment import Assessment, assess
from unimkl.solvers.inner.base import Goal, InnerResult, InnerSolver, InnerStart
from unimkl.solvers.inner.curvature import Freedom, FreeExamples

Carry = TypeVar("Carry")

_MAX_ROUNDS = 10_000
_UNMEASURABLE = 1e-12  # a relative gap that is lost in rounding
# A working set starts at a twelfth of the examples, within these sizes, and doubles when progress
# is slow. Powers of two are avoided: the rows of such a block would collide in the cache.
_FIRST_SHARE = 12
_LEAST_FIRST_SIZE = 400
_MOST_FIRST_SIZE = 1000
LARGEST_SET = 4000
# Progress is slow if the gap has not fallen to `_PROGRESS` of its best in a few sweeps over the
# support, of at most `_SWEEP` examples a round, and `_SPARE_ROUNDS` more.
_PROGRESS = 0.6
_SWEEPS = 2
_SWEEP = 512
_SPARE_ROUNDS = 3
# The primal is erratic until late, so a rise of the dual by this share of the gap counts too.
_RISING = 1e-3
# At a hard margin, rounding f to the wrong side of a kink costs C times as much as to the right
# side. If the costs exceed `_HARD`·tol·‖alpha‖₁, `_MARGIN_SHARE` of tol is spent on aiming past it.
_HARD = 1e9
_MARGIN_SHARE = 0.02
_CLEARANCE = 0.3  # of the target gap, which is spent on keeping inside a loss's domain


class Effort(NamedTuple):
    """What a task has learnt about its own difficulty, which it keeps when the weights move."""

    size: int
    margin: float = 0.0


class ByTask(InnerSolver, Generic[Carry]):
    """A subclass makes one round of improvement. `Carry` is what a round hands to the next."""

    def suits(self, fit: DataFit, kernel: Operator) -> bool:
        return bool(fit.tasks)

    @abstractmethod
    def improve(
        self,
        task: Task,
        kernel: Operator,
        point: Assessment,
        carry: Carry | None,
        size: int,
        target: float,
    ) -> tuple[Assessment, Carry]:
        """A better point, on the way to the absolute gap `target`."""

    def solve(self, fit: DataFit, kernel: Operator, start: InnerStart, goal: Goal) -> InnerResult:
        T, n = fit.shape
        first = Effort(first_size(n))
        efforts = list(cast(tuple[Effort, ...] | None, start.memory) or [first] * T)
        points = []
        for t, task in enumerate(fit.tasks):
            now = time.time()
            own = goal._replace(deadline=now + (goal.deadline - now) / (T - t))
            point = assess(task, start.alpha[t], start.outputs[t], efforts[t].margin)
            point, size = self._solve_task(task, kernel, point, efforts[t], own)
            efforts[t] = Effort(size, _hard_margin(task, point, goal.tol))
            points.append(point)
        return _result(fit, points, tuple(efforts))

    def _solve_task(
        self, task: Task, kernel: Operator, point: Assessment, effort: Effort, goal: Goal
    ) -> tuple[Assessment, int]:
        size = effort.size
        patience = _Patience()
        carry = None
        for done in range(_MAX_ROUNDS):
            gap = point.primal - point.dual
            target = goal.gap(point.primal, point.dual, point.form)
            target = max(target, 2 * effort.margin * point.mass)
            reached = gap <= target and (done > 0 or goal.accuracy > _UNMEASURABLE)
            if task.restricted and point.mass:
                reached = reached and not point.outside
                point = point._replace(margin=_CLEARANCE * target / point.mass)
            if reached or time.time() > goal.deadline or _diverges(task, point, goal):
                break
            patience = patience.after(point)
            if patience.idle > _SPARE_ROUNDS + _SWEEPS * point.support // min(size, _SWEEP):
                if patience.stalled(point, goal, size >= min(len(task.y), LARGEST_SET)):
                    break
                size = min(2 * size, LARGEST_SET)
                patience = _Patience(patience.best_gap, 0, point.dual)
            point, carry = self.improve(task, kernel, point, carry, size, target)
        return point, size


def first_size(n: int) -> int:
    """That of a working set, until progress is slow."""
    return min(max(n // _FIRST_SHARE, _LEAST_FIRST_SIZE), _MOST_FIRST_SIZE)


def assessed(
    fit: DataFit, alpha: ArrayLike, outputs: ArrayLike, memory: object = None
) -> InnerResult:
    """Work out the intercepts, the bounds and the curvature of an alpha, however it was found.

    Args:
        fit: A data fit with independent `tasks`: a loss of one prediction, and no covariates.
        alpha: A feasible alpha, of shape (T, n).
        outputs: K_theta alpha, of the same shape.
        memory: Whatever the solver wants back as `start.memory` at the next weights.

    Returns:
        What an inner solver is to return for this alpha.
    """
    alpha, outputs = (np.array(x, dtype=float).reshape(fit.shape) for x in (alpha, outputs))
    points = [assess(*own) for own in zip(fit.tasks, alpha, outputs, strict=True)]
    return _result(fit, points, memory)


class _Patience(NamedTuple):
    """The rounds since the gap last fell well, and the dual at that time."""

    best_gap: float = np.inf
    idle: int = 0
    dual: float = -np.inf

    def after(self, point: Assessment) -> "_Patience":
        gap = point.primal - point.dual
        if 0 < gap < _PROGRESS * self.best_gap:
            return _Patience(gap, 0, point.dual)
        return self._replace(idle=self.idle + 1)

    def stalled(self, point: Assessment, goal: Goal, at_full_size: bool) -> bool:
        gap = point.primal - point.dual
        rounding = _UNMEASURABLE * max(abs(point.primal), abs(point.dual), goal.floor)
        rising = point.dual - self.dual > _RISING * min(gap, abs(point.dual)) + rounding
        return gap < rounding or (at_full_size and not rising)


def _diverges(task: Task, point: Assessment, goal: Goal) -> bool:
    """Along a direction in which the kernel is negative, the dual may have no maximum."""
    if point.form >= 0:
        return False
    return -point.form > (goal.floor or float(np.abs(point.alpha) @ np.abs(task.y)))


def _hard_margin(task: Task, point: Assessment, tol: float) -> float:
    hard = not task.smooth and task.quadratic and _HARD * tol * point.mass < task.costs.sum()
    if not (hard and point.mass):
        return 0.0
    return _MARGIN_SHARE * tol * abs(point.dual) / point.mass


def _result(fit: DataFit, points: list[Assessment], memory: object) -> InnerResult:
    return InnerResult(
        alpha=np.array([point.alpha for point in points]),
        outputs=np.array([point.outputs for point in points]),
        beta=np.array([[point.intercept] for point in points]),
        lower=sum(point.dual for point in points),
        upper=sum(point.primal for point in points),
        curvature=FreeExamples(
            [_freedom(point) for point in points], fit.smooth, fit.has_intercept
        ),
        memory=memory,
    )


def _freedom(point: Assessment) -> Freedom:
    return Freedom(point.alpha, point.free, point.about.curvature, -point.violation, point.form)
