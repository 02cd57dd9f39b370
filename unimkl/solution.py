"""What every solver returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arrays import Array
from unimkl.definiteness import Definiteness
from unimkl.labels import Labels, find, matrices
from unimkl.problem import Problem


class Status(StrEnum):
    """Why a solve ended. Only the certificate can give `OPTIMAL`."""

    OPTIMAL = "optimal"
    MAX_ITER = "max_iter"
    TIME_LIMIT = "time_limit"
    STALLED = "stalled"
    INACCURATE = "inaccurate"
    INDEFINITE = "indefinite"


class Record(NamedTuple):
    """The bounds on the optimum at one moment of a solve.

    Attributes:
        seconds: The time since the solve began.
        primal: The objective of the model at that moment.
        dual: A lower bound on every model's objective.
        gap: The relative duality gap.
    """

    seconds: float
    primal: float
    dual: float
    gap: float


@dataclass(frozen=True, eq=False)
class Solution:
    """The model f = Σ_m theta_m K_m alpha + intercept, with its certificate.

    Attributes:
        alpha: The signed dual variables, of shape (n,), or (n, T) for T tasks or classes.
        theta: The kernel weights, one for each kernel.
        intercept: The intercept: a float, or an array with one for each task.
        primal: The model's objective.
        dual: A lower bound on every model's objective.
        gap: The relative duality gap.
        status: "optimal" if the gap and the weights are within `tol`; otherwise "max_iter",
            "time_limit", "stalled", "inaccurate" or "indefinite".
        history: A `Record` for each iteration.
        method: The name of the method that ran. If "auto" tried several, it is the last.
        definiteness: "proved" if the kernels are known to be positive semidefinite as far as the
            gap needs it; otherwise "repaired", "assumed" or "violated".
        labels: The training examples' labels, if the kernels had any.
        coefficients: None, unless rounded kernels were repaired. Then the model on the kernels as
            they were given is f = Σ_m theta_m K_m coefficients[m] + intercept.
        covariate_coef: None, unless the problem has covariates Z. Then f gains Z @ covariate_coef,
            so its shape is (d,) or (d, T).
        approximated: Whether `rank` replaced some kernel. Everything here then speaks of the
            kernels that the bank holds.
    """

    alpha: Array = field(repr=False)
    theta: Array
    intercept: float | Array
    primal: float
    dual: float
    gap: float
    status: Status
    history: tuple[Record, ...] = field(repr=False)
    method: str
    definiteness: Definiteness = Definiteness.ASSUMED
    coefficients: Array | None = field(default=None, repr=False)
    labels: Labels = field(default=None, repr=False)
    covariate_coef: Array | None = field(default=None, repr=False)
    approximated: bool = False

    def decision_function(
        self, grams: Sequence[ArrayLike] | Array, covariates: ArrayLike | None = None
    ) -> Array:
        """Evaluate the model f on new rows.

        Args:
            grams: The kernels between the new rows and the training examples, of shape
                (M, rows, n). They must be scaled as the problem's were: by `bank.scale`, if the
                bank is normalised. If they are data frames and the training examples had labels,
                their columns are matched by label.
            covariates: The new rows' covariates, of shape (rows, d). Give them if, and only if,
                the problem has covariates.

        Returns:
            The decision values, of shape (rows,), or (rows, T) for T tasks or classes.

        Raises:
            ValueError: If the kernels or the covariates do not have those shapes.
        """
        given = matrices(list(grams))
        grams = given.values
        if self.labels and given.columns:
            order = find(self.labels, given.columns, "the training examples", "these columns")
            grams = [gram[:, order] for gram in grams]
        shapes = {np.shape(gram) for gram in grams}
        if len(grams) != len(self.theta) or [s[1:] for s in shapes] != [self.alpha.shape[:1]]:
            raise ValueError(
                f"Expected kernels of shape ({len(self.theta)}, rows, {len(self.alpha)}), "
                f"got {len(grams)} of shape {' and '.join(map(str, shapes))}."
            )
        each = [self.alpha] * len(grams) if self.coefficients is None else self.coefficients
        terms = zip(self.theta, grams, each, strict=True)
        f = np.add(sum(weight * (gram @ own) for weight, gram, own in terms), self.intercept)
        if self.covariate_coef is None and covariates is None:
            return f
        if self.covariate_coef is None:
            raise ValueError("This solution's problem has no covariates.")
        shape = len(f), len(self.covariate_coef)
        Z = np.asarray(covariates, dtype=float)
        if covariates is None or (Z.shape + (1,))[:2] != shape or not np.isfinite(Z).all():
            raise ValueError(f"These rows need their covariates too: finite, of shape {shape}.")
        return f + Z.reshape(shape) @ self.covariate_coef


def check_same_shape(name: str, solution: Solution, problem: Problem) -> None:
    """Raise ValueError, naming the argument, unless the solution is shaped like this problem's."""
    if (solution.alpha.shape, len(solution.theta)) != (problem.shape, problem.M):
        raise ValueError(f"{name} solves a problem with other examples, tasks or kernels.")


def public_offsets(problem: Problem, beta: Array) -> tuple[float | Array, Array | None]:
    """The `intercept` and the `covariate_coef` that a solver's beta stands for."""
    intercepts, coefficients = problem.fit.unpenalised.coefficients(beta)
    if len(problem.shape) == 1:
        return float(intercepts[0]), None if problem.covariates is None else coefficients[0]
    return intercepts, None if problem.covariates is None else coefficients.T
