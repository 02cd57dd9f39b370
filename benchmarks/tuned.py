"""Held-out scores of the tuned estimators, beside tuned SVMs and gradient boosting.

`python -m benchmarks.tuned [table ...]` prints the table of docs/tuning.md.
"""

import sys
from collections.abc import Iterator

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, RepeatedKFold, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from benchmarks.defaults import CLASSIFICATION, REGRESSION
from benchmarks.harness import load
from unimkl import MKLClassifierCV, MKLRegressorCV

MOST_ROWS = 1500
SMALL = 400  # rows, below which the three outer folds are drawn three times
COLUMNS = ["unimkl, five folds", "unimkl, leave-one-out", "Plain sum", "SVC or SVR", "Boosting"]
BOOSTING = {"learning_rate": [0.03, 0.1, 0.3], "max_leaf_nodes": [4, 31]}


def models(regression: bool, width: int) -> list[BaseEstimator]:
    """Each tunes itself on the rows that it is given."""
    ours = MKLRegressorCV if regression else MKLClassifierCV
    grid = {"C": [0.1, 1, 10, 100, 1000], "gamma": 4.0 ** np.arange(-3, 2) / width}
    svm = make_pipeline(StandardScaler(), GridSearchCV(SVR() if regression else SVC(), grid))
    if regression:
        svm = TransformedTargetRegressor(svm, transformer=StandardScaler())
    trees = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    boosting = GridSearchCV(trees(random_state=0), BOOSTING)
    return [ours(), ours(cv="approximate-loo"), ours(ps=[np.inf]), svm, boosting]


def split_scores(X: np.ndarray, y: np.ndarray, split: tuple, regression: bool) -> list[float]:
    train, test = split
    fitted = (model.fit(X[train], y[train]) for model in models(regression, X.shape[1]))
    return [model.score(X[test], y[test]) for model in fitted]


def jobs(name: str) -> Iterator[tuple]:
    X, y = load(name)
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    X, y, regression = X[rows], y[rows], name in REGRESSION.split()
    kind = RepeatedKFold if regression else RepeatedStratifiedKFold
    outer = kind(n_splits=3, n_repeats=3 if len(y) < SMALL else 1, random_state=0)
    rng = np.random.default_rng(0)
    for train, test in outer.split(X, y):
        yield X, y, (rng.permutation(train), test), regression


def row(name: str, scores: np.ndarray) -> str:
    cells = [f"{score:.3f}" for score in scores]
    best = max(cells)
    return f"| {name} | " + " | ".join(f"**{c}**" if c == best else c for c in cells) + " |"


if __name__ == "__main__":
    names = sys.argv[1:] or [*CLASSIFICATION.split(), *REGRESSION.split()]
    work = [(name, job) for name in names for job in jobs(name)]
    found = Parallel(-1, return_as="generator")(delayed(split_scores)(*job) for _, job in work)
    print("| Table | " + " | ".join(COLUMNS) + " |\n" + "|---" * (1 + len(COLUMNS)) + "|")
    means = []
    for name in names:
        means.append(np.mean([next(found) for own, _ in work if own == name], axis=0))
        print(row(name, means[-1]), flush=True)
    print(row("Mean", np.mean(means, axis=0)))
