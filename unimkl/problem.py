"""The statement of one multiple kernel learning problem."""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arguments import flag, instance, positive
from unimkl.arrays import Array, Data, Indices
from unimkl.banks import Bank, as_bank
from unimkl.banks.repair import repaired
from unimkl.fits import Separable, data_fit, observations
from unimkl.labels import aligned
from unimkl.losses import Hinge, JointLoss, Loss
from unimkl.norms import LpWeights, Regulariser
from unimkl.runtime import has_room

if TYPE_CHECKING:
    from unimkl.formulations.symbolic.derivation import Derivation
    from unimkl.formulations.symbolic.display import Statement

_ARGUMENTS = ("y", "loss", "norm", "C", "sample_weight", "fit_intercept", "covariates")
_MEMORY = 16e9  # bytes that the vectors of all tasks may take
SOLVER_VECTORS = 30  # of length n, that a solver keeps for each task beside its kernel products
_PRODUCT_COPIES = 3  # the last products, the next, and one in the making
_SMALL_JOB = 1e9  # bytes below which the system is not asked
# Noise of norm δ in a kernel moves a model by about δ times the loss's curvature, relatively. Up to
# this much it does less than the default tolerance allows.
_TOLERABLE_NOISE = 3e-3


class Problem:
    """Minimise ½‖w‖² + Σ_i C_i l(f(x_i), y_i) over f = Σ_m ⟨w_m, φ_m⟩ + b.

    Here φ_m is the feature map of kernel m, and `norm` says how the lengths ‖w_m‖ combine into ‖w‖.
    A problem cannot change: `replace` gives another.

    Args:
        kernels: An (M, n, n) array, a list of Gram matrices, or a kernel bank. They are never
            copied if float32 or float64, and must not change afterwards. Data frames are matched
            by their labels, to each other and to `y`. Rounded kernels are repaired if C needs it.
        y: The targets: -1 and +1 for a classification loss, and `None` for the one-class loss.
            Shape (n, T) states T tasks that share the kernel weights. Other losses say what they
            take.
        loss: The loss l, which is `Hinge()` by default.
        norm: A norm on w, or a set or a penalty on the kernel weights. It is `LpWeights(2)` by
            default.
        C: The weight of the loss, so that a larger C regularises less. C_i is C times
            `sample_weight[i]`. The one-class loss ignores it, and takes its costs from `nu`.
        sample_weight: Non-negative weights, one for each example. With several tasks and a loss of
            one prediction, they may instead have the shape (n, T).
        fit_intercept: Whether f has the term b.
        covariates: An (n, d) array Z. f gains the term Zβ, whose coefficients are not penalised.

    Attributes:
        n: The number of examples.
        M: The number of kernels.
        shape: The shape of alpha and of the predictions: (n,), or (n, T) for T tasks or classes.
        bank: The kernels, as the solvers read them.
        fit: The loss together with its targets and costs, as the solvers see it.
        costs: The C_i, of shape (T, n).

    Raises:
        ValueError: If an argument is invalid, or the problem plainly has no minimum.
    """

    def __init__(
        self,
        kernels: Data,
        y: ArrayLike | None = None,
        *,
        loss: Loss | JointLoss | None = None,
        norm: Regulariser | None = None,
        C: float = 1.0,
        sample_weight: ArrayLike | None = None,
        fit_intercept: bool = True,
        covariates: Data = None,
    ) -> None:
        if not isinstance(loss, JointLoss):
            loss = Hinge() if loss is None else loss
            instance("loss", loss, Loss, "Hinge() or CustomLoss(formula)")
        norm = LpWeights(2) if norm is None else norm
        instance("norm", norm, Regulariser, "LpWeights(2) or CustomNorm(formula)")  # type: ignore[type-abstract]
        if loss.total and not fit_intercept:
            raise ValueError(f"{loss} needs fit_intercept=True: its intercept is the offset.")
        self.C = positive("C", C)
        self.fit_intercept = flag("fit_intercept", fit_intercept)
        self._given = as_bank(kernels)
        self.n, self.M = self._given.n, self._given.M
        self.loss: Loss | JointLoss = loss.frozen()
        self.norm: Regulariser = norm.frozen(self.M)
        self.norm.check(self.M)
        self.norm.verify(self.M)

        given = aligned(self._given.labels, y=y, sample_weight=sample_weight, covariates=covariates)
        sample = observations(self.loss, self.n, *given)
        self.y, self.sample_weight, self.covariates, self.shape = sample
        check_tasks(sample.tasks, self.n, SOLVER_VECTORS + _PRODUCT_COPIES * self._given.height)
        self.fit = data_fit(self.loss, sample, self.C, self.fit_intercept)
        self.costs = self.fit.costs
        self.bank: Bank = self._without_noise(self._given)  # the last to be set

    @property
    def baseline(self) -> float:
        """The constant part of the objective, from which the relative gap measures its size."""
        return self.fit.baseline + self.norm.least(self.M)

    @property
    def targets(self) -> Array:
        """For a loss of one prediction, y with a row for each task."""
        return self._separable.targets

    @property
    def lower(self) -> Array:
        """For a loss of one prediction, the lower bounds on alpha, of shape (T, n)."""
        return self._separable.lower

    @property
    def upper(self) -> Array:
        """For a loss of one prediction, the upper bounds on alpha, of shape (T, n)."""
        return self._separable.upper

    @property
    def domain(self) -> Array:
        """For a loss of one prediction, the ends of its conjugate's domain, of shape (2, T, n)."""
        return self._separable.domain

    def primal(self) -> "Statement":
        """State the primal problem (P) in symbols, for this loss and norm.

        Returns:
            A SymPy object that prints as text, and as LaTeX in a notebook. Its parts are
            `objective`, `variables` and `constraints`.
        """
        from unimkl.formulations.symbolic import primal

        return primal(self.current())

    def dual(self) -> "Statement":
        """State the dual problem (D) in symbols, for this loss and norm.

        Returns:
            A SymPy object that prints as text, and as LaTeX in a notebook. Its parts are
            `objective`, `variables` and `constraints`.
        """
        from unimkl.formulations.symbolic import dual

        return dual(self.current())

    def derivation(self) -> "Derivation":
        """Derive the dual problem from the primal one, for this loss and norm.

        Returns:
            A SymPy object that prints as text, and as LaTeX in a notebook. Each of its `steps` has
            a `title` and its `relations`.
        """
        from unimkl.formulations.symbolic.derivation import derive

        return derive(self.current())

    def replace(self, **changes: Any) -> "Problem":
        """State a problem that differs from this one in some arguments.

        Args:
            **changes: New values for any of the arguments of `Problem`.

        Returns:
            The new problem. Unless `kernels` is among the changes, it shares this one's kernels,
            which are not validated again.
        """
        return Problem(**self.__getstate__() | changes)

    def restricted(self, kept: Indices) -> "Problem":
        """State the problem on some of the kernels, for a sparse norm whose `selects` is true.

        Args:
            kept: The indices of the kernels to keep.

        Returns:
            A problem with the same data and loss, and with the norm restricted to those kernels.
        """
        fewer = object.__new__(Problem)
        bank = self.bank.restricted(kept)
        norm = self.norm.restricted(kept).frozen(bank.M)
        vars(fewer).update(vars(self), bank=bank, _given=bank, M=bank.M, norm=norm)
        return fewer

    def current(self) -> "Problem":
        """Bring the problem up to date with its loss and its norm.

        A formula of your own may read a variable whose value changes later. `solve` and `certify`
        call this method, so that they use the present value.

        Returns:
            This problem if nothing has changed, and otherwise the same problem stated afresh.
        """
        unchanged = self.loss.frozen() is self.loss and self.norm.frozen(self.M) is self.norm
        return self if unchanged and not self.fit.is_stale() else self.replace()

    def by_task(self, values: ArrayLike) -> Array:
        """Lay out an array as the solvers do, with a row for each task.

        Args:
            values: An array shaped like alpha: (n,) or (n, T).

        Returns:
            A float64 copy of shape (T, n).
        """
        return np.array(np.reshape(values, (self.n, -1)).T, dtype=float, order="C")

    def __repr__(self) -> str:
        return f"Problem(n={self.n}, M={self.M}, loss={self.loss}, norm={self.norm}, C={self.C:g})"

    def __setattr__(self, name: str, value: object) -> None:
        if "bank" in vars(self):
            raise _unchangeable(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> NoReturn:
        raise _unchangeable(name)

    def __getstate__(self) -> dict[str, Any]:
        return {"kernels": self._given} | {name: getattr(self, name) for name in _ARGUMENTS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        kernels = state["kernels"] if "kernels" in state else state["bank"]
        arguments = {name: state[name] for name in _ARGUMENTS if name in state}
        Problem.__init__(self, kernels, **arguments)

    def _without_noise(self, bank: Bank) -> Bank:
        """The bank, repaired where the rounding of its kernels would show in the model."""
        if not bank.evidence.rounding.any():
            return bank
        curvature = self.fit.stiffness
        # The kernels' noises add up like independent errors, under the weights of an even start.
        weight = max(self.M**0.5 * self.norm.even_weight(self.M), 1.0)
        noisy = bank.evidence.rounding * (weight * curvature) > _TOLERABLE_NOISE
        return repaired(bank, np.flatnonzero(noisy))

    @property
    def _separable(self) -> Separable:
        if not isinstance(self.fit, Separable):
            raise AttributeError(f"{self.loss} couples its predictions, so alpha has no such box.")
        return self.fit


def _unchangeable(name: str) -> AttributeError:
    return AttributeError(f"A Problem cannot change. Use problem.replace({name}=...).")


def check_tasks(tasks: int, n: int, vectors: int) -> None:
    """Refuse more tasks than memory can hold. Each needs so many `vectors` of length n."""
    size = 8 * tasks * n * vectors
    if tasks > 1 and size > _SMALL_JOB and not has_room(size, _MEMORY):
        raise ValueError(
            f"{tasks:,} classes or targets on {n:,} examples are too many: they would need about "
            f"{size / 1e9:,.1f} GB of memory. Use fewer, or MKLRegressor if y holds measurements."
        )
