"""Every way of holding kernels against plain Gram matrices."""

import gc
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

from unimkl import Problem, certify, solve
from unimkl.banks import LearntKernel, kernel_bank, stored_bank
from unimkl.banks.low_rank import FeatureOperator
from unimkl.kernels import (
    ChiSquare,
    Cosine,
    FunctionKernel,
    Gaussian,
    Intersection,
    Laplacian,
    Linear,
    Polynomial,
    Spectrum,
    WeightedDegree,
    per_feature,
    widths,
)
from unimkl.losses import EpsilonInsensitive, Hinge, Logistic, OneClass
from unimkl.norms import LpWeights

rng = np.random.default_rng(0)
N = 90
X = np.column_stack([rng.random((N, 4)), rng.integers(0, 3, N)])
X[1] = X[0]
Y = np.where(X[:, 0] + np.sin(5 * X[:, 1]) + 0.3 * rng.normal(size=N) > 0.6, 1, -1)
DNA = ["".join(row) for row in rng.choice(list("ACGT"), (N, 30))]
SINGLES = [Gaussian(2.0), Polynomial(2), Intersection(columns=[0, 1])]
GROUPS = [Linear(columns=c) for c in (slice(0, 2), [3, 1], 4, np.arange(5) > 1, -3, None)]

# kernels, data, cache_size in MB, and the kinds of part that this should give
CASES = {
    "stored": (SINGLES + widths([1, 3]), X, 100, {"Stored"}),
    "lazy": (SINGLES, X, 0.1, {"Lazy"}),
    "lazy, tiny cache": (SINGLES, X, 0.002, {"Lazy"}),
    "radial": (widths(np.logspace(-3, 3, 400)), X, 1, {"RadialFamily"}),
    "radial, tiny cache": (
        widths([0.1, 1, 10], kernel=Laplacian) + widths([0.5, 2, 8], kernel=ChiSquare),
        X,
        0.002,
        {"RadialFamily"},
    ),
    "low rank": (
        [*per_feature([Linear(), Gaussian(1), Gaussian(10), Polynomial(3)], 5), Linear(), Cosine()],
        X,
        0.2,
        {"LowRank"},
    ),
    "columns": (GROUPS, X, 0.002, {"ColumnGroups"}),
    "columns, by column": (GROUPS, np.asfortranarray(X, dtype=np.float32), 0.002, {"ColumnGroups"}),
    "columns, sparse": (GROUPS, sparse.csr_array(X), 0.002, {"ColumnGroups"}),
    "columns, a few": (GROUPS[1:3] * 2, np.hstack([X, np.nan * X, X]), 0.002, {"ColumnGroups"}),
    "strings": ([WeightedDegree(4, shift=1), Spectrum(2), Spectrum(5)], DNA, 0.002, {"MatrixFree"}),
    "short k-mers": ([Spectrum(1), Spectrum(2), Spectrum(6)], DNA, 0.1, {"LowRank", "MatrixFree"}),
    "sparse": (
        [Linear(), Gaussian(0.1)],
        sparse.random_array((N, 3000), density=0.01, random_state=0).tocsr(),
        0.002,
        {"MatrixFree", "Lazy"},
    ),
    "mixed": (
        [Gaussian(1), Linear(columns=0), Polynomial(2), Gaussian(4), Laplacian(1), Gaussian(9)],
        X,
        0.08,
        {"RadialFamily", "LowRank", "Lazy"},
    ),
}


def build(case, normalize=None, weight=None):
    kernels, data, cache_size, _ = CASES[case]
    bank = kernel_bank(
        kernels, data, normalize=normalize, sample_weight=weight, cache_size=cache_size
    )
    return bank, np.array([kernel(data) for kernel in kernels])


@pytest.mark.parametrize("case", CASES)
def test_operations(case):
    bank, K = build(case)
    assert {type(part).__name__ for part in bank.parts} == CASES[case][3]
    rng = np.random.default_rng(1)
    theta, index = rng.random(len(K)) * (np.arange(len(K)) != 1), np.arange(3, N, 7)
    alpha = rng.normal(size=(2, N))
    close = {"rtol": 0, "atol": 1e-10 * K.max() * len(K)}
    total = np.tensordot(theta, K, 1)
    products, combined = bank.sweep(alpha, theta)
    for kernel in (combined, bank.combine(theta)):
        np.testing.assert_allclose(kernel.block(index), total[np.ix_(index, index)], **close)
        got = kernel.apply(index, alpha[0, index])
        np.testing.assert_allclose(got, alpha[0, index] @ total[index], **close)
    for part, share, members in zip(bank.parts, bank.distribute(theta), bank.members, strict=True):
        kernel, own = part.combine(share), np.tensordot(share, K[members], 1)
        for rows in (index, index[::2], np.arange(N)):
            np.testing.assert_allclose(
                kernel.apply(rows, X[rows, 0]), X[rows, 0] @ own[rows], **close
            )
            np.testing.assert_allclose(kernel.block(index), own[np.ix_(index, index)], **close)
    nearby = alpha.copy()
    nearby[:, :5] = 0
    for a, got in ((alpha, products), (nearby, bank.products(nearby, products))):
        np.testing.assert_allclose(got.forms, np.einsum("ti,mij,tj->m", a, K, a), **close)
        np.testing.assert_allclose(got.combined(theta), a @ total, **close)
        np.testing.assert_allclose(got.lift(1, got.basis(1, index)), (K @ a[1])[:, index], **close)
    np.testing.assert_allclose(bank.traces, np.einsum("mii->m", K), **close)
    peaks = np.einsum("mii->mi", K).max(axis=1)
    if case.startswith("columns"):  # they give a bound: the sum of their columns' own peaks
        peaks = [
            (kernel.prepare(CASES[case][1]) ** 2).max(axis=0).sum() for kernel in CASES[case][0]
        ]
    np.testing.assert_allclose(bank.peaks, peaks, **close)
    np.testing.assert_allclose(bank.matrix(theta, index), total[np.ix_(index, index)], **close)
    for tasks in alpha, alpha[:1]:
        got, matrix = bank.triangle(tasks, theta)
        np.testing.assert_allclose(np.triu(matrix), np.triu(total), **close)
        np.testing.assert_allclose(got.combined(theta), tasks @ total, **close)
    np.testing.assert_allclose(np.triu(bank.upper(theta)), np.triu(total), **close)
    kept = np.array([len(K) - 1, 0])
    np.testing.assert_allclose(bank.restricted(kept).products(alpha).forms, products.forms[kept])
    assert list(bank.restricted(kept).names) == [bank.names[m] for m in kept]
    np.testing.assert_allclose(bank.gram(len(K) - 1), K[-1], **close)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(bank)).products(alpha).forms, products.forms
    )


@pytest.mark.parametrize("case", CASES)
def test_the_products_of_many_tasks(case):
    bank, K = build(case)
    rng = np.random.default_rng(2)
    theta, (alpha, other) = rng.random(len(K)), rng.normal(size=(2, 70, N))
    products, each = bank.products(alpha), alpha @ K
    close = {"rtol": 0, "atol": 1e-8 * K.max() * len(K)}
    np.testing.assert_allclose(products.forms, np.einsum("mti,ti->m", each, alpha), **close)
    np.testing.assert_allclose(
        products.against(other), np.einsum("mti,ti->m", each, other), **close
    )
    np.testing.assert_allclose(products.combined(theta), np.tensordot(theta, each, 1), **close)
    np.testing.assert_allclose(
        products.lift(3, products.basis(3, np.arange(N))), each[:, 3], **close
    )


@pytest.mark.parametrize("spread", [1, 1000])
def test_one_large_gaussian_is_solved_without_its_matrix(spread):
    """Rows that lie many widths apart cannot be lifted, and are stored."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(4200, 3)) + 1e4
    y = np.sign(Z[:, 0] - 1e4 + rng.normal(size=len(Z)))
    Z[::2, 2] += spread
    bank = kernel_bank([Gaussian(0.5)], Z)
    assert type(bank.parts[0]).__name__ == ("Lazy" if spread == 1 else "Stored")
    solution = solve(Problem(bank, y), tol=1e-7)
    K = np.exp(-0.5 * cdist(Z, Z, "sqeuclidean"))
    f = K @ solution.alpha
    primal = solution.alpha @ f / 2 + np.maximum(1 - y * (f + solution.intercept), 0).sum()
    assert primal == pytest.approx(solution.alpha @ (y - f / 2), rel=1e-7)
    assert primal == pytest.approx(solution.primal, rel=1e-11)


@pytest.mark.parametrize("interleaved", [True, False])
@pytest.mark.parametrize("method", ["block-coordinate", "newton", "cutting-plane"])
@pytest.mark.parametrize("case", CASES)
def test_gap_holds_for_the_true_kernels(case, method, interleaved):
    bank, K = build(case)
    norm = LpWeights(1 if method == "newton" else 1.5)
    got = solve(Problem(bank, Y, norm=norm), method, tol=1e-5, interleaved=interleaved)
    assert certify(Problem(K, Y, norm=norm), got.alpha, got.theta, got.intercept).gap <= 1e-5


@pytest.mark.parametrize("normalize", ["multiplicative", "trace", "spherical"])
@pytest.mark.parametrize("case", CASES)
def test_normalisation_counts_weights_as_repeats_and_carries_to_prediction(case, normalize):
    weight = np.arange(N) % 3
    bank, K = build(case, normalize, weight)
    rows = np.repeat(np.arange(N), weight)
    diagonals = np.einsum("mii->mi", K)
    if normalize == "spherical":
        roots = np.sqrt(np.where(diagonals > 0, diagonals, np.inf))
        K = K / roots[:, :, None] / roots[:, None, :]
    else:
        mean = K[:, rows][:, :, rows].mean(axis=(1, 2)) * (normalize == "multiplicative")
        K = K / (diagonals[:, rows].mean(axis=1) - mean)[:, None, None]
    np.testing.assert_allclose(bank.gram(0), K[0], rtol=1e-9, atol=1e-9)

    kernels, data, *_ = CASES[case]
    theta = np.linspace(0, 1, len(K))
    learnt = LearntKernel(kernels, theta * bank.scale, data[:20], normalize=normalize)
    coef = np.sin(np.arange(40.0)).reshape(2, 20)
    parts = theta[:, None, None] * (coef @ K[:, :20])
    close = {"rtol": 1e-8, "atol": 1e-8 * len(K)}
    np.testing.assert_allclose(learnt.contributions(data, coef), parts, **close)
    np.testing.assert_allclose(learnt.expand(data, coef), parts.sum(axis=0), **close)
    np.testing.assert_allclose(learnt(data, data[:7]), np.tensordot(theta, K, 1)[:, :7], **close)


@pytest.mark.parametrize("count", [5, 2000])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_radial_table_is_accurate_for_extreme_widths(count, scale):
    gammas = np.logspace(-9, 9, count)
    bank = kernel_bank(widths(gammas), scale * X, cache_size=0.01)
    D = scale**2 * ((X[:, None] - X) ** 2).sum(axis=2)
    for m in range(0, count, 1 + count // 40):
        got = bank.combine(np.eye(1, count, m)[0]).block(np.arange(N))
        np.testing.assert_allclose(got, np.exp(-gammas[m] * D), rtol=0, atol=2e-11)


def test_banks_and_matrices_mix_in_one_problem():
    (radial, K), extra = build("radial, tiny cache"), pairwise.linear_kernel(X)
    mixed, plain = (
        solve(Problem([radial, extra], Y), tol=1e-8),
        solve(Problem([*K, extra], Y), tol=1e-8),
    )
    np.testing.assert_allclose(mixed.theta, plain.theta, atol=1e-3)
    assert mixed.primal == pytest.approx(plain.primal, rel=2e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_memory_mapped_kernels_are_read_in_place(tmp_path, dtype):
    Z = np.random.default_rng(2).normal(size=(1300, 3))
    y = np.sign(Z[:, 0] * Z[:, 1])
    K = np.array([pairwise.rbf_kernel(Z, gamma=g) for g in np.logspace(-1, 0, 8)], dtype=dtype)
    expected = solve(Problem(K, y), tol=1e-6)
    np.save(tmp_path / "K.npy", K)
    tracemalloc.start()
    got = solve(Problem(stored_bank(np.load(tmp_path / "K.npy", "r"), cache_size=1), y), tol=1e-6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert got.primal == pytest.approx(expected.primal, rel=2e-6)
    assert peak < K.nbytes / 3


def test_an_indefinite_function_is_refused_by_name():
    with pytest.raises(ValueError, match="sigmoid_kernel is indefinite"):
        kernel_bank([Linear(), FunctionKernel(pairwise.sigmoid_kernel)], 5 * (X - 0.5))


@pytest.mark.parametrize("C", [0.01, 1e3])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "loss", [Hinge(), Logistic(), EpsilonInsensitive(0.2), OneClass(0.2)], ids=repr
)
def test_many_examples_of_low_rank_are_solved_in_their_features(loss, intercept, C):
    rng = np.random.default_rng(3)
    Z = np.column_stack([rng.normal(size=(1250, 2)), rng.random(1250) < 0.01])
    y = np.sign(Z[:, 0] + np.sin(2 * Z[:, 1]) + 0.5 * rng.normal(size=1250))
    kernels = per_feature([Linear(), Gaussian(0.5)], 3)
    bank = kernel_bank(kernels, Z)
    assert [type(part).__name__ for part in bank.parts] == ["LowRank"]
    problem = Problem(bank, y, loss=loss, C=C, fit_intercept=loss.total or intercept)
    got = solve(problem, tol=1e-6)
    stored = problem.replace(kernels=[kernel(Z) for kernel in kernels])
    assert certify(stored, got.alpha, got.theta, got.intercept).gap <= 1e-6


def test_the_features_of_earlier_weights_are_freed_at_once():
    Z = np.random.default_rng(4).normal(size=(4000, 8))
    problem = Problem(kernel_bank(per_feature(Linear(), 8), Z), np.sign(Z[:, 0] + Z[:, 1] ** 3))
    gc.collect()
    gc.disable()
    try:
        solve(problem, tol=1e-6)
        assert not [item for item in gc.get_objects() if type(item) is FeatureOperator]
    finally:
        gc.enable()


def test_single_precision_rows_do_not_limit_the_gap(monkeypatch):
    monkeypatch.setattr("unimkl.banks.radial._LARGE", 0)
    bank, K = build("radial, tiny cache")
    assert bank.parts[0].combine(np.ones(3)).rows.dtype == np.float32
    got = solve(Problem(bank, Y, C=10), tol=1e-8)
    assert certify(Problem(K, Y, C=10), got.alpha, got.theta, got.intercept).gap <= 1e-8
