"""What the estimators share: data becomes a `Problem`, and its `Solution` becomes predictions."""

import copy
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from unimkl.arguments import flag, number, positive, row_weights
from unimkl.arrays import Array, Data
from unimkl.banks import Bank
from unimkl.banks.normalisation import check_normalisation
from unimkl.banks.planning import KernelNames
from unimkl.estimators.expansion import Expansion, coefficients
from unimkl.estimators.inputs import ReadsRows
from unimkl.estimators.precomputed import Precomputed
from unimkl.estimators.stack import KernelStack
from unimkl.estimators.targets import Targets
from unimkl.estimators.workers import spread
from unimkl.kernels import Kernel
from unimkl.labels import aligned
from unimkl.losses import Loss
from unimkl.norms import LpWeights, Norm
from unimkl.problem import SOLVER_VECTORS, Problem, check_tasks
from unimkl.runtime import Deadline, check_time, deadline, seconds_left, until
from unimkl.solution import Solution
from unimkl.solvers.choice import choose
from unimkl.solvers.methods import Options, run, warn_if_short

_SOLUTION_VECTORS = 8  # of length n, for one task: its targets, alpha, and their copies


@dataclass(repr=False, eq=False)
class BaseMKL(ReadsRows, BaseEstimator):
    """The parameters, attributes and methods of every estimator.

    Args:
        kernels: A list of kernels; "precomputed", when X is a list of matrices, an (M, rows,
            training columns) array or a `KernelStack`; or None for seven Gaussians on the
            standardised columns.
        norm: Any norm of `unimkl.norms`, in place of `LpWeights(p)`.
        normalize: "multiplicative", "trace", "spherical" or None.
        method: As in `solve`, and so are `tol`, `interleaved`, `backend`, `max_iter` and
            `verbose`.
        time_limit: Seconds for the whole of `fit`. With no model by then, it raises `TimeoutError`.
        cache_size: The megabytes that kernel values may take.
        n_jobs: joblib workers for folds, and for tasks with their own kernel weights.

    Attributes:
        kernel_weights_: theta, on the normalised kernels: (M,), or (tasks, M) if not `joint`.
        kernel_scales_: The factors that normalisation put on the kernels.
        kernels_: The kernels, with the widths and origins that they took from the training rows.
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
        with self._time_limit():
            return self._fit(X, y, sample_weight)

    def _fit(self, X: Data, y: Data, sample_weight: ArrayLike | None) -> Self:
        X, bank, statements = self._pose(X, y, sample_weight)
        options = self._options()
        if len(statements) == 1:
            problem = Problem(bank, **statements[0])
            solutions = [run(problem, options)]
            self._settle(problem, solutions[0])
            warn_if_short(solutions[0], options.tol)
        else:
            solutions = _solve_tasks(bank, statements, options, self.n_jobs)
        self._adopt(X, solutions)
        return self

    def _time_limit(self) -> AbstractContextManager[None]:
        given = self.time_limit
        seconds = np.inf if given is None else number("time_limit", given, 0, np.inf)
        return until(Deadline.after(seconds))

    @property
    def kernel_names_(self) -> list[str]:
        return list(self._names)  # formatted on demand: thousands would cost as much as a fit

    @property
    def kernels_(self) -> list[Kernel]:
        check_is_fitted(self)
        if isinstance(self._source, Precomputed):
            raise AttributeError("A model of precomputed kernels has no kernels_.")
        return [copy.copy(kernel) for kernel in self._source.kernels]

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
        if _is_one_row(X) and _is_one_row(Z):
            return self._learnt_kernel(X.reshape(1, -1), Z.reshape(1, -1))[..., 0, 0][()]
        return self._learnt_kernel(X, Z)

    def _learnt_kernel(self, X: Data, Z: Data) -> Array:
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

    def _settle(self, problem: Problem, solution: Solution) -> None:
        """A chance to move `_origin`, once the one problem is solved."""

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
        y, sample_weight = self._aligned(X, y, sample_weight)
        targets = self._targets(y, row_weights(sample_weight, X.shape[0]))
        self._single, self._unit, self._origin = targets.y.ndim == 1, targets.unit, targets.origin
        self._source = self._choose_source(
            X, targets.weight, bool(getattr(self, "fit_intercept", False))
        )
        statements = [{"loss": loss, "norm": norm} | task for task in self._tasks(targets)]
        self._refuse_early(statements[0], X.shape[0])
        bank = self._source.bank(X, self.normalize, targets.weight, self.cache_size)
        self.kernel_scales_ = bank.scale.copy()
        given = not self._precomputed and self._listed()
        self._names = KernelNames([copy.copy(kernel) for kernel in given]) if given else bank.names
        return X, bank, statements

    def _aligned(self, X: Data, y: Data, sample_weight: ArrayLike | None) -> list[Data]:
        """y and the weights in the order of the rows of precomputed kernels, if all have labels."""
        if not self._precomputed:
            return [y, sample_weight]
        stack = X if isinstance(X, KernelStack) else KernelStack(X)
        return aligned(stack.labels, y=y, sample_weight=sample_weight)

    def _check_tasks(self, tasks: int, n: int) -> None:
        """Before y is coded. A task with its own weights keeps only its solution in memory."""
        check_tasks(tasks, n, SOLVER_VECTORS if self.joint else _SOLUTION_VECTORS)

    def _refuse_early(self, statement: dict[str, Any], n: int) -> None:
        """What `solve` would refuse for its norm, method or size is not worth computing kernels."""
        if isinstance(norm := statement["norm"], Norm) and self._source.M:
            norm.check(self._source.M)
            y = np.reshape(statement.get("y", np.ones(n)), (n, -1)).T
            choose(self._options(), statement["loss"], norm, self._source.M, y)

    def _options(self) -> Options:
        return Options(**{field.name: getattr(self, field.name) for field in fields(Options)})

    def _adopt(self, X: Data, solutions: list[Solution]) -> None:
        self._expansion = Expansion(self._source, X, self.kernel_scales_, solutions)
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
        outputs = self._expansion(X).T * self._unit + self._origin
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


def _solve_tasks(
    bank: Bank, statements: list[dict[str, Any]], options: Options, n_jobs: int | None
) -> list[Solution]:
    """Solve separate problems. Under a time limit each first gets its share of it."""
    workers, shared = effective_n_jobs(n_jobs), (bank, options)
    turns = [
        (task, None, min(workers / (len(statements) - k), 1)) for k, task in enumerate(statements)
    ]
    solutions = spread(_solve, shared, turns, n_jobs)
    unfinished = [k for k, solution in enumerate(solutions) if solution.status == "time_limit"]
    if unfinished and seconds_left() > 0:
        turns = [(statements[k], solutions[k], 1.0) for k in unfinished]
        for k, solution in zip(unfinished, spread(_solve, shared, turns, n_jobs), strict=True):
            solutions[k] = solution
    if short := [solution.gap for solution in solutions if solution.status != "optimal"]:
        warnings.warn(
            f"{len(short)} of {len(solutions)} tasks stopped at a duality gap of up to "
            f"{max(short):.2g}. Raise tol, max_iter or time_limit.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return solutions


def _solve(
    shared: tuple[Bank, Options], turn: tuple[dict[str, Any], Solution | None, float]
) -> Solution:
    (bank, options), (statement, earlier, share) = shared, turn
    if earlier is not None and seconds_left() <= 0:
        return earlier
    check_time()
    try:
        with until(deadline()._replace(stop=time.time() + share * seconds_left())):
            return run(Problem(bank, **statement), options, earlier)
    except TimeoutError:
        if earlier is None:
            raise
        return earlier


def _is_one_row(X: Data) -> bool:
    """scikit-learn hands a callable kernel each row as a vector, or as a sparse matrix."""
    if sparse.issparse(X):
        return X.ndim == 1 or X.shape[0] == 1
    return isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind in "biuf"


def _one_or_all(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items
