"""The loss of the one-class support vector machine."""

from unimkl import ops
from unimkl.arguments import number
from unimkl.arrays import Array
from unimkl.losses.base import Loss
from unimkl.ops import Value


class OneClass(Loss):
    """l = max(0, −t), and l* = 0 on −1 ≤ z ≤ 0.

    This is the ν form: the costs sum to 1/ν whatever C is, (P) gains the term +b, and so Σα = 1.

    Args:
        nu: The largest share ν of the training weight that may lie outside the learnt region.
    """

    targets = "none"
    total = 1.0
    quadratic = True

    def __init__(self, nu: float = 0.5) -> None:
        self.nu = number("nu", nu, 0, 1, "(]")

    def costs(self, C: float, weight: Array) -> Array:
        return weight / (self.nu * weight.sum(0))

    def __call__(self, t: Value, y: Value = None) -> Value:
        return ops.pos(-t)

    def conjugate(self, z: Value, y: Value = None) -> Value:
        return 0 * z

    def domain(self, y: Value = None) -> tuple[Value, Value]:
        return -1.0, 0.0

    def derivatives(self, z: Array, y: Array) -> tuple[Value, Value]:
        return 0.0, 0.0
