"""The loss of support vector regression."""

import numpy as np

from unimkl import ops
from unimkl.arguments import number
from unimkl.arrays import Array
from unimkl.losses.base import Loss
from unimkl.ops import Value


class EpsilonInsensitive(Loss):
    """The loss of support vector regression.

    l = max(0, |y − t| − ε), and l* = yz + ε|z| on |z| ≤ 1.

    Args:
        epsilon: The size ε ≥ 0 up to which an error costs nothing.
    """

    quadratic = True

    def __init__(self, epsilon: float = 0.1) -> None:
        self.epsilon = number("epsilon", epsilon, 0, np.inf, "[)")

    @property
    def kink(self) -> float:  # type: ignore[override]
        return self.epsilon

    def __call__(self, t: Value, y: Value) -> Value:
        return ops.pos(ops.abs(y - t) - self.epsilon)

    def conjugate(self, z: Value, y: Value) -> Value:
        return ops.multiply(y, z) + self.epsilon * ops.abs(z)

    def domain(self, y: Value) -> tuple[Value, Value]:
        return -1.0, 1.0

    def derivatives(self, z: Array, y: Array) -> tuple[Value, Value]:
        return y, 0.0
