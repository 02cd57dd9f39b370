"""Seeded hard problems, and a judge of the fast solvers that does not trust their certificate.

`python -m tests.solvers.campaign 5000` runs that many seeds of each of the `KINDS` and of `losses`.
Kinds may be named after the number. The tests run a slice of it.
"""

import sys
import warnings
from collections import Counter
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from tests.solvers import exact
from tests.solvers.separable import SeparableWeights
from unimkl import Problem, kernels, losses, norms, solve
from unimkl.banks import kernel_bank, stored_bank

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


def given(rng, K, problem):
    return exact.exact(K), problem


def rounded(rng, K, problem):
    """At the ordinary sizes of kernels and of C, since rounding has a size of its own."""
    sizes = np.einsum("mii->m", K) / problem.n
    K = K / np.where(sizes > 0, sizes, 1)[:, None, None]
    digits = int(rng.integers(4, 9))
    K = [
        K.round(digits),
        K.round(digits) * 0.37,
        K.astype(np.float32),
        np.char.mod(f"%.{digits}g", K).astype(float),
    ][rng.integers(4)]
    problem = problem.replace(kernels=K, C=10 ** rng.uniform(-2, 3))
    repaired = [problem.bank.gram(m) for m in range(problem.M)]
    return exact.exact(repaired if problem.bank.ranges else K), problem


def indefinite(rng, K, problem):
    Z = rng.normal(size=(problem.n, 5))
    gaussian = np.exp(-0.3 * ((Z[:, None] - Z) ** 2).sum(axis=2))
    bad = [
        np.tanh(10 ** rng.uniform(-3, 0) * Z @ Z.T + 1),
        gaussian * (gaussian > 10 ** rng.uniform(-2, -0.5)),
        np.exp(-0.1 * np.abs(Z[:, None] - Z).sum(axis=2) ** 2),
        np.exp(-0.1 * np.abs(Z[:, None] - Z).max(axis=2) ** 3),
    ][rng.integers(4)]
    K[rng.integers(len(K))] = bad * np.abs(K).mean()
    return exact.exact(K), problem.replace(kernels=K)


def computed(rng, K, problem, offsets=0):
    """Kernel objects on raw columns, in a cache that forces every kind of bank."""
    X = rng.normal(size=(problem.n, 5)) * 10 ** rng.uniform(-1, 2, rng.choice([1, 5]))
    X += offsets
    chosen = []
    while len(chosen) < problem.M:
        columns = rng.permutation(5)[: rng.choice([1, 1, 3, 5])].tolist()
        gamma = 10 ** rng.uniform(-2, 1) / X[:, columns].var(axis=0).sum()
        chosen += [
            [kernels.Linear(columns=columns)],
            [kernels.Polynomial(int(rng.integers(2, 4)), 0.2, columns=columns)],
            [kernels.Gaussian(gamma, columns=columns)],
            kernels.widths(gamma * np.array([0.3, 1, 3]), columns=columns),
        ][rng.integers(4)]
    chosen = chosen[: problem.M]
    normalize = [None, "multiplicative", "trace"][rng.integers(3)]
    bank = kernel_bank(chosen, X, normalize=normalize, cache_size=rng.choice([100, 0.04, 0.001]))
    K = [
        exact.gram(kernel, X) * scale
        for kernel, scale in zip(chosen, exact.exact(bank.scale), strict=True)
    ]
    return np.array(K), problem.replace(kernels=bank, C=10 ** rng.uniform(-3, 4))


def offset(rng, K, problem):
    """Columns and targets far from 0."""
    offsets = 10 ** rng.uniform(0, 9, 5) * (rng.random(5) < 0.4)
    if problem.loss.targets == "real":
        problem = problem.replace(y=problem.y + 10 ** rng.uniform(0, 9))
    return computed(rng, K, problem, offsets)


def regularisers(rng, K, problem):
    """Sets and penalties on θ. A penalty has a size of its own, so the scales are milder."""
    sizes = np.einsum("mii->m", K) / problem.n
    scales = 10 ** rng.uniform(-2, 2, rng.choice([1, problem.M]))
    K = K * (scales / np.where(sizes > 0, sizes, 1))[:, None, None]
    norm = SeparableWeights.random(rng, problem.M).regulariser()
    return exact.exact(K), problem.replace(kernels=K, norm=norm, C=10 ** rng.uniform(-3, 3))


def _more_rows(rng, problem, X, kernels, loss):
    """The problem on other examples, with its norm if that fits their kernels."""
    n = len(X)
    y = X[:, :3] @ (1 / X[:, :3].std(axis=0)) + rng.choice([0, 0.3, 2]) * rng.normal(size=n)
    y = (
        np.where(y > np.quantile(y, rng.choice([0.5, 0.9])), 1, -1)
        if loss.targets == "labels"
        else y
    )
    weight = rng.integers(rng.choice([0, 1]), rng.choice([2, 4]), n)
    weight[[y.argmin(), y.argmax()]] = 1
    sparse_norms = [
        norms.LpWeights(1),
        norms.ElasticNet(0.3),
        norms.Grouped(np.arange(kernels.M) % 31),
    ]
    norm = problem.norm if problem.M == kernels.M else sparse_norms[rng.integers(3)]
    C = 10 ** rng.uniform(-4, 4)
    return problem.replace(kernels=kernels, y=y, loss=loss, sample_weight=weight, norm=norm, C=C)


def linear(rng, K, problem):
    """Linear kernels that are read from X, however it is held. Some are many, and overlap."""
    n, M = rng.choice([20, 60, 150]), rng.choice([problem.M, problem.M, 70])
    width = rng.choice([4, M + 3, 3 * M + 3])
    X = rng.normal(size=(n, width)) + rng.choice([0, 1, 5]) * rng.normal(size=(n, 1))
    X[:, 3:] *= rng.random(X[:, 3:].shape) < rng.choice([1, 0.1])
    X = (X + rng.choice([0, 0, 30])) * 10 ** rng.uniform(-2, 2, rng.choice([1, width]))
    X = X.astype(np.float32)
    sizes = rng.integers(1, rng.choice([2, 5]), M)
    chosen = [kernels.Linear(columns=rng.permutation(width)[:size].tolist()) for size in sizes]
    held = [np.float64, np.asfortranarray, sparse.csr_array][rng.integers(3)](X)
    normalize = [None, "multiplicative", "trace"][rng.integers(3)]
    bank = kernel_bank(chosen, held, normalize=normalize, cache_size=1e-3)
    K = [exact.gram(k, X) * scale for k, scale in zip(chosen, exact.exact(bank.scale), strict=True)]
    loss = losses.Squared() if problem.loss.total else problem.loss
    return np.array(K), _more_rows(rng, problem, X.astype(float), bank, loss)


def ridge(rng, K, problem):
    """The squared loss, on enough examples for a factorisation."""
    X = rng.normal(size=(150, 5))
    K = np.array([random_kernel(rng, X, []) for _ in K]) * 10 ** rng.uniform(-3, 3)
    return exact.exact(K), _more_rows(rng, problem, X, stored_bank(K), losses.Squared())


KINDS = {
    kind.__name__: kind
    for kind in (given, rounded, indefinite, computed, offset, regularisers, linear, ridge)
}


def verdict(seed, kind="given", **ranges):
    """One of "optimal", "refused", "short" of the tolerance, or "wrong": falsely called optimal."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            K, problem = KINDS[kind](
                np.random.default_rng([seed, 1]), *random_problem(seed, **ranges)
            )
            fast = solve(problem)
        except ValueError as error:
            if "is indefinite" not in str(error) and "badly scaled" not in str(error):
                raise
            return "refused"
    judge, least = None, 0.0
    if kind == "regularisers":
        judge = problem.norm.constraints.__self__
        least = judge.omega(np.zeros(problem.M))
        if not judge.admits(fast.theta):
            return "wrong"
    primal, dual = exact.bounds(K, problem, fast, judge)
    floor = (
        1e-7 * problem.loss.total * fast.theta @ np.einsum("mii->m", K.astype(float)) / problem.n
    )
    size = max(abs(primal - least), abs(dual - least), floor)
    if fast.dual > dual + 1e-9 * size:  # whatever the status, it must be a lower bound
        return "wrong"
    if fast.status != "optimal":
        return "short"
    values = np.linalg.eigvalsh(np.tensordot(fast.theta, K.astype(float), 1))
    definite = values[0] >= -(1e-3 if kind == "rounded" else 1e-6) * values[-1]
    return "optimal" if definite and primal - dual <= 1.001 * TOL * size else "wrong"


def surviving(judge, seed):
    """An exception is a verdict too, so that the campaign goes on and names its seed."""
    try:
        return judge(seed)
    except Exception:
        return "crashed"


if __name__ == "__main__":
    from tests.solvers import loss_campaign

    judges = {kind: partial(verdict, kind=kind) for kind in KINDS}
    judges["losses"] = loss_campaign.verdict
    for kind in sys.argv[2:] or judges:
        seeds = range(int(sys.argv[1]))
        verdicts = Parallel(-1)(delayed(surviving)(judges[kind], seed) for seed in seeds)
        print(kind, dict(Counter(verdicts)), flush=True)
        for outcome in ("crashed", "wrong", "short", "refused"):
            if seeds := [seed for seed, found in enumerate(verdicts) if found == outcome]:
                print(" ", outcome, seeds[:40])
