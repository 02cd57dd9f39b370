"""The statement of one multiple kernel learning problem."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arguments import flag, instance, positive
from unimkl.arrays import Array
from unimkl.banks import as_bank
from unimkl.losses import Hinge, Loss
from unimkl.norms import LpWeights, Norm
from unimkl.runtime import compiled


class Problem:
    """Minimise ½‖w‖² + Σ_i C_i l(f(x_i), y_i) over f = Σ_m ⟨w_m, φ_m⟩ + b.

    Args:
        kernels: An (M, n, n) array, a list of Gram matrices, or a kernel bank. They are used as
            given, never copied if float32 or float64, and must not change afterwards.
        y: Targets: -1 and +1 for a classification loss, `None` for the one-class loss. Shape
            (n, T) states T tasks that share the kernel weights.
        loss: `Hinge()` by default.
        norm: `LpWeights(2)` by default.
        C: The weight of the loss; C_i = C * sample_weight[i].
        sample_weight: Non-negative weights, of shape (n,) or that of `y`.
        fit_intercept: Whether f has the term b.

    Solvers read `targets`, `costs` (the C_i) and the bounds `lower` and `upper` on alpha, all of
    shape (T, n).
    """

    def __init__(
        self,
        kernels: Any,
        y: ArrayLike | None = None,
        *,
        loss: Loss | None = None,
        norm: Norm | None = None,
        C: float = 1.0,
        sample_weight: ArrayLike | None = None,
        fit_intercept: bool = True,
    ) -> None:
        self.loss: Loss = Hinge() if loss is None else instance("loss", loss, Loss, "Hinge()")
        self.norm: Norm = (
            LpWeights(2) if norm is None else instance("norm", norm, Norm, "LpWeights(2)")
        )
        if self.loss.total and not fit_intercept:
            raise ValueError(f"{self.loss} needs fit_intercept=True: its intercept is the offset.")
        self.C, self.fit_intercept = positive("C", C), flag("fit_intercept", fit_intercept)
        self.bank = as_bank(kernels)
        self.n, self.M = self.bank.n, self.bank.M
        self.norm.check(self.M)

        self.y = np.ones(self.n) if self.loss.targets == "none" else self._checked("y", y)
        self.sample_weight = self._weights(sample_weight)
        self.targets = self.by_task(self.y)
        weight = np.full(self.targets.shape, self.sample_weight.T).T
        self.costs = np.ascontiguousarray(self.loss.costs(self.C, weight).T)
        if self.loss.targets == "labels":
            self._check_labels()
        self.upper, self.lower = -self.costs * np.where(self.costs > 0, self.domain, 0.0)

    @cached_property
    def domain(self) -> Array:
        """The two ends of the conjugate's domain, for each task and example."""
        ends = np.empty((2, *self.targets.shape))
        ends[0], ends[1] = self.loss.domain(self.targets)
        return ends

    def primal(self) -> Any:
        """(P) as a SymPy object."""
        from unimkl.formulations.symbolic import primal

        return primal(self)

    def dual(self) -> Any:
        """(D) as a SymPy object."""
        from unimkl.formulations.symbolic import dual

        return dual(self)

    def derivation(self) -> Any:
        """The steps from (P) to (D), for this loss and norm."""
        from unimkl.formulations.derivation import derive

        return derive(self)

    def replace(self, **changes: Any) -> "Problem":
        """A problem that differs in the given arguments; the kernels are not validated again."""
        kept = ("y", "loss", "norm", "C", "sample_weight", "fit_intercept")
        arguments: dict[str, Any] = {name: getattr(self, name) for name in kept}
        return Problem(changes.pop("kernels", self.bank), **arguments | changes)

    def by_task(self, values: ArrayLike) -> Array:
        """A (T, n) copy of an array shaped like `y`."""
        return np.array(np.reshape(values, (self.n, -1)).T, dtype=float, order="C")

    def __repr__(self) -> str:
        return f"Problem(n={self.n}, M={self.M}, loss={self.loss}, norm={self.norm}, C={self.C:g})"

    def _checked(self, name: str, values: Any) -> Array:
        if np.asarray(values).dtype.kind in "USc":
            raise ValueError(
                f"{name} must hold real numbers: labels are -1 and +1 (MKLClassifier takes any)."
            )
        array = np.array(values, dtype=float)
        if array.ndim not in (1, 2) or len(array) != self.n or not array.size:
            raise ValueError(
                f"{name} has shape {array.shape}, but the kernels have {self.n} examples."
            )
        if not np.isfinite(array).all():
            raise ValueError(f"{name} has non-finite entries (NaN or infinity).")
        return array

    def _weights(self, values: ArrayLike | None) -> Array:
        weight = np.ones(self.n) if values is None else self._checked("sample_weight", values)
        if weight.ndim == 2 and weight.shape != self.y.shape:
            raise ValueError(f"sample_weight has shape {weight.shape}, but y has {self.y.shape}.")
        if weight.min() < 0 or not weight.any(axis=0).all():
            raise ValueError("sample_weight must be non-negative, and not all zero.")
        return weight

    def _check_labels(self) -> None:
        if (np.abs(self.y) != 1).any():
            raise ValueError(
                f"{self.loss} needs the labels -1 and +1, but y holds {np.unique(self.y)[:6]}. "
                "MKLClassifier takes any labels."
            )
        present = self.targets * (self.costs > 0)
        if (present.max(axis=1) - present.min(axis=1)).min() < 2:
            raise ValueError("y has only one class among the examples of positive weight.")


@compiled
def conjugate_variables(alpha: Array, costs: Array, low: Array, high: Array) -> Array:
    """z = -alpha / C_i, kept inside the conjugate's domain. The arrays are of one shape."""
    z = np.empty(alpha.shape)
    for i in np.ndindex(alpha.shape):
        z[i] = min(max(-alpha[i] / costs[i] if costs[i] > 0 else 0.0, low[i]), high[i])
    return z
