"""The inputs of the linear benchmarks. This needs only NumPy, so that adelie's Python can run
it."""

from typing import NamedTuple

import numpy as np

from benchmarks.harness import load

#: Rows, groups, columns in a group, and the last λ/λ_max of a path.
SHAPES = {"wide": (1000, 5000, 5, 0.05), "tall": (20_000, 200, 10, 0.01)}
DESIGNS = ("pixels", *SHAPES)


class Groups(NamedTuple):
    """Centred columns in groups of one `size`, and a target whose sign is the label."""

    X: np.ndarray
    y: np.ndarray
    size: int
    least: float

    @property
    def spans(self) -> list[slice]:
        return [slice(start, start + self.size) for start in range(0, self.X.shape[1], self.size)]


def groups(name: str, seed: int = 0) -> Groups:
    """MNIST in blocks of 4 x 4 pixels, or correlated normal groups of which 20 matter."""
    if name == "pixels":
        X, digits = load("mnist5k")
        blocks = (X / 255).reshape(-1, 7, 4, 7, 4).swapaxes(2, 3).reshape(len(X), 49, 16)
        X = np.ascontiguousarray(blocks[:, np.ptp(blocks, axis=0).any(axis=1)]).reshape(len(X), -1)
        return Groups(X - X.mean(axis=0), np.where(digits % 2, 1.0, -1.0), 16, 0.01)
    n, M, size, least = SHAPES[name]
    rng = np.random.default_rng(seed)
    own, common = rng.standard_normal((n, M, size)), rng.standard_normal((n, M, 1))
    X = (np.sqrt(0.7) * own + np.sqrt(0.3) * common).reshape(n, -1)
    w = np.zeros((M, size))
    w[rng.choice(M, 20, replace=False)] = rng.standard_normal((20, size))
    signal = X @ w.ravel()
    y = np.sqrt(0.75) * signal / signal.std() + 0.5 * rng.standard_normal(n)
    return Groups(X - X.mean(axis=0), y, size, least)


def many_targets(n: int, targets: int) -> tuple[np.ndarray, np.ndarray, list[slice]]:
    """X, Y and four feature spaces. Each target reads one or two, at an R² of 0.2 to 0.7."""
    rng = np.random.default_rng(0)
    spaces = [slice(0, 100), slice(100, 300), slice(300, 600), slice(600, 1000)]
    X = rng.standard_normal((n, 1000))
    W = np.zeros((1000, targets))
    for w in W.T:
        for m in rng.choice(4, rng.integers(1, 3), replace=False, p=[0.4, 0.3, 0.2, 0.1]):
            width = len(w[spaces[m]])
            w[spaces[m]] = rng.standard_normal(width) / np.sqrt(width)
    explained = rng.uniform(0.2, 0.7, targets)
    signal = X @ (W / np.linalg.norm(W, axis=0))
    noise = rng.standard_normal(signal.shape)
    return X, np.sqrt(explained) * signal + np.sqrt(1 - explained) * noise, spaces
