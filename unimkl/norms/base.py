"""The interface of a norm. Only the formula is required; the rest is derived from it."""

from typing import Any

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.norms import checks
from unimkl.norms.ball import Ball
from unimkl.ops import Value
from unimkl.parameters import Parametrised


class Norm(Parametrised):
    """An absolute norm on the block lengths v_m = ‖w_m‖, with its dual norm.

    A subclass writes `__call__` with `unimkl.ops`, so that it takes NumPy, SymPy and cvxpy values.
    Closed forms for `dual` and `update` each save a cone program in M variables per iteration.
    """

    @property
    def sparse(self) -> bool:
        """Whether optimal kernel weights can be exactly zero."""
        return True

    def check(self, M: int) -> None:
        """Raise ValueError unless this is a norm for M kernels."""
        self._cached(("check", M), lambda: self._check(M))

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
            from unimkl.ops.symbolic import Reduction, index_of, opaque

            return opaque("dual_norm", self.dual, Reduction)(u, index_of(u))
        return self._programs(len(u)).dual(np.abs(u, dtype=float))

    def update(self, theta: Array, u: Array) -> Array:
        """The block-coordinate step from weights theta > 0, where u_m = √(α'K_mα).

        Optimal weights are its fixed points, and the scale of u does not matter.
        """
        return self._programs(len(u)).update(theta, u)

    def ball(self, M: int) -> Ball | None:
        """The ℓp ball that the weights fill, if there is one. Newton and cutting planes need it."""
        return None

    def _programs(self, M: int) -> Any:
        from unimkl.norms.conic import Programs

        return self._cached(("programs", M), lambda: Programs(self, M))

    def _check(self, M: int) -> None:
        checks.absolute_norm(self, M)
