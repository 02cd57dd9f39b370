"""Every loss, norm, kernel, bank and interface, on tables that nothing was tuned to."""

from collections.abc import Iterator
from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
from sklearn.metrics import pairwise
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR, OneClassSVM

import unimkl
from benchmarks.harness import Result, data_path, timed
from benchmarks.workloads import Workload, gaussians, rows, subsets
from unimkl import Problem, certify, kernels, losses, norms, solve, solve_path
from unimkl.banks import kernel_bank

_GRID = {"C": unimkl.MKLRegressorCV().Cs, "gamma": [0.01, 0.03, 0.1, 0.3, 1]}
SIZES = (200, 1500)
LOSSES = [
    losses.Hinge(),
    losses.SquaredHinge(),
    losses.Logistic(),
    losses.Squared(),
    losses.EpsilonInsensitive(0.1),
    losses.Huber(0.5),
    losses.Quantile(0.3),
    losses.OneClass(0.2),
    losses.CustomLoss(
        lambda t, y: cp.exp(-cp.multiply(y, t)),
        conjugate=lambda z, y: cp.multiply(y, z) - cp.entr(-cp.multiply(y, z)),
        targets="labels",
    ),
]
NORMS = {
    **{f"p = {p:g}": norms.LpWeights(p) for p in (1, 1.05, 4, np.inf)},
    **{f"q = {q:g}": norms.BlockLp(q) for q in (4, np.inf)},
    "elastic net": norms.ElasticNet(0.5),
    "groups": norms.Grouped(np.arange(20) // 4),
    "groups, sparse within": norms.Grouped(np.arange(20) // 4, 1, 2),
    "custom norm": norms.CustomNorm(lambda v: cp.norm1(v) + cp.norm2(v)),
    "capped weights": norms.WeightSet(lambda theta: [theta <= 0.2, cp.sum(theta) <= 1]),
    "entropy": norms.WeightPenalty(
        lambda theta: -cp.sum(cp.entr(theta)), lambda theta: [cp.sum(theta) == 1]
    ),
}
KERNELS = {
    kernels.Linear(): pairwise.linear_kernel,
    kernels.Polynomial(): pairwise.polynomial_kernel,
    kernels.Gaussian(): pairwise.rbf_kernel,
    kernels.Laplacian(): pairwise.laplacian_kernel,
    kernels.Cosine(): pairwise.cosine_similarity,
    kernels.ChiSquare(1): pairwise.chi2_kernel,
    kernels.Intersection(): pairwise.manhattan_distances,
    kernels.FunctionKernel(pairwise.rbf_kernel): pairwise.rbf_kernel,
}


def run() -> Iterator[Result]:
    for n in SIZES:
        for group in (_problems, _kernels, _estimators):
            for name, ours, baseline, theirs in group(n):
                yield Result(f"{name}, n = {n}", timed(ours)[0], baseline, timed(theirs)[0])


def _problems(n: int) -> Iterator[tuple]:
    X, letters = rows("letter", n)
    K, y = gaussians(X, subsets(16, 6, 20)), np.where(letters < 13, 1.0, -1.0)

    def summed() -> SVC:
        return SVC(kernel="precomputed").fit(K.sum(axis=0), y)

    def fit(y: np.ndarray = y, **options: object) -> unimkl.Solution:
        return solve(Problem(K, y, **options))

    for loss in LOSSES:
        yield type(loss).__name__, partial(fit, loss=loss), "SVC on the sum", summed
    times = np.column_stack([np.exp(X[:, 6]) + letters, letters % 3 > 0])
    for name, target, options in (
        ("Poisson", letters // 4, {"loss": losses.Poisson()}),
        ("one-line loss", X[:, 6], {"loss": losses.CustomLoss(lambda t, y: cp.abs(y - t) ** 1.5)}),
        ("multinomial, 5 classes", letters % 5, {"loss": losses.Multinomial()}),
        ("Crammer-Singer, 5 classes", letters % 5, {"loss": losses.CrammerSinger()}),
        ("Cox", times, {"loss": losses.Cox()}),
        ("covariates", y, {"covariates": X[:, :3]}),
    ):
        yield name, partial(fit, target, **options), "SVC on the sum", summed
    for name, norm in NORMS.items():
        yield name, partial(fit, norm=norm), "SVC on the sum", summed
    for method in ("block-coordinate", "newton", "cutting-plane"):
        yield method, partial(Workload(K, y).solve, 2, method), "SVC on the sum", summed
    problem, best, Cs = Problem(K, y), fit(), np.logspace(-2, 2, 9)
    judge = partial(certify, problem, best.alpha, best.theta, best.intercept)
    yield "certify", judge, "one pass", lambda: K.reshape(-1, n) @ y
    path = partial(solve_path, problem, Cs=Cs)
    yield "path over 9 C", path, "9 cold solves", lambda: [solve(problem.replace(C=C)) for C in Cs]

    families = {
        "radial bank": (kernels.widths(np.logspace(-2, 0, 200)), 2000),
        "low-rank bank": (kernels.per_feature(kernels.widths([0.3, 3]), 16), 2000),
        "linear bank": ([kernels.Linear(columns=c) for c in subsets(16, 3, 40)], 2000),
        "lazy bank": ([kernels.Gaussian(0.1, columns=c) for c in subsets(16, 6, 20)], 2e-5 * n * n),
    }
    for name, (family, cache_size) in families.items():

        def on_the_fly(family: list = family, cache_size: float = cache_size) -> unimkl.Solution:
            return solve(Problem(kernel_bank(family, X, cache_size=cache_size), y))

        yield (
            name,
            on_the_fly,
            "fill and solve",
            lambda f=family: solve(Problem([k(X) for k in f], y)),
        )


def _kernels(n: int) -> Iterator[tuple]:
    with np.load(data_path("scene15.npz")) as table:
        X = table["X_lbp"][:n].astype(float)
    for ours, theirs in KERNELS.items():
        yield type(ours).__name__, partial(ours, X), theirs.__name__, partial(theirs, X)
    strings = list(pd.read_csv(data_path("splice_uci.tsv.gz"), sep="\t")["sequence"][:n])
    for ours in (kernels.Spectrum(4), kernels.WeightedDegree(8, shift=1)):
        yield (
            type(ours).__name__,
            partial(ours, strings),
            "rbf_kernel",
            partial(pairwise.rbf_kernel, X),
        )


def _estimators(n: int) -> Iterator[tuple]:
    X, letters = rows("letter", n)
    Z, sound = rows("airfoil", n)
    sound = scale(sound)
    for name, ours, theirs, data in (
        ("binary", unimkl.MKLClassifier(), SVC(), (X, letters < 13)),
        ("26-class", unimkl.MKLClassifier(), SVC(), (X, letters)),
        ("26-class, own weights", unimkl.MKLClassifier(joint=False), SVC(), (X, letters)),
        ("regressor", unimkl.MKLRegressor(), SVR(), (Z, sound)),
        (
            "regressor with CV",
            unimkl.MKLRegressorCV(),
            GridSearchCV(SVR(), _GRID),
            (Z, sound),
        ),
        ("one-class", unimkl.MKLOneClass(), OneClassSVM(), (X,)),
    ):
        baseline = type(theirs).__name__
        yield f"{name} fit", partial(ours.fit, *data), baseline, partial(theirs.fit, *data)
        yield (
            f"{name} predict",
            partial(ours.predict, data[0]),
            baseline,
            partial(theirs.predict, data[0]),
        )
