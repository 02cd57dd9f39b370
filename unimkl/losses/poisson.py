"""The loss of Poisson regression."""

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.losses.base import Loss
from unimkl.ops import Value

_LEAST_MEAN = 1e-300  # both derivatives are infinite at 0


class Poisson(Loss):
    """l = exp(t) − yt for counts y ≥ 0, and l* = μ log μ − μ on μ = z + y ≥ 0.

    The prediction t is the logarithm of the mean μ.
    """

    def __call__(self, t: Value, y: Value) -> Value:
        return ops.exp(t) - ops.multiply(y, t)

    def conjugate(self, z: Value, y: Value) -> Value:
        return -ops.entropy(z + y) - (z + y)

    def domain(self, y: Value) -> tuple[Value, Value]:
        return -y, np.inf

    def derivatives(self, z: Array, y: Array) -> tuple[Value, Value]:
        mean = np.maximum(z + y, _LEAST_MEAN)
        return np.log(mean), 1 / mean

    def slopes(self, t: Array, y: Array) -> tuple[Array, Array]:
        mean = np.exp(t)
        return mean - y, mean

    def verify(self, y: Array) -> None:
        if y.min() < 0:
            raise ValueError(f"Poisson() needs counts or rates y >= 0, but y holds {y.min():g}.")
        super().verify(y)
