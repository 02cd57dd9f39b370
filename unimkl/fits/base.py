"""The interface of a data fit.

    (P) min Ω(v) + L(t) + total·Σb,   t = f + b        (D) max −L*(−α) − Ω*(u),   Σα = total

Predictions and dual variables have the shape (T, n): a row for each task.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from unimkl.arrays import Array
from unimkl.fits.task import Task


class Rounded(NamedTuple):
    """A value, and how far rounding may have moved it."""

    value: float
    error: float


class DataFit(ABC):
    """A convex function L of all the predictions, costs included."""

    shape: tuple[int, int]
    has_intercept: bool
    #: What each task's alpha sums to, if there is an intercept.
    total: float

    @property
    @abstractmethod
    def baseline(self) -> float:
        """The least value of L, from which the gap measures the objective."""

    @property
    @abstractmethod
    def smooth(self) -> bool:
        """Whether L* is curved, so that the gap is of second order in alpha's error."""

    @property
    def tasks(self) -> Sequence[Task]:
        """Its independent tasks, if L* is a sum of known terms in single variables. Else none."""
        return ()

    @abstractmethod
    def risk(self, t: Array, error: Array | None) -> Rounded:
        """L(t), for predictions that may each be off by `error`."""

    @abstractmethod
    def gain(self, alpha: Array) -> Rounded:
        """−L*(−alpha), for a feasible alpha."""

    @abstractmethod
    def violation(self, alpha: Array) -> float:
        """How far alpha is from feasible, relative to its size. Mere rounding counts as 0."""

    @abstractmethod
    def feasible(self, alpha: Array) -> Array:
        """A feasible point next to an alpha that is nearly feasible."""

    @abstractmethod
    def start(self, alpha: Array | None) -> Array:
        """A feasible point from which a solver can start, near alpha if one is given."""
