"""A weight step, which is all that tells one algorithm from another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unimkl.arrays import Array
from unimkl.banks import Products
from unimkl.banks.combined import Combined
from unimkl.problem import Problem
from unimkl.solvers.machine import Machine
from unimkl.solvers.weights import Weights


@dataclass
class Iterate:
    """The single-kernel solution at `theta`, whose objective is J(theta).

    `s` holds the forms alpha' K_m alpha, so the gradient of J is -s/2. A step that does not ask
    to be `exact` may get an estimate of `s`, with the `products` of the previous alpha.
    """

    theta: Array
    s: Array
    products: Products
    kernel: Combined
    machines: Sequence[Machine]

    @property
    def lower(self) -> float:
        """J(theta) is at least this."""
        return sum(machine.dual for machine in self.machines)

    @property
    def upper(self) -> float:
        """J(theta) is at most this."""
        return sum(machine.primal for machine in self.machines)


class Step(ABC):
    """Proposes the next weights. One instance serves one solve."""

    exact = False
    #: The step's own measure of the relative distance to the optimum, if it has one.
    gap = np.inf
    #: Set by a step that wants the next single-kernel solve to start from this alpha.
    restart: Array | None = None

    def __init__(self, problem: Problem, tol: float) -> None:
        self.problem, self.tol, self.weights = problem, tol, Weights(problem)

    @abstractmethod
    def __call__(self, iterate: Iterate) -> Array: ...


class BallStep(Step):
    """A step that needs the weights to lie in an ℓp ball."""

    def __init__(self, problem: Problem, tol: float) -> None:
        super().__init__(problem, tol)
        assert self.weights.ball
        self.ball, self.p = self.weights.ball, self.weights.ball.p

    def coordinates(self, iterate: Iterate) -> tuple[Array, Array]:
        """The point x of the unit ball, and the forms s in its units."""
        x = self.ball.point(iterate.theta)
        return x, self.ball.pull(x, iterate.s)
