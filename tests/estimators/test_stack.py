import numpy as np
import pytest
from pytest import approx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_predict,
    cross_val_score,
    train_test_split,
)
from sklearn.multiclass import OneVsRestClassifier

from tests.estimators.data import KERNELS, NORMALISATIONS, grams, sample
from unimkl.estimators import KernelStack, MKLClassifier, MKLRegressor

X, TARGET, LABELS = sample(30, classes=3)
NEW = sample(12, seed=1)[0]
K = grams(X)
STACK = KernelStack(K, ["linear", "Gaussian", "quadratic"])


def test_slices_compose_without_copying():
    part = STACK[5:25][[3, 0, 7]][np.array([True, False, True])]
    assert part.grams is K and len(part) == 2
    assert np.array_equal(part, K[:, [8, 12]])
    with pytest.raises(IndexError, match="rows only"):
        STACK[:, :3]


@pytest.mark.parametrize("normalize", NORMALISATIONS)
def test_a_split_stack_equals_computed_kernels(normalize):
    train, test, X_train, X_test, y, _ = train_test_split(STACK, X, LABELS, random_state=0)
    options = {"normalize": normalize, "tol": 1e-10}
    model = MKLClassifier("precomputed", **options).fit(train, y)
    expected = MKLClassifier(KERNELS, **options).fit(X_train, y)
    assert model.kernel_names_ == STACK.names
    assert model.decision_function(test) == approx(expected.decision_function(X_test), abs=1e-4)
    assert model.contributions(test) == approx(expected.contributions(X_test), abs=1e-4)
    assert model.learnt_kernel(test) == approx(expected.learnt_kernel(X_test, X_train), abs=1e-4)
    assert model.bank(train).gram(2) == approx(expected.bank(X_train).gram(2))
    for columns in X, X_train:
        new = KernelStack(grams(NEW, columns), diagonals=np.einsum("mii->mi", grams(NEW)))
        assert model.decision_function(new) == approx(expected.decision_function(NEW), abs=1e-4)


@pytest.mark.parametrize("container", [list, np.asarray, np.float32, KernelStack])
def test_containers_agree(container):
    model = MKLRegressor("precomputed", tol=1e-6).fit(container(K), TARGET)
    expected = MKLRegressor(KERNELS, tol=1e-6).fit(X, TARGET).predict(NEW)
    assert model.predict(container(grams(NEW, X))) == approx(expected, abs=1e-2)


@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        (LeaveOneOut(), None),
        (GroupKFold(3), np.arange(30) % 7),
        (ShuffleSplit(2, test_size=0.5, random_state=0), None),
    ],
)
def test_cross_validation(cv, groups):
    options = {"cv": cv, "groups": groups, "scoring": "neg_mean_squared_error"}
    ours = cross_val_score(MKLRegressor("precomputed", tol=1e-8), STACK, TARGET, **options)
    assert ours == approx(
        cross_val_score(MKLRegressor(KERNELS, tol=1e-8), X, TARGET, **options), rel=1e-3
    )


@pytest.mark.parametrize(
    ("wrap", "method"),
    [
        (lambda model: GridSearchCV(model, {"C": [0.1, 10]}, cv=2), "decision_function"),
        (OneVsRestClassifier, "decision_function"),
        (lambda model: CalibratedClassifierCV(model, cv=2), "predict_proba"),
    ],
)
def test_meta_estimators_nested_in_cross_validation(wrap, method):
    ours, expected = (
        cross_val_predict(wrap(MKLClassifier(kernels)), rows, LABELS, cv=3, method=method)
        for kernels, rows in [("precomputed", STACK), (KERNELS, X)]
    )
    assert ours == approx(expected, abs=1e-3)


def test_a_shuffled_whole_stack_keeps_its_columns():
    order = np.random.default_rng(0).permutation(30)
    model = MKLRegressor("precomputed", tol=1e-10).fit(STACK[order], TARGET[order])
    expected = MKLRegressor(KERNELS, tol=1e-10).fit(X, TARGET).predict(NEW)
    assert model.predict(KernelStack(grams(NEW, X))) == approx(expected, abs=1e-4)
    with pytest.raises(ValueError, match="order"):
        model.predict(grams(NEW, X[order]))


def test_spherical_normalisation_needs_test_diagonals():
    model = MKLRegressor("precomputed", normalize="spherical").fit(K, TARGET)
    expected = MKLRegressor(KERNELS, normalize="spherical").fit(X, TARGET)
    assert model.predict(K) == approx(expected.predict(X), abs=1e-3)
    for rows in NEW, sample(30, seed=3)[0]:
        with pytest.raises(ValueError, match="diagonals="):
            model.predict(grams(rows, X))
    constant = model.fit(4 * K[1:2], TARGET).predict(4 * grams(NEW, X)[1:2])
    expected.set_params(kernels=KERNELS[1:2]).fit(X, TARGET)
    assert constant == approx(expected.predict(NEW), abs=1e-3)


def test_bad_stacks_are_named():
    model = MKLClassifier("precomputed").fit(STACK, LABELS)
    for wrong, message in [
        (grams(X, NEW), r"shape \(3, rows, 30\).*transposed"),
        (grams(NEW, X)[:2], r"shape \(3, rows, 30\)"),
        (KernelStack(K, STACK.names[::-1]), "another order"),
        (grams(NEW, X) * np.nan, "non-finite"),
        (K[0], r"pass \[K\]"),
        ([K[0], K[1, :5]], "one shape"),
        ([], "one shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(wrong)
    with pytest.raises(ValueError, match="must be square"):
        model.fit(K[:, :20], LABELS[:20])
    with pytest.raises(ValueError, match=r"\(quadratic\) is indefinite"):
        model.fit(KernelStack([K[0], K[1], -K[2]], STACK.names), LABELS)
    for rows in STACK, K, list(K):
        with pytest.raises(ValueError, match="precomputed"):
            MKLClassifier().fit(rows, LABELS)
