"""What the estimators cost beside `solve`, `SVC` and `GridSearchCV`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks.harness import Result, data_path, load, timed
from benchmarks.workloads import PUBLISHED_WIDTHS, mnist, rows
from unimkl import Problem, solve
from unimkl.estimators import MKLClassifier, MKLClassifierCV
from unimkl.kernels import widths, widths_around


def run(size: int = 2000) -> Iterator[Result]:
    yield overhead(size)
    yield multiclass(size)
    yield prediction(size)
    yield selection(size // 2)
    for name, loss in ("magic", "hinge"), ("spambase", "hinge"), ("magic", "logistic"):
        yield without_folds(name, loss, size)


def overhead(n: int) -> Result:
    X, y = mnist(n)
    K = np.array([kernel(X) for kernel in widths(PUBLISHED_WIDTHS)])
    model = MKLClassifier("precomputed", normalize=None, tol=1e-3)
    ours, _ = timed(partial(model.fit, K, y))
    theirs, _ = timed(lambda: solve(Problem(K, y), tol=1e-3))
    note = f"MNIST odd/even, n = {n}, 50 stored Gaussians"
    return Result("MKLClassifier.fit", ours, "Problem and solve", theirs, 1.15, note)


def multiclass(n: int) -> Result:
    order = np.random.default_rng(0).permutation(2000)[:n]
    with np.load(data_path("mfeat.npz")) as data:
        y = data["y"][order]
        views = [scale(data[key][order].astype(float)) for key in data if key.startswith("X_")]
    X, ends = np.hstack(views), np.cumsum([0, *(view.shape[1] for view in views)])
    columns = map(slice, ends[:-1], ends[1:])
    model = MKLClassifier([k for view in columns for k in widths_around(X, [1], columns=view)])
    ours, _ = timed(partial(model.fit, X, y))
    theirs, _ = timed(partial(model.fit, X, y % 2))
    note = f"mfeat, n = {len(y)}, a Gaussian on each of 6 views"
    return Result("10 classes, joint weights", ours, "even against odd", theirs, 4, note)


def prediction(n: int) -> Result:
    X, y = load("magic")
    X = scale(X)
    train, new = X[:n], X[n : 6 * n]
    model = MKLClassifier(widths_around(train, np.geomspace(0.1, 10, 50))).fit(train, y[:n])
    svc = SVC().fit(train, y[:n])
    ours, _ = timed(partial(model.predict, new))
    theirs, _ = timed(partial(svc.predict, new))
    theirs *= len(model.support_) / len(svc.support_)
    note = f"magic, {len(new)} rows; SVC's time scaled to our {len(model.support_)} support vectors"
    return Result("predict with 50 widths", ours, "SVC.predict", theirs, 1, note)


def selection(n: int) -> Result:
    X, y = load("magic")
    search = MKLClassifierCV()
    grid = GridSearchCV(MKLClassifier(), {"C": search.Cs, "p": search.ps}, cv=search.cv)
    ours, _ = timed(partial(search.fit, X[:n], y[:n]), repeat=1)
    theirs, _ = timed(partial(grid.fit, X[:n], y[:n]), repeat=1)
    apart = abs(search.cv_results_["mean_test_score"] - grid.cv_results_["mean_test_score"]).max()
    note = f"magic, n = {n}, 5 x 5 grid, 5 folds; mean scores differ by at most {apart:.2g}"
    return Result("MKLClassifierCV", ours, "GridSearchCV", theirs, 1 / 5, note)


def without_folds(name: str, loss: str, n: int) -> Result:
    X, y = rows(name, n)
    search = MKLClassifierCV(loss=loss, cv="approximate-loo")
    grid = GridSearchCV(MKLClassifier(loss=loss), {"C": search.Cs, "p": search.ps}, cv=5)
    ours, _ = timed(partial(search.fit, X, y), repeat=2)
    theirs, _ = timed(partial(grid.fit, X, y), repeat=1)
    apart = abs(search.cv_results_["mean_test_score"] - grid.cv_results_["mean_test_score"]).max()
    note = f"n = {n}, 5 x 5 grid; scores differ by at most {apart:.2g}"
    return Result(f"approximate-loo, {name}, {loss}", ours, "GridSearchCV", theirs, 1 / 10, note)
