"""The interface of a regulariser: the term Ω(v) of (P), where v_m = ‖w_m‖."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from unimkl.arrays import Array, Indices
from unimkl.norms.ball import Ball
from unimkl.ops import Value
from unimkl.snapshots import Formula

if TYPE_CHECKING:
    from unimkl.norms.region import Region

FAINT = 1e-8  # the least share of the objective at which a cone program resolves a weight


class ConicTerm(NamedTuple):
    """A term of a cone program: the least `value` that its own variables can reach."""

    value: Value
    constraints: list[Value]


class Regulariser(Formula, ABC):
    """A convex Ω that never falls when a length grows. Its arguments are vectors ≥ 0."""

    @property
    def sparse(self) -> bool:
        """Whether optimal kernel weights can be exactly zero."""
        return True

    @abstractmethod
    def check(self, M: int) -> None:
        """Raise ValueError unless this is a regulariser for M kernels."""

    def verify(self, M: int) -> None:
        """Raise ValueError if a user's closed form, on which the certificate rests, is wrong."""

    @abstractmethod
    def omega(self, v: Array) -> float:
        """Ω(v)."""

    @abstractmethod
    def omega_star(self, u: Array) -> float:
        """Ω*(u) = max u'v − Ω(v)."""

    @abstractmethod
    def update(self, theta: Array, u: Array) -> Array:
        """The block-coordinate step from weights theta > 0, where u_m = √(α'K_mα).

        It gives the best weights for the lengths v = theta·u. Optimal weights are its fixed points.
        """

    def least(self, M: int) -> float:
        """Ω(0), from which the gap measures the objective."""
        return 0.0

    def least_error(self, M: int) -> float:
        """How far `least` may lie below Ω(0). The gap's divisor must not count it."""
        return 0.0

    def slack(self, theta: Array, u: Array) -> float:
        """Ω(θu) + Ω*(u) − θ'u², which is 0 if the weights suit u."""
        return self.omega(theta * u) + self.omega_star(u) - float(theta @ u**2)

    def admitted(self, theta: Array, u: Array) -> Array:
        """Weights that it allows, with nearly the lengths theta·u."""
        return theta

    @abstractmethod
    def lone_weights(self, M: int) -> Array:
        """A typical weight for each kernel. For a norm, the one that it would get on its own."""

    @abstractmethod
    def even_weight(self, M: int) -> float:
        """The size of the weights if all kernels are alike."""

    @abstractmethod
    def conic_omega(self, v: Value, gain: float, unit: float) -> ConicTerm:
        """Ω(gain·v) for a cvxpy vector v. Like v, its own variables are about the size `unit`."""

    @abstractmethod
    def conic_omega_star(self, u: Value, gain: float, unit: float) -> ConicTerm:
        """Ω*(gain·u), likewise."""

    def symbolic_omega(self, v: Value) -> Value:
        """Ω(v) for a SymPy vector v."""
        from unimkl.ops.symbolic import Reduction, index_of, opaque

        return opaque("Omega", self.omega, Reduction)(v, index_of(v))

    def symbolic_omega_star(self, u: Value) -> Value:
        """Ω*(u), likewise."""
        from unimkl.ops.symbolic import Reduction, index_of, opaque

        return opaque("Omega*", self.omega_star, Reduction)(u, index_of(u))

    def region(self, M: int) -> "Region | None":
        """Its programs in θ, if it is stated on θ. Newton and cutting planes can use them."""
        return None

    def ball(self, M: int) -> Ball | None:
        """The ℓp ball that the weights fill, if there is one. Newton and cutting planes use it."""
        return None

    def restricted(self, kept: Indices) -> "Regulariser":
        """Ω on these kernels, while the others' lengths are 0. It is needed if `selects`."""
        raise NotImplementedError

    def selects(self, M: int) -> bool:
        """Whether its weights lie on a simplex, so that a working set of kernels can hold them."""
        ball = self.ball(M)
        return (
            ball is not None and ball.p == 1 and type(self).restricted is not Regulariser.restricted
        )

    def has_weight_set(self, M: int) -> bool:
        """Whether Ω(v) is known to be the minimum of ½ Σ v²/θ over some set of weights θ."""
        return self.ball(M) is not None
