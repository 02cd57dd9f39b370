"""Linear kernels, solved for w, against scikit-learn and against their stored Gram matrices."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression, Ridge

from tests.solvers.campaign import verdict
from unimkl import Problem, certify, losses, norms, solve, solve_path
from unimkl.banks import kernel_bank
from unimkl.kernels import Gaussian, Linear, per_feature

rng = np.random.default_rng(0)
N, WIDTH = 600, 120
X = rng.normal(size=(N, WIDTH)) + rng.normal(size=(N, 1)) + 2
T = X[:, :6] @ rng.normal(size=6) + rng.normal(size=N)
T -= np.median(T)
GROUPS = [Linear(columns=slice(j, j + 3)) for j in range(0, WIDTH, 3)]
BANK = kernel_bank(GROUPS, X)
GRAMS = np.array([kernel(X) for kernel in GROUPS])
LOSSES = [
    losses.Squared(),
    losses.Logistic(),
    losses.SquaredHinge(),
    losses.Huber(1),
    losses.Poisson(),
]
NORMS = [
    *map(norms.LpWeights, (1, 1.05, 2, np.inf)),
    norms.BlockLp(1, np.linspace(0.5, 2, 40)),
    norms.BlockLp(3),
    norms.ElasticNet(0.5),
    norms.Grouped(np.arange(40) % 13),
    norms.Grouped(np.arange(40) // 4, 1, 2),
    norms.WeightSet(lambda theta: [theta <= 0.2, sum(theta) <= 1]),
]


def targets(loss):
    if isinstance(loss, losses.Poisson):
        return np.exp(T / 4).round()
    return np.sign(T) if loss.targets == "labels" else T


def coefficients(solution, sizes):
    return np.repeat(solution.theta, sizes) * (solution.alpha @ X)


def assert_certified_on_matrices(problem, solution, grams=GRAMS, tol=1e-4):
    model = solution.alpha, solution.theta, solution.intercept, solution.covariate_coef
    assert certify(problem.replace(kernels=grams), *model).error <= tol


@pytest.mark.parametrize("norm", NORMS, ids=str)
@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_smooth_losses_with_every_kind_of_regulariser(loss, norm):
    problem = Problem(BANK, targets(loss), loss=loss, norm=norm, C=0.02)
    assert_certified_on_matrices(problem, solve(problem, "proximal-newton"))


@pytest.mark.parametrize(
    "loss", [losses.Hinge(), losses.EpsilonInsensitive(0.3), losses.Quantile(0.2)], ids=str
)
@pytest.mark.parametrize("p", [1, 2])
def test_losses_with_kinks(loss, p):
    bank = kernel_bank(GROUPS[:6], X[:, :18])
    problem = Problem(bank, targets(loss), loss=loss, norm=norms.LpWeights(p), C=0.1)
    assert_certified_on_matrices(problem, solve(problem, "proximal-newton"), GRAMS[:6])


@pytest.mark.parametrize("tasks", [1, 3, 100])
@pytest.mark.parametrize("loss", LOSSES[:2], ids=str)
@pytest.mark.parametrize("intercept", [True, False])
def test_tasks_weights_and_covariates(loss, tasks, intercept):
    rng = np.random.default_rng(1)
    y = np.sign(T[:, None] + 2 * rng.normal(size=(N, tasks)))
    problem = Problem(
        kernel_bank(GROUPS[:10], X[:, :30]), y, loss=loss, norm=norms.LpWeights(1), C=0.01,
        sample_weight=rng.integers(0, 3, N), covariates=X[:, -2:], fit_intercept=intercept,
    )  # fmt: skip
    assert_certified_on_matrices(problem, solve(problem, "proximal-newton"), GRAMS[:10])


def test_one_column_each_at_p_1_is_the_lasso():
    problem = Problem(kernel_bank(per_feature(Linear(), WIDTH), X), T, loss=losses.Squared())
    solution = solve(problem.replace(norm=norms.LpWeights(1), C=0.1), tol=1e-9)
    w = coefficients(solution, 1)
    lasso = Lasso(np.abs(w).sum() / (0.1 * N), tol=1e-12, max_iter=10**5).fit(X, T)
    np.testing.assert_allclose(w, lasso.coef_, atol=1e-6)
    np.testing.assert_array_equal(w != 0, lasso.coef_ != 0)
    assert solution.intercept == pytest.approx(lasso.intercept_, abs=1e-5)


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        (LOSSES[0], Ridge(1 / 0.3)),
        (LOSSES[1], LogisticRegression(C=0.3, solver="newton-cholesky", tol=1e-12)),
    ],
)
def test_the_plain_sum_is_the_usual_linear_model(loss, peer):
    problem = Problem(BANK, targets(loss), loss=loss, norm=norms.LpWeights(np.inf), C=0.3)
    solution = solve(problem, tol=1e-10)
    error = coefficients(solution, 3) - peer.fit(X, targets(loss)).coef_.ravel()
    assert error @ error / 2 <= 1e-10 * solution.primal  # since ½‖w‖² is strongly convex


@pytest.mark.parametrize(
    "held",
    [np.asfortranarray, np.float32, np.int16, sparse.coo_array, pd.DataFrame, np.ndarray.tolist],
)
def test_however_x_is_held(held):
    whole = (3 * X).round()
    given = held(whole.copy())
    problem = Problem(kernel_bank(GROUPS, given), np.sign(T), loss=LOSSES[1], norm=NORMS[0], C=0.01)
    solution = solve(problem)
    assert solution.method == "proximal-newton"
    assert_certified_on_matrices(problem, solution, [kernel(whole) for kernel in GROUPS])
    np.testing.assert_array_equal(given.toarray() if sparse.issparse(given) else given, whole)


@pytest.mark.parametrize("order", "CF")
def test_x_is_not_copied(order):
    wide = np.asarray(np.random.default_rng(0).normal(size=(1000, 4000)), order=order)
    kernels = [Linear(columns=slice(j, j + 4)) for j in range(0, 4000, 4)]

    def fit():
        return solve(
            Problem(kernel_bank(kernels, wide), wide[:, 0], loss=LOSSES[0], norm=NORMS[0], C=0.01)
        )

    fit()
    tracemalloc.start()
    assert np.flatnonzero(fit().theta).tolist() == [0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < wide.nbytes / 4


@pytest.mark.parametrize("loss", LOSSES[:2], ids=str)
def test_every_point_of_a_path_is_certified(loss):
    problem = Problem(BANK, targets(loss), loss=loss)
    path = solve_path(problem, Cs=np.geomspace(1e-4, 100, 8), ps=[1, 2])
    path |= solve_path(problem.replace(norm=NORMS[0]), Cs=np.geomspace(2e-4, 1, 10))
    for (C, p), solution in path.items():
        assert_certified_on_matrices(problem.replace(C=C, norm=norms.LpWeights(p)), solution)


def test_a_warm_start_at_the_solution_takes_one_step():
    problem = Problem(BANK, np.sign(T), loss=LOSSES[1], norm=NORMS[0])
    assert len(solve(problem, warm_start=solve(problem, tol=1e-6)).history) == 1


def test_a_step_limit_is_kept():
    problem = Problem(
        kernel_bank(per_feature(Linear(), WIDTH), X), T, loss=LOSSES[0], norm=NORMS[0], C=10
    )
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert len(solve(problem, max_iter=1).history) == 1


def test_the_method_names_what_it_needs():
    with pytest.raises(ValueError, match="needs a bank of features"):
        solve(Problem(GRAMS, T, loss=LOSSES[0]), "proximal-newton")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (WIDTH, "unknown columns"),
        ("age", "need a DataFrame"),
        (slice(3, 3), "selects none"),
        (7, r"X\[7\] contains NaN"),
    ],
)
def test_bad_columns_are_named(columns, message):
    holed = X.copy()
    holed[5, 7] = np.nan
    with pytest.raises(ValueError, match=message):
        kernel_bank([*GROUPS[3:], Linear(columns=columns)], holed)


@pytest.mark.parametrize("norm", [NORMS[0], NORMS[6], norms.Grouped(np.arange(1200) // 2)], ids=str)
@pytest.mark.parametrize("kernel", [Linear(), Gaussian(0.3)], ids=str)
def test_working_sets_find_the_few_kernels_among_many(kernel, norm):
    Z = np.random.default_rng(2).normal(size=(50, 1200))
    grams = np.array([own(Z) for own in per_feature(kernel, 1200)])
    problem = Problem(grams, np.sign(Z[:, 700] + Z[:, 1100]), norm=norm, C=0.3)
    solution = solve(problem)
    assert_certified_on_matrices(problem, solution, grams)
    assert solution.primal == pytest.approx(solve(problem, "newton").primal, rel=2e-4)
    dense = solve(problem.replace(norm=norms.LpWeights(2)))
    assert solution.primal == pytest.approx(solve(problem, warm_start=dense).primal, rel=2e-4)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert len(solve(problem, max_iter=3).history) == 3


@pytest.mark.parametrize("kind", ["linear", "ridge"])
def test_hard_problems_in_sixty_digits(kind):
    assert {verdict(seed, kind) for seed in range(10, 16)} == {"optimal"}


@pytest.mark.parametrize("loss", [*LOSSES, losses.Hinge(), losses.EpsilonInsensitive(0.1)], ids=str)
@pytest.mark.parametrize(("p", "intercept"), [(2, True), (np.inf, False)])
def test_sparse_features_that_outnumber_the_examples(loss, p, intercept):
    rng = np.random.default_rng(3)
    Z = sparse.random_array((1300, 2000), density=0.01, format="csr", rng=rng)
    kernels = [Linear(columns=slice(j, j + 1000)) for j in (0, 1000)]
    y = Z @ rng.normal(size=2000)
    y = np.sign(y - 0.5) if loss.targets == "labels" else np.abs(y).round()
    problem = Problem(
        kernel_bank(kernels, Z), y, loss=loss, norm=norms.LpWeights(p), fit_intercept=intercept
    )
    assert_certified_on_matrices(
        problem, solve(problem, "newton"), [kernel(Z) for kernel in kernels]
    )


@pytest.mark.parametrize("p", [1, 2])
def test_a_start_that_is_optimal_already(p):
    """Each row comes twice, with the targets 1 and −1, so w = 0 and every loss is ½."""
    bank = kernel_bank(GROUPS, np.repeat(X[: N // 2], 2, axis=0))
    y = np.resize([1.0, -1.0], N)
    found = solve(Problem(bank, y, loss=losses.Squared(), norm=norms.LpWeights(p)))
    assert found.method == "proximal-newton" and found.primal == pytest.approx(N / 2)
