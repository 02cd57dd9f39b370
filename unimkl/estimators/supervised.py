"""What classifiers and regressors share: a loss on targets, which may have several columns."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from unimkl.arguments import flag, positive
from unimkl.arrays import Array
from unimkl.estimators.base import BaseMKL
from unimkl.estimators.losses import is_elementwise
from unimkl.estimators.targets import Targets
from unimkl.estimators.tasks import Setting
from unimkl.losses import JointLoss, Loss
from unimkl.norms import Regulariser
from unimkl.problem import SOLVER_VECTORS, check_tasks

_SOLUTION_VECTORS = 8  # of length n, for one task: its targets, alpha, and their copies


@dataclass(repr=False, eq=False, kw_only=True)
class Supervised(BaseMKL):
    """The columns of y form one task if `joint`, and otherwise one each."""

    joint: bool = True
    fit_intercept: bool = True

    if TYPE_CHECKING:

        @property
        def C(self) -> float | Array:
            """A parameter, or the choice of cross-validation."""

    def _tasks(self, targets: Targets, loss: Loss | JointLoss, norm: Regulariser) -> list[Setting]:
        C = positive("C", self.C)
        y = targets.y
        weight = targets.weight if targets.task_weights is None else targets.task_weights
        task = partial(
            Setting,
            loss,
            norm,
            C=C,
            fit_intercept=self.fit_intercept,
            covariates=targets.covariates,
        )
        if flag("joint", self.joint):
            return [task(weight, y)]
        if not is_elementwise(loss):
            raise ValueError(
                f"joint=False fits each class or target on its own, but {loss} treats them "
                "together. Use joint=True, or another loss."
            )
        if y.ndim == 1 or y.shape[1] == 1:
            return [task(weight, y)]
        columns = zip(y.T, np.broadcast_to(weight.T, y.T.shape), strict=True)
        return [task(own, column) for column, own in columns]

    def _intercept_absorbs_shifts(self) -> bool:
        return bool(self.fit_intercept)

    def _check_tasks(self, tasks: int, n: int) -> None:
        """Before y is coded. A task with its own weights keeps only its solution in memory."""
        check_tasks(tasks, n, SOLVER_VECTORS if self.joint else _SOLUTION_VECTORS)
