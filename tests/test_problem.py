"""Input as users hold it, bad input, and the certificate."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import pairwise

from tests.solvers.examples import example
from unimkl import KernelStack, Problem, certify, solve
from unimkl.banks import stored_bank
from unimkl.losses import OneClass, Quantile, Squared
from unimkl.norms import LpWeights

K, Z, Y = example(61)
X = np.random.default_rng(0).normal(size=(61, 4))
BEST = solve(Problem(K, Y), tol=1e-9)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("kernels", "in_place"),
    [
        (read_only(K), True),
        (list(K), True),
        (KernelStack(K), False),
        (K.astype(np.float32), True),
        (K.transpose(0, 2, 1), True),
        (np.pad(K, ((0, 0), (0, 3), (0, 3)))[:, :61, :61], True),
        (np.asfortranarray(K), False),
        (K.tolist(), False),
        ([pd.DataFrame(gram) for gram in K], False),
        ([K[0].astype(np.float32), *K[1:]], False),
    ],
)
def test_layouts(kernels, in_place):
    problem = Problem(kernels, [int(label) for label in Y])
    assert solve(problem, tol=1e-8).primal == pytest.approx(BEST.primal, rel=1e-6)
    assert not in_place or np.shares_memory(problem.bank.parts[0].grams[1], kernels[1])


@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize("scale", [1, 1 / 61])
def test_rounded_kernels_are_ordinary(p, scale):
    exact = solve(Problem(K * scale, Y, norm=LpWeights(p)))
    got = solve(Problem(np.round(K * scale, 4), Y, norm=LpWeights(p)))
    assert got.primal == pytest.approx(exact.primal, rel=1e-3)


def test_integer_kernels():
    counts = np.abs(3 * X).astype(int)
    integers = [counts @ counts.T, np.eye(61, dtype=bool)]
    assert solve(Problem(integers, Y)).primal == solve(Problem(np.array(integers, float), Y)).primal


@given(st.integers(0, 60), st.integers(0, 60), st.sampled_from([np.nan, np.inf, -np.inf, 7.0]))
def test_one_bad_entry_is_found_anywhere(i, j, value):
    bad = K.copy()
    if value == 7 and i == j:
        value = -7
    bad[2, i, j] = value
    cause = {7: "not symmetric", -7: "indefinite"}.get(value, "non-finite")
    with pytest.raises(ValueError, match=f"kernel 2 .*{cause}"):
        Problem(bad, Y)


@pytest.mark.parametrize("n", [61, 900])
@pytest.mark.parametrize(
    "function", [pairwise.sigmoid_kernel, pairwise.euclidean_distances, lambda X: -X @ X.T]
)
def test_indefinite_kernels_are_named(function, n):
    X = np.random.default_rng(0).normal(size=(n, 4))
    with pytest.raises(ValueError, match=r"kernel 1 \(bad\) is indefinite"):
        stored_bank([X @ X.T, function(X)], names=["good", "bad"])


def test_indefiniteness_outside_the_sample_surfaces_in_the_solve():
    gram, y = np.eye(900), np.resize([1.0, -1.0], 900)
    gram[10, 11] = gram[11, 10] = 3000
    with pytest.raises(ValueError, match="kernel 0 is indefinite"):
        solve(Problem([gram], y))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kernels": K[0]}, r"\(M, n, n\)"),
        ({"kernels": []}, "At least one"),
        ({"kernels": [K[0], K[1, :5, :5]]}, "kernel 1 has shape"),
        ({"kernels": K[:, :5]}, "square"),
        ({"kernels": K.astype(complex)}, "real numbers"),
        ({"y": Y[:-1]}, "61 examples"),
        ({"y": Y > 0}, r"-1 and \+1"),
        ({"y": np.where(Y > 0, "a", "b")}, "MKLClassifier"),
        ({"y": np.ones(61)}, "one class"),
        ({"y": Z * np.nan, "loss": Squared()}, "non-finite"),
        ({"sample_weight": Y > 0}, "one class"),
        ({"sample_weight": Z}, "non-negative"),
        ({"sample_weight": np.ones((61, 2))}, "sample_weight has shape"),
        ({"C": 0}, "C must"),
        ({"C": np.nan}, "C must"),
        ({"loss": "hinge"}, "loss must"),
        ({"norm": 2}, "norm must"),
        ({"loss": OneClass(0.5), "fit_intercept": False}, "fit_intercept"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(ValueError, match=message):
        Problem(**{"kernels": K, "y": Y} | changes)


def test_certificate_matches_the_formulas():
    alpha = np.where(Y > 0, 1 / np.sum(Y > 0), -1 / np.sum(Y < 0))
    theta, s = np.array([0.1, 0.2, 0.3, 0.4]), np.einsum("i,mij,j->m", alpha, K, alpha)
    got = certify(Problem(K, Y, norm=LpWeights(1), C=2), alpha, theta, 0.3)
    margins = Y * (theta @ K.dot(alpha) + 0.3)
    primal = (theta @ np.sqrt(s)) ** 2 / 2 + 2 * np.maximum(1 - margins, 0).sum()
    assert (got.primal, got.dual) == pytest.approx((primal, 2 - s.max() / 2))
    assert got.gap == pytest.approx(1 - got.dual / primal)


@pytest.mark.parametrize("alpha", [BEST.alpha * 1.001, BEST.alpha + 1e-4, -BEST.alpha])
def test_an_infeasible_alpha_has_no_small_gap(alpha):
    got = certify(Problem(K, Y), alpha, BEST.theta, BEST.intercept)
    assert got.gap == np.inf and got.infeasibility > 1e-5


def test_rounding_at_a_kink_counts_against_the_gap():
    # f = 3 * fl(1/3) rounds to y exactly, but is not y, and C makes that matter.
    problem = Problem([[[3.0]]], [1.0], loss=Quantile(0.5), C=1e14, fit_intercept=False)
    risk = 0.5e14 * float(1 - 3 * Fraction(1 / 3))
    assert certify(problem, [1 / 3], [1.0]).gap >= risk / (1 / 6 + risk) > 1e-2
