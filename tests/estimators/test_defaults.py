"""Default settings give a sound model on data as they come."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.preprocessing import scale

from tests.estimators.data import grams, sample
from unimkl import MKLClassifier, MKLClassifierCV, MKLOneClass, MKLRegressor, Problem
from unimkl.kernels import FunctionKernel, Gaussian, Laplacian, Linear, Spherical, per_feature

X, TARGET, LABELS = sample(120)
NEW, NEW_TARGET, _ = sample(60, seed=1)


@pytest.mark.parametrize(
    ("kind", "theirs"), [(Gaussian, rbf_kernel), (Laplacian, laplacian_kernel)]
)
def test_the_default_width_comes_from_the_training_rows(kind, theirs):
    Z = scale(X)
    expected = MKLRegressor("precomputed", tol=1e-9).fit([theirs(Z)], TARGET).predict([theirs(Z)])
    for kernel in kind(), Spherical(kind()):
        model = MKLRegressor([kernel], tol=1e-9).fit(255 * Z + 7, TARGET)
        assert model.predict(255 * Z + 7) == approx(expected, abs=1e-4)
        assert model.kernels_[0](255 * Z) == approx(theirs(Z))
        assert model.kernels[0] in (kind(), Spherical(kind()))


def test_the_default_width_counts_weights_as_repeats_in_sparse_rows_too():
    weight, Z = np.arange(120) % 3, X * (X > 0)
    wide = sparse.csr_array(np.pad(Z, ((0, 0), (0, 99))))
    gamma = MKLRegressor([Gaussian()]).fit(wide, TARGET, weight).kernels_[0].gamma
    assert gamma == approx(1 / np.repeat(Z, weight, axis=0).var(axis=0).sum())


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "huber", "quantile"])
@pytest.mark.parametrize(("count", "wild"), [(1, 9999), (1, -1e30), (8, 1e6)])
def test_outliers_do_not_set_the_targets_scale(count, wild, loss):
    clean = MKLRegressor(loss=loss).fit(X, TARGET).score(NEW, NEW_TARGET)
    y = np.where(np.arange(120) < count, wild, TARGET)
    assert MKLRegressor(loss=loss).fit(X, y).score(NEW, NEW_TARGET) > clean - 0.05 * count - 0.05


@pytest.mark.parametrize("y", [TARGET, 1e5 * np.maximum(X[:, 0] - 1.2, 0)], ids=["clean", "zeros"])
def test_a_target_without_outliers_is_plainly_standardised(y):
    assert MKLRegressor().problem(X, y).y == approx(scale(y))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "kernels", [None, [Linear()], per_feature([Linear(), Gaussian()], 4), [Laplacian(), Linear()]]
)
def test_column_offsets_change_nothing(kernels, container):
    model, offsets = MKLRegressor(kernels, tol=1e-8), [1.7e9, 0, -1e6, 0]
    expected = model.fit(X, TARGET).predict(NEW)
    found = model.fit(container(X + offsets), TARGET).predict(container(NEW + offsets))
    assert found == approx(expected, abs=1e-3)


def test_an_offset_is_kept_where_it_is_part_of_the_model():
    model = MKLRegressor([Linear()], fit_intercept=False, C=1e-3).fit(X + 500, TARGET)
    assert model.kernels_ == [Linear()]


@pytest.mark.parametrize("kernels", [None, [Gaussian(), Linear()]])
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
def test_repeated_sparse_indices_add_up(layout, kernels):
    indices = np.random.default_rng(0).integers(0, 80, 80 * 30)
    counts = layout((np.ones(len(indices)), indices, np.arange(0, 2401, 30)), shape=(80, 80))
    dense, model = counts.toarray(), MKLRegressor(kernels, tol=1e-9)
    expected = model.fit(dense, dense[:, 0]).predict(dense)
    assert model.fit(counts, dense[:, 0]).predict(counts) == approx(expected, abs=1e-4)
    assert counts.nnz == 2400


@pytest.mark.parametrize("options", [{"p": 1}, {"nu": 1}, {"method": "cvxpy-dual"}])
def test_a_detector_that_can_flag_nothing_is_refused(options):
    with pytest.raises(ValueError, match="w = 0, which can flag nothing"):
        MKLOneClass(per_feature(Linear(), 4), **options).fit(scale(X[:40]))
    assert (MKLOneClass([Linear()], **options).fit(X[:40] + 5).predict(X) < 0).any()


@pytest.mark.parametrize("model", [MKLClassifier(), MKLRegressor(), MKLClassifierCV()], ids=repr)
def test_survival_records_are_refused(model):
    records = np.rec.fromarrays([LABELS > 0, np.exp(TARGET)], names="event,time")
    for y in records, pd.Series(records.tolist()):
        with pytest.raises(ValueError, match="survival"):
            model.fit(X, y)
    with pytest.raises(ValueError, match="real numbers"):
        Problem(grams(X), records)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("kernels", [None, [Gaussian(columns=["c", "d"]), Linear(columns=0)]])
def test_frames_of_every_library(library, kernels):
    def frame(X, names="abcd"):
        return library(dict(zip(names, X.T, strict=True)))

    options = {"Cs": [1], "ps": [2], "cv": 2}
    expected = MKLClassifierCV(kernels, **options).fit(pd.DataFrame(X, columns=[*"abcd"]), LABELS)
    model = MKLClassifierCV(kernels, **options).fit(frame(X), pl.Series(LABELS))
    assert model.best_score_ == expected.best_score_
    right = expected.decision_function(pd.DataFrame(NEW, columns=[*"abcd"]))
    assert model.decision_function(frame(NEW)) == approx(right)
    with pytest.raises(ValueError, match="feature names|columns"):
        model.predict(frame(NEW, "abdc"))


class Graph(dict):
    """It has a length and items, but is no sequence."""


@pytest.mark.parametrize(
    "make",
    [
        lambda x, i: np.full(2 + i % 3, x),
        lambda x, i: [x] * (2 + i % 3),
        lambda x, i: np.full((2, 2 + i % 3), x),
        lambda x, i: np.full((2, 2), x),
        lambda x, i: Graph({0: x, 1: x}),
    ],
    ids=["series", "lists", "ragged matrices", "matrices", "graphs"],
)
def test_a_function_kernel_takes_a_list_of_anything(make):
    def first(items):
        return np.array([[np.ravel(item[0])[0]] for item in items])

    kernel = FunctionKernel(lambda A, B: rbf_kernel(first(A), first(B), gamma=1))
    items, options = [make(x, i) for i, x in enumerate(X[:40, 0])], {"Cs": [1], "ps": [2], "cv": 2}
    model = MKLClassifierCV([kernel], **options).fit(items, LABELS[:40])
    expected = MKLClassifierCV([Gaussian(1)], **options).fit(X[:40, :1], LABELS[:40])
    for rows in slice(None), slice(1), slice(0, 7, 3):  # the last two are of one length
        right = expected.decision_function(X[:40, :1][rows])
        assert model.decision_function(items[rows]) == approx(right, abs=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csr_matrix])
def test_the_learnt_kernel_takes_integer_and_sparse_rows(container):
    counts = (3 * np.abs(X)).astype(int)
    model = MKLClassifier().fit(counts, LABELS)
    ridge = KernelRidge(kernel=model.learnt_kernel).fit(container(counts[:5]), TARGET[:5])
    expected = np.linalg.solve(model.learnt_kernel(counts[:5]) + np.eye(5), TARGET[:5])
    assert ridge.dual_coef_ == approx(expected)


def test_a_refit_forgets_the_old_feature_names():
    model = MKLClassifier().fit(pd.DataFrame(X, columns=[*"abcd"]), LABELS)
    model.set_params(kernels="precomputed").fit(grams(X), LABELS)
    assert not {"feature_names_in_", "n_features_in_"} & set(vars(model))
