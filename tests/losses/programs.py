"""ℓp-norm MKL as one plain cvxpy program in w and θ, which shares no code with the package."""

from typing import NamedTuple

import cvxpy as cp
import numpy as np


class Optimum(NamedTuple):
    """`regulariser` and the predictions `t` belong to one model, however roughly it was solved."""

    objective: float
    regulariser: float
    t: np.ndarray


@np.errstate(invalid="ignore")  # its model may lie just outside a domain
def optimum(K, risk, p=2, outputs=(), covariates=None, intercept=True):
    """`risk` maps the cvxpy predictions to a value, or to a value and a list of constraints."""
    n, T = len(K[0]), int(np.prod(outputs))
    theta = cp.Variable(len(K), nonneg=True)
    Z = np.hstack(
        [np.full((n, 1), float(intercept)), *([] if covariates is None else [covariates])]
    )
    t = Z @ cp.Variable((Z.shape[1], T))
    blocks = []
    for gram in K:
        values, vectors = np.linalg.eigh(gram)
        blocks.append(cp.Variable((n, T)))
        t = t + vectors * np.sqrt(np.where(values > 1e-14 * values[-1], values, 0)) @ blocks[-1]
    t = t if outputs else t[:, 0]
    value, constraints = stated if isinstance(stated := risk(t), tuple) else (stated, [])
    regulariser = sum(cp.quad_over_lin(w, weight) for w, weight in zip(blocks, theta, strict=True))
    program = cp.Problem(
        cp.Minimize(regulariser / 2 + value), [cp.pnorm(theta, p) <= 1, *constraints]
    )
    program.solve("CLARABEL", canon_backend="SCIPY")
    lengths = [np.linalg.norm(w.value) for w in blocks]
    return Optimum(
        program.solution.opt_val, np.linalg.norm(lengths, 2 * p / (p + 1)) ** 2 / 2, t.value
    )


def softmax_risk(t, y, weight):
    return sum(
        w * (cp.log_sum_exp(t[i]) - t[i, k]) for i, (k, w) in enumerate(zip(y, weight, strict=True))
    )


def crammer_singer_risk(t, y, weight):
    margins = 1 - np.eye(t.shape[1])
    return sum(
        w * (cp.max(t[i] + margins[k]) - t[i, k])
        for i, (k, w) in enumerate(zip(y, weight, strict=True))
    )


def cox_risk(t, y, weight):
    time, event = y.T
    terms = []
    for i in np.flatnonzero(event * weight):
        at_risk = np.flatnonzero((time >= time[i]) & (weight > 0))
        terms.append(weight[i] * (cp.log_sum_exp(t[at_risk] + np.log(weight[at_risk])) - t[i]))
    return sum(terms)
