"""Kernels of low rank: against exact fits, against their own matrices, and from files."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import unimkl
from unimkl import (
    MKLClassifier,
    MKLClassifierCV,
    MKLOneClass,
    MKLRegressor,
    Problem,
    certify,
    losses,
    norms,
    solve,
)
from unimkl.banks import kernel_bank
from unimkl.kernels import (
    FunctionKernel,
    Gaussian,
    Intersection,
    Laplacian,
    Linear,
    Polynomial,
    Spectrum,
    WeightedDegree,
)

KERNELS = [Gaussian(0.3), Laplacian(0.5, columns=[0, 1]), Polynomial(2, columns=[1, 2]), Linear()]


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.5 * rng.normal(size=n)


X, T = table(900)
BANK = kernel_bank(KERNELS, X, rank=12, normalize="multiplicative")
GRAMS = np.array([BANK.gram(m) for m in range(4)])
CLASSES = np.digitize(T, [-0.5, 0.5])
TARGETS = {
    "labels": np.sign(T), "real": np.abs(T), "none": None, "classes": CLASSES,
    "survival": np.column_stack([np.exp(T), CLASSES < 2]),
}  # fmt: skip
LOSSES = [
    losses.Hinge(), losses.SquaredHinge(), losses.Logistic(), losses.Squared(), losses.Huber(0.5),
    losses.EpsilonInsensitive(0.1), losses.Quantile(0.3), losses.Poisson(), losses.OneClass(0.2),
    losses.Multinomial(), losses.CrammerSinger(), losses.Cox(),
]  # fmt: skip
NORMS = [
    *map(norms.LpWeights, (1, 4 / 3, np.inf)), norms.BlockLp(4), norms.ElasticNet(0.5),
    norms.Grouped([0, 0, 1, 1]), norms.WeightSet(lambda theta: [theta <= 0.4, sum(theta) <= 1]),
]  # fmt: skip


@pytest.mark.parametrize(
    ("loss", "norm"),
    [
        *((loss, norms.LpWeights(2)) for loss in LOSSES),
        *((LOSSES[k], n) for k in (0, 2) for n in NORMS),
    ],
    ids=str,
)
def test_the_certificate_holds_for_the_approximated_kernels(loss, norm):
    problem = Problem(BANK, TARGETS[loss.targets], loss=loss, norm=norm)
    found = solve(problem)
    assert found.approximated
    stored = certify(problem.replace(kernels=GRAMS), found.alpha, found.theta, found.intercept)
    assert stored.error <= 1e-4 and not stored.approximated


def test_errors_are_the_shares_of_the_traces_that_are_lost():
    exact = np.array([kernel(X) for kernel in KERNELS]) * BANK.scale[:, None, None]
    np.testing.assert_allclose(
        BANK.errors, 1 - GRAMS.trace(0, 1, 2) / exact.trace(0, 1, 2), atol=1e-9
    )
    assert np.linalg.eigvalsh(exact - GRAMS).min() > -1e-7
    assert np.linalg.matrix_rank(GRAMS, 1e-7).tolist() == [12, 12, 6, 4]
    np.testing.assert_allclose(GRAMS[2:], exact[2:], atol=1e-8)
    np.testing.assert_allclose(GRAMS.trace(0, 1, 2) / len(X) - GRAMS.mean(axis=(1, 2)), 1)


def test_a_low_rank_stays_exact_even_if_the_sample_misses_part_of_it():
    levels = np.zeros((60_000, 5))
    levels[:, 0] = 1
    levels[[7, 30_001, 41_234, 59_999], [1, 2, 3, 4]] = 1
    bank = kernel_bank([Intersection()], levels, rank=20)
    rows = np.array([0, 7, 30_001, 41_234, 59_999])
    np.testing.assert_allclose(bank.block(0, rows), Intersection()(levels[rows]), atol=1e-9)


@pytest.mark.parametrize(
    ("kernels", "held"),
    [
        (None, np.float32),
        (KERNELS, pd.DataFrame),
        (KERNELS, sparse.csr_array),
        ([FunctionKernel(lambda A, B: (1 + A @ B.T) ** 2), Gaussian()], np.ndarray.tolist),
        (
            [Spectrum(3), WeightedDegree(3)],
            lambda X: [
                "".join(row)
                for row in np.tile(np.array(list("ACGT"))[np.digitize(X, [-1, 0, 1])], 3)
            ],
        ),
    ],
)
@pytest.mark.parametrize("normalize", ["multiplicative", "spherical"])
def test_full_rank_is_the_exact_fit(kernels, held, normalize):
    options = {
        "kernels": kernels,
        "normalize": normalize,
        "loss": "logistic",
        "tol": 1e-8,
        "joint": False,
    }
    training = held(X[:80]), CLASSES[:80], 1 + np.arange(80) % 3
    exact, low = (MKLClassifier(rank=rank, **options).fit(*training) for rank in (None, 100))
    np.testing.assert_allclose(low.kernel_weights_, exact.kernel_weights_, atol=1e-3)
    np.testing.assert_allclose(
        low.contributions(training[0]), exact.contributions(training[0]), atol=1e-3
    )
    assert not low.kernel_errors_.any() and not exact.kernel_errors_.any()


@pytest.mark.parametrize(
    "model",
    [
        MKLClassifier(KERNELS, rank=12),
        MKLRegressor(KERNELS, rank=12, covariates=[3], scale_target=False),
        MKLOneClass(KERNELS[:2], rank=12),
    ],
)
def test_landmarks_predict_what_was_solved(model):
    y = np.sign(T)
    found = model.fit(X, y).solution_
    bank = model.bank(X)
    f = sum(theta * bank.gram(m) @ found.alpha for m, theta in enumerate(found.theta))
    unit = model.dual_coef_.max() / found.alpha.max()
    np.testing.assert_allclose(model.contributions(X).sum(axis=1) / unit, f, atol=1e-7)
    problem = model.problem(X, y)
    assert (
        certify(problem, found.alpha, found.theta, found.intercept, found.covariate_coef).error
        <= 1e-4
    )


def test_random_state_draws_the_landmarks():
    same, again, other = (
        MKLRegressor(KERNELS, rank=8, loss="squared", random_state=seed).fit(X, T).predict(X)
        for seed in (1, np.int64(1), 2)
    )
    np.testing.assert_array_equal(same, again)
    assert np.abs(same - other).max() > 0.01


def test_a_stored_model_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for n in (1000, 20_000):
        Z, t = table(n)
        model = MKLClassifier(KERNELS, rank=20, loss="logistic").fit(Z, t > 0)
        unimkl.save(model, tmp_path / "model")
        for twin in (unimkl.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
            np.testing.assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
            np.testing.assert_array_equal(twin.kernel_errors_, model.kernel_errors_)
        sizes.append(len(pickle.dumps(model)))
    assert sizes[1] < 1.05 * sizes[0]


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_a_mapped_file_is_read_in_blocks_and_the_cache_changes_nothing(tmp_path, loss):
    Z, t = table(70_000)
    np.save(tmp_path / "X.npy", np.tile(Z, 40).astype(np.float32))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    kernels = [Gaussian(0.3, columns=[0, 1, 2]), Gaussian(1, columns=[4, 5])]
    cached = MKLClassifier(kernels, rank=30, loss=loss).fit(mapped, t > 0)
    tracemalloc.start()
    streamed = MKLClassifier(kernels, rank=30, loss=loss, cache_size=1).fit(mapped, t > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * mapped.nbytes  # which X alone would take in double precision
    np.testing.assert_allclose(streamed.decision_function(mapped), cached.decision_function(mapped))


def test_single_precision_values_are_certified_as_they_are_held(monkeypatch):
    monkeypatch.setattr("unimkl.banks.nystroem._DOUBLE", 0)
    problem = Problem(kernel_bank(KERNELS, X, rank=40), np.sign(T), loss=losses.Logistic())
    found = solve(problem)
    grams = [problem.bank.gram(m) for m in range(4)]
    assert (
        certify(problem.replace(kernels=grams), found.alpha, found.theta, found.intercept).error
        <= 1e-4
    )


def test_cross_validation_takes_a_rank():
    options = {"Cs": [0.01, 1], "ps": [1, 2], "cv": 2, "rank": 12, "loss": "logistic"}
    search = MKLClassifierCV(KERNELS, **options).fit(X, T > 0)
    plain = MKLClassifier(KERNELS, rank=12, loss="logistic", **search.best_params_).fit(X, T > 0)
    np.testing.assert_allclose(search.decision_function(X), plain.decision_function(X))


@pytest.mark.parametrize(
    "attempt",
    [
        lambda Z: MKLClassifier().fit(Z, np.arange(len(Z)) % 2),
        lambda Z: MKLClassifierCV(KERNELS).fit(Z, np.arange(len(Z)) % 2),
        lambda Z: kernel_bank([Linear(), Gaussian(1)], Z),
    ],
)
def test_exact_kernels_on_millions_of_rows_are_refused(attempt):
    with pytest.raises(ValueError, match="rank="):
        attempt(np.broadcast_to(X[0], (4_000_000, 4)))


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (MKLRegressor(rank=0), X, "rank must"),
        (MKLRegressor("precomputed", rank=5), GRAMS, "not 'precomputed'"),
        (MKLRegressor([FunctionKernel(lambda A, B: np.tanh(A @ B.T))], rank=30), X, "indefinite"),
        (MKLRegressor(rank=5), np.where(X > 3, np.nan, X), "NaN"),
    ],
)
def test_bad_input_is_named(model, data, message):
    with pytest.raises(ValueError, match=message):
        model.fit(data, T)


@pytest.mark.parametrize(
    ("model", "shown"),
    [
        (MKLClassifier(KERNELS, rank=12, joint=False, verbose=True), ["kernels", "gap"]),
        (MKLClassifierCV(KERNELS, Cs=[1, 2], ps=[2], cv=3, verbose=True), ["0/7", "7/7", "<"]),
    ],
)
def test_a_fit_shows_one_bar(model, shown, capsys):
    model.fit(X[:200], CLASSES[:200])
    printed = capsys.readouterr().err
    assert printed.count("\n") == 1 and all(text in printed for text in shown)
