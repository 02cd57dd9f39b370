"""Sets and penalties on the kernel weights."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp
from pytest import approx
from scipy.special import logsumexp
from sklearn.base import clone

import unimkl
from tests.norms.oracle import Primal
from tests.solvers.campaign import verdict
from tests.solvers.examples import example
from tests.solvers.separable import SeparableWeights
from unimkl import Problem, certify, kernels, solve, solve_path
from unimkl.formulations.symbolic.evaluation import evaluate
from unimkl.losses import OneClass, Squared
from unimkl.norms import LpWeights, WeightPenalty, WeightSet
from unimkl.testing import assert_optimal, reference_problems

KNOWN = reference_problems()["hinge-p2"].problem
K, z, y = example()
METHODS = ["newton", "cutting-plane", "block-coordinate", "cvxpy-primal", "cvxpy-dual"]


def capped(theta):
    return [theta <= 1, cp.sum(theta) <= 2]


def simplex(theta):
    return [cp.sum(theta) == 1]


def entropy(theta):
    return -cp.sum(cp.entr(theta))


def latent(theta):
    share = cp.Variable(2, nonneg=True)
    return [theta <= np.array([[1, 0], [1, 1], [0, 1], [0, 1]]) @ share, cp.sum(share) <= 1]


VECTORS = [
    (WeightSet(capped), 2.537686, [0.6262, 1, 0.3738]),
    (WeightSet(lambda t: [t[:-1] >= t[1:], cp.sum(t) <= 1]), 3.848886, [0.3597, 0.3201, 0.3201]),
    (WeightPenalty(entropy, simplex), 2.750920, [0.3443, 0.3275, 0.3281]),
]
CASES = {
    "forced to zero": (None, lambda t: [t[1] == 0, cp.norm2(t) <= 1]),
    "zero by implication": (None, lambda t: [t[0] >= 1, t[0] + t[3] <= 1, t <= 2]),
    "fixed": (None, lambda t: [t == np.array([1, 0, 2, 0.5])]),
    "lower bounds": (None, lambda t: [t >= 0.2, cp.sum(t) == 1]),
    "auxiliary variables": (None, latent),
    "power cones": (None, lambda t: [cp.pnorm(t, 1.7, approx=False) <= 1]),
    "semidefinite": (None, lambda t: [cp.diag(t) << np.eye(4) - 0.2]),
    "prior": (lambda t: 3 * cp.sum_squares(t - 0.3), None),
    "cubic": (lambda t: cp.sum(t**3), lambda t: [t[2] == 0]),
    "free entropy": (entropy, None),
    "barrier": (lambda t: -cp.sum(cp.log(t)), capped),
    "geometric mean": (lambda t: -cp.geo_mean(t, approx=False), simplex),
    "linear and bounded": (lambda t: 3 * cp.sum(t), capped),
    "fused": (lambda t: cp.sum_squares(t) + cp.tv(t), None),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("norm, objective, theta", VECTORS)
def test_vectors(norm, objective, theta, method):
    found = solve(KNOWN.replace(norm=norm), method, tol=1e-8)
    assert found.primal == approx(objective, abs=2e-6)
    assert found.theta == approx(theta, abs=3e-4)


@pytest.mark.parametrize("norm, objective, theta", VECTORS)
def test_the_plain_update_reaches_the_objective(norm, objective, theta):
    found = solve(KNOWN.replace(norm=norm), "block-coordinate-plain", tol=1e-7)
    assert found.primal == approx(objective, abs=2e-6)


@pytest.mark.parametrize("case", CASES)
def test_every_method_against_a_plain_program(case):
    penalty, constraints = CASES[case]
    norm = WeightPenalty(penalty, constraints) if penalty else WeightSet(constraints)
    p = Primal(K, y)
    inside = constraints(p.theta) if constraints else []
    optimum = p.optimum(p.weighted + (penalty(p.theta) if penalty else 0), inside)
    problem = Problem(K, y, norm=norm)
    for method in METHODS:
        found = solve(problem, method, tol=1e-6)
        assert (found.primal, found.dual) == approx((optimum, optimum), rel=1e-4), method
        distance = cp.Problem(cp.Minimize(cp.norm_inf(p.theta - found.theta)), inside)
        assert distance.solve(cp.CLARABEL) < 1e-7, method
        assert_optimal(problem, found.alpha, found.theta, found.intercept, tol=2e-6)


@pytest.mark.parametrize("seed", range(12))
def test_both_values_err_upwards_and_only_slightly(seed):
    rng = np.random.default_rng(seed)
    judge, x = SeparableWeights.random(rng, 6), 10 ** rng.uniform(-2, 1, 6)
    norm, v = judge.regulariser(), x * (judge.high > 0)
    for ours, true in [(norm.omega(v), judge.omega(v)), (norm.omega_star(x), judge.omega_star(x))]:
        assert -1e-13 <= (ours - true) / max(abs(true), 1) <= 1e-7


def test_the_conjugate_of_the_entropy_is_a_soft_maximum():
    u = np.random.default_rng(0).uniform(0, 4, 200)
    assert WeightPenalty(entropy, simplex).omega_star(u) == approx(logsumexp(u**2 / 2), rel=1e-7)


FLAT_AT_ITS_MINIMUM = 72, 855  # cubes of small weights


@pytest.mark.parametrize("seed", [*range(30), *FLAT_AT_ITS_MINIMUM])
def test_campaign_slice(seed):
    assert verdict(seed, "regularisers") == "optimal"


@pytest.mark.parametrize("method", METHODS[:3])
def test_the_simplex_has_the_exact_zeros_of_p_equal_to_1(method):
    problem = Problem(K, y, C=0.1, norm=LpWeights(1))
    expected = solve(problem, tol=1e-7).theta
    found = solve(problem.replace(norm=WeightSet(simplex)), method, tol=1e-6).theta
    assert (expected == 0).any() and list(found == 0) == list(expected == 0)


@pytest.mark.parametrize("method", METHODS)
def test_a_kernel_of_zeros_keeps_its_lower_bound(method):
    norm = WeightSet(lambda t: [t >= 0.1, cp.sum(t) == 1])
    theta = solve(Problem([*K, 0 * K[0]], y, norm=norm), method).theta
    assert theta.sum() == approx(1, abs=1e-7) and theta.min() > 0.1 - 1e-7


@pytest.mark.parametrize("method", METHODS)
def test_a_penalty_learns_the_weight_of_a_single_kernel(method):
    # Here J(θ) = 1/(3θ), so that J + θ² is least at θ³ = 1/6.
    problem = Problem([3 * np.eye(2)], [1, -1], norm=WeightPenalty(cp.sum_squares))
    assert solve(problem, method, tol=1e-7).theta == approx([6 ** (-1 / 3)], rel=1e-3)


@pytest.mark.parametrize("radius", [1e-3, 1e3])
def test_a_ball_far_from_unit_size(radius):
    expected = solve(Problem(radius * K, z, loss=Squared()), tol=1e-8)
    norm = WeightSet(lambda t: [cp.sum_squares(t) <= radius**2])
    found = solve(Problem(K, z, loss=Squared(), norm=norm), tol=1e-6)
    assert found.theta / radius == approx(expected.theta, abs=2e-3)


@pytest.mark.parametrize("problem", [Problem(K, loss=OneClass(0.3)), Problem(K, np.c_[y, -y])])
def test_one_class_and_several_tasks(problem):
    found = solve(problem.replace(norm=WeightSet(lambda t: [cp.norm2(t) <= 1])), tol=1e-6)
    assert found.primal == approx(solve(problem, tol=1e-8).primal, rel=2e-6)


@pytest.mark.parametrize("constant", [-1e4, 1e4])
def test_a_constant_in_the_penalty_changes_no_verdict(constant):
    plain = KNOWN.replace(norm=WeightPenalty(cp.sum_squares))
    shifted = KNOWN.replace(norm=WeightPenalty(lambda t: cp.sum_squares(t) + constant))
    rough = solve(plain, tol=1e-8)
    candidate = rough.alpha, 1.05 * rough.theta, rough.intercept
    first, second = certify(plain, *candidate), certify(shifted, *candidate)
    assert first.gap > 1e-3 and second.gap == approx(first.gap, rel=1e-6)
    assert second.primal == approx(first.primal + constant, abs=1e-8)
    with pytest.raises(AssertionError, match="Weights: .* should maximise"):
        assert_optimal(shifted, *candidate)


def test_the_weights_are_certified_where_the_penalty_dwarfs_the_model():
    problem = Problem(K, y, C=1e-5, norm=WeightPenalty(entropy, simplex))
    found = solve(problem)
    assert found.theta == approx(np.full(4, 0.25), abs=1e-3)
    assert certify(problem, found.alpha, [0.4, 0.2, 0.2, 0.2], found.intercept).error > 1e-2


@pytest.mark.parametrize(
    "constraints, message",
    [
        (lambda t: [t <= 0.3], r"Set: theta breaks.* = 0.3, not"),
        (lambda t: [t <= 1, t[1] == 0], r"Set: theta\[1\] .* exactly 0"),
    ],
)
def test_weights_outside_the_set_are_named(constraints, message):
    found = solve(KNOWN)
    with pytest.raises(AssertionError, match=message):
        problem = KNOWN.replace(norm=WeightSet(constraints))
        assert_optimal(problem, found.alpha, found.theta, found.intercept)


def test_an_infinite_bound_is_no_bound():
    norm = WeightSet(lambda t: [t <= np.array([1, 1, np.inf]), cp.sum(t) <= 2])
    assert solve(KNOWN.replace(norm=norm), tol=1e-7).primal == approx(VECTORS[0][1], abs=2e-6)


@pytest.mark.parametrize(
    "norm, reason",
    [
        (WeightSet(lambda t: []), "unbounded"),
        (WeightSet(lambda t: [t[:2] <= 1]), "unbounded"),
        (WeightSet(lambda t: [cp.sum(t) <= -1]), "empty"),
        (WeightSet(lambda t: [t <= 0]), "every kernel weight to 0"),
        (WeightSet(lambda t: [t <= 1, cp.norm2(t) == 1]), "constraint 2 .*DCP"),
        (WeightSet(cp.sum), "where a cvxpy constraint belongs"),
        (WeightSet(lambda t: [t < 1]), "fails on a cvxpy vector of 3"),
        (WeightSet(lambda t: [t <= np.nan]), "NaN"),
        (WeightSet(lambda t: [t == cp.Variable(3, boolean=True)]), "integer"),
        (WeightPenalty(cp.sum), "faster than linearly"),
        (WeightPenalty(lambda t: 1e6 * cp.norm2(t)), "faster than linearly"),
        (WeightPenalty(lambda t: cp.sum(cp.huber(t))), "faster than linearly"),
        (WeightPenalty(lambda t: -cp.sum(cp.log(t))), "faster than linearly"),
        (WeightPenalty(lambda t: cp.sum_squares(t[:2])), "faster than linearly"),
        (WeightPenalty(lambda t: cp.sum(cp.sqrt(t)), capped), "must be convex"),
        (WeightPenalty(cp.square), "scalar"),
        (WeightPenalty(cp.sum_squares, lambda t: [t >= 2, t <= 1]), "empty"),
    ],
)
def test_refusals(norm, reason):
    with pytest.raises(ValueError, match=reason):
        KNOWN.replace(norm=norm)


@pytest.mark.parametrize("method", ["newton-diagonal", "textbook"])
def test_methods_for_a_ball_refuse(method):
    with pytest.raises(ValueError, match="use method="):
        solve(KNOWN.replace(norm=WeightSet(capped)), method)


def test_a_changed_parameter_is_followed():
    budget = cp.Parameter(value=1.0)
    problem = KNOWN.replace(norm=WeightSet(lambda t: [t <= 1, cp.sum(t) <= budget]))
    assert solve(problem).theta.sum() == approx(1)
    budget.value = 2.0
    assert solve(problem, tol=1e-7).primal == approx(VECTORS[0][1], abs=2e-6)


@pytest.mark.parametrize("norm", [WeightSet(latent), WeightPenalty(entropy, simplex)])
def test_statements(norm):
    problem = Problem(K, y, norm=norm)
    found = solve(problem, tol=1e-6)
    assert evaluate(problem.primal(), problem, found) == approx(found.primal, rel=1e-8)
    assert evaluate(problem.dual(), problem, found) == approx(found.dual, rel=1e-8)
    text = str(problem.derivation())
    assert "Ω(v) = min_{θ∈Θ}" in text and "Ω*(u) = max_{θ∈Θ}" in text
    assert ("R(θ) = Σ_m θ_m log(θ_m)" in text) == isinstance(norm, WeightPenalty)
    assert r"\Omega^{*}" in sp.latex(problem.derivation())
    assert text == str(problem.derivation())


def test_a_variable_is_shown_under_a_name_of_ours():
    norm = WeightSet(lambda t: [t <= cp.Variable(name="a_$%", bounds=[0, 1])])
    latex = sp.latex(KNOWN.replace(norm=norm).primal())
    assert r"\theta \le {z^{(1)}}" in latex and r"{z^{(1)}} \le 1" in latex and "$" not in latex


@pytest.mark.parametrize("norm", [WeightSet(capped), WeightPenalty(entropy, simplex)])
def test_a_path_agrees_with_cold_starts(norm):
    problem = Problem(K, y, norm=norm)
    for (C, _), found in solve_path(problem, Cs=[0.01, 1, 100], tol=1e-6).items():
        assert found.primal == approx(solve(problem.replace(C=C), tol=1e-6).primal, rel=1e-5)


@pytest.mark.parametrize("kind", [unimkl.MKLClassifier, unimkl.MKLClassifierCV])
def test_estimators_clone_pickle_and_save(kind, tmp_path):
    X = np.random.default_rng(0).normal(size=(40, 3))
    labels = X[:, 0] + X[:, 1] > 0
    norm = WeightPenalty(lambda t: cp.sum_squares(t), simplex)
    model = kind([kernels.Gaussian(columns=[j]) for j in range(3)], norm=norm).fit(X, labels)
    unimkl.save(model, tmp_path / "model.unimkl")
    functions = {"norm.penalty": norm.penalty, "simplex": simplex}
    loaded = unimkl.load(tmp_path / "model.unimkl", functions=functions)
    for twin in (loaded, pickle.loads(pickle.dumps(model))):
        assert twin.norm == norm
        refitted = clone(twin).fit(X, labels)
        assert refitted.decision_function(X) == approx(model.decision_function(X))


def test_threads_share_one_regulariser():
    norm = WeightPenalty(entropy, simplex).frozen(10)
    points = np.random.default_rng(3).random((24, 10))

    def work(u):
        return [norm.omega(u), norm.omega_star(u), *norm.update(np.ones(10), u)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, points)) == [work(u) for u in points]


@pytest.mark.parametrize("norm", [WeightSet(capped), WeightPenalty(entropy, simplex)])
def test_an_optimum_at_the_baseline_is_certified(norm):
    assert solve(Problem(K, 0 * z, loss=Squared(), norm=norm)).gap == 0


def test_the_error_in_a_huge_least_penalty_does_not_dilute_the_gap():
    low = np.array([20.0, 0, 30, 10])
    norm = WeightPenalty(lambda t: 50 * cp.sum(t**3), lambda t: [t >= low])
    problem, least = Problem(K, y, norm=norm, C=1e-3), 50 * np.sum(low**3)
    assert problem.baseline <= least <= problem.baseline + norm.least_error(4)
    found = certify(problem, 0 * y, low)
    assert found.gap >= (found.primal - found.dual) / (found.primal - least)
