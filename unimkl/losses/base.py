"""The interface of a loss. Only the formula is required; the rest is derived from it."""

from collections.abc import Callable, Hashable
from typing import Literal

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.losses import checks, numeric
from unimkl.ops import Value
from unimkl.parameters import is_built_in, is_ours
from unimkl.snapshots import Formula


class Loss(Formula):
    """A loss l(t, y), convex in the prediction t, with its conjugate l*(z, y) = sup_t zt − l.

    A subclass writes `__call__` with `unimkl.ops`, so that it takes NumPy, SymPy and cvxpy values.
    The fast solvers also need `conjugate` in closed form, or `derivatives`.

    Attributes:
        targets: "labels" if y must be -1 or +1, "none" if there is no y, otherwise "real".
        total: The sum of alpha. (P) gains the term total·b.
        kink: The coefficient of |z| in l*.
        quadratic: Whether l* − kink·|z| is a polynomial of degree at most 2.
    """

    targets: Literal["labels", "real", "none"] = "real"
    total: float = 0.0
    kink: float = 0.0
    quadratic: bool = False

    _closed_forms = ("conjugate", "domain", "derivatives", "kink", "quadratic", "_given", "_check")

    def costs(self, C: float, weight: Array) -> Array:
        """C_i, the factor on each example's loss."""
        return C * weight

    def __call__(self, t: Value, y: Value) -> Value:
        """l(t, y), elementwise."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__(t, y)")

    def conjugate(self, z: Value, y: Value) -> Value:
        """l*(z, y), elementwise, for z inside the domain."""
        library = ops.library(z, y)
        if library == "cvxpy":
            from unimkl.losses.conic import conjugate

            return conjugate(self, z, y)
        if library == "sympy":
            from unimkl.ops.symbolic import opaque

            return opaque("l*", self.conjugate)(z, y)
        z, y = np.broadcast_arrays(np.asarray(z, dtype=float), np.asarray(y, dtype=float))
        return numeric.conjugate(self._given(y.ravel()), z.ravel()).reshape(z.shape)

    def domain(self, y: Value) -> tuple[Value, Value]:
        """The ends of the interval of z on which l* is finite: the slopes of l at ∓∞."""
        y = np.asarray(y, dtype=float)
        if not y.size:
            return y, y
        checked: list[float] = self._cached("checked targets", lambda _: [])
        if not checked or y.min() < min(checked) or y.max() > max(checked):
            self._check(sample := checks.spread(y))
            checked.extend(sample)
        low, high = numeric.slopes(self._given(y.ravel()), y.size)
        return low.reshape(y.shape), high.reshape(y.shape)

    def why_no_derivatives(self, y: Array) -> str | None:
        """What keeps `derivatives` from working for these targets, if anything does."""
        try:
            self.derivatives(np.zeros(len(y)), y)
        except NotImplementedError as reason:
            return str(reason)
        return None

    def verify(self, y: Array) -> None:
        """Raise ValueError if a user's closed forms, on which the certificate rests, are wrong."""
        if all(is_ours(getattr(type(self), name)) for name in ("conjugate", "domain")):
            return
        known: set[float] = self._cached("verified targets", lambda _: set())
        if not known or y.min() < min(known) or y.max() > max(known):
            checks.closed_forms(self, sample := checks.spread(y))
            known.update(sample)

    def derivatives(self, z: Array, y: Array) -> tuple[Value, Value]:
        """The first two derivatives of l* − kink·|z| in z, finite on the closed domain."""
        from unimkl.losses.derivatives import differentiate

        return self._cached("derivatives", differentiate)(z, y)

    @np.errstate(all="ignore")
    def _fingerprint(self, size: int) -> Hashable:
        return None if is_built_in(self) else np.asarray(self(*checks.GRID)).tobytes()

    def _given(self, y: Array) -> Callable[[Array], Array]:
        """l as a function of t alone, for a vector of targets."""
        return lambda t: self(t, y)

    def _check(self, y: Array) -> None:
        """Raise ValueError unless the formula is a loss for these targets."""
        checks.convex(self._given, y)
