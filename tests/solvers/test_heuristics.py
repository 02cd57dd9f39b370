"""Each heuristic, with a problem on which a solve is clearly worse without it."""

import numpy as np
import pytest

from benchmarks.heuristics import HEURISTICS, without
from tests.solvers.campaign import random_problem
from tests.solvers.work import medium_problem, work
from unimkl import Problem
from unimkl.kernels import Gaussian
from unimkl.losses import Logistic
from unimkl.norms import ElasticNet, LpWeights


def medium(seed):
    return medium_problem(seed), {}


def hard(seed):
    return random_problem(seed)[1], {}


def extreme(seed):
    return random_problem(seed, scales=10, costs=10)[1], {"tol": 1e-6}


def discrete(seed):
    """Many examples are equal under the active kernels."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, size=(8, 100, 1))
    y = np.where(X[0, :, 0] + X[1, :, 0] + rng.normal(size=100) > 2, 1, -1)
    K = np.exp(-((X - X.transpose(0, 2, 1)) ** 2.0))
    return Problem(K, y, C=0.3, norm=LpWeights(1)), {}


def crowd(seed):
    """An elastic net that keeps hundreds of kernels."""
    X = np.random.default_rng(seed).normal(size=(1000, 40))
    K = np.exp(-((X[:, :, None] - X[:, None]) ** 2))
    return Problem(K, np.sign(X[:9].sum(axis=0)), norm=ElasticNet(0.999), C=100), {}


def overlapping(seed):
    """Thousands of examples end at their bounds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3500, 3))
    return Problem([Gaussian(0.3)(X)], np.sign(X[:, 0] + rng.normal(size=len(X)))), {}


def rare(seed):
    """Each feature is 0 but for a few examples."""
    rng = np.random.default_rng(seed)
    X = rng.exponential(size=(12, 1500, 1)) * (rng.random((12, 1500, 1)) < 0.01)
    y = np.sign(X.sum(axis=0)[:, 0] - 0.5 + rng.normal(size=1500))
    K = np.exp(-((X - X.transpose(0, 2, 1)) ** 2))
    return Problem(K, y, loss=Logistic(), norm=LpWeights(1), C=10), {}


#: The problem, and what grows by at least a quarter without the heuristic. Choose a seed whose
#: counts survive a change in the last digits of C, or they will differ between processors.
NEEDS = {
    "forecasts": (medium, 17, "rows summed"),
    "stepping ahead": (medium, 17, "rows summed"),
    "extended precision": (extreme, 154, "short"),
    "accuracy for sparse weights": (medium, 15, "steps"),
    "tightening": (hard, 290, "steps"),
    "hard margins": (extreme, 43, "short"),
    "growing sets": (hard, 132, "rounds"),
    "keeping free examples": (medium, 18, "block entries"),
    "skipping inner examples": (medium, 31, "block entries"),
    "random violators": (overlapping, 0, "block entries"),
    "finishing whole sets": (medium, 35, "rounds"),
    "ignoring small gaps": (extreme, 135, "rounds"),
    "Newton on free variables": (hard, 188, "steps"),
    "Newton on features": (medium, 13, "block entries"),
    "examples near the margin": (medium, 35, "steps"),
    "bounded moves": (discrete, 294, "steps"),
    "sampled Hessian": (medium, 33, "Hessian entries"),
    "drawing by importance": (rare, 0, "steps"),
    "shorter steps": (medium, 13, "steps"),
    "settling before zeros": (medium, 4, "steps"),
    "crowded elastic nets": (crowd, 0, "model entries"),
    "logarithmic mean": (hard, 20, "steps"),
    "damping in logarithms": (medium, 37, "steps"),
    "damping on the simplex": (medium, 34, "steps"),
    "secants": (medium, 4, "steps"),
    "line search": (hard, 75, "rounds"),
    "pricing": (medium, 38, "model entries"),
    "ceilings": (hard, 124, "short"),
    "boost": (hard, 27, "steps"),
    "no turning back": (hard, 110, "steps"),
    "taking jumps back": (hard, 28, "short"),
    "averaged cuts": (hard, 28, "steps"),
}


@pytest.mark.parametrize("name", HEURISTICS)
def test_a_heuristic_earns_its_place(name):
    kind, seed, measure = NEEDS[name]
    problem, options = kind(seed)
    ours = work(problem, HEURISTICS[name].method, **options)
    with without(name):
        other = work(problem, HEURISTICS[name].method, **options)
    assert not ours["short"]
    assert other[measure] > 1.25 * ours[measure]
