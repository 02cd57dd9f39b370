"""Block-coordinate descent: the best weights for the present w (Kloft's thesis, Eq. 4).

For the ℓq block norm that is θ ← (v/‖v‖_q)^(2−q), with v = θu. Each regulariser has its own
`update`.
"""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.problem import Problem
from unimkl.solvers.weights.base import Iterate, WeightStep
from unimkl.solvers.weights.domain import WeightDomain, floored

_MOST_GROWTH = 10  # of a weight in one step, where its optimum may be infinite


class Update(NamedTuple):
    """The regulariser's update, and the most that each weight may be after this step."""

    theta: Array
    ceiling: Array


class Start(NamedTuple):
    """The weights that are allowed, and the `even` ones of a cold start."""

    domain: WeightDomain
    even: Array


class Analytic(WeightStep[Start]):
    """The update as Kloft published it."""

    name = "block-coordinate-plain"

    def init(self, problem: Problem) -> Start:
        domain = WeightDomain.of(problem)
        return Start(domain, domain.start())

    def step(self, state: Start, iterate: Iterate) -> tuple[Array, Start]:
        return update(state, iterate).theta, state


def update(start: Start, iterate: Iterate) -> Update:
    theta = floored(iterate.theta)
    proposed = floored(start.domain.norm.update(theta, np.sqrt(iterate.s)))
    ceiling = _ceiling(start, iterate, theta, proposed)
    return Update(np.minimum(proposed, ceiling), ceiling)


def _ceiling(start: Start, iterate: Iterate, theta: Array, proposed: Array) -> Array:
    """Above q = 2 an optimal weight can be infinite, and a huge one magnifies rounding.

    So a weight grows only while its share of ‖w‖², which is what it adds to the gap, matters.
    """
    if start.domain.ball or start.domain.region:
        return np.full(len(theta), np.inf)
    share = proposed * iterate.s / (theta @ iterate.s)
    growth = np.clip(share / (iterate.tol / (2 * len(theta))), 1, _MOST_GROWTH)
    return growth * np.maximum(theta, start.even)
