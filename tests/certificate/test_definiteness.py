"""An indefinite kernel is never certified, whatever its size, order or form."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel, sigmoid_kernel

from unimkl import MKLClassifier, Problem, certify, definiteness, solve
from unimkl.banks import kernel_bank, stored_bank
from unimkl.kernels import FunctionKernel, Gaussian, Radial, widths
from unimkl.norms import BlockLp, Grouped, LpWeights
from unimkl.testing import assert_optimal

rng = np.random.default_rng(0)
N = 750
X = rng.normal(size=(N, 40))
Y = np.sign(X[:, 0] + X[:, 1])


def gaussian(A, B=None):
    return rbf_kernel(A, B, gamma=0.1)


def hidden(n=N):
    """Indefinite in one pair of rows, which no sample is likely to hold."""
    gram = np.eye(n)
    gram[n // 3, n // 2] = gram[n // 2, n // 3] = 1.01
    return gram


def correlations():
    values = rng.normal(size=(1000, N))
    return pd.DataFrame(np.where(rng.random(values.shape) < 0.3, np.nan, values)).corr().to_numpy()


INDEFINITE = {
    "sigmoid": lambda: sigmoid_kernel(np.abs(X), gamma=1e-4),
    "sigmoid in float32": lambda: sigmoid_kernel(np.abs(X), gamma=1e-2).astype(np.float32),
    "thresholded": lambda: np.where((K := rbf_kernel(X[:, :8], gamma=0.4)) > 0.1, K, 0),
    "warped distance": lambda: np.exp(-(cdist(X, X, "cityblock") ** 2) / 1000),
    "missing values": correlations,
    "one pair": hidden,
}


@pytest.mark.parametrize("name", INDEFINITE)
def test_it_is_refused_in_any_order(name):
    gram = INDEFINITE[name]()
    assert np.linalg.eigvalsh(gram.astype(float))[0] < 0
    for order in np.arange(N), rng.permutation(N):
        with pytest.raises(ValueError, match="kernel 0 is indefinite"):
            solve(Problem([gram[np.ix_(order, order)]], Y[order]))


def test_every_kernel_of_a_small_problem_is_tested():
    with pytest.raises(ValueError, match="kernel 1 is indefinite"):
        Problem([100 * np.eye(200), hidden(200)], Y[:200])


@pytest.mark.parametrize("norm", [LpWeights(1), Grouped([0, 1], 1, 2)], ids=repr)
def test_a_definite_learnt_kernel_is_proof_enough(norm):
    assert solve(Problem([5 * np.eye(N), hidden()], Y, norm=norm)).definiteness == "proved"


def test_a_norm_without_a_set_of_weights_needs_every_kernel():
    with pytest.raises(ValueError, match="kernel 1 is indefinite"):
        solve(Problem([5 * np.eye(N), hidden()], Y, norm=BlockLp(3)))


def test_the_oracle_asks_for_the_same_proof():
    found = solve(Problem([np.eye(N)], Y))
    with pytest.raises(AssertionError, match="indefinite"):
        assert_optimal(Problem([hidden()], Y), found.alpha, found.theta, found.intercept, tol=0.5)


class Warped(Radial):
    def distances(self, A, B):
        return cdist(A, B, "cityblock") ** 2


@pytest.mark.parametrize("cache_size", [1000, 1])
@pytest.mark.parametrize(
    "kernels",
    [
        [FunctionKernel(lambda A, B: np.exp(-(cdist(A, B, "cityblock") ** 2) / 1000))],
        [FunctionKernel(lambda A, B: 1.0 * (np.abs(A - B.T) < 0.5), columns=0)],
        widths([1e-3, 1.1e-3, 1.2e-3], kernel=Warped),
    ],
    ids=["function", "one column", "family"],
)
def test_a_users_kernel_is_refused_in_every_kind_of_bank(kernels, cache_size):
    with pytest.raises(ValueError, match="indefinite"):
        MKLClassifier(kernels, cache_size=cache_size).fit(X, Y)


def test_built_in_kernels_are_not_factorised(monkeypatch):
    monkeypatch.setattr(definiteness, "has_cholesky", None)
    assert solve(Problem(kernel_bank([Gaussian(0.1)], X), Y)).definiteness == "proved"


def test_a_kernel_too_large_to_factorise_is_tested_in_blocks_and_assumed(monkeypatch):
    monkeypatch.setattr(definiteness, "_BLOCK", 400)
    problem = Problem(stored_bank([gaussian(X)], cache_size=1), Y)
    found = solve(problem)
    assert (found.status, found.definiteness) == ("optimal", "assumed")
    assert certify(problem, found.alpha, found.theta, found.intercept).definiteness == "assumed"
    passes_the_sample = stored_bank([INDEFINITE["thresholded"]()], cache_size=1)
    with pytest.raises(ValueError, match="indefinite"):
        solve(Problem(passes_the_sample, Y))


@pytest.mark.parametrize("n", [100, N])
def test_single_precision_is_excused_even_after_rescaling(n):
    gram = rbf_kernel(X[:n, :2]).astype(np.float32).astype(float) / 0.7
    assert np.linalg.eigvalsh(gram)[0] < -1e-8
    assert solve(Problem([gram], Y[:n])).status == "optimal"
