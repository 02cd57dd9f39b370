"""What the estimators share: data becomes a `Problem`, and its `Solution` becomes predictions."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from unimkl.arguments import flag, number, positive, row_weights
from unimkl.arrays import Array
from unimkl.banks import Bank
from unimkl.banks.normalisation import check_normalisation
from unimkl.estimators.expansion import Expansion, coefficients
from unimkl.estimators.inputs import ReadsRows
from unimkl.estimators.targets import Targets
from unimkl.estimators.workers import spread
from unimkl.kernels import Kernel
from unimkl.losses import Loss
from unimkl.norms import LpWeights, Norm
from unimkl.problem import Problem
from unimkl.solution import Solution
from unimkl.solvers import solve
from unimkl.solvers.choice import choose


@dataclass(repr=False, eq=False)
class BaseMKL(ReadsRows, BaseEstimator):
    """The parameters, attributes and methods of every estimator.

    Args:
        kernels: A list of kernels; "precomputed", when X is a list of matrices, an (M, rows,
            training columns) array or a `KernelStack`; or None for seven Gaussians on the
            standardised columns.
        norm: Any norm of `unimkl.norms`, in place of `LpWeights(p)`.
        normalize: "multiplicative", "trace", "spherical" or None.
        method: As in `solve`, and so are `tol`, `interleaved`, `backend`, `max_iter`,
            `time_limit` and `verbose`.
        cache_size: The megabytes that kernel values may take.
        n_jobs: joblib workers for folds, and for tasks with their own kernel weights.

    Attributes:
        kernel_weights_: theta, on the normalised kernels: (M,), or (tasks, M) if not `joint`.
        kernel_scales_: The factors that normalisation put on the kernels.
        kernel_names_: A name for each kernel.
        support_, dual_coef_, intercept_: As in `SVC`, with a row for each task.
        duality_gap_: The certified relative gap; the largest, if there are several.
        solution_: The `Solution` of `problem(X, y)`, or a list of them if not `joint`.
        n_iter_: The number of weight steps.
    """

    kernels: Sequence[Kernel] | str | None = None
    _: KW_ONLY
    norm: Norm | None = None
    normalize: str | None = "multiplicative"
    method: str = "auto"
    tol: float = 1e-4
    interleaved: bool = True
    backend: str = "clarabel"
    max_iter: int | None = None
    time_limit: float | None = None
    cache_size: float = 2000
    n_jobs: int | None = None
    verbose: bool = False

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...  # the parameters that subclasses add

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the kernel weights and the model. A weight counts as that many copies of a row."""
        X, bank, statements = self._pose(X, y, sample_weight)
        solutions = spread(_solve, (bank, self._options()), statements, self.n_jobs)
        if len(solutions) > 1 and (short := [s.gap for s in solutions if s.status != "optimal"]):
            warnings.warn(  # a warning in another process would go unseen
                f"{len(short)} of {len(solutions)} tasks stopped at a duality gap of up to "
                f"{max(short):.2g}. Raise tol, max_iter or time_limit.",
                ConvergenceWarning,
                stacklevel=2,
            )
        self._settle(bank, statements[0], solutions[0])
        self._adopt(solutions)
        self._expansion = Expansion(self._source, X, bank.scale, solutions)
        return self

    @property
    def kernel_names_(self) -> list[str]:
        return list(self._names)  # formatted on demand: thousands would cost as much as a fit

    def problem(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Problem | list[Problem]:
        """The `Problem` that `fit` solves, or a list if not `joint`. The estimator is unchanged."""
        _, bank, statements = copy.copy(self)._pose(X, y, sample_weight)
        return _one_or_all([Problem(bank, **statement) for statement in statements])

    def bank(self, X: Any) -> Bank:
        """The kernels on the training rows X, with the widths and scales that `fit` found."""
        X = self._new_rows(X)
        spherical = self.normalize if self.normalize == "spherical" else None
        return self._source.bank(X, spherical, None, self.cache_size).rescaled(self.kernel_scales_)

    def contributions(self, X: Any) -> Array:
        """Each kernel's part of the decision values: (rows, M), or (rows, M, tasks).

        Their sum over axis 1, plus `intercept_`, is the decision function.
        """
        X = self._new_rows(X)
        terms = self._expansion.terms(X).transpose(2, 0, 1) * self._unit
        return terms[:, :, 0] if self._single else terms

    def learnt_kernel(self, X: Any, Z: Any = None) -> Any:
        """The matrix of Σ_m theta_m k_m(X[i], Z[j]), or one for each task if not `joint`.

        With precomputed kernels there is no Z: the columns are the training examples. Two vectors
        give a number, as `KernelRidge` and `KernelPCA` expect of a callable.
        """
        if all(isinstance(v, np.ndarray) and v.ndim == 1 and v.dtype.kind == "f" for v in (X, Z)):
            return self.learnt_kernel(X[None], Z[None])[..., 0, 0][()]
        if Z is not None and self._precomputed:
            raise ValueError("With precomputed kernels, learnt_kernel takes one stack and no Z.")
        rows = [self._new_rows(X)] if Z is None else [self._new_rows(X), self._new_rows(Z)]
        weights = np.atleast_2d(self.kernel_weights_ * self.kernel_scales_)
        return np.asarray(
            _one_or_all([self._source.learnt(w, rows[0], np.arange(1))(*rows) for w in weights])
        )

    def _targets(self, y: Any, weight: Array) -> Targets:
        """What the solver is to fit. May record, as fitted attributes, how to undo the coding."""
        raise NotImplementedError

    def _loss(self) -> Loss:
        raise NotImplementedError

    def _settle(self, bank: Bank, statement: dict[str, Any], solution: Solution) -> None:
        """A chance to move `_origin`, once the first task is solved."""

    def _tasks(self, targets: Targets) -> list[dict[str, Any]]:
        """Arguments of `Problem`, for each set of kernel weights."""
        shared = {"C": positive("C", self.C), "fit_intercept": self.fit_intercept}
        weight = targets.weight if targets.task_weights is None else targets.task_weights
        if flag("joint", self.joint) or targets.y.ndim == 1 or targets.y.shape[1] == 1:
            return [shared | {"y": targets.y, "sample_weight": weight}]
        columns = zip(targets.y.T, np.broadcast_to(weight.T, targets.y.T.shape), strict=True)
        return [shared | {"y": y, "sample_weight": w} for y, w in columns]

    def _pose(
        self, X: Any, y: Any, sample_weight: ArrayLike | None
    ) -> tuple[Any, Bank, list[dict[str, Any]]]:
        """Checked X, its normalised bank, and the other arguments of each `Problem` to solve."""
        self.__dict__.pop("_expansion", None)
        check_normalisation(self.normalize, ("multiplicative", "spherical", "trace"))
        number("cache_size", self.cache_size, 0, np.inf, "(]")
        loss, norm = self._loss(), LpWeights(self.p) if self.norm is None else self.norm
        X = self._rows(X, reset=True)
        targets = self._targets(y, row_weights(sample_weight, X.shape[0]))
        self._single, self._unit, self._origin = targets.y.ndim == 1, targets.unit, targets.origin
        self._source = self._choose_source(X, targets.weight)
        statements = [{"loss": loss, "norm": norm} | task for task in self._tasks(targets)]
        self._refuse_early(statements[0], X.shape[0])
        bank = self._source.bank(X, self.normalize, targets.weight, self.cache_size)
        self._names, self.kernel_scales_ = bank.names, bank.scale
        return X, bank, statements

    def _refuse_early(self, statement: dict[str, Any], n: int) -> None:
        """What `solve` would refuse for its norm, method or size is not worth computing kernels."""
        if isinstance(norm := statement["norm"], Norm) and self._source.M:
            norm.check(self._source.M)
            y = np.reshape(statement.get("y", np.ones(n)), (n, -1)).T
            choose(self.method, self.backend, statement["loss"], norm, self._source.M, y)

    def _options(self) -> dict[str, Any]:
        names = "method", "tol", "interleaved", "backend", "max_iter", "time_limit", "verbose"
        return {name: getattr(self, name) for name in names}

    def _adopt(self, solutions: list[Solution]) -> None:
        self.support_, coef, intercept = coefficients(solutions)
        self.solution_ = _one_or_all(solutions)
        self.kernel_weights_ = np.array(_one_or_all([solution.theta for solution in solutions]))
        self.dual_coef_ = (coef.T * self._unit).T
        self.intercept_ = intercept * self._unit + self._origin
        self.duality_gap_ = max(solution.gap for solution in solutions)
        self.n_iter_ = max(len(solution.history) for solution in solutions)

    def _outputs(self, X: Any) -> Array:
        """The decision values: (rows,), or (rows, tasks)."""
        X = self._new_rows(X)
        return self._restored(self._expansion(X))

    def _restored(self, by_task: Array) -> Array:
        outputs = by_task.T * self._unit + self._origin
        return outputs[:, 0] if self._single else outputs

    def __sklearn_is_fitted__(self) -> bool:
        return "_expansion" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def chosen_loss(loss: Any, names: Mapping[str, type[Loss]], targets: tuple[str, ...]) -> Loss:
    """A loss from an object or a name. None is the first name."""
    if loss is None or (isinstance(loss, str) and loss in names):
        return names[loss or next(iter(names))]()
    if isinstance(loss, Loss) and loss.targets in targets:
        return loss
    raise ValueError(
        f"loss must be one of {tuple(names)} or a loss object for such targets, not {loss!r}."
    )


def _solve(shared: tuple[Bank, dict[str, Any]], statement: dict[str, Any]) -> Solution:
    bank, options = shared
    return solve(Problem(bank, **statement), **options)


def _one_or_all(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items
