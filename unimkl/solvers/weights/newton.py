"""Newton's method on J(θ) over the ℓp ball, with the Hessian that the free examples give.

In the ball's coordinates x, with the forms s and the Hessian W'W of `inner.curvature`, J changes by

    −s'd/2 + ½‖Wd‖²

along a short step d. `SimplexModel` minimises that where weights may reach zero, and `LogModel`
elsewhere. The step is damped whenever J rises.
"""

from typing import NamedTuple, Protocol

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.norms.ball import Ball
from unimkl.norms.block_lp import conjugate_exponent
from unimkl.problem import Problem
from unimkl.solvers.weights.base import BallStep, Iterate
from unimkl.solvers.weights.domain import WeightDomain
from unimkl.solvers.weights.log_model import LogModel
from unimkl.solvers.weights.simplex_model import SimplexModel

# A failure cuts the step's length by `_CUT`, down to `_SHORTEST`. A success lengthens it by
# `_EXTENSION`, to at least `_SHORTEST_FRESH`.
_CUT = 4
_SHORTEST = 1e-6
_EXTENSION = 1.5
_SHORTEST_FRESH = 1e-3
_ROUNDING = 1e-14  # a relative rise of J that is no failure
# The share of an iteration's work that the Hessian may take: more where J is hard to descend.
_HESSIAN_SHARE = 0.1
_SPARSE_HESSIAN_SHARE = 1.0
_SMO_READS = 20  # of each entry of K_theta in an iteration, up to `_SMO_ROWS` examples
_SMO_ROWS = 2500
_FLOPS_PER_READ = 10  # counted as n³ for a factorisation
_HESSIAN_ROWS = (400, 4000)  # the fewest and the most, whatever that share affords
# J rises like 1/x as a useful kernel's weight vanishes, which a quadratic model misses. So at p = 1
# weights shrink by factors until the slack is below this, and only then may reach zero.
_SETTLED = 0.3
# The simplex model is dense in the active kernels. An elastic net can keep too many of them, which
# shows in more than `_MOST_SATURATED` weights beyond `_SATURATED` of their bound.
_MOST_SATURATED = 300
_SATURATED = 0.1


class LocalModel(Protocol):
    def minimise(self, length: float) -> Array:
        """A point of the ball, up to scale. A `length` below 1 damps the step."""


class Search(NamedTuple):
    """The last model, the most that J can be at its centre, and the length of the step from it."""

    ball: Ball
    hessian_rows: int
    model: LocalModel | None = None
    limit: float = np.inf
    length: float = 1.0


class Newton(BallStep[Search]):
    """The full second-order step."""

    name = "newton"

    def init(self, problem: Problem) -> Search:
        return Search(self.ball_of(problem), hessian_rows(problem))

    def init_without_examples(self, domain: WeightDomain) -> Search:
        assert domain.ball is not None
        return Search(domain.ball, 0)

    def step(self, state: Search, iterate: Iterate) -> tuple[Array, Search]:
        model = state.model
        if model is not None and iterate.inner.lower > state.limit and state.length > _SHORTEST:
            state = state._replace(length=state.length / _CUT)
        else:
            model = _model(state, iterate)
            limit = iterate.inner.upper + _ROUNDING * abs(iterate.inner.upper)
            length = min(max(_EXTENSION * state.length, _SHORTEST_FRESH), 1.0)
            state = state._replace(model=model, limit=limit, length=length)
        return state.ball.theta(model.minimise(state.length)), state


def hessian_rows(problem: Problem) -> int:
    """How many examples of each task the Hessian can afford to factorise."""
    share = _SPARSE_HESSIAN_SHARE if WeightDomain.of(problem).nearly_sparse else _HESSIAN_SHARE
    reads = problem.bank.cost + _SMO_READS * min(problem.n, _SMO_ROWS) ** 2
    affordable = (_FLOPS_PER_READ * share * reads / problem.fit.shape[0]) ** (1 / 3)
    return int(np.clip(affordable, *_HESSIAN_ROWS))


def _model(state: Search, iterate: Iterate) -> LocalModel:
    """The model in units where x's = 1."""
    ball = state.ball
    x, s = iterate.in_ball(ball)
    unit = float(x @ s)
    slack = max(1 - unit / ops.pnorm(s, conjugate_exponent(ball.p)), 0)
    stride = slack if ball.p == 1 else slack**0.5
    W = ball.pull(x, iterate.hessian_factor(state.hessian_rows, stride)) / unit**0.5
    bend = ball.bend(x)
    if ball.p == 1 and _may_reach_zero(x, bend, slack):
        return SimplexModel(x, s / unit, W, bend)
    return LogModel(x, s / unit, W, bend, ball.p)


def _may_reach_zero(x: Array, bend: Array, slack: float) -> bool:
    settled = slack < _SETTLED or not x.all()
    return settled and int(np.count_nonzero(x * bend > _SATURATED)) <= _MOST_SATURATED
