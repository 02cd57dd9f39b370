"""The losses that fit all classes together, against scikit-learn's linear models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

from tests.estimators.data import KERNELS, normalised, sample
from unimkl import MKLClassifier, MKLClassifierCV
from unimkl.kernels import Linear
from unimkl.losses import Cox, CrammerSinger, JointLoss, Multinomial

LINEAR = {"kernels": [Linear()], "normalize": None, "tol": 1e-10}
NEW = sample(seed=1)[0]
NAMES = np.array(["pear", "fig", "apple", "lime"])


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("loss", ["multinomial", Multinomial()], ids=str)
def test_softmax_regression(loss, classes):
    X, _, y = sample(classes=classes)
    y, weight = NAMES[y], np.arange(60) % 3
    factors = {"pear": 3.0}
    model = MKLClassifier(loss=loss, C=0.5, class_weight=factors, **LINEAR).fit(X, y, weight)
    # Two opposite vectors w/2 cost half the penalty of one w.
    peer = LogisticRegression(C=1.0 if classes == 2 else 0.5, tol=1e-12, solver="newton-cg")
    peer.fit(X, y, weight * np.where(y == "pear", 3.0, 1.0))
    assert_allclose(model.predict_proba(NEW), peer.predict_proba(NEW), atol=1e-4)
    assert_allclose(model.predict_log_proba(NEW), peer.predict_log_proba(NEW), atol=1e-3)
    assert_allclose(model.dual_coef_ @ X[model.support_], peer.coef_, atol=1e-4)
    assert_allclose(model.intercept_, peer.intercept_, atol=1e-4)
    assert model.decision_function(NEW).shape == peer.decision_function(NEW).shape
    assert (model.predict(NEW) == peer.predict(NEW)).all()


@pytest.mark.parametrize("classes", [2, 3])
def test_crammer_singer(classes):
    X, _, y = sample(classes=classes)
    model = MKLClassifier(loss="crammer_singer", C=0.3, fit_intercept=False, **LINEAR).fit(X, y)
    peer = LinearSVC(
        multi_class="crammer_singer", C=0.3, fit_intercept=False, tol=1e-9, random_state=0
    ).fit(X, y)
    assert_allclose(model.decision_function(NEW), peer.decision_function(NEW), atol=1e-3)
    assert not hasattr(model, "predict_proba") and not hasattr(model, "predict_log_proba")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("loss", [Multinomial(), CrammerSinger()], ids=str)
def test_the_attributes_give_the_decision_function(loss, classes):
    X, _, y = sample(30, classes)
    model = MKLClassifier(KERNELS, loss=loss).fit(X, y)
    K = normalised(NEW, X, "multiplicative")[:, :, model.support_]
    parts = np.einsum("m,mis,ts->imt", model.kernel_weights_, K, model.dual_coef_)
    assert parts.shape[2] == len(model.intercept_) == (1 if classes == 2 else classes)
    assert_allclose(model.contributions(NEW), parts.squeeze(), atol=1e-9)
    f = parts.sum(axis=1) + model.intercept_
    assert_allclose(model.decision_function(NEW), f.squeeze(), atol=1e-9)


def test_two_classes_give_the_hinge_at_twice_the_cost():
    X, _, y = sample()
    model = MKLClassifier(KERNELS, loss="crammer_singer", C=0.5, fit_intercept=False, tol=1e-8)
    found = model.fit(X, y).decision_function(NEW)
    expected = model.set_params(loss="hinge", C=1).fit(X, y).decision_function(NEW)
    assert_allclose(found, expected, atol=2e-3)


def test_a_class_of_no_weight_is_dropped():
    X, _, y = sample(classes=4)
    kept = y != 1
    model = MKLClassifier(KERNELS, loss="multinomial", class_weight="balanced", tol=1e-9)
    expected = model.fit(X[kept], y[kept]).predict_proba(NEW)
    assert_allclose(model.fit(X, y, kept).predict_proba(NEW), expected, atol=1e-4)
    assert model.classes_.tolist() == [0, 2, 3]


def test_log_probabilities_do_not_underflow():
    X, _, y = sample(classes=3)
    logs = MKLClassifier(loss="multinomial", **LINEAR).fit(X, y).predict_log_proba(1e5 * NEW)
    assert np.isfinite(logs).all() and logs.min() < -1000


def test_cross_validation_agrees_with_a_grid_search():
    X, _, y = sample(classes=3)
    shared = {"loss": "multinomial", "tol": 1e-9, "covariates": [0]}
    search = {"cv": 2, "scoring": "neg_log_loss"}
    model = MKLClassifierCV(KERNELS, Cs=[0.1, 3], ps=[2], **search, **shared).fit(X, y)
    peer = GridSearchCV(MKLClassifier(KERNELS, **shared), {"C": [0.1, 3]}, **search).fit(X, y)
    scores = (each.cv_results_["mean_test_score"] for each in (model, peer))
    assert_allclose(*scores, atol=1e-4)
    assert_allclose(model.predict_proba(NEW), peer.predict_proba(NEW), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "multilabel", "message"),
    [
        ({"loss": "multinomial", "joint": False}, False, "joint=False .* together"),
        ({"loss": CrammerSinger(), "joint": False}, False, "joint=False .* together"),
        ({"loss": "multinomial"}, True, "one class for each row"),
        ({"loss": Cox()}, False, "survival"),
        ({"loss": JointLoss(lambda t, y: t.max())}, False, "is neither"),
    ],
)
def test_refusals(options, multilabel, message):
    X, _, y = sample(classes=3)
    with pytest.raises(ValueError, match=message):
        MKLClassifier(**options).fit(X, np.eye(3)[y] if multilabel else y)
