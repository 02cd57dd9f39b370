"""`python -m unimkl`: a short tour, on the breast-cancer data that scikit-learn bundles."""

from time import perf_counter

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler, scale

from unimkl.arrays import Array
from unimkl.estimators import MKLClassifier
from unimkl.inspection import kernel_importances
from unimkl.kernels import Gaussian, per_feature
from unimkl.norms import LpWeights
from unimkl.problem import Problem
from unimkl.solvers import solve

_METHODS = ("cvxpy-primal", "cvxpy-dual", "block-coordinate", "newton", "cutting-plane")
_GAMMAS = np.logspace(-2, 0, 10)
_THINNING = 9  # the references are quick on one row in so many


def main() -> None:
    data = load_breast_cancer()
    X = scale(data.data[::_THINNING])
    y = 2 * data.target[::_THINNING] - 1
    grams = [kernel(X) for kernel in per_feature(Gaussian(0.5), X.shape[1])]
    problem = Problem(grams, y, norm=LpWeights(4 / 3))
    print(f"Breast-cancer data: {problem.n} examples, with a Gaussian kernel on each feature.")
    print(f"\nThe primal (P)\n\n{problem.primal()}\n\nIts dual (D)\n\n{problem.dual()}")
    compare(problem)
    classify(data.data, data.target, list(data.feature_names))


def compare(problem: Problem) -> None:
    """Solve by both references and the fast solvers, and print the results side by side."""
    print("\nTwo exact references and three fast solvers (a first run compiles their code)\n")
    print(f"{'method':18}{'objective':>12}{'gap':>10}{'seconds':>10}", flush=True)
    for method in _METHODS:
        solve(problem, method, tol=1e-7)  # keeps loading and compiling out of the time
        start = perf_counter()
        found = solve(problem, method, tol=1e-7)
        seconds = perf_counter() - start
        print(f"{method:18}{found.primal:12.6f}{found.gap:10.0e}{seconds:10.3f}", flush=True)


def classify(X: Array, y: Array, features: list[str]) -> None:
    """Fit hundreds of kernels, and print the held-out accuracy and the features that matter."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    scaler = StandardScaler().fit(X_train)
    kernels = [
        Gaussian(gamma, columns=[column], name=f"{feature}: gamma = {gamma:.3g}")
        for column, feature in enumerate(features)
        for gamma in _GAMMAS
    ]
    print(f"\nThe whole set: {len(kernels)} kernels on {len(y_train)} training examples\n")
    model = MKLClassifier(kernels, p=4 / 3).fit(scaler.transform(X_train), y_train)
    accuracy = model.score(scaler.transform(X_test), y_test)
    print(f"Duality gap {model.duality_gap_:.0e}")
    print(f"Accuracy {accuracy:.1%} on {len(y_test)} held-out examples")
    found = kernel_importances(model, scaler.transform(X_test), y_test, groups="views")
    print("The most important features, by the rise in held-out loss without their kernels:")
    print(*str(found).splitlines()[:5], sep="\n")


if __name__ == "__main__":
    main()
