"""`python -m tests.released.store` pickles this version's models, for later versions to open."""

import pickle
from importlib.metadata import version
from pathlib import Path

import numpy as np

from unimkl import MKLClassifier, MKLClassifierCV, MKLOneClass, MKLRegressor, Problem, solve
from unimkl.banks import kernel_bank
from unimkl.kernels import Gaussian, Linear, Polynomial, Spectrum, per_feature, widths
from unimkl.losses import Huber
from unimkl.norms import ElasticNet, Grouped


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def store(path):
    rng = np.random.default_rng(0)
    X, dna = rng.normal(size=(24, 2)), ["".join(s) for s in rng.choice(list("ACGT"), (24, 12))]
    z, K = X[:, 0] + X[:, 1] ** 2, np.array([Linear()(X), Gaussian()(X)])
    fits = [
        (MKLClassifier(), X, np.digitize(z, [0, 1])),
        (MKLClassifier("precomputed", normalize="spherical"), K, z > 0.5),
        (MKLClassifier([Spectrum(2)]), dna, z > 0.5),
        (MKLClassifierCV([Linear(), Polynomial()], Cs=[1, 2], ps=[1], cv=2), X, z > 0.5),
        (MKLRegressor(per_feature(Gaussian(), 2), norm=ElasticNet()), X, z),
        (MKLOneClass(), X, None),
    ]
    models = [(model.fit(A, y), A, outputs(model, A)) for model, A, y in fits]
    kernels = [Linear(columns=0), *widths([0.5, 1, 2]), Polynomial(2)]
    problems = [
        Problem(K, z, loss=Huber(), norm=Grouped([0, 1])),
        Problem(kernel_bank(kernels, X, cache_size=0.01), np.sign(z)),
    ]
    solved = [(problem, solve(problem)) for problem in problems]
    path.write_bytes(pickle.dumps({"models": models, "solved": solved}))


if __name__ == "__main__":
    store(Path(__file__).with_name(f"{version('unimkl')}.pickle"))
