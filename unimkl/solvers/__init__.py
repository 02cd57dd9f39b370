"""The fast solvers, which share one loop, and the exact references."""

from unimkl.solvers.methods import solve
from unimkl.solvers.path import solve_path

__all__ = ["solve", "solve_path"]
