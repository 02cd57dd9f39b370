"""The parameters that the estimators share, and the steps of a fit.

The data are `Posed` as problems on one bank, solved, and kept as one `Fitted` record.
"""

import copy
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import TYPE_CHECKING, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from unimkl.arguments import number, row_weights
from unimkl.arrays import Array, Data
from unimkl.banks import Bank
from unimkl.banks.normalisation import check_normalisation
from unimkl.estimators.batches import batch_of, solve_together
from unimkl.estimators.display import as_html
from unimkl.estimators.fitted import Fitted
from unimkl.estimators.posed import Posed
from unimkl.estimators.recipe import Recipe, kernel_objects
from unimkl.estimators.stack import as_stack, in_order_of
from unimkl.estimators.targets import Coding, Targets
from unimkl.estimators.tasks import Setting, solve_separately, warn_if_any_short
from unimkl.estimators.transforming import Transforming
from unimkl.estimators.unsupplied import require_supplied
from unimkl.frames import is_lazy
from unimkl.kernels import Kernel
from unimkl.kernels.columns import Columns
from unimkl.losses import JointLoss, Loss
from unimkl.norms import LpWeights, Regulariser
from unimkl.problem import Problem
from unimkl.runtime import Deadline, until
from unimkl.runtime.bars import showing
from unimkl.solution import Solution
from unimkl.solvers.methods import Options, run, warn_if_short
from unimkl.solvers.weights import WeightStep

_SHIFT_INVARIANT = ("multiplicative", None)  # normalisations that ignore the features' origin


@dataclass(repr=False, eq=False)
class BaseMKL(Transforming):
    """The parameters, attributes and methods that all the estimators share.

    An estimator learns a weight θ_m ≥ 0 for each of M kernels, together with a model on their
    weighted sum. A task is one function that it fits, such as one class against the rest, or one
    column of a regression target. Several tasks share their kernel weights unless the estimator has
    `joint=False`.

    Args:
        kernels: The kernels to combine, as a list of objects from `unimkl.kernels`. None gives
            seven Gaussians on the standardised columns, which also read a data frame with text,
            dates and gaps. If its columns have a MultiIndex, each view (a name in the top level)
            gets its own seven. With "precomputed", X holds the kernels' values, as a list of
            matrices, an array of shape (M, rows, training rows) or a `KernelStack`.
        norm: A regulariser from `unimkl.norms`, which takes the place of `LpWeights(p)`.
        normalize: How the kernels are brought to a common size. "multiplicative" gives each a
            variance of 1 in its feature space, "trace" a mean diagonal of 1, and "spherical"
            k(x, x) = 1 for every x. None leaves them as they are.
        covariates: The columns of X that enter the model linearly and without a penalty, given by
            position, name, mask or slice. The default kernels leave them out.
        indefinite: What to do with a precomputed or user-defined kernel that is not positive
            semidefinite. "error" refuses it, and "repair" sets its negative eigenvalues to 0.
        method: The solver, by any name that `solve` takes or as a `WeightStep`. "auto" picks one
            that suits the problem.
        tol: The relative duality gap at which to stop. It limits how far the objective can be from
            its minimum. A fit that falls short gives a `ConvergenceWarning`.
        interleaved: Whether the kernel weights may change before the model for the present weights
            has converged. It is passed to `solve`.
        backend: The cone solver of the cvxpy methods, which is "clarabel", "ecos" or "osqp".
        max_iter: The most updates of the kernel weights, or iterations of a cone solver. None
            leaves the default of `solve`.
        time_limit: The seconds that the whole of `fit` may take. It then keeps the best model so
            far, or raises `TimeoutError` if there is none.
        rank: If it is given, each kernel is replaced by at most this many features, so that time
            and memory are linear in the number of rows. X may then be a memory-mapped array, or a
            Dask array or frame.
        random_state: The seed for the rows from which `rank` builds its features.
        cache_size: The megabytes that kernel values may take. With several workers, each may take
            this much.
        n_jobs: The number of joblib workers for the folds of cross-validation, and for tasks that
            have their own kernel weights.
        verbose: Whether to show a progress bar.

    Attributes:
        kernel_weights_: The weights θ of the normalised kernels. The shape is (M,), or (tasks, M)
            if each task has its own.
        kernel_scales_: The factor by which normalisation multiplied each kernel.
        kernels_: The kernel objects, with the widths and origins that they took from the training
            rows. A model of precomputed kernels has none.
        kernel_errors_: The share of each kernel's trace that `rank` has lost, or zeros without it.
        kernel_names_: A name for each kernel.
        support_: The positions of the training rows that have a non-zero coefficient, in ascending
            order.
        dual_coef_: The coefficients of those rows, of shape (tasks, support rows).
        intercept_: The constant term of the decision values, of shape (tasks,).
        coef_: The coefficient of each column of X. It exists only if all the kernels are linear and
            `normalize` is not "spherical".
        covariate_coef_: The coefficients of any covariates, in the units of X and of the decision
            values. The shape is (covariates,), or (tasks, covariates) if those values are a matrix.
        duality_gap_: The relative duality gap that was reached, or the largest if each task has its
            own.
        solution_: The `Solution` of `problem(X, y)`, or a list of them if each task has its own
            kernel weights.
        n_iter_: The number of steps that the solver recorded, or the largest if each task has its
            own.
        n_features_in_: The number of columns of X, if it was a table.
        feature_names_in_: The names of those columns, if X was a data frame and all were text.
    """

    kernels: Sequence[Kernel] | str | None = None
    _: KW_ONLY
    norm: Regulariser | None = None
    normalize: str | None = "multiplicative"
    covariates: Columns = None
    indefinite: str = "error"
    method: str | WeightStep = "auto"
    tol: float = 1e-4
    interleaved: bool = True
    backend: str = "clarabel"
    max_iter: int | None = None
    time_limit: float | None = None
    rank: int | None = None
    random_state: int | np.random.RandomState | None = 0
    cache_size: float = 2000
    n_jobs: int | None = None
    verbose: bool = False

    if TYPE_CHECKING:

        @property
        def p(self) -> float | Array | None:
            """A parameter, or the choice of cross-validation."""

    def fit(self, X: Data, y: Data = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the kernel weights and the model.

        Args:
            X: The training rows, as an array, a sparse matrix, a data frame, or a list of whatever
                the kernels read. With `kernels="precomputed"`, it is the M square kernel matrices.
            y: The targets, in the form that the estimator's own description gives.
            sample_weight: A weight for each row, which counts as that many copies of the row. By
                default all are 1.

        Returns:
            The estimator itself.

        Raises:
            ValueError: If a parameter or the data are invalid.
            TimeoutError: If `time_limit` runs out before there is a model.
        """
        self._forget()
        with self._time_limit(), showing(self._options().verbose, "kernels"):
            self._record = self._solve(self._pose(X, y, sample_weight))
        return self

    def problem(
        self, X: Data, y: Data = None, sample_weight: ArrayLike | None = None
    ) -> Problem | list[Problem]:
        """State the optimisation problem that `fit` would solve. The estimator is not changed.

        Args:
            X: The training rows, as for `fit`.
            y: Their targets.
            sample_weight: Their weights.

        Returns:
            The `Problem`, with the kernels normalised and the targets coded as in `fit`. If each
                task has its own kernel weights, it is a list with one for each.
        """
        posed = self._pose(X, y, sample_weight)
        problems = [task.on(posed.bank) for task in posed.tasks]
        return problems[0] if len(problems) == 1 else problems

    def bank(self, X: Data) -> Bank:
        """Build the fitted model's kernels on its training rows again.

        Args:
            X: The rows on which the model was fitted.

        Returns:
            A `Bank` of the kernels, with the widths and scales that `fit` found. The weights θ are
                not applied.
        """
        spherical = "spherical" if self.normalize == "spherical" else None
        rows = X if is_lazy(X) else self._new_rows(X)
        bank = self._fitted.despite_gaps(
            lambda model: model.source.bank(rows, spherical, None, self.cache_size)
        )
        return bank.rescaled(self._fitted.scales)

    # What each kind of estimator defines.

    def _loss(self) -> Loss | JointLoss:
        raise NotImplementedError

    def _targets(self, y: Data, weight: Array, covariates: Array | None) -> Targets:
        """What the solver is to fit, and how its values turn into outputs."""
        raise NotImplementedError

    def _held_out_targets(self, y: Data, weight: Array) -> tuple[Array, Array]:
        """New targets as the fitted model's loss takes them, and their weights in it."""
        raise NotImplementedError

    def _tasks(self, targets: Targets, loss: Loss | JointLoss, norm: Regulariser) -> list[Setting]:
        """One for each set of kernel weights."""
        raise NotImplementedError

    def _intercept_absorbs_shifts(self) -> bool:
        """Whether adding a constant to a linear feature would change only the intercept."""
        return False

    def _final_coding(self, coding: Coding, problem: Problem, solution: Solution) -> Coding:
        """The coding once a fit's only problem is solved."""
        return coding

    # The steps of a fit.

    def _time_limit(self) -> AbstractContextManager[None]:
        given = self.time_limit
        seconds = np.inf if given is None else number("time_limit", given, 0, np.inf)
        return until(Deadline.after(seconds))

    def _forget(self) -> None:
        """A fit that fails leaves no model. One that lacks the user's code does not begin."""
        require_supplied(vars(self))
        self._record = None

    def _pose(self, X: Data, y: Data, sample_weight: ArrayLike | None) -> Posed:
        """Check the parameters and the data, and build the kernels."""
        require_supplied(vars(self))
        check_normalisation(self.normalize, ("multiplicative", "spherical", "trace"))
        number("cache_size", self.cache_size, 0, np.inf, "(]")
        loss = self._loss()
        norm = LpWeights(cast(float, self.p)) if self.norm is None else self.norm
        recipe = self._recipe()
        data = recipe.training_set(X)
        recipe = recipe.for_columns_of(data)
        y, sample_weight = self._aligned(data.rows if self._precomputed else X, y, sample_weight)
        targets = self._targets(y, row_weights(sample_weight, data.n), data.covariates)
        weight = targets.weight
        source = recipe.source(data, weight)
        tasks = self._tasks(targets, loss, norm)
        tasks[0].check(source.M, self._options())
        bank, source, names = recipe.built(source, data, weight)
        return Posed(data.rows, bank, tasks, data.layout, source, names, targets.coding, weight)

    def _solve(self, posed: Posed) -> Fitted:
        options = self._options()
        if len(posed.tasks) > 1:
            if batch := batch_of(posed.bank, posed.tasks, options):
                solutions = solve_together(batch, posed.bank, posed.tasks, options)
            else:
                solutions = solve_separately(posed.bank, posed.tasks, options, self.n_jobs)
            warn_if_any_short(solutions)
            return posed.fitted(solutions)
        problem = posed.tasks[0].on(posed.bank)
        solution = run(problem, options)
        coding = self._final_coding(posed.coding, problem, solution)
        warn_if_short(solution, options.tol)
        return replace(posed, coding=coding).fitted([solution])

    def _recipe(self) -> Recipe:
        return Recipe(
            kernels=None if self._precomputed else kernel_objects(self.kernels),
            precomputed=self._precomputed,
            shiftable=self._intercept_absorbs_shifts() and self.normalize in _SHIFT_INVARIANT,
            normalize=self.normalize,
            covariates=self.covariates,
            indefinite=self.indefinite,
            rank=self.rank,
            random_state=self.random_state,
            cache_size=self.cache_size,
        )

    def _options(self) -> Options:
        return Options(**{field.name: getattr(self, field.name) for field in fields(Options)})

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernels, str) and self.kernels == "precomputed"

    def _aligned(self, X: Data, y: Data, sample_weight: ArrayLike | None) -> list[Data]:
        """y and the weights in the order of the rows of X, if all have labels."""
        rows = as_stack(X) if self._precomputed else X
        return in_order_of(rows, y=_in_memory(y), sample_weight=_in_memory(sample_weight))

    # Pickles hold the state that `save` writes. Copies have no need of that translation.

    def __getstate__(self) -> dict[str, object]:
        from unimkl.storage.pickles import pickled_state

        return pickled_state(self)

    def __setstate__(self, state: dict[str, object]) -> None:
        from unimkl.storage.pickles import unpickled_attributes

        self.__dict__.update(unpickled_attributes(type(self), state))

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(vars(self), memo))
        return twin

    def set_params(self, **parameters: object) -> Self:
        """Set parameters, as in scikit-learn.

        Args:
            **parameters: The new values, by name. A loss or a norm has nested parameters, such as
                `norm__lam`. A loss that was given by name then becomes an object.

        Returns:
            The estimator itself.
        """
        nested = {name.partition("__")[0] for name in parameters if "__" in name}
        if "norm" in nested and parameters.get("norm", self.norm) is None:
            raise ValueError(
                "norm is None, so it has no parameters. Set p, or pass a norm such as ElasticNet()."
            )
        loss = parameters.get("loss", getattr(self, "loss", None))
        if "loss" in nested and hasattr(self, "loss") and isinstance(loss, str | None):
            plain = {name: value for name, value in parameters.items() if "__" not in name}
            parameters |= copy.copy(self).set_params(**plain)._with_loss_object()
        return super().set_params(**parameters)

    def _with_loss_object(self) -> dict[str, object]:
        """The parameters under which the loss's object acts as its name does."""
        return {"loss": self._loss()}

    def _html_repr(self) -> str:
        return as_html(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _in_memory(values: Data) -> Data:
    """Targets or weights, which are small beside X."""
    return values.compute() if is_lazy(values) else values
