"""The group lasso against adelie, whose Python is named by `ADELIE_PYTHON`.

Each side runs at the loosest power of ten that brings it within 1e-4 of every optimum.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.harness import Result, timed
from benchmarks.synthetic import DESIGNS, Groups, groups
from unimkl import MKLClassifier, MKLRegressor, Problem, Solution, solve_path
from unimkl.banks import kernel_bank
from unimkl.kernels import Linear
from unimkl.losses import Logistic, Squared
from unimkl.norms import LpWeights

ACCURACY = 1e-4


def run() -> Iterator[Result]:
    cells = []
    for name in DESIGNS:
        command = [
            os.environ["ADELIE_PYTHON"],
            "-W",
            "ignore",
            "-m",
            "benchmarks.adelie_side",
            name,
        ]
        theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        data = groups(name)
        for cell in theirs:
            for result in _against(name, data, **cell):
                cells += [result] if result.baseline == "adelie" else []
                yield result
    ours, theirs = np.exp(np.log([(c.seconds, c.baseline_seconds) for c in cells]).mean(axis=0))
    yield Result("geometric mean", ours, "adelie", theirs, 0.5)


def _against(
    name: str, data: Groups, logistic: bool, Cs: list[float], seconds: float
) -> Iterator[Result]:
    kernels = [Linear(columns=span) for span in data.spans]
    y, loss = (np.sign(data.y), Logistic()) if logistic else (data.y, Squared())

    def fit(tol: float) -> list[Solution]:
        problem = Problem(kernel_bank(kernels, data.X), y, loss=loss, norm=LpWeights(1), C=Cs[0])
        return list(solve_path(problem, Cs=Cs, tol=tol).values())

    best = np.array([solution.dual for solution in fit(1e-6)])
    tol = next(
        tol
        for tol in 0.1 ** np.arange(1, 6)
        if max([solution.primal for solution in fit(tol)] / best) <= 1 + ACCURACY
    )
    label = f"{name}, {type(loss).__name__.lower()}, {'path' if len(Cs) > 1 else 'one fit'}"
    ours = timed(partial(fit, tol), 3 if len(Cs) > 1 else 7)[0]
    yield Result(label, ours, "adelie", seconds, 1, f"tol {tol:.0e}")
    if len(Cs) == 1:
        kind = MKLClassifier if logistic else MKLRegressor
        model = kind(kernels, loss=loss, p=1, C=Cs[0], normalize=None, tol=tol)
        estimator = timed(partial(model.fit, data.X, y), 7)[0]
        read = timed(lambda: y @ data.X, 7)[0]
        yield Result(
            f"{label}, estimator", estimator, "1.15 solves and a read", 1.15 * ours + read, 1
        )
