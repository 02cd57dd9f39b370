"""The cvxpy references beside a dual written by hand, with M = 10 kernels."""

from collections.abc import Iterator
from functools import partial

import cvxpy as cp
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from benchmarks.harness import Result, timed
from unimkl import Problem, solve
from unimkl.norms import LpWeights


def by_hand(K: np.ndarray, y: np.ndarray, p: float) -> float:
    """The hinge dual as one would first write it. It recovers no model and certifies nothing."""
    alpha, u = cp.Variable(len(y)), cp.Variable(len(K))
    constraints = [cp.multiply(y, alpha) >= 0, cp.multiply(y, alpha) <= 1, cp.sum(alpha) == 0]
    for m, gram in enumerate(K):
        values, vectors = np.linalg.eigh(gram)
        kept = values > 1e-12 * values[-1]
        constraints.append(cp.norm((vectors[:, kept] * np.sqrt(values[kept])).T @ alpha) <= u[m])
    norm = cp.norm(u, 2 * p / (p - 1) if p > 1 else "inf")
    return cp.Problem(cp.Maximize(y @ alpha - norm**2 / 2), constraints).solve("CLARABEL")


def reference(K: np.ndarray, y: np.ndarray, p: float, method: str) -> float:
    return solve(Problem(K, y, norm=LpWeights(p)), method, tol=1e-6).primal


def run() -> Iterator[Result]:
    for n in (30, 200):
        yield from compare(n, 10)


def compare(n: int, M: int) -> Iterator[Result]:
    X, labels = load_breast_cancer(return_X_y=True)
    X, y = scale(X[:: len(X) // n][:n]), 2.0 * labels[:: len(X) // n][:n] - 1
    K = np.array([rbf_kernel(X, gamma=gamma) for gamma in np.geomspace(1e-3, 1, M)])
    for p in (1, 4 / 3, 2):
        baseline, expected = timed(partial(by_hand, K, y, p), repeat=2)
        for method in ("cvxpy-dual", "cvxpy-primal"):
            seconds, found = timed(partial(reference, K, y, p, method), repeat=2)
            yield Result(
                f"{method}, n={n}, M={M}, p={p:.3g}",
                seconds,
                "hand-written cvxpy dual",
                baseline,
                target=1.0 if n == 200 else None,
                note=f"objectives differ by {abs(found / expected - 1):.0e}",
            )
