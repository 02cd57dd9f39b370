"""Seeded hard problems, and a judge of the fast solvers that does not trust their certificate.

`python -m tests.solvers.campaign 5000` runs the whole campaign; the tests run a slice of it.
"""

import sys
import warnings
from collections import Counter

import numpy as np
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning

from unimkl import Problem, losses, norms, solve

TOL = 1e-4


def random_kernel(rng, X, earlier):
    kind = rng.choice(
        ["gaussian", "linear", "polynomial", "rank one", "zero", "constant", "duplicate"],
        p=[0.45, 0.15, 0.1, 0.12, 0.05, 0.05, 0.08],
    )
    Z = X[:, rng.permutation(X.shape[1])[: 1 if kind == "rank one" else rng.integers(1, 6)]]
    if kind == "gaussian":
        return np.exp(-(10 ** rng.uniform(-1.5, 1)) * ((Z[:, None] - Z) ** 2).sum(axis=2))
    if kind in ("zero", "constant"):
        return np.full((len(X), len(X)), float(kind == "constant"))
    if kind == "duplicate" and earlier:
        return earlier[-1]
    return (1 + Z @ Z.T / Z.shape[1]) ** 2 if kind == "polynomial" else Z @ Z.T


def random_problem(seed, scales=8, costs=6):
    """Kernel scales reach 10^±scales, one for all or one each, and C reaches 10^±costs."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    n, M = pick(2, 3, 10, 10, 25, 25, 40, 60), pick(1, 2, 3, 5, 5, 8, 12)
    X = rng.normal(size=(n, 5))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + pick(0, 0.3, 1) * rng.normal(size=n)
    if rng.random() < 0.2:  # equal rows with conflicting targets
        X[n // 2 : n // 2 + 2] = X[0]
    grams = []
    for _ in range(M):
        grams.append(random_kernel(rng, X, grams))
    K = np.array(grams) * 10 ** rng.uniform(-scales, scales, (pick(1, 1, 1, M), 1, 1))

    loss = pick(
        losses.Hinge(), losses.Hinge(), losses.SquaredHinge(), losses.Logistic(), losses.Squared(),
        losses.EpsilonInsensitive(pick(0.0, 0.1, 1.0)), losses.Huber(0.5), losses.Quantile(0.2),
        losses.OneClass(pick(0.1, 0.5, 1.0)),
    )  # fmt: skip
    norm = pick(
        *(norms.LpWeights(p) for p in (1, 1, 1.01, 4 / 3, 2, 2, 4, 100, np.inf)),
        norms.BlockLp(pick(1, 1.5), rng.uniform(0.5, 2, M)), norms.BlockLp(pick(3, 8, np.inf)),
        norms.ElasticNet(pick(0.1, 0.5)),
        norms.Grouped(np.arange(M) % 2, pick(1, 2, 3), pick(1, 1.5, 2)),
    )  # fmt: skip
    weight = pick(np.ones(n), np.ones(n), rng.integers(0, 3, n).astype(float))
    weight[[y.argmin(), y.argmax()]] = 1
    if loss.targets == "labels":
        y = np.where(y > pick(np.median(y), np.median(y), np.sort(y)[-2]), 1.0, -1.0)
        weight = weight * np.where(y > 0, pick(1, 1, 1, 1e-3), 1)
    intercept = bool(loss.total) or rng.random() < 0.75
    C = 10 ** rng.uniform(-costs, costs)
    return K, Problem(
        K, y, loss=loss, norm=norm, C=C, sample_weight=weight, fit_intercept=intercept
    )


def objective(K, problem, solution):
    """The model's primal objective, with f and the loss in extended precision."""
    products = K.astype(np.longdouble) @ solution.alpha
    u = np.sqrt(np.maximum(products @ solution.alpha, 0)).astype(float)
    f = solution.theta @ products + solution.intercept
    risk = problem.costs[0] @ problem.loss(f, problem.y) + problem.loss.total * solution.intercept
    return problem.norm(solution.theta * u) ** 2 / 2 + risk


def verdict(seed, **ranges):
    """Returns "optimal", "short" of the tolerance, or "wrong": called optimal, but not so."""
    K, problem = random_problem(seed, **ranges)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fast = solve(problem)
        if fast.status != "optimal":
            return "short"
        exact = solve(problem, "cvxpy-dual" if seed % 2 else "cvxpy-primal")
    ours, theirs = objective(K, problem, fast), objective(K, problem, exact)
    floor = 1e-7 * problem.loss.total * fast.theta @ np.einsum("mii->m", K) / problem.n
    size = max(abs(ours), abs(fast.dual), floor)
    return "wrong" if max(ours - theirs, ours - fast.dual) > 1.05 * TOL * size else "optimal"


if __name__ == "__main__":
    verdicts = Parallel(-1)(delayed(verdict)(seed) for seed in range(int(sys.argv[1])))
    print(Counter(verdicts))
    for kind in ("wrong", "short"):
        print(kind, [seed for seed, found in enumerate(verdicts) if found == kind])
