"""The interface of an inner solver. At fixed weights it finds

J(θ) = max over feasible α of  −L*(−α) − ½ Σ_t α_t'K_θα_t.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from unimkl.arrays import Array
from unimkl.banks import Operator, Products
from unimkl.fits import DataFit

_SHORTEST = 1e-7  # ‖w‖² counts as at least this share of the objective, since it may be 0


class InnerStart(NamedTuple):
    """Where an inner solver starts.

    Attributes:
        alpha: A feasible alpha, of shape (T, n).
        outputs: K_theta alpha, of the same shape.
        memory: The `memory` of the same solver's last result, or None.
    """

    alpha: Array
    outputs: Array
    memory: object = None


class Goal(NamedTuple):
    """When to stop.

    Attributes:
        accuracy: The relative duality gap to reach at these weights.
        tol: The gap that the whole solve is to reach.
        floor: The least size that the objective counts as.
        deadline: The `time.time()` at which to stop anyway.
    """

    accuracy: float
    tol: float
    floor: float
    deadline: float

    def gap(self, primal: float, dual: float, form: float) -> float:
        """The absolute gap to reach: `accuracy` of the objective or of ‖w‖², whichever is less.

        Against the objective alone, a small C would leave alpha too rough to judge kernels by.
        """
        size = max(abs(primal), abs(dual), self.floor)
        return self.accuracy * min(size, max(form, _SHORTEST * size, self.floor))


class Curvature(Protocol):
    """How alpha responds to the weights, which is what a Newton step on J needs."""

    def factor(
        self, kernel: Operator, products: Products, theta: Array, most: int, stride: float
    ) -> Array:
        """W such that W'W is the Hessian of J, from about `most` examples of each task.

        `stride` is the relative length of the step that is planned.
        """


@dataclass(frozen=True, eq=False)
class InnerResult:
    """An approximate solution at fixed weights.

    Attributes:
        alpha: A feasible alpha, of shape (T, n).
        outputs: K_theta alpha, of the same shape.
        beta: For each task, the intercept and then the coefficients of the covariates' basis.
        lower: A lower bound on J(theta), measured from the data fit's baseline.
        upper: An upper bound, measured likewise.
        curvature: The second derivatives of J.
        memory: Whatever the solver wants back at its next start.
    """

    alpha: Array
    outputs: Array
    beta: Array
    lower: float
    upper: float
    curvature: Curvature
    memory: object = None


class InnerSolver(ABC):
    """Finds alpha at fixed kernel weights. It keeps no state, so one can serve many solves."""

    def suits(self, fit: DataFit, kernel: Operator) -> bool:
        """Whether it can solve this data fit with this kernel."""
        return True

    @abstractmethod
    def solve(self, fit: DataFit, kernel: Operator, start: InnerStart, goal: Goal) -> InnerResult:
        """Improve on `start` until the goal is met.

        Args:
            fit: The loss, with its targets and costs.
            kernel: The weighted sum K_theta of the kernels.
            start: A feasible alpha and its outputs, whose arrays it must not change.
            goal: When to stop.

        Returns:
            The new alpha with its bounds, which `assessed` can work out.
        """
