"""adelie's side of the group lasso. It needs NumPy 1, so it runs in a Python of its own.

It prints, for each cell of one design, its time and the values of C that give its solutions. adelie
gets X in column order and two threads, which suit it best.
"""

import json
import sys

import adelie
import numpy as np

from benchmarks.harness import timed
from benchmarks.synthetic import Groups, groups

ACCURACY = 1e-4


def cell(data: Groups, logistic: bool, path: bool) -> dict:
    X = np.asfortranarray(data.X)
    y = (data.y > 0).astype(float) if logistic else data.y
    n, M = len(y), len(data.spans)
    largest = np.linalg.norm(((y - y.mean()) @ X).reshape(M, -1), axis=1).max() / n
    lambdas = largest * (np.geomspace(0.9, data.least, 30) if path else np.array([0.1]))

    def fit(tol: float) -> adelie.state.base:
        return adelie.grpnet(
            X,
            adelie.glm.binomial(y) if logistic else adelie.glm.gaussian(y),
            groups=np.arange(0, X.shape[1], data.size),
            penalty=np.ones(M),
            lmda_path=lambdas,
            tol=tol,
            irls_tol=tol,
            n_threads=2,
            early_exit=False,
            progress_bar=False,
        )

    def measure(tol: float) -> tuple[np.ndarray, np.ndarray]:
        state = fit(tol)
        w = state.betas.toarray()
        t = w @ X.T + state.intercepts[:, None]
        loss = np.logaddexp(0, t) - y * t if logistic else (t - y) ** 2 / 2
        lengths = np.linalg.norm(w.reshape(len(w), M, -1), axis=2).sum(axis=1)
        return loss.mean(axis=1) + lambdas * lengths, lengths

    best, lengths = measure(1e-10)
    tol = next(
        tol for tol in 0.1 ** np.arange(1, 11) if max(measure(tol)[0] / best) <= 1 + ACCURACY
    )
    Cs = lengths / (n * lambdas)
    return {"logistic": logistic, "Cs": Cs.tolist(), "seconds": timed(lambda: fit(tol))[0]}


if __name__ == "__main__":
    data = groups(sys.argv[1])
    print(json.dumps([cell(data, loss, path) for loss in (False, True) for path in (False, True)]))
