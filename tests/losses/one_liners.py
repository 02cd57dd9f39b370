"""One-line losses of every shape, each with the kind of target that it takes."""

import cvxpy as cp
import numpy as np

times = cp.multiply

ONE_LINERS = {
    "exponential": (lambda t, y: cp.exp(-times(y, t)), "labels"),
    "cubed hinge": (lambda t, y: cp.pos(1 - times(y, t)) ** 3, "labels"),
    "double hinge": (lambda t, y: cp.maximum(0, 1 - times(y, t), 1 - 3 * times(y, t)), "labels"),
    "power 1.5": (lambda t, y: cp.abs(y - t) ** 1.5, "real"),
    "power 4": (lambda t, y: (y - t) ** 4, "real"),
    "two tubes": (lambda t, y: cp.pos(cp.abs(y - t) - 0.1) + cp.pos(cp.abs(y - t) - 0.5), "real"),
    "kink and curve": (lambda t, y: cp.abs(t - y) + cp.pos(t - y) ** 2, "real"),
    "expectile": (lambda t, y: 0.8 * cp.pos(y - t) ** 2 + 0.2 * cp.neg(y - t) ** 2, "real"),
    "log cosh": (lambda t, y: cp.logistic(2 * (y - t)) - (y - t), "real"),
    "pseudo-Huber": (lambda t, y: cp.norm2(cp.vstack([y - t, np.ones(len(y))]), axis=0), "real"),
    "linex": (lambda t, y: cp.exp(y - t) - (y - t), "real"),
    "Tweedie": (lambda t, y: 2 * times(y, cp.exp(-t / 2)) + 2 * cp.exp(t / 2), "counts"),
    "Poisson on the mean": (lambda t, y: t - times(y, cp.log(t)), "counts"),
    "gamma": (lambda t, y: times(y, t) - cp.log(t), "positive"),
    "relative entropy": (lambda t, y: -cp.entr(t) - times(np.log(y) + 1, t), "positive"),
    "censored": (
        lambda t, y: cp.pos(y[:, 0] - t) + times(y[:, 1], cp.pos(t - y[:, 0])),
        "censored",
    ),
}


def targets(kind, signal, rng):
    """Targets of that kind, which follow a signal of about unit size."""
    ranks = signal.argsort().argsort()
    events = 1.0 * ((rng.random(len(signal)) < 0.7) | (ranks == len(signal) - 1))
    return {
        "labels": np.where(2 * ranks >= len(signal), 1.0, -1.0),
        "real": signal,
        "counts": rng.poisson(np.exp(signal / 2)) + 1.0 * (ranks == len(signal) - 1),
        "positive": np.exp(signal / 2),
        "censored": np.column_stack([signal, events]),
        "classes": 3 * ranks // len(signal),
        "survival": np.column_stack([np.exp(-signal).round(1), events]),
    }[kind]
