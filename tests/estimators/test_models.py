import pickle
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, SVR, OneClassSVM

from tests.estimators.data import KERNELS, NORMALISATIONS, grams, normalised, outputs, sample
from unimkl import certify, solve, theory
from unimkl.estimators import MKLClassifier, MKLClassifierCV, MKLOneClass, MKLRegressor
from unimkl.kernels import Gaussian, Linear, per_feature
from unimkl.losses import EpsilonInsensitive, Hinge, Quantile, Squared
from unimkl.norms import ElasticNet, LpWeights

X, TARGET, LABELS = sample()
THREE = sample(classes=3)[2]
NEW = sample(25, seed=1)[0]
ONE = {"kernels": [Gaussian(0.5)], "normalize": None, "tol": 1e-9}
TASKS = {
    "binary": (MKLClassifier, LABELS),
    "multiclass": (MKLClassifier, THREE),
    "multilabel": (MKLClassifier, (X[:, :3] > 0).astype(int)),
    "regression": (MKLRegressor, 40 + 7 * TARGET),
    "multi-output": (MKLRegressor, np.column_stack([TARGET, 100 * X[:, 1]])),
    "one-class": (MKLOneClass, None),
}


@pytest.mark.parametrize(
    ("ours", "theirs", "y"),
    [
        (MKLClassifier(C=3, **ONE), SVC(C=3), np.array(["no", "yes"])[LABELS]),
        (MKLClassifier(class_weight={0: 4}, **ONE), SVC(class_weight={0: 4}), LABELS),
        (MKLRegressor(C=2, loss=EpsilonInsensitive(0.3), **ONE), SVR(C=2, epsilon=0.3), TARGET),
        (MKLRegressor(**ONE), SVR(), 3 * TARGET),
        (MKLOneClass(nu=0.3, **ONE), OneClassSVM(nu=0.3), None),
    ],
)
def test_one_kernel_reproduces_libsvm(ours, theirs, y):
    ours.fit(X, y)
    theirs.set_params(gamma=0.5, tol=1e-9).fit(X, y)
    order = np.argsort(theirs.support_)
    assert ours.support_.tolist() == theirs.support_[order].tolist()
    assert ours.dual_coef_ == approx(theirs.dual_coef_[:, order], abs=1e-3)
    assert ours.intercept_ == approx(theirs.intercept_, abs=1e-4)
    assert outputs(ours, NEW) == approx(outputs(theirs, NEW), abs=1e-4)


def test_squared_loss_is_kernel_ridge():
    K, new = grams(X)[1], grams(NEW, X)[1]
    model = MKLRegressor("precomputed", loss=Squared(), C=4, normalize=None, fit_intercept=False)
    ridge = KernelRidge(alpha=1 / 4, kernel="precomputed").fit(K, TARGET)
    model.set_params(tol=1e-12).fit([K], TARGET)
    assert model.predict([new]) == approx(ridge.predict(new), abs=1e-5)


def test_logistic_loss_is_logistic_regression():
    model = MKLClassifier([Linear()], loss="logistic", normalize=None, tol=1e-12).fit(X, LABELS)
    expected = LogisticRegression(tol=1e-12).fit(X, LABELS).predict_proba(NEW)
    assert model.predict_proba(NEW) == approx(expected, abs=1e-5)


def test_probabilities():
    model = MKLClassifier(KERNELS, loss="logistic").fit(X, THREE)
    odds = 1 / (1 + np.exp(-model.decision_function(NEW)))
    assert model.predict_proba(NEW) == approx(odds / odds.sum(axis=1, keepdims=True))
    assert not hasattr(MKLClassifier(), "predict_proba")
    calibrated = CalibratedClassifierCV(MKLClassifier(KERNELS), cv=3).fit(X, LABELS)
    assert calibrated.predict_proba(X)[np.arange(60), LABELS].mean() > 0.7


@pytest.mark.parametrize("normalize", NORMALISATIONS)
@pytest.mark.parametrize("task", TASKS)
def test_the_attributes_give_the_decision_function(task, normalize):
    estimator, y = TASKS[task]
    K = normalised(NEW, X, normalize)
    for options in [{}] if estimator is MKLOneClass else [{"joint": True}, {"joint": False}]:
        model = estimator(KERNELS, p=4 / 3, normalize=normalize, **options).fit(X, y)
        theta = np.broadcast_to(model.kernel_weights_, (len(model.dual_coef_), 3))
        terms = np.einsum("tm,mis,ts->imt", theta, K[:, :, model.support_], model.dual_coef_)
        assert model.contributions(NEW) == approx(terms.squeeze(), abs=1e-7)
        expected = (terms.sum(axis=1) + model.intercept_).squeeze()
        assert outputs(model, NEW) == approx(expected, abs=1e-7)
        assert model.learnt_kernel(NEW, X) == approx(np.tensordot(model.kernel_weights_, K, 1))


@pytest.mark.parametrize("task", TASKS)
def test_the_solution_is_certified_on_the_stated_problem(task):
    estimator, y = TASKS[task]
    weight = np.arange(60) % 3
    model = estimator().fit(X, y, weight)
    problem, solution = model.problem(X, y, weight), model.solution_
    certificate = certify(problem, solution.alpha, solution.theta, solution.intercept)
    assert certificate.gap <= 1e-4
    assert certificate.gap == approx(model.duality_gap_, abs=1e-8)
    assert model.bank(X).gram(2) == approx(problem.bank.gram(2))
    before = outputs(model, NEW)
    model.problem(5 * X, y)
    assert outputs(model, NEW).tolist() == before.tolist()


def test_joint_weights_reach_the_reference_optimum():
    model = MKLClassifier(KERNELS, p=4 / 3, tol=1e-8).fit(X, THREE)
    exact = solve(model.problem(X, THREE), "cvxpy-dual", tol=1e-6)
    assert model.kernel_weights_ == approx(exact.theta, abs=2e-3)
    assert model.solution_.primal == approx(exact.primal, rel=2e-6)


def test_separate_weights_are_binary_fits():
    model = MKLClassifier(KERNELS, joint=False).fit(X, THREE)
    assert len(model.solution_) == len(model.problem(X, THREE)) == 3
    for label in range(3):
        binary = MKLClassifier(KERNELS).fit(X, label == THREE)
        assert model.kernel_weights_[label] == approx(binary.kernel_weights_)
        assert model.decision_function(NEW)[:, label] == approx(binary.decision_function(NEW))


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "squared_hinge", "method": "block-coordinate"},
        {"loss": "squared", "method": "cutting-plane", "interleaved": False},
        {"loss": Hinge(), "method": "cvxpy-primal"},
        {"norm": ElasticNet(0.5)},
    ],
)
def test_losses_norms_and_solvers_reach_the_solver(options):
    model = MKLClassifier(KERNELS, **options).fit(X, LABELS)
    assert model.solution_.method == options.get("method", "newton")
    assert model.problem(X, LABELS).norm == options.get("norm", LpWeights(2))
    assert model.solution_.primal == approx(solve(model.problem(X, LABELS)).primal, rel=2e-4)
    assert model.score(X, LABELS) > 0.85


def test_quantile_regression_covers_its_share():
    X, y, _ = sample(300)
    model = MKLRegressor(loss=Quantile(0.8), scale_target=True).fit(X, 1e4 * y)
    assert np.mean(1e4 * y <= model.predict(X)) == approx(0.8, abs=0.08)


def test_the_learnt_kernel_serves_other_methods():
    model = MKLClassifier(tol=1e-9).fit(X, LABELS)
    svc = SVC(kernel=model.learnt_kernel, tol=1e-9).fit(X, LABELS)
    assert svc.decision_function(NEW) == approx(model.decision_function(NEW), abs=1e-3)
    ridge = KernelRidge(kernel=model.learnt_kernel).fit(X[:6], TARGET[:6])
    expected = np.linalg.solve(model.learnt_kernel(X[:6]) + np.eye(6), TARGET[:6])
    assert ridge.dual_coef_ == approx(expected)


def test_theory_reads_fitted_estimators():
    for model in MKLClassifier(p=4), MKLClassifierCV(Cs=[1], ps=[4], cv=2):
        assert theory.report(model.fit(X, LABELS), X).q == approx(8 / 5)


@pytest.mark.parametrize("joint", [True, False])
def test_stopping_early_warns(joint):
    with pytest.warns(ConvergenceWarning):
        model = MKLClassifier(KERNELS, max_iter=1, tol=1e-9, joint=joint).fit(X, THREE)
    assert model.duality_gap_ > 1e-9


def test_pickles_are_small_and_predict_identically_in_a_new_process():
    X, _, y = sample(400, classes=3)
    cases = [
        (MKLClassifier().fit(X, y), NEW),
        (MKLClassifier(KERNELS, joint=False).fit(X, y), NEW),
        (MKLClassifier("precomputed").fit(grams(X), y), grams(NEW, X)),
    ]
    assert all(len(pickle.dumps(model)) < 400 * 400 for model, _ in cases)
    script = (
        "import pickle, sys; cases = pickle.load(sys.stdin.buffer); "
        "assert not {'cvxpy', 'sympy', 'matplotlib'} & set(sys.modules); "
        "pickle.dump([m.decision_function(X) for m, X in cases], sys.stdout.buffer)"
    )
    reply = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(cases))
    for (model, rows), found in zip(cases, pickle.loads(reply), strict=True):
        assert found.tolist() == model.decision_function(rows).tolist()


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (MKLClassifier(loss="hing"), LABELS, "loss must be"),
        (MKLRegressor(loss=Hinge()), TARGET, "loss must be"),
        (MKLOneClass(loss=Squared()), None, "loss must be"),
        (MKLOneClass(nu=0), None, "nu must be"),
        (MKLClassifier("rbf"), LABELS, "kernels must be"),
        (MKLClassifier(["rbf"]), LABELS, "kernels must be"),
        (MKLClassifier(normalize="unit"), LABELS, "normalize must be"),
        (MKLClassifier(p=0.5), LABELS, "p must be"),
        (MKLClassifier(C=0), LABELS, "C must be"),
        (MKLClassifier(C="1"), LABELS, "C must be"),
        (MKLClassifier(class_weight={0: -1}), LABELS, "class_weight must be"),
        (MKLRegressor(scale_target="yes"), TARGET, "scale_target must be"),
        (MKLClassifier(), TARGET, "continuous"),
        (MKLClassifier(), np.array(["a", None] * 30), "missing labels"),
        (MKLClassifier(), np.ones(60), "one class"),
        (MKLClassifier(), np.column_stack([LABELS, 0 * LABELS]), "Column 1"),
        (MKLClassifier(), LABELS[1:], "60 rows"),
    ],
)
def test_bad_input_is_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize("nu", [0.05, 0.3, 1.0])
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("levels", [2, 3, 1000])
@pytest.mark.parametrize("kernels", [None, per_feature(Gaussian(), 3)])
def test_one_class_flags_at_most_nu_however_many_rows_tie(kernels, levels, p, nu):
    rng = np.random.default_rng(levels)
    Z, weight = rng.integers(0, levels, (200, 3)) * 2 / levels, rng.integers(0, 3, 200)
    model = MKLOneClass(kernels, nu=nu, p=p).fit(Z, sample_weight=weight)
    flagged = np.average(model.predict(Z) < 0, weights=weight)
    assert flagged <= nu and (levels < 1000 or flagged > nu - 0.1)
    found, unit = model.solution_, nu * weight.sum()
    problem = model.problem(Z, sample_weight=weight)
    assert certify(problem, found.alpha, found.theta, model.intercept_[0] / unit).gap <= 1e-4
