"""The plain twins: the textbook algorithm and the dense certificate, against the fast code."""

import numpy as np
import pytest

from tests.banks.test_banks import CASES, build
from tests.banks.test_banks import Y as BANK_LABELS
from tests.solvers.examples import example
from tests.solvers.test_against_references import LOSSES
from unimkl import Problem, certify, solve
from unimkl.banks import Bank
from unimkl.losses import Logistic
from unimkl.norms import BlockLp, ElasticNet, LpWeights
from unimkl.testing import assert_optimal, plain_certificate, reference_problems

K, Z, Y = example()


@pytest.mark.parametrize("interleaved", [True, False])
@pytest.mark.parametrize("name", ["hinge-p1", "hinge-p2", "one-class-p2", "two-points-sum"])
def test_the_textbook_reproduces_the_published_vectors(name, interleaved):
    problem, objective, theta, intercept = reference_problems()[name]
    found = solve(problem, "textbook", tol=1e-8, interleaved=interleaved)
    assert found.method == "textbook" and found.primal == pytest.approx(objective, abs=2e-7)
    assert [*found.theta, found.intercept] == pytest.approx([*theta, intercept], abs=5e-4)


@pytest.mark.parametrize("interleaved", [True, False])
@pytest.mark.parametrize("k", [k for k, loss in enumerate(LOSSES) if loss.quadratic])
def test_the_fast_solver_agrees_with_the_textbook(k, interleaved):
    y = np.column_stack([Y, np.sign(np.sin(3 * Z))]) if k % 3 == 0 else Y
    problem = Problem(
        K, y, loss=LOSSES[k], norm=LpWeights([4 / 3, 2, np.inf][k % 3]),
        sample_weight=np.arange(30) % 4, fit_intercept=LOSSES[k].total or interleaved,
    )  # fmt: skip
    slow, fast = (
        solve(problem, "textbook", tol=1e-6, interleaved=interleaved),
        solve(problem, tol=1e-6),
    )
    assert fast.primal == pytest.approx(slow.primal, rel=2e-6)
    assert fast.theta == pytest.approx(slow.theta, abs=3e-3)


@pytest.mark.parametrize(
    "changes", [{"loss": Logistic()}, {"norm": BlockLp(3)}, {"norm": ElasticNet()}]
)
def test_the_textbook_refuses_what_the_thesis_does_not_cover(changes):
    with pytest.raises(ValueError, match="textbook needs LpWeights"):
        solve(Problem(K, Y, **changes), "textbook")


@pytest.mark.parametrize(
    "method", ["textbook", "block-coordinate", "newton", "newton-diagonal", "cutting-plane"]
)
def test_a_wrapper_solves_for_alpha_before_it_steps_and_the_interleaved_form_does_not(method):
    grams, _, y = example(500)
    with pytest.warns(match="max_iter"):
        firsts = [
            solve(Problem(grams, y), method, interleaved=form, max_iter=1) for form in (True, False)
        ]
    single = Problem([np.tensordot(firsts[0].theta, grams, 1)], y)
    rough, exact = (certify(single, first.alpha, [1], first.intercept).gap for first in firsts)
    assert exact < 1e-4 < 1e-3 < rough


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("seed", range(7))
def test_every_bank_certifies_as_the_plain_certificate_does(case, seed):
    bank, grams = build(case)
    rng = np.random.default_rng(seed)
    loss, norm = LOSSES[seed % 7], [LpWeights(1), ElasticNet(), BlockLp(3)][seed % 3]
    problem = Problem(bank, BANK_LABELS, loss=loss, norm=norm)
    model = problem.fit.start(rng.normal(size=(1, bank.n)))[0], rng.random(bank.M), rng.normal()
    fast, plain = certify(problem, *model), plain_certificate(problem, grams, *model)
    for field in "primal", "dual", "gap", "weight_gap":
        assert getattr(fast, field) == pytest.approx(getattr(plain, field), rel=1e-7)


def test_the_oracle_does_not_rest_on_the_banks_products(monkeypatch):
    problem = Problem(K, Y)
    found = solve(problem)
    monkeypatch.setattr(Bank, "products", None)
    assert_optimal(problem, found.alpha, found.theta, found.intercept)
