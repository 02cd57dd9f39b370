"""What cvxpy solves: (P) and (D) as cone programs, with their features, units and back ends."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unimkl.formulations.programs.primal_dual import DualProgram, PrimalProgram, Program

__all__ = ["DualProgram", "PrimalProgram", "Program"]


def __getattr__(name: str) -> object:
    """The programs load cvxpy, which the fast solvers must not pay for when they read a limit."""
    if name in __all__:
        return getattr(importlib.import_module(f"{__name__}.primal_dual"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
