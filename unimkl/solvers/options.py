"""The arguments of `solve` that say how to solve."""

from dataclasses import dataclass

from unimkl.arguments import flag, positive, whole
from unimkl.formulations.programs.backends import check_name
from unimkl.solvers.weights import WeightStep


@dataclass
class Options:
    """Checked, and in their plain types."""

    method: str | WeightStep = "auto"
    tol: float = 1e-4
    interleaved: bool = True
    backend: str = "clarabel"
    max_iter: int | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        self.tol = positive("tol", self.tol)
        self.interleaved = flag("interleaved", self.interleaved)
        check_name(self.backend)
        self.max_iter = None if self.max_iter is None else whole("max_iter", self.max_iter)
        self.verbose = flag("verbose", self.verbose)
