"""A model that is saved or pickled comes back as it was."""

import copy
import io
import pickle
import zipfile

import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold

from tests.estimators.data import KERNELS, grams, sample
from tests.released.kinds import cases, report
from tests.storage.compare import assert_reports
from unimkl import MKLClassifier, MKLRegressor, MKLRegressorCV, kernels, load, losses, norms, save
from unimkl.kernels import FeatureKernel, FunctionKernel, Gaussian, Linear, Spectrum, Spherical
from unimkl.storage.catalogue import PARAMETRISED

X, TARGET, LABELS = sample(30)
TEXT = ["ACGT"[i % 4] * 3 + "ACGT"[i % 3] * 2 for i in range(30)]
COLUMNS = {"text": TEXT, "a": X[:, 0], "count": np.arange(30), "flag": X[:, 1] > 0}
MIXED = [Spectrum(2, columns="text"), Gaussian(columns=["flag", "a", "count"])]
NAMES = [f"row {i}" for i in range(30)]
DATED = pd.DataFrame(X, columns=pd.date_range("2020-01-01", periods=4))
FRAME = pd.DataFrame(X, columns=list("abcd"))

CASES = {name: case for name, case in cases().items() if name != "function"} | {
    "polars": (MKLClassifier(MIXED), pl.DataFrame(COLUMNS), pl.Series(LABELS)),
    "arrow": (MKLClassifier(MIXED), pa.table(COLUMNS), LABELS > 0),
    "categories": (
        MKLClassifier(MIXED),
        pd.DataFrame(COLUMNS).astype({"text": "category", "count": "Int64"}),
        pd.Series(LABELS).map({0: "no", 1: "yes"}),
    ),
    "dates": (MKLClassifier(KERNELS), DATED, LABELS.astype("datetime64[D]")),
    "index": (MKLRegressor(Linear(columns=FRAME.columns[:2])), FRAME, TARGET[:, None]),
    "far": (MKLRegressor((Linear(), Spherical(Linear()))), X + 1e4, TARGET),
    "labelled": (
        MKLClassifier("precomputed", normalize="spherical"),
        [pd.DataFrame(K, NAMES, NAMES) for K in grams(X)],
        pd.Series(LABELS, NAMES)[::-1],
    ),
    "repaired": (MKLClassifier("precomputed", C=1e3), grams(X).round(3), LABELS),
    "no support": (MKLRegressor(KERNELS, loss=losses.EpsilonInsensitive(100)), X, TARGET),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.unimkl"


class OnlyTheEstimator(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.startswith(("numpy", "pandas", "pyarrow", "builtins")) or "MKL" in name
        return super().find_class(module, name)


@pytest.mark.parametrize("name", CASES)
def test_every_kind_of_model(name, path):
    model, rows, y = CASES[name]
    expected = report(model.fit(rows, y), rows)
    save(model, path)
    unpickled = OnlyTheEstimator(io.BytesIO(pickle.dumps(model))).load()
    for twin in load(path), unpickled, copy.deepcopy(model):
        assert type(twin) is type(model)
        assert_reports(twin, rows, expected)
        np.testing.assert_equal(twin.get_params(deep=False), model.get_params(deep=False))
        pairs = zip(np.atleast_1d(twin.solution_), np.atleast_1d(model.solution_), strict=True)
        for ours, theirs in pairs:
            np.testing.assert_equal(vars(ours), vars(theirs))
    if name == "repaired":
        assert model.solution_.coefficients is not None


def test_every_exported_class_keeps_the_arguments_of_its_constructor():
    """Otherwise it could not be rebuilt from a file."""
    required = {
        kernels.FunctionKernel: [np.inner],
        kernels.ShiftedLinear: [[1.0]],
        kernels.Spherical: [Linear()],
        losses.CustomLoss: [lambda t, y: cp.abs(t - y)],
        losses.JointLoss: [lambda t, y: cp.norm2(t - y)],
        norms.CustomNorm: [cp.norm1],
        norms.Grouped: [[0, 1]],
        norms.WeightPenalty: [cp.sum_squares, lambda theta: [theta <= 1]],
        norms.WeightSet: [lambda theta: [theta <= 1]],
        PARAMETRISED["StandardisedGaussian"]: [1.0, b""],
        PARAMETRISED["EncodedGaussian"]: [1.0, b"", None],
        PARAMETRISED["Encoding"]: [["category"], np.empty(0), np.arange(0), [["a", "b"]]],
        PARAMETRISED["MeanImputed"]: [Linear(), np.ones((1, 2)), np.ones(1)],
    }
    for kind in PARAMETRISED.values():
        if not getattr(kind, "__abstractmethods__", None):
            value = kind(*required.get(kind, []))
            assert kind(**value.get_params(deep=False)) == value


def squared_products(A, B):
    return (A @ B.T) ** 2


class Centred(FeatureKernel):
    """It reads a data frame in its own way, and learns more than its constructor takes."""

    centre = 0.0

    def prepare(self, X):
        return X.loc[:, ["a", "b"]].to_numpy() - self.centre

    def fitted(self, training):
        other = copy.copy(self)
        other.centre = self.read(training.X).mean(axis=0) + 1
        return other


class Shrunk(MKLRegressor):
    def __init__(self, kernels=None, factor=0.5):
        super().__init__(kernels)
        self.factor = factor

    def predict(self, X):
        return self.factor * super().predict(X)


def test_the_caller_supplies_the_code_of_kernels(path):
    cubed = lambda A, B: (A @ B.T) ** 3  # noqa: E731
    own = [FunctionKernel(squared_products), FunctionKernel(cubed), Spherical(Centred())]
    model = Shrunk(own, factor=0.25).fit(FRAME, TARGET)
    save(model, path)
    with pytest.raises(ValueError, match="Shrunk"):
        load(path)
    with pytest.raises(ValueError, match=r"'squared_products'.*'kernels\[1\].f'.*'Centred'"):
        load(path, {"Shrunk": Shrunk})
    functions = {
        "Shrunk": Shrunk,
        "squared_products": squared_products,
        "kernels[1].f": cubed,
        "Centred": Centred,
    }
    assert_reports(load(path, functions), FRAME, report(model, FRAME))
    with pytest.raises(ValueError, match="the class itself"):
        load(path, functions | {"Centred": Centred()})


def test_functions_of_one_name_are_told_apart(path):
    def power(degree):
        def kernel(A, B):
            return (A @ B.T) ** degree

        return kernel

    model = MKLRegressor([FunctionKernel(power(1)), FunctionKernel(power(2))]).fit(X, TARGET)
    save(model, path)
    twin = load(path, {"kernel": power(1), "kernels[1].f": power(2)})
    assert_reports(twin, X, report(model, X))


def test_what_only_fitting_needs_is_asked_for_only_then(path):
    functions = {
        "loss.formula": lambda t, y: cp.square(t - y),
        "loss.conjugate": lambda z, y: cp.square(z) / 4 + cp.multiply(z, y),
        "cv": KFold(2),
        "scoring": lambda model, X, y: model.score(X, y),
    }
    formula, conjugate, cv, scoring = functions.values()
    loss = losses.CustomLoss(formula, conjugate)
    model = MKLRegressorCV(KERNELS, loss=loss, cv=cv, scoring=scoring, Cs=[1], ps=[2])
    expected = report(model.fit(X, TARGET), X)
    assert_reports(pickle.loads(pickle.dumps(model)), X, expected)
    save(model, path)
    bare = load(path)
    with pytest.raises(ValueError, match="'loss.formula'.*'loss.conjugate'"):
        bare.fit(X, TARGET)
    assert_reports(bare, X, expected)
    save(pickle.loads(pickle.dumps(bare)), path)
    refitted = load(path, functions).fit(X, TARGET)
    np.testing.assert_allclose(refitted.predict(X), expected["predict"])


class Graph:
    def __init__(self, size):
        self.size = size


def by_size(A, B):
    return np.minimum.outer([len(a) for a in A], [len(b) for b in B])


def by_graph_size(A, B):
    return np.minimum.outer([a.size for a in A], [b.size for b in B])


@pytest.mark.parametrize("make", [np.zeros, lambda size: set(range(size)), lambda size: "x" * size])
def test_rows_of_plain_objects(make, path):
    rows = [make(size) for size in range(1, 31)]
    model = MKLRegressor([FunctionKernel(by_size)]).fit(rows, TARGET)
    save(model, path)
    assert_reports(load(path, {"by_size": by_size}), rows, report(model, rows))


def test_other_rows_are_refused_but_can_be_pickled(path):
    rows = [Graph(size) for size in range(1, 31)]
    model = MKLRegressor([FunctionKernel(by_graph_size)]).fit(rows, TARGET)
    with pytest.raises(ValueError, match="type Graph.*pickle"):
        save(model, path)
    assert not list(path.parent.iterdir())
    assert_reports(pickle.loads(pickle.dumps(model)), rows, report(model, rows))


def test_columns_that_no_kernel_reads_are_not_stored(path):
    frame = FRAME.assign(patient="Jo Smith", graph=Graph(1))
    model = MKLRegressor([Linear(columns=["a", "c"])]).fit(frame, TARGET)
    save(model, path)
    assert b"Jo Smith" not in zipfile.ZipFile(path).read("model.json") + pickle.dumps(model)


def test_unfitted_estimators_and_added_attributes_pickle():
    model = MKLClassifier(KERNELS, p="not checked yet")
    model.note = "kept"
    twin = pickle.loads(pickle.dumps(model))
    assert (twin.get_params(), twin.note) == (model.get_params(), "kept")
    assert not hasattr(twin, "solution_")


def test_overlapping_columns_are_held_once(path):
    rng = np.random.default_rng(0)
    genes = rng.normal(size=(60, 200))
    sets = [rng.choice(200, 50, replace=False) for _ in range(40)]
    model = MKLRegressor([Gaussian(0.01, columns=own) for own in sets]).fit(genes, genes[:, 0])
    weights = model.kernel_weights_ * model.kernel_scales_
    K = sum(w * rbf_kernel(genes[:, own], gamma=0.01) for w, own in zip(weights, sets, strict=True))
    expected = K[:, model.support_] @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(model.predict(genes), expected, atol=1e-9)
    save(model, path)
    assert max(path.stat().st_size, len(pickle.dumps(model))) < 1.6 * genes.nbytes
    assert not any(model._fitted._expansion.kernel._kept)


@pytest.mark.parametrize("as_frame", [False, True])
def test_one_row_gets_the_values_of_the_kernels_themselves(as_frame):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30, 12))
    names = np.array(list("abcdefghijkl")) if as_frame else np.arange(-6, 6)
    kinds = [Gaussian, kernels.Laplacian, Linear, kernels.Polynomial, kernels.Cosine] * 6
    listed = [kind(columns=rng.choice(names[1:], 5).tolist()) for kind in kinds]
    table = (lambda A: pd.DataFrame(A, columns=names)) if as_frame else np.asarray
    model = MKLRegressor(listed, joint=False).fit(table(rows), rows[:, :2])
    assert model._fitted._expansion.kernel._column_sums
    for new in rng.normal(size=(2, 12)), np.zeros((1, 12)), np.full((1, 12), 1e-200):
        K = np.array([kernel(table(new), table(rows[model.support_])) for kernel in model.kernels_])
        weights = model.kernel_weights_ * model.kernel_scales_
        expected = np.einsum("tm,mis,ts->imt", weights, K, model.dual_coef_)
        np.testing.assert_allclose(model.contributions(table(new)), expected, atol=1e-10)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(table(np.full((1, 12), np.nan)))


class Fused(norms.WeightPenalty):
    def __init__(self, lam=1.0):
        self.lam = lam
        super().__init__(lambda theta: lam * cp.tv(theta), self.simplex)

    def simplex(self, theta):
        return [cp.sum(theta) == 1]


def test_a_regulariser_with_a_parameter_of_its_own_is_tuned_and_loaded(path):
    A = np.random.default_rng(0).normal(size=(30, 3))
    model = MKLRegressor(kernels.per_feature(Gaussian(), 3), norm=Fused(100.0))
    assert clone(model).norm == Fused(100.0) != Fused(0.01)
    assert np.ptp(model.fit(A, A[:, 0]).kernel_weights_) < 1e-6
    weak = clone(model).set_params(norm__lam=0.01).fit(A, A[:, 0])
    assert weak.kernel_weights_[0] > 0.9
    save(weak, path)
    again = load(path, {"Fused": Fused}).fit(A, A[:, 0])
    np.testing.assert_allclose(again.kernel_weights_, weak.kernel_weights_)
