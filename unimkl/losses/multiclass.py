"""Losses of one prediction for each class.

With the one-hot labels Y, both conjugates are finite where each row of π = Y + z/weight lies in the
simplex.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator
from scipy.special import entr, softmax, xlog1py

from unimkl import ops
from unimkl.arrays import Array
from unimkl.losses.joint import JointLoss, LinearMap
from unimkl.ops import Value


class MulticlassLoss(JointLoss):
    """Σ_i weight_i l(t_i, y_i), for predictions of shape (n, T) and classes y in 0…T−1."""

    targets = "classes"

    def __init__(self) -> None:
        pass

    def terms(self, t: Value, Y: Array) -> Value:
        """Each example's loss."""
        raise NotImplementedError

    def gains(self, rivals: Value) -> Value:
        """Each example's −l*, from π with the entry of the example's own class set to 0."""
        raise NotImplementedError

    def __call__(self, t: Value, y: Array, weight: Array | None = None) -> Value:
        terms = self.terms(t, one_hot(y, np.shape(t)[1]))
        return ops.total(terms) if weight is None else weight @ terms


class Multinomial(MulticlassLoss):
    """Softmax regression: l = log Σ_k exp(t_k) − t_y, and l* = Σ_k π_k log π_k."""

    def terms(self, t: Value, Y: Array) -> Value:
        excess = _over_own(t, Y)
        if ops.library(t) == "cvxpy":
            import cvxpy as cp

            return cp.log_sum_exp(excess, axis=1)
        top = excess.max(axis=1)
        return top + np.log(np.exp(excess - top[:, None]).sum(axis=1))

    def gains(self, rivals: Value) -> Value:
        lost = rivals @ np.ones(rivals.shape[1])
        if ops.library(rivals) == "cvxpy":
            return ops.entropy(rivals) @ np.ones(rivals.shape[1]) + ops.entropy(1 - lost)
        lost = np.minimum(lost, 1)
        return entr(rivals).sum(axis=1) - xlog1py(1 - lost, -lost)

    def derivatives(
        self, t: Array, y: Array, weight: Array | None = None
    ) -> tuple[Array, LinearMap]:
        Y = one_hot(y, t.shape[1])
        p = softmax(t, axis=1)
        weighted = p if weight is None else weight[:, None] * p
        rivals = np.where(Y, 0.0, weighted)

        def hessian(flat: Array) -> Array:
            d = flat.reshape(t.shape)
            return (weighted * (d - np.vecdot(p, d)[:, None])).ravel()

        gradient = rivals - Y * rivals.sum(axis=1, keepdims=True)
        return gradient, LinearOperator((t.size, t.size), hessian, dtype=float)


class CrammerSinger(MulticlassLoss):
    """The multiclass SVM: l = max_k (t_k + 1 − Y_k) − t_y, and l* = π_y − 1."""

    def terms(self, t: Value, Y: Array) -> Value:
        return (_over_own(t, Y) + (1.0 - Y)).max(axis=1)

    def gains(self, rivals: Value) -> Value:
        return rivals @ np.ones(rivals.shape[1])


def one_hot(y: Array, classes: int) -> Array:
    return np.asarray(y)[:, None] == np.arange(classes)


def _over_own(t: Value, Y: Array) -> Value:
    """t_k − t_y."""
    return t - ops.multiply(1.0 * Y, t) @ np.ones((Y.shape[1], 1))
