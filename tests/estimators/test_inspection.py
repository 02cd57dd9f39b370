"""Importances, stability, coefficients, and the learnt kernel as a transformer."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.metrics import hinge_loss, log_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tests.estimators.data import KERNELS, copies, normalised, outputs, sample
from unimkl import KernelStack, MKLClassifier, MKLOneClass, MKLRegressor, MKLSurvival
from unimkl.inspection import kernel_importances, kmer_weights, position_weights, weight_stability
from unimkl.kernels import (
    Gaussian,
    Linear,
    Spectrum,
    Spherical,
    WeightedDegree,
    per_feature,
    per_view,
)

X, TARGET, LABELS = sample(80)
NEW, NEW_TARGET, NEW_LABELS = sample(200, seed=1)


def without_each(model, rows):
    parts = model.contributions(rows)
    return outputs(model, rows)[:, None] - parts + parts.mean(axis=0)


def test_importance_is_the_rise_of_the_models_own_loss():
    model = MKLClassifier(KERNELS).fit(X, np.array(["a", "b"])[LABELS])
    found = kernel_importances(model, NEW, np.array(["a", "b"])[NEW_LABELS])
    base = hinge_loss(NEW_LABELS, model.decision_function(NEW))
    assert_allclose(
        found.mean, [hinge_loss(NEW_LABELS, f) - base for f in without_each(model, NEW).T]
    )

    classes, new_classes = sample(80, 3)[2], sample(200, 3, 1)[2]
    model = MKLClassifier(KERNELS, loss="multinomial").fit(X, classes)
    base = log_loss(new_classes, model.predict_proba(NEW))
    each = [
        log_loss(new_classes, softmax(f, axis=1)) for f in without_each(model, NEW).swapaxes(0, 1)
    ]
    assert_allclose(kernel_importances(model, NEW, new_classes).mean, np.array(each) - base)

    model = MKLRegressor(KERNELS, loss="squared").fit(X, 50 * TARGET + 7)
    y = 50 * NEW_TARGET + 7
    rises = ((without_each(model, NEW).T - y) ** 2 - (model.predict(NEW) - y) ** 2) / 2
    found, rises = kernel_importances(model, NEW, y), rises / (50 * TARGET).var()
    assert_allclose(found.mean, rises.mean(axis=1))
    assert_allclose(found.error, rises.std(axis=1, ddof=1) / np.sqrt(200))


def test_the_error_of_coxs_loss_is_the_spread_over_samples():
    def cohort(seed):
        rows, risk, _ = sample(150, seed=seed)
        rng = np.random.default_rng([seed, 1])
        return rows, np.column_stack([rng.exponential(np.exp(-risk)), rng.random(150) < 0.7])

    model = MKLSurvival(KERNELS, C=0.1).fit(*cohort(0))
    each = [kernel_importances(model, *cohort(seed)) for seed in range(1, 31)]
    spread = np.std([own.mean for own in each], axis=0, ddof=1)
    assert_allclose(np.mean([own.error for own in each], axis=0), spread, rtol=0.35)


def test_noise_takes_the_weight_but_ranks_last(data_dir):
    with np.load(data_dir / "rosmap.npz") as data:
        views = {key[2:]: pd.DataFrame(data[key]) for key in data if key.startswith("X_")}
        y = data["y"]
    views["noise"] = pd.DataFrame(np.random.default_rng(0).normal(size=(len(y), 200)))
    table = pd.concat(views, axis=1)
    model = MKLClassifier(per_view(Gaussian(1 / 200), table), p=1, C=10).fit(table, y)
    assert model.kernel_names_[model.kernel_weights_.argmax()] == "noise"
    assert kernel_importances(model, table, y, cv=5).ranking[-1] == "noise"


def test_groups_in_every_form():
    kernels = per_view([Linear(), Gaussian()], {"signal": [0, 2, 3], "noise": [1]})
    model = MKLRegressor(kernels).fit(X, TARGET)
    expected = kernel_importances(
        model, NEW, NEW_TARGET, groups={"signal": [0, 1], "noise": [2, 3]}
    )
    assert expected.ranking == ["signal", "noise"] and expected.mean[0] > 5 * expected.error[0]
    for groups in "views", ["signal"] * 2 + ["noise"] * 2, {"signal": "signal", "noise": ["noise"]}:
        found = kernel_importances(model, NEW, NEW_TARGET, groups=groups)
        assert (found.names, found.mean) == (expected.names, approx(expected.mean))
    unnamed = MKLRegressor(per_feature([Linear(), Gaussian()], 4)).fit(X, TARGET)
    assert kernel_importances(unnamed, NEW, NEW_TARGET, groups="views").names == list("0123")
    for groups in {"a": ["other"]}, {"a": [4]}, np.arange(200):
        with pytest.raises(ValueError, match="groups"):
            kernel_importances(model, NEW, NEW_TARGET, groups=groups)


def test_folds_pipelines_searches_and_stacks():
    pipeline = make_pipeline(StandardScaler(), MKLRegressor(KERNELS))
    folds = list(KFold(2).split(X))
    each = [kernel_importances(pipeline.fit(X[a], TARGET[a]), X[b], TARGET[b]) for a, b in folds]
    search = GridSearchCV(pipeline, {"mklregressor__C": [1.0]}, cv=2)
    pooled = kernel_importances(search, X, TARGET, cv=2)
    assert_allclose(pooled.mean, (each[0].mean + each[1].mean) / 2)
    assert_allclose(pooled.error, np.hypot(each[0].error, each[1].error) / 2)
    stack = KernelStack([kernel(X) for kernel in KERNELS])
    stored = kernel_importances(MKLRegressor("precomputed"), stack, TARGET, cv=2)
    assert_allclose(stored.mean, kernel_importances(pipeline[-1], X, TARGET, cv=2).mean, atol=1e-3)


def test_stability_finds_the_columns_that_matter():
    model = MKLRegressor(per_feature(Linear(), 4), loss="squared", p=1, C=0.02)
    found = weight_stability(model, NEW, NEW[:, 0] - NEW[:, 1] + 0.1 * NEW_TARGET, resamples=6)
    assert found.shares.shape == (6, 4) and found.shares.sum(axis=1) == approx(1)
    assert found.selected.tolist() == [1, 1, 0, 0] and (found.std[:2] > 0).all()
    assert not hasattr(model, "kernel_weights_")
    assert weight_stability(MKLOneClass(), X, resamples=2).shares.shape == (2, 7)


def test_coefficients_are_those_of_ridge():
    model = MKLRegressor(
        per_feature(Linear(), 4), loss="squared", p=np.inf, normalize=None, tol=1e-12
    )
    far = X + [0, 1e6, 0, 0]
    for rows in X, far, sparse.csr_array(X):
        peer = Ridge().fit(X if sparse.issparse(rows) else rows, TARGET)
        assert_allclose(model.fit(rows, TARGET).coef_, peer.coef_, atol=1e-6)
        assert model.intercept_ == approx([peer.intercept_], rel=1e-4)
    assert not hasattr(MKLRegressor(KERNELS).fit(X, TARGET), "coef_")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"joint": False},
        {"cache_size": 0.01},
        {"rank": 1},
        {"covariates": [3]},
        {"loss": "multinomial"},
    ],
)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_coefficients_give_the_decision_values(options, classes, offset, tmp_path):
    kernels = [Linear(columns=[0, 1]), Linear(columns=[1, 2])]
    fitted = MKLClassifier(kernels, **options).fit(X + offset, sample(80, classes)[2])
    for model in copies(fitted, tmp_path):
        values = model.decision_function(NEW + offset).reshape(200, -1)
        assert_allclose((NEW + offset) @ model.coef_.T + model.intercept_, values, atol=1e-7)
    if "covariates" not in options:
        parts = fitted.contributions(NEW + offset).sum(axis=1).reshape(200, -1)
        assert_allclose(parts + fitted.intercept_, values, atol=1e-7)


def test_transform_is_the_learnt_kernel_against_every_training_row(tmp_path):
    model = MKLClassifier(KERNELS, p=1.5).fit(X, LABELS)
    expected = np.tensordot(model.kernel_weights_, normalised(NEW, X, "multiplicative"), 1)
    for own in copies(model, tmp_path):
        assert_allclose(own.transform(NEW), expected, atol=1e-9)
    chained = make_pipeline(model, SVC(kernel="precomputed")).set_output(transform="pandas")
    chained.fit(X, LABELS)
    assert_allclose(chained.decision_function(NEW), model.decision_function(NEW), atol=0.05)

    linear = MKLClassifier(per_feature(Linear(), 4), normalize=None, cache_size=0.01).fit(X, LABELS)
    for own in copies(linear, tmp_path):
        assert_allclose(own.transform(NEW), NEW * linear.kernel_weights_ @ X.T, atol=1e-9)
    assert not hasattr(MKLClassifier(rank=5), "transform")


def dna(count, length, seed):
    letters = np.random.default_rng(seed).choice(list("ACGT"), (count, length))
    return ["".join(row) for row in letters]


def reverse_complement(string):
    return string[::-1].translate(str.maketrans("ACGT", "TGCA"))


@pytest.mark.parametrize("both_strands", [False, True])
def test_kmer_weights_add_up_to_the_decision_values(both_strands):
    strings = dna(120, 12, 0)
    y = [s.count("TAC") + both_strands * s.count("GTA") for s in strings]
    kernels = [Spectrum(k, reverse_complement=both_strands) for k in (2, 3)]
    model = MKLRegressor(kernels, C=10).fit(strings, y)
    found = kmer_weights(model)
    assert found.kmers[0] == ("GTA" if both_strands else "TAC")
    weights = dict(zip(found.kmers, found.weights, strict=True))
    for string in dna(5, 20, 1):
        kmers = [string[i : i + k] for k in (2, 3) for i in range(21 - k)]
        kmers = [min(s, reverse_complement(s)) if both_strands else s for s in kmers]
        assert sum(map(weights.get, kmers)) + model.intercept_ == approx(model.predict([string]))


@pytest.mark.parametrize(
    "kernels",
    [
        [WeightedDegree(3)],
        [WeightedDegree(4, shift=2, reverse_complement=True)],
        [
            Spherical(WeightedDegree(2, columns=slice(0, 4))),
            WeightedDegree(3, 1, columns=slice(2, 6)),
        ],
    ],
)
def test_position_weights_are_conditional_means(kernels):
    strings = dna(60, 6, 0)
    model = MKLRegressor(kernels).fit(strings, [s[2:4] == "GA" or s[0] == "T" for s in strings])
    found = position_weights(model)
    parts = model.contributions(["".join(s) for s in product("ACGT", repeat=6)])
    # The weights leave out the scaling of a new string to the sphere.
    lengths = [
        k.kernel(strings[:1])[0, 0] ** 0.5 if isinstance(k, Spherical) else 1 for k in kernels
    ]
    f = (parts @ lengths).reshape([4] * 6)
    expected = [np.moveaxis(f, i, 0).reshape(4, -1).mean(axis=1) - f.mean() for i in range(6)]
    assert (found.letters, found.positions.tolist()) == ("ACGT", list(range(6)))
    assert_allclose(found.weights, expected, atol=1e-10)


@pytest.mark.parametrize("kind", [Spectrum, WeightedDegree])
@pytest.mark.parametrize("size", [3, 15])
def test_both_strands_are_one_string(kind, size):
    strings = dna(6, 20, 0)
    others = [reverse_complement(s).lower() for s in strings]
    kernel = kind(size, reverse_complement=True)
    assert_allclose(kernel(strings, others), kernel(strings))
    A = kernel.prepare(strings)
    assert_allclose(kernel.diagonal(A), kernel(strings).diagonal())
    assert_allclose(kernel.apply(A, A, np.eye(6)), kernel(strings))
    scale = 0.5 if kind is WeightedDegree else 1  # an odd k-mer is never its own complement
    assert_allclose(kernel(strings), scale * (kind(size)(strings) + kind(size)(strings, others)))
    with pytest.raises(ValueError, match="for DNA.*'E'"):
        kernel(["GATE"])
