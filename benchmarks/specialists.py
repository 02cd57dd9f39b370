"""Special cases of (P) against the solvers that were written for them alone."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import skglm
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC
from sklearnex.svm import SVC

from benchmarks.harness import Result, timed
from benchmarks.synthetic import DESIGNS, groups
from benchmarks.workloads import rows
from unimkl import Problem, Solution, solve
from unimkl.banks import kernel_bank
from unimkl.kernels import Gaussian, Linear, per_feature, widths
from unimkl.losses import Hinge, Logistic, Squared, SquaredHinge
from unimkl.norms import ElasticNet, LpWeights


def run() -> Iterator[Result]:
    with warnings.catch_warnings(action="ignore"):  # liblinear stops at its limit
        for group in (_one_gaussian, _sparse_weights, _plain_sums, _lassos):
            yield from group()


def _fit(kernels: list, X: np.ndarray, y: np.ndarray, tol: float = 1e-4, **options) -> Solution:
    solution = solve(Problem(kernel_bank(kernels, X), y, **options), tol=tol, time_limit=60)
    assert solution.status == "optimal"
    return solution


def _one_gaussian() -> Iterator[Result]:
    for name, n in (("magic", 17_000), ("adult", 32_561)):
        X, y = rows(name, n)
        kernel, y = Gaussian(1 / X.shape[1]), np.where(y == y.max(), 1, -1)
        theirs, peer = timed(partial(SVC(gamma=kernel.gamma, cache_size=2000).fit, X, y))
        alpha, support = peer.dual_coef_, X[peer.support_]
        dual = np.abs(alpha).sum() - np.vdot(alpha, kernel.apply(support, support, alpha)) / 2
        tol = next(tol for tol in 0.1 ** np.arange(3, 9) if _fit([kernel], X, y, tol).dual >= dual)
        ours = timed(partial(_fit, [kernel], X, y, tol))[0]
        yield Result(f"one Gaussian, {name}", ours, "intelex SVC", theirs, 0.5, f"tol {tol:.0e}")


def _sparse_weights() -> Iterator[Result]:
    X, y = rows("spambase", 2000)
    fit = partial(_fit, per_feature(widths([0.3, 3]), 57), X, np.where(y == y.max(), 1, -1))
    logistic, hinge = (
        timed(partial(fit, loss=loss, norm=LpWeights(1), C=100))[0]
        for loss in (Logistic(), Hinge())
    )
    yield Result("Spambase, logistic, p = 1", logistic, "the hinge", hinge, 2)

    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 50_000))
    y = np.sign(X[:, :10].sum(axis=1) + rng.normal(size=200))
    kernels = per_feature(Linear(), 50_000)
    theirs = timed(partial(LinearSVC(penalty="l1").fit, X, y))[0]
    for loss in (Hinge(), SquaredHinge()):
        ours = timed(partial(_fit, kernels, X, y, loss=loss, norm=LpWeights(1)))[0]
        yield Result(f"50,000 columns, {loss}", ours, "ℓ1 LinearSVC", theirs, 3)


def _plain_sums() -> Iterator[Result]:
    """At p = ∞ the peers solve the same problem. At p = 2 they still learn no weights."""
    for name in (*DESIGNS, "sparse"):
        X, y, kernels = _design(name)
        C = 0.1 if name in ("pixels", "sparse") else 0.001
        for loss, peer in (
            (Squared(), Ridge(1 / C)),
            (Logistic(), LogisticRegression(C=C)),
            (SquaredHinge(), LinearSVC(C=C)),
            (Hinge(), LinearSVC(C=C, loss="hinge")),
        ):
            target = np.sign(y) if loss.targets == "labels" else y
            theirs = timed(partial(peer.fit, X, target), 2)[0]
            for p in (np.inf, 2):
                fit = partial(_fit, kernels, X, target, loss=loss, norm=LpWeights(p), C=C)
                yield Result(
                    f"{name}, {loss}, p = {p}", timed(fit, 2)[0], type(peer).__name__, theirs
                )


def _lassos() -> Iterator[Result]:
    """One column a kernel. skglm's penalties are those at which it has our solution."""
    for name in (*DESIGNS, "sparse"):
        X, y, _ = _design(name)
        kernels, n = per_feature(Linear(), X.shape[1]), len(y)
        C = {"pixels": 0.02, "sparse": 10}.get(name, 100 / n)
        by_column = X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)
        for lam in (0, 0.5):
            fit = partial(_fit, kernels, X, y, loss=Squared(), norm=ElasticNet(lam), C=C)
            ours, solution = timed(fit)
            l1 = (1 - lam) * np.abs(solution.theta * (solution.alpha @ X)).sum()
            peer = skglm.ElasticNet((l1 + lam) / (n * C), l1 / (l1 + lam), tol=1e-4 * l1 / (n * C))
            theirs = timed(partial(peer.fit, by_column, y))[0]
            note = f"{np.count_nonzero(solution.theta)} and {np.count_nonzero(peer.coef_)} columns"
            yield Result(f"{name}, {ElasticNet(lam)}", ours, "skglm", theirs, None, note)


def _design(name: str) -> tuple[np.ndarray, np.ndarray, list]:
    """The sparse one has 20,000 rows of 100 entries among 50,000 columns, in 500 groups."""
    if name != "sparse":
        data = groups(name)
        return data.X, data.y, [Linear(columns=span) for span in data.spans]
    rng = np.random.default_rng(0)
    X = sparse.random_array((20_000, 50_000), density=0.002, format="csr", rng=rng)
    y = X[:, :1000] @ rng.normal(size=1000) + 0.5 * rng.normal(size=20_000)
    return X, y, [Linear(columns=slice(start, start + 100)) for start in range(0, 50_000, 100)]
