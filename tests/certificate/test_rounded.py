"""Rounded kernels give the model of the exact ones."""

import pickle

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from unimkl import KernelStack, MKLRegressor, MKLRegressorCV, Problem, certify, solve
from unimkl.banks.digits import last_digits
from unimkl.kernels import FunctionKernel
from unimkl.losses import Squared

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 3))
Z = X[:, 0] + np.sin(X[:, 1]) + 0.3 * rng.normal(size=400)
K = np.array([rbf_kernel(X, gamma=0.01), rbf_kernel(X[:, 1:2], gamma=0.3), X @ X.T / 3])
TRAIN, TEST = (np.s_[:, rows, :300] for rows in (slice(300), slice(300, None)))
ROUNDINGS = {
    "decimals": (lambda K: K.round(4), 1e-4),
    "decimals, rescaled": (lambda K: K.round(4) / 0.7, 1e-4 / 0.7),
    "decimals in float32": (lambda K: K.round(4).astype(np.float32), 1e-4),
    "significant digits": (lambda K: np.char.mod("%.4g", K).astype(float), 1e-4),
    "float16": (lambda K: K.astype(np.float16), 2.0**-11),
    "float32": (lambda K: K.astype(np.float32), 2.0**-24),
}


def distance(ours, exact):
    return np.std(ours - exact) / np.std(exact)


@pytest.mark.parametrize("name", ROUNDINGS)
def test_the_step_is_read_from_the_entries(name):
    rounding, step = ROUNDINGS[name]
    entries = rounding(K[:1, 0, 1:257]).astype(float)
    assert last_digits(entries, np.ones(1)) == pytest.approx([step], rel=1e-6)


def test_exact_entries_and_small_counts_are_not_rounded():
    assert not last_digits(np.array([K[0, 0], np.arange(400.0) % 9]), np.array([1.0, 9.0])).any()


@pytest.mark.parametrize("normalize", ["multiplicative", "spherical"])
@pytest.mark.parametrize("name", ROUNDINGS)
def test_estimators(name, normalize):
    C = min(100, 0.015 / ROUNDINGS[name][1])  # the error grows with C times the step
    model = MKLRegressor("precomputed", C=C, loss="squared", normalize=normalize)
    exact, ours = (
        model.fit(stack[:300], Z[:300]).predict(stack[300:])
        for stack in map(KernelStack, (K[:2], ROUNDINGS[name][0](K[:2])))
    )
    assert distance(ours, exact) < 0.04


def test_a_problem_is_repaired_only_where_C_needs_it():
    small = Problem(K.round(6)[TRAIN], Z[:300], loss=Squared())
    assert solve(small).definiteness == "proved" and solve(small).coefficients is None
    problem = pickle.loads(pickle.dumps(small.replace(kernels=K.round(4)[TRAIN], C=1e3)))
    found = solve(problem)
    assert (found.status, found.definiteness) == ("optimal", "repaired")
    assert certify(problem, found.alpha, found.theta, found.intercept).gap <= 1e-4
    exact = solve(problem.replace(kernels=K[TRAIN])).decision_function(K[TEST])
    assert distance(found.decision_function(K.round(4)[TEST]), exact) < 0.04
    with_alpha = np.tensordot(found.theta, K.round(4)[TEST], 1) @ found.alpha + found.intercept
    assert distance(with_alpha, exact) > 0.1


def test_a_function_that_rounds_and_a_search_over_C():
    def fit(decimals, model=MKLRegressorCV, **options):
        kernel = FunctionKernel(lambda A, B: rbf_kernel(A, B, gamma=0.03).round(decimals))
        return model([kernel], loss="squared", **options).fit(X[:300], Z[:300])

    exact, ours = (fit(decimals, Cs=[1e-3, 100], ps=[2], cv=2) for decimals in (15, 4))
    assert ours.C_ == exact.C_ == 100
    assert distance(ours.predict(X[300:]), exact.predict(X[300:])) < 0.04


def test_what_cannot_be_repaired_is_not_optimal(monkeypatch):
    monkeypatch.setattr("unimkl.banks.repair.MOST_REPAIRED", 100)
    with pytest.warns(ConvergenceWarning, match="too few digits"):
        found = solve(Problem(K.round(4)[2:], Z, loss=Squared(), C=1e5))
    assert found.status == "indefinite"
