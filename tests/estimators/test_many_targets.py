"""Many targets: one factorisation for shared weights, a batch for their own, and their own C."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge

import unimkl
from unimkl import (
    MKLClassifier,
    MKLClassifierCV,
    MKLRegressor,
    MKLRegressorCV,
    Problem,
    certify,
    solve,
)
from unimkl.kernels import Gaussian, Linear
from unimkl.losses import Squared
from unimkl.norms import ElasticNet, LpWeights

rng = np.random.default_rng(0)
N, TARGETS = 320, 20
X = rng.normal(size=(N, 30)) + 1
SPACES = [Linear(columns=slice(a, b)) for a, b in ((0, 5), (5, 15), (15, 30))] * 4
W = rng.normal(size=(30, 120)) * np.repeat(rng.random((3, 120)) < 0.6, [5, 10, 15], axis=0)
ALL = X @ W * np.geomspace(0.01, 1, 120) + rng.normal(size=(N, 120))
Y = ALL[:, :: 120 // TARGETS]
GRID = {"Cs": [0.003, 0.1, 10], "ps": [1, 2], "cv": 3}


@pytest.mark.parametrize("norm", [LpWeights(1), LpWeights(2), ElasticNet(0.5)], ids=str)
@pytest.mark.parametrize("targets", [1, 120])
def test_shared_weights_give_kernel_ridge_regression(norm, targets):
    K = np.array([kernel(X) for kernel in (*SPACES[:3], Gaussian(0.02))])
    weight = np.random.default_rng(1).integers(0, 3, N)
    problem = Problem(
        K,
        ALL[:, -targets:],
        loss=Squared(),
        norm=norm,
        C=0.1,
        sample_weight=weight,
        fit_intercept=False,
    )
    solution = solve(problem, tol=1e-7)
    learnt = np.tensordot(solution.theta, K, 1)
    peer = KernelRidge(10, kernel="precomputed").fit(learnt, ALL[:, -targets:], weight)
    np.testing.assert_allclose(solution.alpha, peer.dual_coef_, atol=1e-7)
    u = np.sqrt(np.einsum("it,mit->m", peer.dual_coef_, K @ peer.dual_coef_))
    assert solution.theta @ u**2 == pytest.approx(norm.dual(u) ** 2, rel=1e-6)
    assert all(
        step.dual <= solution.primal and solution.dual <= step.primal for step in solution.history
    )


def test_an_indefinite_kernel_is_refused_with_the_squared_loss_too():
    K = Gaussian(0.02)(X)
    with pytest.raises(ValueError, match="kernel 1 is indefinite"):
        solve(Problem([K, K * (K > 0.3)], Y, loss=Squared(), C=100))


@pytest.mark.parametrize("p", [1, 4 / 3, np.inf])
@pytest.mark.parametrize("precomputed", [False, True])
def test_each_target_of_a_batch_is_certified(p, precomputed):
    data = np.array([kernel(X) for kernel in SPACES[:3]]) if precomputed else X
    weight = np.random.default_rng(1).integers(0, 3, N)
    model = MKLRegressor("precomputed" if precomputed else SPACES, loss="squared", p=p, joint=False)
    model.fit(data, Y, weight)
    for problem, found in zip(model.problem(data, Y, weight), model.solution_, strict=True):
        assert found.method == "proximal-newton"
        assert certify(problem, found.alpha, found.theta, found.intercept).error <= 1e-4


@pytest.mark.parametrize(
    ("kernels", "targets", "scoring"),
    [
        (SPACES, Y, None),
        (SPACES[:3], Y, "neg_median_absolute_error"),
        (
            [Gaussian(0.02), SPACES[0]],
            Y[:, ::9],
            lambda model, X, y: -np.mean((model.predict(X) - y) ** 4),
        ),
    ],
)
def test_per_target_tunes_as_separate_searches_do(kernels, targets, scoring):
    options = {"loss": "squared", "scoring": scoring, "tol": 1e-8} | GRID
    model = MKLRegressorCV(kernels, joint=False, per_target=True, **options).fit(X, targets)
    assert model.C_.shape == model.p_.shape == model.best_score_.shape == targets.shape[1:]
    assert len(set(model.C_)) > 1
    for k in (0, targets.shape[1] - 1):
        alone = MKLRegressorCV(kernels, **options).fit(X, targets[:, k])
        scores = model.cv_results_["mean_test_score"][:, k]
        np.testing.assert_allclose(
            scores, alone.cv_results_["mean_test_score"], rtol=1e-3, atol=1e-4
        )
        assert (model.C_[k], model.p_[k]) == (alone.C_, alone.p_)
        assert model.problem(X, targets)[k].C == alone.C_
        np.testing.assert_allclose(model.predict(X)[:, k], alone.predict(X), atol=1e-3)


@pytest.mark.parametrize("multilabel", [False, True])
def test_per_target_scores_each_class_or_label_on_its_own(multilabel):
    members = Y[:, -3:] > 0 if multilabel else Y[:, -3:].argmax(axis=1)[:, None] == np.arange(3)
    y = members.astype(int) if multilabel else np.array(list("abc"))[members.argmax(axis=1)]
    folds = [(np.arange(200), np.arange(200, N))]
    options = {"loss": "logistic", "scoring": "neg_log_loss", "tol": 1e-7} | GRID | {"cv": folds}
    model = MKLClassifierCV(SPACES[:3], joint=False, per_target=True, **options).fit(X, y)
    alone = MKLClassifierCV(SPACES[:3], **options).fit(X, members[:, 1])
    assert model.best_score_[1] == pytest.approx(alone.best_score_, rel=1e-3)


def test_per_target_needs_separate_weights():
    with pytest.raises(ValueError, match="joint=False"):
        MKLRegressorCV(per_target=True).fit(X, Y)


def test_a_tuned_model_is_stored_whole(tmp_path):
    model = MKLRegressorCV(SPACES, loss="squared", joint=False, per_target=True, **GRID).fit(X, Y)
    unimkl.save(model, tmp_path / "model")
    for twin in (unimkl.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.C_, model.C_)
        np.testing.assert_array_equal(twin.predict(X), model.predict(X))


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("offset", [0, 1e7])
def test_a_model_held_as_w_predicts_as_its_kernels_do(held, offset):
    y = Y[:, -3:].argmax(axis=1)
    options = {"p": 1, "loss": "logistic", "tol": 1e-8}
    model = MKLClassifier(SPACES, **options).fit(held(X + offset), y)
    grams = np.array([kernel(X) for kernel in SPACES])
    twin = MKLClassifier("precomputed", **options).fit(grams, y)
    expected = twin.decision_function(grams)
    np.testing.assert_allclose(model.decision_function(held(X + offset)), expected, atol=2e-3)
    parts = model.contributions(held(X + offset)).sum(axis=1) + model.intercept_
    np.testing.assert_allclose(parts, expected, atol=2e-3)
    assert model.kernel_names_ == [kernel.label for kernel in SPACES]


def test_a_column_of_ones_leaves_linear_kernels_in_place():
    model = MKLRegressor([*SPACES, Linear(columns=30)], loss="squared")
    assert (
        model.fit(np.column_stack([X, np.ones(N)]), Y[:, -1]).solution_.method == "proximal-newton"
    )
