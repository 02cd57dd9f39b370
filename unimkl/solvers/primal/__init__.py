"""Solving for w itself, when the kernels' features are at hand."""

from unimkl.solvers.primal.method import ProximalNewton

__all__ = ["ProximalNewton"]
