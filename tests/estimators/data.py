"""Small seeded problems, and Gram matrices from scikit-learn rather than from the package."""

import pickle

import numpy as np
from sklearn.metrics.pairwise import linear_kernel, polynomial_kernel, rbf_kernel

from unimkl import load, save
from unimkl.kernels import Gaussian, Linear, Polynomial

KERNELS = [Linear(columns=[0, 1]), Gaussian(0.5), Polynomial(2, columns=[2, 3])]
NORMALISATIONS = ["multiplicative", "trace", "spherical", None]


def sample(n=60, classes=2, seed=0):
    """Features, a real target, and its quantile classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    target = X[:, 0] + X[:, 2] * X[:, 3] + 0.3 * rng.normal(size=n)
    return X, target, np.argsort(np.argsort(target)) * classes // n


def grams(X, Z=None):
    Z = X if Z is None else Z
    return np.array(
        [
            linear_kernel(X[:, :2], Z[:, :2]),
            rbf_kernel(X, Z, gamma=0.5),
            polynomial_kernel(X[:, 2:], Z[:, 2:], degree=2),
        ]
    )


def normalised(X, train, normalize):
    """The kernels between X and the training rows, normalised by the textbook formulas."""
    K, square = grams(X, train), grams(train)
    diagonal = np.einsum("mii->mi", square)
    if normalize == "spherical":
        return K / np.sqrt(np.einsum("mii->mi", grams(X))[:, :, None] * diagonal[:, None])
    size = {
        "multiplicative": diagonal.mean(axis=1) - square.mean(axis=(1, 2)),
        "trace": diagonal.mean(axis=1),
        None: np.ones(3),
    }
    return K / size[normalize][:, None, None]


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def copies(model, folder):
    """The model, and what comes back from a file and from a pickle."""
    save(model, folder / "model")
    return model, load(folder / "model"), pickle.loads(pickle.dumps(model))
