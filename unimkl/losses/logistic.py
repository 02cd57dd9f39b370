"""The loss of logistic regression."""

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.losses.base import Loss
from unimkl.ops import Value

_OPEN_INTERVAL = (1e-300, 1 - 1e-16)  # both derivatives are infinite at 0 and at 1


class Logistic(Loss):
    """l = log(1 + exp(−yt)), and l* = s log s + (1 − s) log(1 − s) on 0 ≤ s = −yz ≤ 1."""

    targets = "labels"

    def __call__(self, t: Value, y: Value) -> Value:
        return ops.softplus(-ops.multiply(y, t))

    def conjugate(self, z: Value, y: Value) -> Value:
        s = -ops.multiply(y, z)
        return -ops.binary_entropy(s)

    def domain(self, y: Value) -> tuple[Value, Value]:
        return -ops.pos(y), ops.pos(-y)

    def derivatives(self, z: Array, y: Array) -> tuple[Value, Value]:
        s = np.clip(-y * z, *_OPEN_INTERVAL)
        return y * (np.log1p(-s) - np.log(s)), 1 / (s * (1 - s))

    def slopes(self, t: Array, y: Array) -> tuple[Array, Array]:
        s = 1 / (1 + np.exp(y * t))
        return -y * s, s * (1 - s)
