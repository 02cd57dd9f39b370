"""Kernels, losses and objectives in 60-digit arithmetic, written apart from the package's."""

from decimal import Decimal, getcontext

import numpy as np

from unimkl import losses

getcontext().prec = 60
exact = np.vectorize(lambda x: Decimal(float(x)), otypes=[object])
ZERO = Decimal(0)


def gram(kernel, X):
    """A `Linear`, `Polynomial` or `Gaussian` kernel with explicit parameters, from the raw data."""
    Z, kind = exact(X[:, kernel.columns]), type(kernel).__name__
    if kind == "Gaussian":
        rows, columns = np.triu_indices(len(Z))
        K = np.empty((len(Z), len(Z)), dtype=object)
        distances = ((Z[rows] - Z[columns]) ** 2).sum(axis=1)
        K[rows, columns] = K[columns, rows] = np.exp(-Decimal(kernel.gamma) * distances)
        return K
    if kind == "Polynomial":
        return (Decimal(kernel.gamma) * (Z @ Z.T) + Decimal(kernel.coef0)) ** kernel.degree
    return Z @ Z.T


def loss_and_gain(loss, t, y, alpha, C):
    """One example's C·l(t, y), and its term of the dual."""
    r = y - t
    match loss:
        case losses.Hinge():
            return C * max(1 - y * t, ZERO), y * alpha
        case losses.SquaredHinge():
            return C * max(1 - y * t, ZERO) ** 2, y * alpha - alpha**2 / (4 * C)
        case losses.Logistic():
            share, margin = min(max(y * alpha / C, ZERO), Decimal(1)), y * t
            entropy = -sum((p * p.ln() for p in (share, 1 - share) if p), ZERO)
            return C * (
                max(-margin, ZERO) + (1 + (-min(abs(margin), Decimal(999))).exp()).ln()
            ), C * entropy
        case losses.Squared():
            return C * r**2 / 2, y * alpha - alpha**2 / (2 * C)
        case losses.EpsilonInsensitive(epsilon=epsilon):
            return C * max(abs(r) - Decimal(epsilon), ZERO), y * alpha - Decimal(epsilon) * abs(
                alpha
            )
        case losses.Huber(delta=delta):
            slope = min(abs(r), Decimal(delta))
            return C * slope * (abs(r) - slope / 2), y * alpha - alpha**2 / (2 * C)
        case losses.Quantile(tau=tau):
            return C * max(Decimal(tau) * r, (Decimal(tau) - 1) * r), y * alpha
        case losses.OneClass():
            return C * max(-t, ZERO), ZERO
    raise NotImplementedError(loss)


def bounds(K, problem, solution, regulariser=None):
    """The model's primal value, and the dual value of its alpha, for exact kernels K."""
    alpha, b = exact(solution.alpha), Decimal(solution.intercept)
    products = K @ alpha
    u = np.sqrt((products @ alpha).astype(float).clip(0))
    f = exact(solution.theta) @ products + b
    used = problem.costs[0] > 0
    rows = zip(
        f[used], exact(problem.y[used]), alpha[used], exact(problem.costs[0, used]), strict=True
    )
    risk, gain = np.sum([loss_and_gain(problem.loss, *row) for row in rows], axis=0)
    total = Decimal(problem.loss.total)
    # The last digits of alpha's sum are off, which to first order moves the dual by this much.
    gain -= b * (alpha.sum() - total)
    regulariser = regulariser or problem.norm
    primal = Decimal(regulariser.omega(solution.theta * u)) + risk + total * b
    return float(primal), float(gain - Decimal(regulariser.omega_star(u)))
