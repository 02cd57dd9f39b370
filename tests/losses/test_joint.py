"""Losses that couple their predictions, and unpenalised covariates."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import sympy
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from tests.losses import programs
from tests.solvers import loss_campaign
from unimkl import Problem, certify, solve, solve_path
from unimkl.banks import kernel_bank
from unimkl.formulations.programs import DualProgram
from unimkl.formulations.symbolic import evaluate
from unimkl.kernels import Gaussian, widths
from unimkl.losses import Cox, CrammerSinger, JointLoss, Logistic, Multinomial, OneClass, Squared
from unimkl.norms import WeightPenalty, WeightSet
from unimkl.testing import assert_minimises, assert_optimal

i = np.arange(1, 13)
X = np.sin(np.outer(i, [1, 2, 3]))
K = np.array([X @ X.T, np.exp(-((X[:, None] - X) ** 2).sum(axis=2)), (1 + X @ X.T) ** 2 / 4])
z = X[:, 0] + X[:, 1] * X[:, 2] + np.cos(i**2) / 2
CLASSES = np.digitize(z, [-0.4, 0.4])
SURVIVAL = np.column_stack([np.exp(-z), i % 3 > 0])
METHODS = ["newton", "block-coordinate", "cutting-plane", "cvxpy-primal", "cvxpy-dual"]

#: With the objective and the weights from a separate cvxpy program.
KNOWN = {
    "multinomial": (Problem(K, CLASSES, loss=Multinomial()), 7.502587, (0.5786, 0.4908, 0.6513)),
    "Crammer-Singer": (
        Problem(K, CLASSES, loss=CrammerSinger()),
        3.215308,
        (0.3044, 0.7584, 0.5764),
    ),
    "Cox": (Problem(K, SURVIVAL, loss=Cox()), 8.687317, (0.5931, 0.4965, 0.6339)),
    "covariate": (Problem(K, np.sign(z), covariates=i / 12), 2.801263, (0.5546, 0.6755, 0.4859)),
}


class Ranking(JointLoss):
    def __call__(self, t, y):
        return cp.sum(cp.logistic(-self.differences(y) @ t))

    def derivatives(self, t, y):
        D = self.differences(y)
        p = expit(-D @ t)
        return -p @ D, D.T * (p * (1 - p)) @ D

    def differences(self, y):
        higher, lower = np.nonzero(y[:, None] > y)
        return np.eye(len(y))[higher] - np.eye(len(y))[lower]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", KNOWN)
def test_known_optima(name, method):
    problem, objective, theta = KNOWN[name]
    found = solve(problem, method, tol=1e-7)
    assert found.status == "optimal"
    assert found.primal == pytest.approx(objective, abs=2e-6)
    np.testing.assert_allclose(found.theta, theta, atol=1e-3)
    model = found.alpha, found.theta, found.intercept
    assert_optimal(problem, *model, tol=2e-7, covariate_coef=found.covariate_coef)
    with pytest.raises(AssertionError, match="Loss: "):
        assert_optimal(problem.replace(C=2), *model, covariate_coef=found.covariate_coef)


@pytest.mark.parametrize("name", KNOWN)
@pytest.mark.parametrize("weight", [None, i % 4])
def test_the_printed_statements_have_the_values_of_the_solution(name, weight):
    problem = KNOWN[name][0].replace(sample_weight=weight, covariates=X[:, :1] ** 2, C=2)
    found = solve(problem)
    assert evaluate(problem.primal(), problem, found) == pytest.approx(found.primal)
    assert evaluate(problem.dual(), problem, found) == pytest.approx(found.dual)
    assert "covariates" in sympy.latex(problem.derivation())


@pytest.mark.parametrize("name", KNOWN)
def test_a_weight_counts_as_copies(name):
    problem = KNOWN[name][0]
    weight = (i + 1) % 3
    rows = np.repeat(np.arange(12), weight)
    Z = None if problem.covariates is None else problem.covariates[rows]
    copied = problem.replace(
        kernels=K[:, rows][:, :, rows], y=problem.y[rows], sample_weight=None, covariates=Z
    )
    weighted = pickle.loads(pickle.dumps(problem.replace(sample_weight=weight)))
    assert solve(weighted, tol=1e-7).primal == pytest.approx(solve(copied, tol=1e-7).primal)


@pytest.mark.parametrize("name", KNOWN)
def test_a_path_ends_at_the_optimum(name):
    problem, objective, _ = KNOWN[name]
    path = solve_path(problem, Cs=[0.1, 1], ps=[1, 2], method="newton")
    assert path[1, 2].primal == pytest.approx(objective, rel=1e-4)


@pytest.mark.parametrize("name", KNOWN)
def test_the_dual_of_a_wrong_alpha_is_still_a_bound(name):
    problem, objective, _ = KNOWN[name]
    found = solve(problem, tol=1e-8)
    for size in (1e-9, 1e-7, 1e-3):
        alpha = found.alpha + size * np.random.default_rng(0).normal(size=problem.shape)
        bound = certify(problem, alpha, found.theta, found.intercept, found.covariate_coef).dual
        assert bound <= found.primal
        assert bound > objective - 1e-3 or size > 1e-7


@pytest.mark.parametrize("loss", [Multinomial(), CrammerSinger(), Cox()], ids=repr)
def test_kernels_on_the_fly_give_the_model_of_stored_ones(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1300, 3))
    signal = X[:, 0] * X[:, 1] + rng.normal(size=1300) / 3
    y = (
        np.column_stack([-signal, X[:, 2] > -1])
        if loss == Cox()
        else np.digitize(signal, [-0.3, 0.3])
    )
    kernels = [Gaussian(0.5, columns=[0, 1]), *widths([0.1, 1])]
    stored = Problem([kernel(X) for kernel in kernels], y, loss=loss, C=0.02)
    computed = stored.replace(kernels=kernel_bank(kernels, X, normalize=None, cache_size=12))
    found = solve(computed)
    assert_optimal(stored, found.alpha, found.theta, found.intercept)


@pytest.mark.parametrize("name", KNOWN)
def test_a_set_and_a_penalty_that_restate_the_norm(name):
    problem, objective, _ = KNOWN[name]
    ball = WeightSet(lambda theta: [cp.norm2(theta) <= 1])
    constant = WeightPenalty(lambda theta: 5 + 0 * cp.sum(theta), ball.constraints)
    for norm, extra in ((ball, 0), (constant, 5)):
        restated = problem.replace(norm=norm)
        found = solve(restated, "newton")
        assert found.primal - extra == pytest.approx(objective, rel=1e-4)
        assert evaluate(restated.primal(), restated, found) == pytest.approx(found.primal, rel=1e-4)
        blocks = np.multiply.outer(found.theta, found.alpha)
        assert_minimises(restated, blocks, found.intercept, covariate_coef=found.covariate_coef)
        with pytest.raises(AssertionError):
            assert_minimises(
                restated, 1.1 * blocks, found.intercept, covariate_coef=found.covariate_coef
            )


def test_covariates_of_any_offset_scale_and_rank_give_the_same_model():
    Z = np.column_stack([1e6 + i, 1e-6 * i**2, 3 * i, np.full(12, 0.1)])
    Y = np.column_stack([z, z**2])
    found = solve(Problem(K, Y, loss=Squared(), covariates=Z), "newton", tol=1e-9)
    expected = programs.optimum(
        K, lambda t: cp.sum_squares(t - Y) / 2, outputs=(2,), covariates=np.column_stack([i, i**2])
    )
    assert found.covariate_coef.shape == (4, 2)
    np.testing.assert_allclose(found.decision_function(K, Z), expected.t, atol=1e-4)
    with pytest.raises(ValueError, match="covariates too"):
        found.decision_function(K)


def test_a_covariate_that_separates_the_classes_ends_soon_with_the_reason():
    with pytest.warns(ConvergenceWarning, match="covariates alone"):
        found = solve(Problem(K, np.sign(z), loss=Logistic(), covariates=z))
    assert len(found.history) < 300


def test_covariates_of_the_one_class_problem():
    Z = np.cos(3.0 * i)[:, None]
    problem = Problem(K, loss=OneClass(0.5), covariates=Z)
    program = DualProgram(problem)
    program.solve()
    found = solve(problem, "newton", tol=1e-6)
    assert abs(found.alpha @ Z[:, 0]) < 1e-12
    assert certify(problem, *program.recover()).dual == pytest.approx(found.primal, rel=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_subclass_with_derivatives(method):
    expected = programs.optimum(K, lambda t: Ranking()(t, z), intercept=False).objective
    found = solve(Problem(K, z, loss=Ranking()), method, tol=1e-6)
    assert found.status == "optimal"
    assert found.primal == pytest.approx(expected, rel=2e-6)


def test_a_formula_may_hold_variables_and_constants():
    def with_threshold(t, y):
        threshold = cp.Variable()
        return 1e4 + 4 * threshold + cp.sum(cp.pos(cp.abs(y - t) - threshold))

    expected = programs.optimum(K, lambda t: cp.sum_largest(cp.abs(z - t), 4)).objective
    found = solve(Problem(K, z, loss=JointLoss(with_threshold)), tol=1e-5)
    assert found.primal - 1e4 == pytest.approx(expected, rel=2e-5)


def test_a_changed_value_reaches_the_next_solve():
    count = [2]
    problem = Problem(K, z, loss=JointLoss(lambda t, y: cp.sum_largest(cp.abs(y - t), count[0])))
    solve(problem)
    count[0] = 5
    expected = programs.optimum(K, lambda t: cp.sum_largest(cp.abs(z - t), 5)).objective
    assert solve(problem).primal == pytest.approx(expected, rel=1e-4)


class WrongGradient(Ranking):
    def derivatives(self, t, y):
        gradient, hessian = super().derivatives(t, y)
        return 1.01 * gradient, hessian


class NoHessian(Ranking):
    def derivatives(self, t, y):
        return super().derivatives(t, y)[0]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"loss": JointLoss(lambda t, y: cp.abs(t - y))}, "scalar"),
        ({"loss": JointLoss(lambda t, y: cp.min(t - y))}, "DCP"),
        ({"loss": JointLoss(lambda t, y: np.sort(t)[0])}, "fails on cvxpy"),
        ({"loss": JointLoss(lambda t, y: cp.norm1(t - np.log(y)))}, "finite|NaN"),
        ({"loss": JointLoss(lambda t, y: cp.norm2(t - y)), "sample_weight": i}, "sample_weight"),
        ({"loss": WrongGradient()}, "gradient .* is wrong"),
        ({"loss": NoHessian()}, "must return"),
        ({"loss": Multinomial()}, "classes 0, 1"),
        ({"loss": Multinomial(), "y": 2 * CLASSES}, "Class 1 has no example"),
        ({"loss": Cox()}, r"shape \(n, 2\)"),
        ({"loss": Cox(), "y": np.zeros(12, "?,f8")}, "no records"),
        ({"loss": Cox(), "y": SURVIVAL * [1, 0]}, "no event"),
        ({"loss": Squared(), "covariates": X[:5]}, "covariates has shape"),
        ({"loss": Squared(), "covariates": ["a"] * 12}, "covariates must hold real numbers"),
    ],
)
def test_refusals(arguments, reason):
    with pytest.raises(ValueError, match=reason):
        Problem(K, **{"y": z} | arguments)


@pytest.mark.parametrize("seed", range(30))
def test_campaign_slice(seed):
    assert loss_campaign.verdict(seed) == "optimal"
