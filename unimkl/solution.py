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


class Status(StrEnum):
    """Why a solve ended. Only the certificate can give `OPTIMAL`."""

    OPTIMAL = "optimal"
    MAX_ITER = "max_iter"
    TIME_LIMIT = "time_limit"
    STALLED = "stalled"
    INACCURATE = "inaccurate"
    INDEFINITE = "indefinite"


class Record(NamedTuple):
    """The certificate at one moment of a solve."""

    seconds: float
    primal: float
    dual: float
    gap: float


@dataclass(frozen=True, eq=False)
class Solution:
    """The model f = Σ_m theta_m K_m alpha + intercept, with its certificate.

    Attributes:
        alpha: Signed dual variables, shaped like `y`.
        theta: Kernel weights.
        intercept: A float, or one for each task.
        primal: The model's objective.
        dual: A lower bound on every model's objective.
        gap: The relative duality gap.
        status: "optimal" if the gap and the weights are within `tol`; otherwise "max_iter",
            "time_limit", "stalled", "inaccurate" or "indefinite".
        history: A `Record` for each iteration.
        method: The method that ran.
        definiteness: "proved" if the kernels are known to be positive semidefinite as far as the
            gap needs it; otherwise "repaired", "assumed" or "violated".
        labels: The training examples' labels, if the kernels had any.
        coefficients: None, unless rounded kernels were repaired. Then the model on the kernels as
            they were given is f = Σ_m theta_m K_m coefficients[m] + intercept.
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

    def decision_function(self, grams: Sequence[ArrayLike] | Array) -> Array:
        """f on new rows, from kernels of shape (M, rows, training examples).

        They must be scaled as the problem's were: by `bank.scale`, if the bank is normalised.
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
        return np.add(sum(weight * (gram @ own) for weight, gram, own in terms), self.intercept)
