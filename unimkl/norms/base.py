"""The interface of a norm. Only the formula is required; the rest is derived from it."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.norms import checks
from unimkl.norms.regulariser import ConicTerm, Regulariser
from unimkl.ops import Value
from unimkl.parameters import is_built_in, is_ours

if TYPE_CHECKING:
    from unimkl.norms.conic import Programs


class Norm(Regulariser):
    """An absolute norm on the block lengths v_m = ‖w_m‖, with its dual norm: Ω(v) = ½‖v‖².

    A subclass writes `__call__` with `unimkl.ops`, so that it takes NumPy, SymPy and cvxpy values.
    Closed forms for `dual` and `update` each save a cone program in M variables per iteration.
    """

    _closed_forms = (
        *("dual", "update", "ball", "restricted", "has_weight_set", "sparse"),
        *("check", "_check"),
    )

    def check(self, M: int) -> None:
        """Raise ValueError unless this is a norm for M kernels."""
        self._cached(("check", M), lambda norm: norm._check(M), M)

    def verify(self, M: int) -> None:
        """Raise ValueError if a user's `dual`, on which the certificate rests, is wrong."""
        if not is_ours(type(self).dual):
            self._cached(("verify", M), lambda norm: norm._verify(M), M)

    def _verify(self, M: int) -> None:
        import cvxpy as cp

        checks.hoelder(self, self.dual, M)
        if self(cp.Variable(M, nonneg=True)).is_convex():  # else no cone program can state it
            checks.dual_pair(self._programs(M).dual, self.dual, M)

    def __call__(self, v: Value) -> Value:
        """‖v‖, for v ≥ 0."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__(v)")

    def dual(self, u: Value) -> Value:
        """‖u‖_* = max {u'v : ‖v‖ ≤ 1}, for u ≥ 0."""
        library = ops.library(u)
        if library == "cvxpy":
            from unimkl.norms.conic import support

            return support(self, u)
        if library == "sympy":
            from unimkl.ops.dual_norms import symbolic_dual

            return symbolic_dual(self(u), u, "dual_norm", self.dual)
        return self._programs(len(u)).dual(np.abs(u, dtype=float))

    def omega(self, v: Array) -> float:
        return float(self(v)) ** 2 / 2

    def omega_star(self, u: Array) -> float:
        return float(self.dual(u)) ** 2 / 2

    def update(self, theta: Array, u: Array) -> Array:
        """The block-coordinate step. For a norm, the scale of u does not matter."""
        return self._programs(len(u)).update(theta, u)

    def lone_weights(self, M: int) -> Array:
        return np.array([self(np.eye(1, M, m)[0]) ** -2 for m in range(M)])

    def even_weight(self, M: int) -> float:
        return M / self(np.ones(M)) ** 2

    def conic_omega(self, v: Value, gain: float, unit: float) -> ConicTerm:
        return _half_square(self(v), gain, unit)

    def conic_omega_star(self, u: Value, gain: float, unit: float) -> ConicTerm:
        return _half_square(self.dual(u), gain, unit)

    def symbolic_omega(self, v: Value) -> Value:
        return self(v) ** 2 / 2

    def symbolic_omega_star(self, u: Value) -> Value:
        return self.dual(u) ** 2 / 2

    def _programs(self, M: int) -> "Programs":
        from unimkl.norms.conic import Programs

        return self._cached(("programs", M), lambda norm: Programs(norm, M), M)

    @np.errstate(all="ignore")
    def _fingerprint(self, size: int) -> Hashable:
        if is_built_in(self):
            return None
        # The axes show the weight of each kernel, and the powers each rank among the lengths.
        axes = (np.eye(1, size, m)[0] for m in range(size))
        ramps = (np.linspace(0.5, 1, size) ** power for power in (-9, -1, 0, 1, 9))
        return tuple(repr(self(v)) for v in (*axes, *ramps))

    def _check(self, M: int) -> None:
        checks.absolute_norm(self, M)


def _half_square(norm: Value, gain: float, unit: float) -> ConicTerm:
    """½(gain·norm)², through a bound, since cvxpy may not know the sign of a norm."""
    import cvxpy as cp

    bound = cp.Variable(name="norm")
    return ConicTerm(gain**2 * unit / 2 * cp.quad_over_lin(bound, unit), [norm <= bound])
