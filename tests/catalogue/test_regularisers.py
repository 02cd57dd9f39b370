"""Each regulariser that docs/catalogue.md defines, against its published formula."""

import re
from functools import cache
from itertools import combinations, permutations
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

from tests.norms.oracle import Primal
from tests.symbolic.reading import assert_reads_as_mathematics
from unimkl import Problem, solve
from unimkl.formulations.symbolic import evaluate
from unimkl.norms import Regulariser

TEXT = (Path(__file__).parents[2] / "docs/catalogue.md").read_text("utf-8")
SECTION = TEXT.split("\n## Regularisers\n")[1].split("\n## ")[0]
PAGE = {}
exec("\n".join(re.findall(r"^```python\n(.*?)^```", SECTION, re.M | re.S)), PAGE)

rng = np.random.default_rng(0)
X = rng.normal(size=(30, 6))
y = np.sign(X[:, 0] + X[:, 3] ** 2 + X[:, 5] - 1)
K = [c * np.exp(-((x[:, None] - x) ** 2)) for c, x in zip([1, 1, 1, 2, 2, 3], X.T, strict=True)]
C = 2.0
GROUPS = [[0, 1, 2], [2, 3], [3, 4, 5]]


def latent(p, groups):
    """The least sum of the norms of parts, one for each group, that add up to w."""
    parts = [{m: cp.Variable(len(y)) for m in group} for group in groups]
    sums = [sum(part[m] for part in parts if m in part) == w for m, w in enumerate(p.w)]
    return sum(cp.norm2(cp.hstack(list(part.values()))) for part in parts), sums


def k_support(p):
    norm, sums = latent(p, list(combinations(range(6), 2)))
    return norm**2 / 2, sums


def sorted_sum(p):
    orders = np.array(sorted(set(permutations([3, 2, 1, 1, 1, 1]))))
    return cp.max(orders @ p.v), []


def cone(p, edges):
    return p.weighted + cp.sum(p.theta) / 2, [p.theta[a] >= p.theta[b] for a, b in edges]


def q_form(t):
    return cp.quad_form(
        t, np.array([[{0: 1, 1: 0.4}.get(abs(i - j), 0) for i in range(6)] for j in range(6)])
    )


PUBLISHED = {
    "lp_mkl": lambda p: (p.weighted, [cp.sum(p.theta**1.5) <= 1]),
    "simple_mkl": lambda p: (p.weighted, [cp.sum(p.theta) == 1]),
    "fixed_trace": lambda p: (p.weighted, [np.einsum("mii->m", K) @ p.theta == 40]),
    "near_prior": lambda p: (
        p.weighted,
        [cp.sum_squares(p.theta - np.array([0.5, 0.5, 0.2, 0.2, 0, 0])) <= 0.09],
    ),
    "elastic_weights": lambda p: (p.weighted, [cp.sum(7 * p.theta + 3 * p.theta**2) <= 10]),
    "k_support": k_support,
    "box": lambda p: (p.weighted, [cp.abs(p.theta - 0.35) <= 0.25, cp.sum(p.theta) <= 2]),
    "squared_lp": lambda p: (p.weighted + 2 * cp.square(cp.norm(p.theta, 3)), []),
    "q_norm": lambda p: (p.weighted + q_form(p.theta), []),
    "entropy": lambda p: (
        p.weighted + cp.sum(cp.rel_entr(p.theta, np.ones(6))) / 2,
        [cp.sum(p.theta) == 1],
    ),
    "support_kernel_machine": lambda p: ((np.array([1, 1, 1, 1.2, 1.2, 1.5]) @ p.v) ** 2 / 2, []),
    "block_norm": lambda p: (cp.norm(p.v, 4) ** 2 / 2, []),
    "elastic_net": lambda p: (0.35 * cp.sum(p.v) ** 2 + 0.15 * cp.sum_squares(p.v), []),
    "variable_sparsity": lambda p: (
        cp.norm2(cp.hstack([cp.sum(p.v[:3]) ** 2, cp.sum(p.v[3:]) ** 2])) / 2,
        [],
    ),
}
UNSQUARED = {
    "group_lasso": lambda p: (cp.sum(p.v), []),
    "owl": sorted_sum,
    "overlapping_groups": lambda p: (
        sum(cp.norm2(cp.hstack([p.w[m] for m in group])) for group in GROUPS),
        [],
    ),
    "latent_groups": lambda p: latent(p, GROUPS),
    "wedge": lambda p: cone(p, [(m, m + 1) for m in range(5)]),
    "tree": lambda p: cone(p, [(0, 1), (0, 2), (1, 3), (1, 4), (2, 5)]),
}


@cache
def solved(name):
    solution = solve(Problem(K, y, norm=PAGE[name], C=C), tol=1e-7)
    assert solution.status == "optimal"
    return solution


def test_every_entry_has_a_source_and_a_test():
    defined = {name for name, value in PAGE.items() if isinstance(value, Regulariser)}
    assert defined == {*PUBLISHED, *UNSQUARED} == set(re.findall(r"^\| `(\w+)` \|", SECTION, re.M))


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_objective_is_the_published_one(name):
    p = Primal(K, y)
    assert solved(name).primal == pytest.approx(p.optimum(*PUBLISHED[name](p), C), rel=1e-6)


@pytest.mark.parametrize("name", UNSQUARED)
def test_the_model_is_the_published_one_at_the_equivalent_strength(name):
    solution = solved(name)
    risk = np.maximum(1 - y * solution.decision_function(K), 0).sum()
    length = np.sqrt(2 * (solution.primal - C * risk))
    p = Primal(K, y)
    norm, constraints = UNSQUARED[name](p)
    published = p.optimum(length / C * norm, constraints)
    assert length**2 / C + risk == pytest.approx(published, rel=1e-6)


@pytest.mark.parametrize("name", [*PUBLISHED, *UNSQUARED])
def test_it_is_printed_as_it_is_solved(name):
    problem, solution = Problem(K, y, norm=PAGE[name], C=C), solved(name)
    assert evaluate(problem.primal(), problem, solution) == pytest.approx(solution.primal, rel=1e-6)
    assert evaluate(problem.dual(), problem, solution) == pytest.approx(solution.dual, rel=1e-6)
    assert_reads_as_mathematics(problem)
