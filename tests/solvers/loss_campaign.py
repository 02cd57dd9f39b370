"""Seeded hard problems with one-line losses, coupled losses and covariates.

The judge evaluates our model with the formula as cvxpy reads it. It then tries to beat our lower
bound with the model of an independent program.
"""

import warnings
from functools import partial

import cvxpy as cp
import numpy as np

from tests.losses import programs
from tests.losses.one_liners import ONE_LINERS, targets
from tests.solvers.campaign import TOL, random_kernel
from unimkl import Problem, losses, solve
from unimkl.norms import LpWeights

COUPLED = {
    "multinomial": (losses.Multinomial(), programs.softmax_risk, "classes"),
    "Crammer-Singer": (losses.CrammerSinger(), programs.crammer_singer_risk, "classes"),
    "Cox": (losses.Cox(), programs.cox_risk, "survival"),
}
SCALAR = {
    "hinge": (losses.Hinge(), lambda t, y: cp.pos(1 - cp.multiply(y, t)), "labels"),
    "logistic": (losses.Logistic(), lambda t, y: cp.logistic(-cp.multiply(y, t)), "labels"),
    "Poisson": (losses.Poisson(), lambda t, y: cp.exp(t) - cp.multiply(y, t), "counts"),
} | {
    name: (losses.CustomLoss(f, y_columns=2 if kind == "censored" else None), f, kind)
    for name, (f, kind) in ONE_LINERS.items()
}


def worst_three(t, y):
    return cp.sum_largest(cp.abs(y - t), 3)


def weighted(formula, t, y, weight):
    used = np.flatnonzero(weight)
    return weight[used] @ formula(t[used], y[used])


CASES = {name: (loss, partial(weighted, f), kind) for name, (loss, f, kind) in SCALAR.items()}
CASES |= COUPLED
CASES["worst three"] = losses.JointLoss(worst_three), lambda t, y, _: worst_three(t, y), "real"


def random_case(seed):
    """The kernels, the problem, and its data fit as a function of cvxpy predictions."""
    rng = np.random.default_rng([seed, 2])
    name = rng.choice([*CASES, *COUPLED, *COUPLED])
    loss, risk, kind = CASES[name]
    n, M = rng.choice([10, 25, 40]), rng.choice([1, 2, 3, 5])
    X = rng.normal(size=(n, 5))
    signal = X[:, 0] + np.sin(2 * X[:, 1]) + rng.choice([0.3, 1]) * rng.normal(size=n)
    grams = [np.exp(-(np.subtract.outer(X[:, 0], X[:, 0]) ** 2))]
    for _ in range(M - 1):
        grams.append(random_kernel(rng, X, grams))
    K = np.array(grams) * 10 ** rng.uniform(-1, 1, (M, 1, 1))
    y = targets(kind, signal, rng)
    weight = np.ones(n)
    if rng.random() < 0.3 and name != "worst three":
        weight = rng.integers(0, 3, n).astype(float)
        weight[signal.argsort()[[0, n // 2, -1]]] = 1
    covariates = None
    if n > 10 and rng.random() < 0.35:
        covariates = X[:, 2 : rng.integers(3, 5)] * 10 ** rng.uniform(-3, 3) + rng.choice([0, 10])
    C = 10 ** rng.uniform(-3, 3)
    problem = Problem(
        K, y, loss=loss, norm=LpWeights(rng.choice([1, 4 / 3, 2, 4])), C=C, sample_weight=weight,
        fit_intercept=bool(rng.random() < 0.8), covariates=covariates,
    )  # fmt: skip
    return K, problem, lambda t: C * risk(t, y, weight)


def verdict(seed, method="auto"):
    """As in `campaign.verdict`."""
    K, problem, risk = random_case(seed)
    with warnings.catch_warnings(action="ignore"):
        ours = solve(problem, method)
        p, Z = problem.norm.p, problem.covariates
        lengths = ours.theta * np.sqrt([max(np.vdot(ours.alpha, G @ ours.alpha), 0) for G in K])
        t = cp.Constant(ours.decision_function(K, Z))
        primal = np.linalg.norm(lengths, 2 * p / (p + 1)) ** 2 / 2 + risk(t).value
        try:
            rival = programs.optimum(K, risk, p, problem.shape[1:], Z, problem.fit_intercept)
            beaten = rival.regulariser + risk(cp.Constant(rival.t)).value
        except (cp.SolverError, TypeError):  # the rival has no model
            beaten = np.inf
    size = abs(ours.dual - problem.fit.baseline) if ours.dual > -np.inf else 0
    rounding = 1e-9 * size + 1e-13 * problem.costs.sum()
    if ours.dual > np.fmin(beaten, primal) + rounding:
        return "wrong"
    if ours.status != "optimal":
        return "short"
    return "optimal" if primal - ours.dual <= 1.001 * TOL * size + rounding else "wrong"
