"""The interface of a weight step.

J(θ) is the optimum with the one kernel K_θ. It is convex, and its gradient is −s/2, where
s_m = α'K_mα at the optimal α. A weight step proposes the next θ at which to evaluate it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from unimkl.arrays import Array
from unimkl.banks import Operator, Products
from unimkl.norms import Regulariser
from unimkl.norms.ball import Ball
from unimkl.problem import Problem
from unimkl.solvers.inner import InnerResult
from unimkl.solvers.weights.domain import WeightDomain

State = TypeVar("State")


@dataclass(frozen=True, eq=False)
class Iterate:
    """What the inner solver found at the weights `theta`.

    Attributes:
        theta: The kernel weights.
        s: The forms alpha'K_m alpha. Unless the step `needs_exact_forms`, they may be estimates,
            and `products` those of the previous alpha.
        inner: alpha, and the bounds `inner.lower` ≤ J(theta) ≤ `inner.upper`.
        kernel: K_theta.
        products: Every K_m alpha.
        tol: The gap that the solve is to reach.
    """

    theta: Array
    s: Array
    inner: InnerResult
    kernel: Operator
    products: Products
    tol: float

    def hessian_factor(self, most: int, stride: float) -> Array:
        """W such that W'W is the Hessian of J; see `Curvature.factor`."""
        return self.inner.curvature.factor(self.kernel, self.products, self.theta, most, stride)

    def in_ball(self, ball: Ball) -> tuple[Array, Array]:
        """The point x of the unit ball that theta stands for, and the forms in its units."""
        x = ball.point(self.theta)
        return x, ball.pull(x, self.s)


class WeightStep(ABC, Generic[State]):
    """Proposes the next kernel weights. All that it remembers is in the state that it returns."""

    needs_exact_forms = False

    @property
    def name(self) -> str:
        """What `Solution.method` says."""
        return type(self).__name__

    def why_not(self, norm: Regulariser, M: int) -> str | None:
        """The reason why it cannot take this regulariser, if there is one."""
        return None

    @abstractmethod
    def init(self, problem: Problem) -> State:
        """The state before the first step."""

    def init_without_examples(self, domain: WeightDomain) -> State:
        """`init`, for a step that reads only the weights, the forms, J and its Hessian."""
        raise NotImplementedError

    @abstractmethod
    def step(self, state: State, iterate: Iterate) -> tuple[Array, State]:
        """Take one step.

        Args:
            state: What `init` or the last step returned.
            iterate: The present weights, and what the inner solver found at them.

        Returns:
            The next weights, which must be finite and non-negative, and the next state.
        """

    def restart(self, state: State) -> Array | None:
        """A feasible alpha to start from at the new weights, if it has one better than the last."""
        return None

    def distance(self, state: State) -> float:
        """Its own measure of the relative distance to the optimum, if it has one."""
        return np.inf


class BallStep(WeightStep[State]):
    """A step that needs the weights to fill an ℓp ball."""

    def why_not(self, norm: Regulariser, M: int) -> str | None:
        if norm.ball(M) is not None:
            return None
        return (
            f"{self.name} cannot describe the weights of this norm as an lp ball, as it can those "
            f"of LpWeights. For {norm} use method='block-coordinate'."
        )

    @staticmethod
    def ball_of(problem: Problem) -> Ball:
        ball = problem.norm.ball(problem.M)
        assert ball is not None
        return ball
