"""Small problems with known answers."""

from typing import NamedTuple

import numpy as np

from unimkl.losses import EpsilonInsensitive, Hinge, Logistic, OneClass, Squared
from unimkl.norms import BlockLp, ElasticNet, LpWeights
from unimkl.problem import Problem


class ReferenceProblem(NamedTuple):
    """A small problem with its known answer.

    Attributes:
        problem: The problem.
        objective: Its optimal objective.
        theta: Its optimal kernel weights.
        intercept: Its optimal intercept.
    """

    problem: Problem
    objective: float
    theta: tuple[float, ...]
    intercept: float


def reference_problems() -> dict[str, ReferenceProblem]:
    """State a few small problems whose answers are known to seven decimals.

    Their data come from short formulas, so that they can be stated again in any language.

    Returns:
        The problems with their answers, keyed by names such as "hinge-p1" and "squared-q4".
    """
    i = np.arange(1, 13)
    X = np.sin(np.outer(i, [1, 2, 3]))
    K = np.array([X @ X.T, np.exp(-((X[:, None] - X) ** 2).sum(axis=2)), (1 + X @ X.T) ** 2 / 4])
    z = X[:, 0] + X[:, 1] * X[:, 2] + np.cos(i**2) / 2
    y = np.sign(z)
    # Two points with K_m = k_m·I have α = ±1/Σθk while that is below C, and the objective |α|.
    pair = np.multiply.outer([3.0, 4.0], np.eye(2))
    return {
        "hinge-p1": ReferenceProblem(
            Problem(K, y, loss=Hinge(), norm=LpWeights(1)),
            3.8484047, (0.3785255, 0.2686444, 0.3528301), 0.3240240,
        ),
        "hinge-p2": ReferenceProblem(
            Problem(K, y, loss=Hinge(), norm=LpWeights(2)),
            2.8319570, (0.5364362, 0.6766273, 0.5043923), 0.3051529,
        ),
        "logistic-p4/3": ReferenceProblem(
            Problem(K, y, loss=Logistic(), norm=LpWeights(4 / 3)),
            5.5477151, (0.6256431, 0.1325537, 0.5004376), 0.3524005,
        ),
        "squared-q4": ReferenceProblem(
            Problem(K, z, loss=Squared(), norm=BlockLp(4)),
            0.6134964, (2.0337898, 1.7736519, 1.5069437), 0.0077243,
        ),
        "epsilon-elastic-net": ReferenceProblem(
            Problem(K, z, loss=EpsilonInsensitive(0.1), norm=ElasticNet(0.5)),
            2.0000071, (0.3250353, 0.4343625, 0.6915362), -0.1014962,
        ),
        "one-class-p2": ReferenceProblem(
            Problem(K, loss=OneClass(0.5), norm=LpWeights(2)),
            -0.2296664, (0.0010561, 0.4845098, 0.8747852), -0.4823025,
        ),
        "two-points-p1": ReferenceProblem(
            Problem(pair, [1, -1], norm=LpWeights(1)), 1 / 4, (0.0, 1.0), 0.0
        ),
        "two-points-p2": ReferenceProblem(
            Problem(pair, [1, -1], norm=LpWeights(2)), 1 / 5, (0.6, 0.8), 0.0
        ),
        "two-points-sum": ReferenceProblem(
            Problem(pair, [1, -1], norm=LpWeights(np.inf)), 1 / 7, (1.0, 1.0), 0.0
        ),
    }  # fmt: skip
