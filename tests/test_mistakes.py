"""A newcomer's natural mistakes get a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from unimkl import MKLClassifier, Problem, certify, plots, solve, testing, theory
from unimkl.banks import stored_bank
from unimkl.kernels import Gaussian, Kernel, Linear
from unimkl.losses import Hinge, OneClass
from unimkl.norms import LpWeights

X = np.random.default_rng(0).normal(size=(200, 3))
Y, K = np.sign(X[:, 0]), Gaussian()(X)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
LAW = theory.PolynomialDecay(3, alpha=2, d=0.5)


def scaled(*kernels):
    return make_pipeline(StandardScaler(), MKLClassifier(list(kernels))).fit(FRAME, Y)


class Wrong(Kernel):
    def block(self, A, B):
        return A.T @ B


MISTAKES = {
    r"block has shape \(3, 3\)": lambda: Wrong()(X),
    "for one kernel K": lambda: Problem(K, Y),
    "is a function, not a Gram matrix": lambda: Problem([Linear()], Y),
    "only 2 decimals": lambda: Problem([K.round(2)], Y),
    "C must be .* got '1'": lambda: Problem([K], Y, C="1"),
    "fit_intercept must be True or False": lambda: Problem([K], Y, fit_intercept="False"),
    "warm_start must be a Solution": lambda: solve(Problem([K], Y), warm_start=Y),
    "cache_size must be": lambda: stored_bank([K], cache_size=-1),
    "solve takes a Problem": lambda: solve([K], Y),
    "tol must be .* got '1e-3'": lambda: solve(Problem([K], Y), tol="1e-3"),
    "interleaved must be True or False": lambda: solve(Problem([K], Y), interleaved="no"),
    "backend must be one of": lambda: solve(Problem([K], Y), backend="mosek"),
    "outside the support": lambda: certify(Problem([K], Y), np.ones((1, 26)), [1.0]),
    "joint must be True or False": lambda: MKLClassifier(joint="False").fit(X, Y),
    "Call a class": lambda: MKLClassifier([Gaussian]).fit(X, Y),
    "list of views": lambda: MKLClassifier().fit([X, X[:, :2]], Y),
    "only from a data frame": lambda: MKLClassifier().fit([["m", 1], ["f", 2]], [0, 1]),
    "set_output": lambda: scaled(Gaussian(columns=["a"])),
    r"pipeline\[-1\]": lambda: plots.plot_weights(scaled(Gaussian())),
    "loss object": lambda: testing.assert_conjugate_pair(Hinge),
    "norm object": lambda: testing.assert_dual_pair(LpWeights),
    "takes the traces": lambda: theory.global_bound(LAW, n=100, q=1.5, D=1),
    "array of eigenvalues": lambda: theory.simulated_complexity(LAW, 0.1, n=100, q=1.5, D=1),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_the_cause_is_named(message):
    with pytest.raises(ValueError, match=message):
        MISTAKES[message]()


def test_the_scale_of_one_class_svm_is_recognised():
    svm = OneClassSVM(kernel="precomputed", nu=0.2, tol=1e-7).fit(K)
    alpha = np.bincount(svm.support_, svm.dual_coef_[0], len(K))
    with pytest.raises(AssertionError, match="Cause: .* divided by the sum of alpha"):
        testing.assert_optimal(Problem([K], loss=OneClass(0.2)), alpha, [1.0], svm.intercept_[0])
