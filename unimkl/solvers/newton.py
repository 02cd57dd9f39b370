"""Newton steps on J(theta) over the ℓp ball."""

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.norms.block_lp import conjugate_exponent
from unimkl.problem import Problem
from unimkl.solvers.hessian import hessian_factor
from unimkl.solvers.newton_model import Model
from unimkl.solvers.step import BallStep, Iterate
from unimkl.solvers.weights import floored

# The simplex model is dense in the active kernels, and an elastic net can keep more than these.
_CROWD = 300


class Diagonal(BallStep):
    """The published step, which holds w fixed and so has a diagonal Hessian."""

    def __call__(self, iterate: Iterate) -> Array:
        x, s = self.coordinates(iterate)
        x, p = floored(x), self.p
        pull = x @ s / 2 * x ** (p - 1)
        change = x * (s / 2 - pull) / (s + (p - 1) * pull + 1e-300)
        for step in 0.5 ** np.arange(30):
            z = floored(x + step * change)
            if np.sum(x**2 * s / z) * ops.pnorm(z, p) <= (1 + 1e-14) * (x @ s):
                break
        return self.ball.theta(z)


class Newton(BallStep):
    """The full second-order step, shortened whenever J rises."""

    def __init__(self, problem: Problem, tol: float) -> None:
        super().__init__(problem, tol)
        self.model: Model | None = None
        self.limit = np.inf  # the most that J can be at the model's centre
        self.length = 1.0
        # Factorising may take about as long as the rest of an iteration.
        share = (1.0 if self.weights.nearly_sparse else 0.1) / len(problem.targets)
        work = share * (problem.bank.cost + 20 * min(problem.n, 2500) ** 2)
        self.examples = min(max(int((10 * work) ** (1 / 3)), 400), 4000)

    def __call__(self, iterate: Iterate) -> Array:
        x, s = self.coordinates(iterate)
        if self.model and iterate.lower > self.limit and self.length > 1e-6:
            self.length /= 4
        else:
            slack = max(1 - float(x.dot(s)) / ops.pnorm(s, conjugate_exponent(self.p)), 0)
            W = hessian_factor(iterate, self.examples, slack if self.p == 1 else slack**0.5)
            # J rises like 1/x as a useful kernel's weight vanishes, which a quadratic model misses.
            # So weights shrink by factors until it is clear which of them belong at zero.
            bend = self.ball.bend(x)
            linear = self.p == 1 and bool(slack < 0.3 or np.count_nonzero(x) < len(x))
            if linear and len(x) > _CROWD:
                linear = bool(np.count_nonzero(x * bend > 0.1) <= _CROWD)
            self.model = Model(x, s, self.ball.pull(x, W), bend, self.p, linear)
            self.limit = (upper := iterate.upper) + 1e-14 * abs(upper)
            self.length = min(1.0, max(1.5 * self.length, 1e-3))
        return self.ball.theta(self.model.minimise(self.length))
