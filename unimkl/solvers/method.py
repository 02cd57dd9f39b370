"""A method: any route from a problem to candidates for the certificate."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from unimkl.arrays import Array
from unimkl.banks import Products
from unimkl.problem import Problem
from unimkl.solution import Status
from unimkl.solvers.progress import Log


class Attempt(NamedTuple):
    """A (T, n) alpha and the weights to start from, if there are any, and the most steps to take.

    `memory` is what a method left at a neighbouring problem on the same data, and `products` are
    those of its solution.
    """

    alpha: Array | None
    theta: Array | None
    steps: int
    memory: object = None
    products: Products | None = None


class Method(ABC):
    @property
    @abstractmethod
    def name(self) -> str:
        """What `Solution.method` says."""

    def suits(self, problem: Problem) -> bool:
        """Whether it can take these kernels, which `choose` has not seen."""
        return True

    @abstractmethod
    def run(self, problem: Problem, attempt: Attempt, log: Log) -> Status:
        """Add candidates to `log`, and say why it stopped. Only one that stalls may add none."""


@dataclass(frozen=True)
class Reference(Method):
    """One of the cone programs. `max_iter` limits the back end's iterations."""

    program: str
    backend: str
    max_iter: int | None

    @property
    def name(self) -> str:
        return self.program

    def run(self, problem: Problem, attempt: Attempt, log: Log) -> Status:
        from unimkl.solvers.reference import run_reference  # loads cvxpy

        return run_reference(problem, self.program, log, self.backend, self.max_iter)
