"""Import, first-ever compilation, a later first solution, and tiny problems."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.svm import SVC

from benchmarks.harness import Result, timed
from benchmarks.workloads import Workload, gaussians, rows, subsets
from unimkl import MKLClassifier

_TABLES = ("australian", "heart", "ionosphere", "liver", "pima", "sonar", "spambase", "wpbc")
_FIRST_SOLUTION = """
import numpy as np, unimkl
X = np.random.default_rng(0).normal(size=(5, 100, 3))
K, y = X @ X.transpose(0, 2, 1), np.sign(X[0, :, 0])
"""


def _seconds(setup: str, statement: str, repeat: int = 3, **environment: str) -> float:
    code = f"{setup}\nfrom time import time\nstart = time()\n{statement}\nprint(time() - start)"
    run = partial(
        subprocess.check_output, [sys.executable, "-c", code], env=os.environ | environment
    )
    return min(float(run()) for _ in range(repeat))


def run() -> Iterator[Result]:
    ours, theirs = (_seconds("", f"import {name}", 5) for name in ("unimkl", "sklearn.svm"))
    yield Result("import unimkl", ours, "import sklearn.svm", theirs, 1.3)
    for name, statement in (
        ("solve", "unimkl.solve(unimkl.Problem(K, y))"),
        ("default estimator", "unimkl.MKLClassifier(p=1).fit(X[0], y).predict(X[0])"),
    ):
        with tempfile.TemporaryDirectory() as cache:
            first = partial(_seconds, _FIRST_SOLUTION, statement, NUMBA_CACHE_DIR=cache)
            yield Result(f"{name}, first ever", first(1), "a second", 1, 20)
            yield Result(f"{name}, first of a later process", first(3), "a second", 1, 1)

    tables = [rows(name, 100) for name in _TABLES]
    tiny = [Workload(gaussians(X, subsets(X.shape[1], 5, 5)), y) for X, y in tables]
    svc = SVC(kernel="precomputed")
    for p in (1, 4 / 3, 2):
        model = MKLClassifier("precomputed", p=p)
        for name, call in (
            ("solve", lambda w, p=p: w.solve(p)),
            ("MKLClassifier", lambda w, model=model: model.fit(w.K, w.y)),
        ):
            ours = np.array([timed(partial(call, w), 50)[0] for w in tiny])
            theirs = np.array([timed(partial(svc.fit, w.K.mean(axis=0), w.y), 50)[0] for w in tiny])
            note = f"mean of {len(tiny)} tables; the worst takes {max(ours / theirs):.2f}"
            title = f"{name}, n = 100, M = 5, p = {p:.3g}"
            yield Result(title, ours.mean(), "SVC fit", theirs.mean(), note=note)
