"""Small problems that the solver tests share."""

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

METHODS = ["block-coordinate", "newton", "newton-diagonal", "cutting-plane"]
FORMS = [(method, interleaved) for method in METHODS for interleaved in (True, False)]


def example(n=30, seed=0, degenerate=False):
    """Kernels, real targets and labels."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    z = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=n)
    K = [rbf_kernel(X[:, :2]), rbf_kernel(X[:, 1:3]), rbf_kernel(X, gamma=0.1), X @ X.T / 4]
    if degenerate:
        K = [K[0], K[0], K[3], np.outer(X[:, 2], X[:, 2]), np.ones((n, n)), np.zeros((n, n))]
    return np.array(K), z, np.sign(z)
