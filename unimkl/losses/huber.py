"""Huber's robust regression loss."""

from unimkl import ops
from unimkl.arguments import positive
from unimkl.arrays import Array
from unimkl.losses.base import Loss
from unimkl.ops import Value


class Huber(Loss):
    """With r = y − t: l = r²/2 up to |r| = δ, then δ|r| − δ²/2. l* = yz + z²/2 on |z| ≤ δ.

    Args:
        delta: The size δ > 0 beyond which an error costs only linearly, as an outlier should.
    """

    quadratic = True

    def __init__(self, delta: float = 1.0) -> None:
        self.delta = positive("delta", delta)

    def __call__(self, t: Value, y: Value) -> Value:
        return ops.huber(y - t, self.delta)

    def conjugate(self, z: Value, y: Value) -> Value:
        return ops.multiply(y, z) + ops.square(z) / 2

    def domain(self, y: Value) -> tuple[Value, Value]:
        return -self.delta, self.delta

    def derivatives(self, z: Array, y: Array) -> tuple[Value, Value]:
        return y + z, 1.0
