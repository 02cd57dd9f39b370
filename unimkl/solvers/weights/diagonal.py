"""The published Newton step (Kloft et al., 2009), which holds w fixed.

The objective is then Σ v²/θ, whose Hessian is diagonal. With μ = θ's/2, the step on the ℓp sphere
is

    d = θ (s/2 − μθ^(p−1)) / (s + (p − 1) μθ^(p−1)).
"""

import numpy as np

from unimkl import ops
from unimkl.arrays import TINY, Array
from unimkl.norms.ball import Ball
from unimkl.problem import Problem
from unimkl.solvers.weights.base import BallStep, Iterate
from unimkl.solvers.weights.domain import floored

_TO_THE_BOUNDARY = 0.5  # a weight grows by at most half in a step, so it must not fall faster
_HALVINGS = 30
_ROUNDING = 1e-14  # a relative rise that is not held against a step


class DiagonalNewton(BallStep[Ball]):
    name = "newton-diagonal"

    def init(self, problem: Problem) -> Ball:
        return self.ball_of(problem)

    def step(self, state: Ball, iterate: Iterate) -> tuple[Array, Ball]:
        x, s = iterate.in_ball(state)
        x = floored(x)
        p = state.p
        normal = x @ s / 2 * x ** (p - 1)
        curvature = s + (p - 1) * normal
        change = x * np.maximum(s / 2 - normal, -_TO_THE_BOUNDARY * curvature) / (curvature + TINY)
        for length in 0.5 ** np.arange(_HALVINGS):
            z = floored(x + length * change)
            if np.sum(x**2 * s / z) * ops.pnorm(z, p) <= (1 + _ROUNDING) * (x @ s):
                break
        return state.theta(z), state
