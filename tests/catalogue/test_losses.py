"""The catalogue's losses, as its page defines them, against programs in their published form."""

import re
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

from tests.losses import programs
from tests.losses.one_liners import targets
from tests.symbolic.reading import assert_reads_as_mathematics
from unimkl import Problem, solve
from unimkl.formulations.symbolic import evaluate
from unimkl.norms import LpWeights

PAGE = (Path(__file__).parents[2] / "docs/catalogue.md").read_text("utf-8").split("\n## Losses")[1]
LOSSES = {}
exec("\n".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)), LOSSES)

n = 30
rng = np.random.default_rng(0)
X = rng.normal(size=(3, n))
K = np.exp(-((X[:, :, None] - X[:, None]) ** 2))
SIGNAL = X[0] + np.sin(2 * X[1]) + rng.normal(size=n) / 2
times = cp.multiply


def slack(*lower_bounds):
    """The sum of variables that are at least each of these."""
    xi = cp.Variable(n)
    return cp.sum(xi), [xi >= bound for bound in lower_bounds]


def dwd(t, y):
    xi = cp.Variable(n, nonneg=True)
    return cp.sum(cp.inv_pos(times(y, t) + xi) / 4 + xi)


def expectile(t, y):
    above, below = cp.Variable(n, nonneg=True), cp.Variable(n, nonneg=True)
    return 0.8 * cp.sum_squares(above) + 0.2 * cp.sum_squares(below), [y - t == above - below]


def censored(t, y):
    exact = y[:, 1] == 1
    return cp.norm1((t - y[:, 0])[exact]) + cp.sum(cp.pos((y[:, 0] - t)[~exact]))


def tweedie(t, y, p=1.5):
    return cp.sum(times(y, cp.exp((1 - p) * t)) / (p - 1) + cp.exp((2 - p) * t) / (2 - p))


def weston_watkins(t, y):
    return sum(cp.pos(1 + t[i, k] - t[i, y[i]]) for i in range(n) for k in range(3) if k != y[i])


def ranking(t, y):
    rows = [np.eye(n)[i] - np.eye(n)[j] for i in range(n) for j in range(n) if y[i] > y[j]]
    return cp.sum(cp.pos(1 - np.array(rows) @ t)) / n


def nu_svm(t, y):
    rho = cp.Variable(nonneg=True)
    total, constraints = slack(0, rho - times(y, t))
    return total / n - 0.4 * rho, constraints


def nu_svr(t, y):
    epsilon = cp.Variable(nonneg=True)
    total, constraints = slack(0, y - t - epsilon, t - y - epsilon)
    return total / n + 0.4 * epsilon, constraints


def top_k(t, y):
    threshold = cp.Variable(nonneg=True)
    total, constraints = slack(0, 1 - times(y, t) - threshold)
    return total / 5 + threshold, constraints


PUBLISHED = {
    "exponential": ("labels", lambda t, y: cp.sum(cp.exp(-t[y > 0])) + cp.sum(cp.exp(t[y < 0]))),
    "reject_option": (
        "labels",
        lambda t, y: slack(0, 1 - times(y, t), 1 - 0.75 / 0.25 * times(y, t)),
    ),
    "pinball_svm": ("labels", lambda t, y: slack(1 - times(y, t), (times(y, t) - 1) / 2)),
    "dwd": ("labels", dwd),
    "expectile": ("real", expectile),
    "poisson": ("counts", lambda t, y: cp.sum(cp.exp(t)) - y @ t),
    "gamma": ("positive", lambda t, y: y @ t - cp.sum(cp.log(t))),
    "tweedie": ("counts", tweedie),
    "censored": ("censored", censored),
    "multiclass_mkl": ("classes", lambda t, y: programs.crammer_singer_risk(t, y, np.ones(n))),
    "softmax": ("classes", lambda t, y: programs.softmax_risk(t, y, np.ones(n))),
    "cox": ("survival", lambda t, y: programs.cox_risk(t, y, np.ones(n))),
    "weston_watkins": ("classes", weston_watkins),
    "ranking": ("real", ranking),
    "nu_svm": ("labels", nu_svm),
    "nu_svr": ("real", nu_svr),
    "top_k": ("labels", top_k),
}


def test_every_entry_has_a_program():
    assert set(re.findall(r"^\| `(\w+)` \|", PAGE, re.M)) == set(PUBLISHED)


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_optimum_is_that_of_the_published_program(name):
    kind, risk = PUBLISHED[name]
    y = targets(kind, SIGNAL, np.random.default_rng(1))
    problem = Problem(K, y, loss=LOSSES[name], norm=LpWeights(1))
    expected = programs.optimum(K, lambda t: risk(t, y), p=1, outputs=problem.shape[1:])
    found = solve(problem, tol=1e-6)
    assert found.status == "optimal"
    assert found.primal == pytest.approx(expected.objective, rel=1e-5)
    assert evaluate(problem.dual(), problem, found) == pytest.approx(found.dual, rel=1e-5)
    assert_reads_as_mathematics(problem)
