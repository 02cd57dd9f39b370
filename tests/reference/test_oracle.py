"""`unimkl.testing` passes right answers and names planted bugs."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.svm import SVC

from tests.reference.problems import LOSSES, NORMS, data
from unimkl import Problem, ops, solve
from unimkl.losses import Huber, Quantile, SquaredHinge
from unimkl.norms import BlockLp, LpWeights
from unimkl.testing import assert_conjugate_pair, assert_dual_pair, assert_optimal, random_problems

X, K, z = data()
y, P = np.sign(z), 4 / 3
problem = Problem(K, y, norm=LpWeights(P))


def someone_elses_solver(p=P, C=1.0, steps=40):
    """The classic wrapper around an SVM."""
    new = np.full(len(K), len(K) ** (-1 / p))
    for _ in range(steps):
        theta, alpha = new, np.zeros(len(y))
        svm = SVC(C=C, kernel="precomputed", tol=1e-8).fit(np.tensordot(theta, K, 1), y)
        alpha[svm.support_] = svm.dual_coef_[0]
        new = (theta**2 * (K @ alpha @ alpha)) ** (1 / (p + 1))
        new /= np.linalg.norm(new, p)
    return alpha, theta, svm.intercept_[0]


alpha, theta, b = someone_elses_solver()


def test_a_right_answer_passes():
    assert assert_optimal(problem, alpha, theta, b, tol=1e-5).gap < 1e-5


@pytest.mark.parametrize(
    "candidate, message",
    [
        ((-alpha, theta, b), r"Bounds: alpha\[\d+\](.|\n)*alpha has the wrong sign"),
        ((np.abs(alpha), theta, b), "alpha lacks the labels' signs"),
        ((alpha, theta, -b), r"Loss: .* costs 0\.\d+(.|\n)*intercept has the wrong sign"),
        ((alpha, -theta, b), r"theta\[\d\] = -0\.\d+ is negative"),
        (someone_elses_solver(p=2 * P / (P + 1)), r"Weights: .* costs 0\.0\d+"),
        (someone_elses_solver(C=1.25), r"Bounds: .* is 0\.25 outside"),
        ((alpha * np.where(y > 0, 0.9, 1), theta, b), r"Sum: alpha adds up to -0\.\d+"),
        (someone_elses_solver(steps=2), r"gap is 0\.0\d+, above tol=0\.0001(.|\n)*Weights"),
        ((alpha * np.nan, theta, b), "alpha has non-finite"),
        ((alpha, theta[:2], b), "theta has shape"),
    ],
    ids=[
        "sign",
        "unsigned",
        "intercept",
        "negative",
        "p-for-q",
        "box",
        "sum",
        "early",
        "nan",
        "shape",
    ],
)
def test_planted_bugs_in_a_solver(candidate, message):
    with pytest.raises(AssertionError, match=message):
        assert_optimal(problem, *candidate)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_right_conjugates_pass(loss):
    assert_conjugate_pair(loss)


@pytest.mark.parametrize("norm", NORMS, ids=repr)
def test_right_duals_pass(norm):
    assert_dual_pair(norm)


class WrongFactor(SquaredHinge):
    def conjugate(self, z, y):
        return y * z + z**2 / 2


class WrongSign(Huber):
    def conjugate(self, z, y):
        return -y * z + z**2 / 2


class WrongDomain(Quantile):
    def domain(self, y):
        return self.tau - 1, self.tau


class NotConvex(Huber):
    def __call__(self, t, y):
        return np.sqrt(np.abs(y - t))


class DualOfPNotQ(LpWeights):
    def dual(self, u):
        return ops.pnorm(u, self.p / (self.p - 1))


class WeightsNotInverted(BlockLp):
    def dual(self, u):
        return ops.pnorm(u * self.weights, 2)


@pytest.mark.parametrize(
    "loss, message",
    [
        (WrongFactor(), "conjugate is wrong: at z = .* it is .* but the supremum"),
        (WrongSign(), "conjugate is wrong"),
        (WrongDomain(0.3), r"it is \[-0.7, 0.3\], but the loss's slopes span \[-0.3, 0.7\]"),
        (NotConvex(), "not convex"),
    ],
)
def test_planted_bugs_in_a_conjugate(loss, message):
    with pytest.raises(AssertionError, match=message):
        assert_conjugate_pair(loss)


@pytest.mark.parametrize("norm", [DualOfPNotQ(3), WeightsNotInverted(2, [1, 2, 3, 4])])
def test_planted_bugs_in_a_dual_norm(norm):
    with pytest.raises(AssertionError, match="dual norm is wrong: at u = .* it is .* but"):
        assert_dual_pair(norm)


def test_the_oracle_needs_neither_pytest_nor_cvxpy_to_load():
    script = "import sys, unimkl.testing; sys.exit(bool({'pytest', 'cvxpy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "changes",
    [
        {"loss": WrongFactor()},
        {"loss": WrongDomain(0.3)},
        {"norm": DualOfPNotQ(3)},
        {"norm": WeightsNotInverted(2, [1, 2, 3, 4])},
    ],
)
def test_a_problem_refuses_a_wrong_closed_form(changes):
    with pytest.raises(ValueError, match="is wrong"):
        problem.replace(**changes)


MISREADINGS = {
    "takes C/n for C": lambda p: p.replace(C=p.C / p.n),
    "ignores C": lambda p: p.replace(C=1),
    "ignores the sample weights": lambda p: p.replace(sample_weight=None),
    "takes the block exponent q for p": lambda p: p.replace(norm=LpWeights(p.norm.q)),
}


@pytest.mark.parametrize("cause", MISREADINGS)
def test_a_solver_that_misreads_the_problem_is_told_how(cause):
    problem = next(random_problems(1)).problem.replace(norm=LpWeights(2))
    found = solve(MISREADINGS[cause](problem), tol=1e-7)
    with pytest.raises(AssertionError, match=f"Cause: the solver {cause}"):
        assert_optimal(problem, found.alpha, found.theta, found.intercept)
