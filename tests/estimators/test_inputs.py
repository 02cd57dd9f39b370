import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn.model_selection import cross_val_score

from benchmarks.defaults import compare
from tests.estimators.data import KERNELS, sample
from unimkl.estimators import MKLClassifier, MKLClassifierCV, MKLRegressor
from unimkl.kernels import FunctionKernel, Gaussian, Linear, Spectrum, WeightedDegree
from unimkl.norms import BlockLp

X, TARGET, LABELS = sample()
NEW = sample(25, seed=1)[0]


def test_defaults_ignore_units():
    def recoded(X, constant):
        return np.column_stack([X * [1e-9, 1, 1e7, 3] + [0, 1e4, 0, -2], np.full(len(X), constant)])

    expected = MKLRegressor(tol=1e-11).fit(X, TARGET).predict(NEW)
    model = MKLRegressor(tol=1e-11).fit(recoded(X, 0.1), 1e-6 * TARGET + 5)
    assert (model.predict(recoded(NEW, 9.0)) - 5) * 1e6 == approx(expected, abs=1e-4)


def test_constant_data():
    assert MKLRegressor().fit(X, np.full(60, 0.1)).predict(NEW) == approx(0.1)
    assert (MKLClassifier().fit(np.ones((9, 2)), [0] * 2 + [1] * 7).predict(NEW[:, :2]) == 1).all()


@pytest.mark.parametrize("name", ["heart", "concrete"])
def test_defaults_compete_with_scaled_libsvm(data_dir, name):
    _, ours, theirs = compare(name, most=400)
    assert ours > theirs - 0.02


@pytest.mark.parametrize("kernels", [None, KERNELS])
@pytest.mark.parametrize(
    "container", [np.float32, np.ndarray.tolist, pd.DataFrame, sparse.coo_matrix, np.asfortranarray]
)
def test_containers_agree(kernels, container):
    expected = MKLClassifier(kernels, tol=1e-9).fit(X, LABELS).decision_function(NEW)
    model = MKLClassifier(kernels, tol=1e-9).fit(container(X), LABELS)
    assert model.decision_function(container(NEW)) == approx(expected, abs=1e-3)


def test_wide_sparse_input_stays_sparse():
    wide = sparse.random_array((60, 100), density=0.2, rng=0, format="csr")
    expected = MKLRegressor(tol=1e-9).fit(wide.toarray(), TARGET).predict(wide.toarray())
    wide.resize((60, 200_000))
    model = MKLRegressor(tol=1e-9).fit(wide, TARGET)
    assert sparse.issparse(model.kernels_[0].prepare(wide))
    assert model.predict(wide) == approx(expected, abs=1e-3)


def test_the_callers_arrays_are_neither_written_nor_kept():
    rows, y, weight = X.copy(), TARGET.copy(), np.ones(60)
    rows.flags.writeable = y.flags.writeable = weight.flags.writeable = False
    model = MKLRegressor([Gaussian(), Linear()], loss="squared").fit(rows, y, weight)
    before = model.predict(NEW)
    rows.flags.writeable = True
    rows[:] = 0
    assert model.predict(NEW).tolist() == before.tolist()


@pytest.mark.parametrize(
    "classes", [["b", "a"], [True, False], [7.0, -3.0], np.array([5, 2], dtype=object)]
)
def test_labels_of_any_type(classes):
    expected = MKLClassifier().fit(X, LABELS).predict(NEW)
    model = MKLClassifier().fit(X, pd.Series(np.array(classes)[LABELS]))
    assert model.predict(NEW).tolist() == np.array(classes)[expected].tolist()


def reads():
    letters = np.random.default_rng(0).choice(list("ACGT"), (60, 12))
    letters[LABELS == 1, 3:7] = list("TATA")
    return ["".join(row) for row in letters]


def test_frames_with_strings_and_numbers():
    frame = pd.DataFrame({"dna": reads(), "a": X[:, 1], "b": X[:, 3]}, index=np.arange(60)[::-1])
    kernels = [
        WeightedDegree(3, columns="dna", name="dna"),
        Gaussian(columns=["a", "b"], name="ab"),
    ]
    model = MKLClassifierCV(kernels, Cs=[1], ps=[1, 2], cv=3).fit(frame, LABELS)
    assert model.kernel_names_ == ["dna", "ab"]
    assert model.kernel_weights_[0] > 2 * model.kernel_weights_[1]
    assert model.best_score_ > 0.9
    with pytest.raises(ValueError, match="string"):
        MKLClassifier().fit(frame, LABELS)


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_sequences_of_strings(container):
    model = MKLClassifier([Spectrum(4), WeightedDegree(3)])
    assert cross_val_score(model, container(reads()), LABELS, cv=2).mean() > 0.9


@pytest.mark.parametrize("kernels", [None, KERNELS])
@pytest.mark.parametrize("columns", [list("abcd"), [0, 1, 2, 3]])
def test_reordered_or_missing_columns_are_refused(kernels, columns):
    frame = pd.DataFrame(X, columns=columns)
    model = MKLClassifier(kernels).fit(frame, LABELS)
    for method in model.predict, model.contributions, model.learnt_kernel:
        for wrong in frame[columns[::-1]], frame[columns[:3]]:
            with pytest.raises(ValueError, match=r"feature|columns"):
                method(wrong)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "cvxpy-dual"}, "GB of memory"),
        ({"method": "simplex"}, "method must be"),
        ({"method": "newton", "norm": BlockLp(3)}, "block-coordinate"),
        ({"norm": BlockLp(1, weights=[1, 2, 3])}, "3 weights"),
        ({"C": 0}, "C must be"),
    ],
)
def test_refusals_come_before_any_kernel_is_computed(options, message):
    def never(A, B):
        raise AssertionError("a kernel was computed")

    X = np.arange(20_000.0)[:, None]
    with pytest.raises(ValueError, match=message):
        MKLClassifier([FunctionKernel(never)] * 2, **options).fit(X, X[:, 0] % 2)
