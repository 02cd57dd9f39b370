"""The interface of a loss. Only the formula is required; the rest is derived from it."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from unimkl import ops
from unimkl.arrays import Array
from unimkl.losses import checks, numeric
from unimkl.losses.curve import Curve, segments
from unimkl.losses.roots import FAR
from unimkl.ops import Value
from unimkl.parameters import is_built_in, is_ours
from unimkl.snapshots import Formula

if TYPE_CHECKING:
    import cvxpy as cp

_CURVES = 8  # sets of targets that are remembered: enough for a solve, or a few folds


class Loss(Formula):
    """A loss l(t, y), convex in the prediction t, with its conjugate l*(z, y) = sup_t zt − l.

    A subclass writes `__call__` with `unimkl.ops`, so that it takes NumPy, SymPy and cvxpy values.
    Closed forms for `conjugate`, `domain` and `derivatives` save some time.

    Attributes:
        targets: "labels" if y must be -1 or +1, "none" if there is no y, otherwise "real".
        y_columns: How many numbers one target consists of, if it is not just one.
        total: The sum of alpha. (P) gains the term total·b.
        kink: The coefficient of |z| in l*.
        quadratic: Whether l* − kink·|z| is a polynomial of degree at most 2.
    """

    targets: Literal["labels", "real", "none"] = "real"
    y_columns: int | None = None
    total: float = 0.0
    kink: float = 0.0
    quadratic: bool = False

    _closed_forms = (
        *("conjugate", "domain", "derivatives", "slopes", "kink", "quadratic"),
        *("_given", "_check", "in_cvxpy"),
    )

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

            return conjugate(self, z, self._flat(np.zeros(z.shape), y)[2])
        if library == "sympy":
            from unimkl.ops.symbolic import opaque_in_targets

            return opaque_in_targets("l*", self.conjugate, z, y)
        shape, z, y = self._flat(z, y)
        if self.why_no_derivatives(y):
            return numeric.conjugate(self._given(y), z).reshape(shape)
        return self.curve(y).conjugate(z).reshape(shape)

    def domain(self, y: Value) -> tuple[Value, Value]:
        """The ends of the interval of z on which l* is finite: the loss's least and greatest
        slope."""
        shape, _, y = self._flat(0.0, y)
        if not y.size:
            return np.empty(shape), np.empty(shape)
        self._once("checked", self._check, y)
        try:
            low, high = self.curve(y).z[[0, -1]]
        except NotImplementedError:
            low, high = numeric.slopes(self._given(y), len(y))
        return low.reshape(shape), high.reshape(shape)

    def derivatives(self, z: Array, y: Array) -> tuple[Value, Value]:
        """The first two derivatives of l* − kink·|z| in z, finite on the closed domain."""
        shape, z, y = self._flat(z, y)
        curve = self.curve(y)
        witness = curve.witness(z, segments(curve.z, z)[0])
        first = witness.t - np.where(z < 0, -self.kink, self.kink)
        return first.reshape(shape), 1 / np.maximum(witness.second, 1 / FAR).reshape(shape)

    def slopes(self, t: Array, y: Array) -> tuple[Array, Array]:
        """The first two derivatives of a smooth l in t. They let linear kernels be solved for w."""
        raise NotImplementedError

    def curve(self, y: Array) -> Curve:
        """The graph of the loss's slopes for a vector of targets, traced from its formula.

        Raises NotImplementedError if the formula cannot be differentiated.
        """
        from unimkl.losses.tracing import trace

        def traced(loss: Loss) -> Callable[[bytes], Curve]:
            @lru_cache(_CURVES)
            def for_targets(data: bytes) -> Curve:
                targets = np.frombuffer(data).reshape(-1, *loss.target_shape)
                return trace(*loss.in_cvxpy(targets), targets)

            return for_targets

        return self._cached("curves", traced)(np.asarray(y, dtype=float).tobytes())

    def why_no_derivatives(self, y: Array) -> str | None:
        """Why `curve` fails for these targets, if it does."""
        try:
            self.curve(y)
        except NotImplementedError as reason:
            return str(reason)
        return None

    def is_disciplined(self, y: Array) -> bool:
        """Whether cvxpy can prove the formula convex, as its programs need."""
        try:
            return bool(self.in_cvxpy(checks.spread(y))[0].is_convex())
        except NotImplementedError:
            return False

    def verify(self, y: Array) -> None:
        """Raise ValueError if a user's closed forms, on which the certificate rests, are wrong."""
        if not all(is_ours(getattr(type(self), name)) for name in ("conjugate", "domain")):
            self._once("verified", partial(checks.closed_forms, self), self._flat(0.0, y)[2])

    @property
    def states_derivatives(self) -> bool:
        """Whether `derivatives` is a closed form."""
        return type(self).derivatives is not Loss.derivatives

    @property
    def states_slopes(self) -> bool:
        return type(self).slopes is not Loss.slopes

    @property
    def target_shape(self) -> tuple[int, ...]:
        """That of one example's target."""
        return () if self.y_columns is None else (self.y_columns,)

    def _flat(self, x: Value, y: Value) -> tuple[tuple[int, ...], Array, Array]:
        """The shape that predictions and targets broadcast to, and both as lists of examples."""
        x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
        own = self.target_shape
        shape = np.broadcast_shapes(x.shape, y.shape[: y.ndim - len(own)])
        targets = np.broadcast_to(y, (*shape, *own)).reshape(-1, *own)
        return shape, np.broadcast_to(x, shape).flatten(), targets

    def _once(self, name: str, check: Callable[[Array], None], y: Array) -> None:
        """Check some of the targets, unless they lie among those that have passed."""
        passed: list[Array] = self._cached(name, lambda _: [])
        if not passed or (y < np.min(passed, axis=0)).any() or (y > np.max(passed, axis=0)).any():
            check(sample := checks.spread(y))
            passed.extend(sample)

    def in_cvxpy(self, y: Array) -> "tuple[cp.Expression, cp.Variable]":
        """The formula at a new cvxpy vector, and that vector."""
        import cvxpy as cp

        t = cp.Variable(len(y))
        try:
            return self(t, y.copy()), t
        except Exception as error:
            raise NotImplementedError(f"it does not take a cvxpy vector ({error})") from error

    @np.errstate(all="ignore")
    def _fingerprint(self, size: int) -> Hashable:
        if is_built_in(self):
            return None
        t, y = checks.GRID
        if self.y_columns is not None:
            y = np.outer(y, np.arange(1, self.y_columns + 1))
        return np.asarray(self(t, y)).tobytes()

    def _given(self, y: Array) -> Callable[[Array], Array]:
        """l as a function of t alone, for a vector of targets."""
        return lambda t: self(t, y)

    def _check(self, y: Array) -> None:
        """Raise ValueError unless the formula is a loss for these targets."""
        checks.convex(self._given, y)
