"""The pinball loss of quantile regression."""

from unimkl import ops
from unimkl.arguments import number
from unimkl.arrays import Array
from unimkl.losses.base import Loss
from unimkl.ops import Value


class Quantile(Loss):
    """With r = y − t: l = max(τr, (τ − 1)r), and l* = yz on −τ ≤ z ≤ 1 − τ.

    Args:
        tau: The quantile τ to predict, between 0 and 1. The median is 0.5.
    """

    quadratic = True

    def __init__(self, tau: float = 0.5) -> None:
        self.tau = number("tau", tau, 0, 1, "()")

    def __call__(self, t: Value, y: Value) -> Value:
        return ops.maximum(self.tau * (y - t), (self.tau - 1) * (y - t))

    def conjugate(self, z: Value, y: Value) -> Value:
        return ops.multiply(y, z)

    def domain(self, y: Value) -> tuple[Value, Value]:
        return -self.tau, 1 - self.tau

    def derivatives(self, z: Array, y: Array) -> tuple[Value, Value]:
        return y, 0.0
