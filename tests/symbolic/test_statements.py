"""The displayed (P), (D) and derivation are the problem that is solved."""

import dataclasses
import pickle
from itertools import cycle

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp

from tests.losses import catalogue as losses
from tests.norms import catalogue as norms
from tests.symbolic.reading import assert_reads_as_mathematics
from unimkl import Problem, solve
from unimkl.formulations.symbolic import evaluate
from unimkl.formulations.symbolic.display import Line
from unimkl.formulations.symbolic.notation import Notation
from unimkl.formulations.symbolic.signs import Inner, Length
from unimkl.losses import CustomLoss, Logistic, Quantile, Squared
from unimkl.norms import BlockLp, CustomNorm, ElasticNet, Grouped, LpWeights
from unimkl.ops.trees import as_formula

N = 10
X = np.random.default_rng(0).normal(size=(N, norms.M))
K = np.exp(-4 * (X.T[:, :, None] - X.T[:, None]) ** 2)
LABELS = np.resize([1.0, -1.0], N)


def problem_for(loss, norm, tasks=None, **options):
    y = losses.targets(loss, N, np.random.default_rng(1))
    y = np.column_stack([np.roll(y, k) for k in range(tasks)]) if tasks else y
    return Problem(K, y, loss=loss, norm=norm, C=0.8, **options)


def check_against_solution(problem):
    solution = solve(problem, "cvxpy-dual", tol=1e-6)
    primal, dual = problem.primal(), problem.dual()
    assert evaluate(primal, problem, solution) == pytest.approx(solution.primal, rel=1e-8)
    assert evaluate(dual, problem, solution) == pytest.approx(solution.dual, rel=1e-8)
    for constraint in dual.constraints[:-1]:  # the last one defines u
        excess = evaluate(constraint.lhs - constraint.rhs, problem, solution)
        assert np.max(np.abs(excess) if constraint.is_Equality else excess) < 1e-7
    assert_reads_as_mathematics(problem)


PAIRS = list(zip(cycle(losses.EVERY), norms.EVERY, strict=False))


@pytest.mark.parametrize("loss, norm", PAIRS)
def test_objectives_equal_the_solvers(loss, norm):
    check_against_solution(problem_for(losses.EVERY[loss], norms.EVERY[norm]))


@pytest.mark.parametrize("loss", [Logistic(), Quantile(0.3), losses.CUSTOM["poisson"]], ids=repr)
@pytest.mark.parametrize(
    "options",
    [{"fit_intercept": False}, {"tasks": 2, "sample_weight": np.arange(N) % 3}],
    ids=["no intercept", "weighted tasks"],
)
def test_variants(loss, options):
    check_against_solution(problem_for(loss, LpWeights(1.5), **options))


@pytest.mark.parametrize("loss", losses.EVERY.values(), ids=losses.EVERY)
def test_the_shown_bounds_are_those_of_the_problem(loss):
    problem = problem_for(loss, LpWeights(2), sample_weight=np.arange(1, N + 1))
    bounds = [c for c in problem.dual().constraints if not c.is_Equality]
    s = Notation(problem)
    entries = sp.Tuple(*bounds).atoms(sp.Indexed)
    tables = {e: e.base.label.values for e in entries if e.base.name in ("lo", "hi")}
    tables |= {s.y: problem.y, s.C: problem.costs[0]}
    for i in range(2):
        for alpha in np.linspace(-7, 7, 12):
            values = {symbol: table[i] for symbol, table in tables.items()} | {s.alpha: alpha}
            holds = all(bool(c.xreplace(values)) for c in bounds)
            assert holds == (problem.lower[0, i] <= alpha <= problem.upper[0, i])


def test_plain_sympy_reaches_the_same_numbers():
    """With linear kernels on single columns, w_m is a number and φ_m(x) is x_m."""
    x, y = X[:3, :2], np.array([1.0, -2.0, 0.5])
    grams = x.T[:, :, None] * x.T[:, None]
    problem = Problem(grams, y, loss=Squared(), C=2.0)
    solution = solve(problem, "cvxpy-primal", tol=1e-8)
    w = solution.theta * (solution.alpha @ x)
    data = {"y": y, "alpha": solution.alpha, "K": grams}

    def number(formula, definitions):
        def lookup(base, *indices):
            if base.name in data:
                return sp.Float(data[base.name][tuple(k - 1 for k in indices)])
            name, meaning = definitions[base.name]
            return number(meaning.xreplace(dict(zip(name.indices, indices, strict=True))), {})

        formula = formula.doit().replace(Length, lambda w_m: sp.Abs(w[w_m.indices[0] - 1]))
        formula = formula.replace(
            Inner, lambda _, f: w[f.args[0] - 1] * x[f.args[1].indices[0] - 1, f.args[0] - 1]
        )
        scalars = {"C": 2.0, "b": solution.intercept}
        formula = sp.S(formula).replace(sp.Indexed, lookup)
        return formula.subs({s: scalars[s.name] for s in formula.free_symbols})

    for statement, value in [(problem.primal(), solution.primal), (problem.dual(), solution.dual)]:
        definitions = {c.lhs.base.name: c.args for c in statement.constraints if c.lhs.is_Indexed}
        assert float(number(statement.objective, definitions)) == pytest.approx(value)


@pytest.mark.parametrize("norm", [LpWeights(2), BlockLp(3, norms.WEIGHTS)], ids=repr)
def test_the_derived_weights_are_the_solvers(norm):
    problem = problem_for(Squared(), norm)
    solution = solve(problem, "cvxpy-dual", tol=1e-9)
    theta = problem.derivation().steps[-1].relations[2].rhs
    np.testing.assert_allclose(evaluate(theta, problem, solution), solution.theta, atol=1e-4)


def test_the_derived_weights_of_groups():
    problem = problem_for(Squared(), Grouped(norms.GROUPS, 1.5, 4))
    solution = solve(problem, "cvxpy-dual", tol=1e-9)
    table = evaluate(problem.derivation().steps[-1].relations[2].rhs, problem, solution)
    np.testing.assert_allclose(
        table[problem.norm.groups, range(norms.M)], solution.theta, atol=1e-4
    )


def test_the_text_of_the_support_vector_machine():
    problem = Problem(K, LABELS, norm=LpWeights(2))
    primal, dual = str(problem.primal()), str(problem.dual())
    assert "minimise    ½ (Σ_m v_m^(4/3))^(3/2) + C Σ_i max(0, 1 − y_i t_i)" in primal
    assert "maximise    Σ_i y_i α_i − ½ √(Σ_m u_m⁴)" in dual
    assert "0 ≤ y_i α_i ≤ C" in dual and "Σ_i α_i = 0" in dual
    assert "Σ_i α_i = 0" not in str(problem.replace(fit_intercept=False).derivation())
    assert "θ_m = 2 max(0, u_m − c)/u_m" in str(problem.replace(norm=ElasticNet()).derivation())


def test_a_custom_conjugate_is_shown_in_closed_form():
    hinge = CustomLoss(lambda t, y: losses.BUILT_IN[0](t, y))
    assert Problem(K, LABELS, loss=hinge).dual() == Problem(K, LABELS).dual()


def test_statements_pickle():
    dual = Problem(K, LABELS, norm=BlockLp(1.5, norms.WEIGHTS)).dual()
    assert str(pickle.loads(pickle.dumps(dual))) == str(dual)


def test_size_of_the_formulas_does_not_grow():
    small, large = (Problem(np.tile(K[:1], (M, 1, 1)), LABELS).derivation() for M in (2, 2000))
    assert str(large).replace("2000", "2") == str(small)


def test_prose_stays_text_in_latex():
    assert r"\text{a}\_\text{b}\$\backslash \text{c}\}" in sp.latex(Line(r"a_b$\c}"))


@pytest.mark.parametrize(
    "formula",
    [
        lambda t, y: cp.huber(y - t, 0.5) + cp.neg(t) / 3,
        lambda t, y: cp.logistic(t) - cp.minimum(t, y),
        lambda t, y: -cp.entr(cp.exp(t)) + cp.log1p(cp.abs(t)) + cp.sqrt(cp.square(y - t)),
        lambda t, y: cp.power(cp.pos(t), 2.5) - cp.log(cp.multiply(y, y)),
    ],
)
def test_cvxpy_expressions_are_read_into_sympy(formula):
    t, y = sp.symbols("t y", real=True)
    for point in (-1.3, 0.4, 2.0):
        expected = formula(cp.Constant([point]), np.array([0.7])).value.item()
        assert float(as_formula(formula, t, y).subs({t: point, y: 0.7})) == pytest.approx(expected)


WEIGHTS = np.array(norms.WEIGHTS)
KNOWN_DUALS = {
    "l1": (cp.norm1, "½ (max_m u_m)²"),
    "sum": (lambda v: 2 * cp.sum(v), "0.125 (max_m u_m)²"),
    "max": (cp.norm_inf, "½ (Σ_m u_m)²"),
    "l3": (lambda v: cp.pnorm(v, 3), "½ (Σ_m u_m^(3/2))^(4/3)"),
    "weighted l1": (lambda v: WEIGHTS @ v, "½ (max_m u_m/d_m)²"),
    "weighted l2": (lambda v: cp.norm2(cp.multiply(WEIGHTS, v)) / 3, "4.5 Σ_m u_m²/d_m²"),
    "top two": (lambda v: cp.sum_largest(v, 2), "½ max(max_m u_m, ½ Σ_m u_m)²"),
    "ordered": (lambda v: cp.max(v) + 2 * cp.sum_largest(v, 3), "½ (max_r top_r(u)/W_r)²"),
}


@pytest.mark.parametrize("formula, shown", KNOWN_DUALS.values(), ids=KNOWN_DUALS)
def test_known_duals_of_custom_norms(formula, shown):
    """The solver takes the dual from a cone program, and so checks the formula that is printed."""
    problem = problem_for(Squared(), CustomNorm(formula))
    assert shown in str(problem.dual())
    check_against_solution(problem)
    by_dual = problem.replace(norm=CustomNorm(dual=formula))
    assert shown.replace("u", "v") in str(by_dual.primal())


def test_a_norm_without_a_known_dual_is_given_none():
    for norm in (norms.OnePlusTwo(), norms.CUSTOM["max-of-norms"], norms.CUSTOM["overlapping"]):
        assert "½ ‖u‖_*²" in str(problem_for(Squared(), norm).dual())


@pytest.mark.parametrize("norm", [LpWeights(1), LpWeights(3), BlockLp(1.2, WEIGHTS)], ids=repr)
def test_the_first_step_minimises_over_the_ball(norm):
    problem = problem_for(Squared(), norm)
    any_model = {"theta": np.ones(norms.M), "alpha": np.linspace(-1, 1, N)}
    solution = dataclasses.replace(solve(problem), **any_model)
    bound, best, least = problem.derivation().steps[0].relations
    v = evaluate(Notation(problem).v, problem, solution)
    theta = cp.Variable(norms.M)
    units = 1 if norm.weights is None else norm.weights**2
    ball = [cp.pnorm(cp.multiply(units, theta), norm.p) <= 1]
    expected = cp.Problem(cp.Minimize(v**2 @ cp.inv_pos(theta) / 2), ball).solve(cp.CLARABEL)
    assert evaluate(least.rhs, problem, solution) == pytest.approx(expected, rel=1e-6)
    assert evaluate(bound.lhs, problem, solution) == pytest.approx(2 * expected, rel=1e-6)
    np.testing.assert_allclose(evaluate(best.rhs, problem, solution), theta.value, atol=1e-3)


def test_the_dual_of_l1_is_shown_as_a_qcqp():
    text = str(Problem(K, LABELS, norm=LpWeights(1)).derivation())
    assert "maximise    Σ_i y_i α_i − ½ ξ" in text and "Σ_i Σ_j α_i α_j K_mij ≤ ξ" in text
    assert "ξ" not in str(Problem(K, LABELS, norm=LpWeights(2)).derivation())


AWKWARD = {
    "log cosh": (lambda t, y: cp.logistic(2 * (t - y)) - (t - y) - np.log(2), "log(1 + α_i/C)"),
    "in bits": (lambda t, y: cp.logistic(-cp.multiply(y, t)) / np.log(2), "≤ C/log(2)"),
    "irrational": (lambda t, y: np.pi * cp.abs(y - t), "α_i ≤ 3.14159 C"),
    "lopsided": (lambda t, y: cp.pos(1 - cp.multiply(y, t)) + cp.pos(t) ** 2, "y_i > 0 and"),
    "slope towards 0": (lambda t, y: cp.exp(-cp.multiply(y, t)) + cp.pos(t), "l*"),
    "stacked": (
        lambda t, y: cp.norm2(cp.vstack([t - y, np.ones(y.shape)]), axis=0),
        "√(1 + α_i/C)",
    ),
}


@pytest.mark.parametrize("formula, shown", AWKWARD.values(), ids=AWKWARD)
def test_awkward_losses(formula, shown):
    problem = Problem(K, LABELS, loss=CustomLoss(formula))
    assert shown in str(problem.derivation())
    solution = solve(problem, tol=1e-7)
    assert evaluate(problem.dual(), problem, solution) == pytest.approx(solution.dual, rel=1e-6)
    assert_reads_as_mathematics(problem)
