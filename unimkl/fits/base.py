"""The interface of a data fit.

    (P) min Ω(v) + L(t) + total·Σb,   t = f + Zβ        (D) max −L*(−α) − Ω*(u),   Z'α = (total, 0)

Predictions and dual variables have the shape (T, n): a row for each task.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from unimkl.arrays import EPSILON, TINY, Array
from unimkl.fits.task import Task
from unimkl.fits.unpenalised import Unpenalised

if TYPE_CHECKING:
    import cvxpy as cp

SUM_ROUNDING = 4 * EPSILON  # the error of a sum, relative to the size of its terms
NEARLY_FEASIBLE = 1e-6  # a larger violation of alpha's constraints is no rounding error
RESTORED = 1e-13  # what solving for several equalities at once may leave of a violation


class Rounded(NamedTuple):
    """A value, and how far rounding may have moved it."""

    value: float
    error: float


class DualPoint(NamedTuple):
    """A feasible alpha next to a given one, its −L*(−alpha), and the given one's `violation`.

    The gain is −∞ if there is no such point.
    """

    alpha: Array
    gain: Rounded
    violation: float


class Term(NamedTuple):
    """A term of a cvxpy program, and the constraints that go with it."""

    value: "cp.Expression"
    constraints: "Sequence[cp.Constraint]" = ()


class Scale(NamedTuple):
    """For each task a good constant prediction, and roughly how far each prediction is from it."""

    centres: Array
    residuals: Array

    @property
    def spread(self) -> float:
        sizes = np.abs(self.residuals[self.residuals != 0])
        return float(np.median(sizes)) if len(sizes) else 1.0


class DataFit(ABC):
    """A convex function L of all the predictions, costs included.

    Attributes:
        costs: C_i, of shape (T, n). A prediction of cost 0 does not enter L.
        unpenalised: The columns Z.
        total: What each task's alpha sums to, if there is an intercept.
    """

    costs: Array
    unpenalised: Unpenalised
    total: float = 0.0
    #: Whether it is a `Smooth`, which gives the gradient and the Hessian of the whole of L.
    has_derivatives = False
    #: Whether it is a `MulticlassHinge`, whose dual is linear on a simplex for each example.
    linear_on_simplices = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.costs.shape  # type: ignore[return-value]

    @property
    def has_intercept(self) -> bool:
        return self.unpenalised.has_intercept

    @property
    @abstractmethod
    def baseline(self) -> float:
        """The least value of L, from which the gap measures the objective."""

    @property
    @abstractmethod
    def smooth(self) -> bool:
        """Whether L* is curved, so that the gap is of second order in alpha's error."""

    @cached_property
    def scale(self) -> Scale:
        """Where nothing better is known, the predictions are taken to be ±1 at random."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], self.shape)
        return Scale(np.zeros(self.shape[0]), signs)

    @property
    def stiffness(self) -> float:
        """A typical second derivative of L in one prediction."""
        return float(self.costs[self.costs > 0].mean())

    def is_stale(self) -> bool:
        """Whether a value that the loss's formula reads has changed."""
        return False

    # What the certificate asks.

    @abstractmethod
    def risk(self, t: Array, error: Array | None) -> Rounded:
        """L(t), for predictions that may each be off by `error`."""

    @abstractmethod
    def dual_point(self, alpha: Array, t: Array) -> DualPoint:
        """The loss's share of the dual bound. t holds the predictions that go with alpha."""

    def imbalance(self, alpha: Array) -> Array:
        """Z'alpha less what it should be, shaped like β."""
        excess = alpha @ self.unpenalised.columns
        excess[:, 0] -= self.total
        return excess

    def feasible(self, alpha: Array) -> Array:
        """A feasible point next to a nearly feasible alpha, if there is a quick way to one."""
        return alpha

    # What the fast solvers ask.

    def why_not_fast(self) -> str | None:
        """The reason why only the references can solve it, if there is one."""
        return None

    def start(self, alpha: Array | None) -> Array:
        """A point from which a solver can start, near alpha if one is given."""
        return np.zeros(self.shape) if alpha is None else alpha

    @property
    def has_tasks(self) -> bool:
        return False

    @property
    def tasks(self) -> Sequence[Task]:
        """Its independent tasks, if α is held only by bounds and by its sum. Else none."""
        return ()

    @property
    def relaxed(self) -> "DataFit | None":
        """The fit without those of its unpenalised columns that its solvers cannot keep, if any."""
        return None

    # What the references ask. Their vectors list the predictions of positive cost, task by task.

    def why_no_program(self) -> str | None:
        """The reason why cvxpy cannot take it, if there is one."""
        return None

    @abstractmethod
    def risk_term(self, t: "cp.Expression") -> Term:
        """L(t)."""

    @abstractmethod
    def gain_term(self, z: "cp.Expression") -> Term:
        """−L*(costs·z)."""


class KnownDomain(DataFit):
    """A data fit that can tell whether an alpha is feasible, and can evaluate L* there."""

    @abstractmethod
    def gain(self, alpha: Array) -> Rounded:
        """−L*(−alpha), for a feasible alpha."""

    @abstractmethod
    def distance(self, alpha: Array) -> float:
        """How far −alpha is from the domain of L*, in the ℓ1 norm. Mere rounding counts as 0."""

    def violation(self, alpha: Array) -> float:
        """How far alpha is from feasible, relative to its size. Mere rounding counts as 0."""
        size = max(float(np.abs(alpha).sum()), self.total, TINY)
        excess = float(np.abs(self.imbalance(alpha)).sum()) / size
        if excess <= (SUM_ROUNDING if self.has_tasks else RESTORED):
            excess = 0.0
        return max(self.distance(alpha) / size, excess)

    def dual_point(self, alpha: Array, t: Array) -> DualPoint:
        violation = self.violation(alpha)
        if violation == 0:
            return DualPoint(alpha, self.gain(alpha), 0.0)
        if violation <= NEARLY_FEASIBLE:
            near = self.feasible(alpha)
            if self.violation(near) <= RESTORED:
                return DualPoint(near, self.gain(near), violation)
        return DualPoint(alpha, Rounded(-math.inf, 0.0), violation)
