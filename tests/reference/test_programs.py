"""The public programs, the back ends, and the limits."""

from importlib.util import find_spec

import cvxpy as cp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from tests.reference.problems import LOSSES, METHODS, data, problem_for, solve_both
from unimkl import Problem, certify, solve
from unimkl.formulations.programs import DualProgram, PrimalProgram, backends, features
from unimkl.losses import Logistic, Squared
from unimkl.norms import ElasticNet, LpWeights

X, K, z = data()
y = np.sign(z)
needs_ecos = pytest.mark.skipif(not find_spec("ecos"), reason="ECOS is not installed")
both_programs = pytest.mark.parametrize("Program", [PrimalProgram, DualProgram])


def objective_of(Program, problem, backend, *arguments):
    """The back end's own optimum, with no refinement."""
    program = Program(problem, *arguments)
    assert program.solve(backend).iterations > 0
    return program.objective.value


@needs_ecos
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_ecos_agrees_with_clarabel(loss):
    problem = problem_for(loss, LpWeights(1), K[:2], z)
    expected = solve(problem, "cvxpy-dual", tol=1e-8).primal
    assert objective_of(PrimalProgram, problem, "ecos") == pytest.approx(expected, rel=1e-6)
    for norm in (ElasticNet(0.5), LpWeights(2)):
        solve_both(problem.replace(norm=norm), backend="ecos")


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss.quadratic], ids=repr)
def test_osqp_agrees_with_clarabel(loss):
    problem = problem_for(loss, LpWeights(np.inf), K[:2], z)
    found = objective_of(DualProgram, problem, "osqp", features.fixed(problem, [1, 1]))
    assert found == pytest.approx(solve(problem, "cvxpy-primal", tol=1e-8).primal, rel=1e-6)
    solve_both(problem, backend="osqp")


@pytest.mark.parametrize("backend", ["clarabel", pytest.param("ecos", marks=needs_ecos), "osqp"])
def test_the_named_back_end_is_the_one_that_runs(backend, capfd):
    solve(Problem(K, y, norm=LpWeights(np.inf)), "cvxpy-dual", backend=backend, verbose=True)
    printed = capfd.readouterr().out.lower()
    assert [name for name in backends.BACKENDS if name in printed] == [backend]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "backend, changes",
    [
        ("ecos", {"norm": LpWeights(np.pi)}),
        ("osqp", {"norm": LpWeights(1)}),
        ("osqp", {"norm": LpWeights(np.inf), "loss": Logistic()}),
    ],
)
def test_an_impossible_pairing_names_a_back_end_that_works(backend, changes, method):
    with pytest.raises(ValueError, match=f'{backend}.*backend="clarabel"'):
        solve(Problem(K, y, **changes), method, backend=backend)


def test_missing_and_unknown_back_ends(monkeypatch):
    with pytest.raises(ValueError, match="one of clarabel, ecos, osqp"):
        solve(Problem(K, y), "cvxpy-dual", backend="mosek")
    monkeypatch.setattr(backends, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match='ecos is not installed. Use backend="clarabel"'):
        solve(Problem(K, y), "cvxpy-dual", backend="ecos")


@pytest.mark.parametrize("method", METHODS)
def test_an_oversized_problem_is_refused_before_any_gram_matrix(method, monkeypatch):
    problem = Problem([np.eye(600)] * 300, np.arange(600), loss=Squared())
    monkeypatch.setattr(type(problem.bank), "gram", lambda *_: pytest.fail("formed a Gram matrix"))
    with pytest.raises(ValueError, match="GB.*fast solvers"):
        solve(problem, method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"time_limit": 0}])
def test_limits(method, limit):
    with pytest.warns(ConvergenceWarning, match=f"Raise {next(iter(limit))}"):
        solution = solve(Problem(K, y, norm=LpWeights(1)), method, tol=1e-8, **limit)
    assert solution.status in limit and solution.history[-1].gap == solution.gap > 1e-8


@both_programs
def test_a_program_solves_and_recovers_a_model(Program):
    problem = Problem(K, z, loss=Squared(), C=3)
    program = Program(problem)
    with pytest.raises(ValueError, match="solve"):
        program.recover()
    program.solve()
    found = certify(problem, *program.recover())
    assert found.gap < 1e-6
    assert program.objective.value == pytest.approx(found.primal, rel=1e-6)
    assert program.to_cvxpy().solve("CLARABEL") == pytest.approx(found.primal, rel=1e-6)


@both_programs
def test_fixed_weights_give_the_svm_on_that_kernel(Program):
    problem, theta = Problem(K, y), np.array([2, 0, 0.5, 1])
    program = Program(problem, features.fixed(problem, theta))
    program.solve()
    model, gram = program.recover(), np.tensordot(theta, K, 1)
    expected = SVC(kernel="precomputed", tol=1e-9).fit(gram, y).decision_function(gram)
    assert gram @ model.alpha + model.intercept == pytest.approx(expected, abs=1e-5)


def test_constraints_on_the_primal_hold_for_the_recovered_model():
    program = PrimalProgram(Problem(K, z, loss=Squared()))
    program.constraints += [program.t[0] >= z[0] + 3, program.v[2] <= 0.05]
    program.solve()
    alpha, theta, b = program.recover()
    assert theta @ K[:, 0] @ alpha + b == pytest.approx(z[0] + 3, abs=1e-3)
    assert theta[2] * np.sqrt(alpha @ K[2] @ alpha) == pytest.approx(0.05, abs=1e-5)


def test_a_constraint_on_the_dual_can_drop_examples():
    program = DualProgram(Problem(K, z, loss=Squared(), C=5))
    program.constraints.append(program.alpha[:5] == 0)
    program.solve()
    expected = solve(Problem(K[:, 5:, 5:], z[5:], loss=Squared(), C=5), "cvxpy-primal", tol=1e-9)
    model = program.recover()
    assert model.alpha[5:] == pytest.approx(expected.alpha, abs=1e-3)
    assert model.theta == pytest.approx(expected.theta, abs=1e-3)


def test_contradictory_constraints_raise():
    program = PrimalProgram(Problem(K, y))
    program.constraints += [program.t[0] >= 1, program.t[0] <= 0]
    with pytest.raises(cp.SolverError, match="infeasible"):
        program.solve()
