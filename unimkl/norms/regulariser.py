"""The interface of a regulariser: the term Ω(v) of (P), where v_m = ‖w_m‖."""

from abc import ABC, abstractmethod

from unimkl.arrays import Array
from unimkl.norms.ball import Ball
from unimkl.snapshots import Formula


class Regulariser(Formula, ABC):
    """A convex Ω that never falls when a length grows. Its arguments are vectors ≥ 0."""

    @property
    def sparse(self) -> bool:
        """Whether optimal kernel weights can be exactly zero."""
        return True

    @abstractmethod
    def check(self, M: int) -> None:
        """Raise ValueError unless this is a regulariser for M kernels."""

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

    def ball(self, M: int) -> Ball | None:
        """The ℓp ball that the weights fill, if there is one. Newton and cutting planes need it."""
        return None

    def has_weight_set(self, M: int) -> bool:
        """Whether Ω(v) is known to be the minimum of ½ Σ v²/θ over some set of weights θ."""
        return self.ball(M) is not None
