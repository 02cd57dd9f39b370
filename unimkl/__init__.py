"""Multiple kernel learning with convex losses and norms, certified by the duality gap."""

import importlib
from typing import TYPE_CHECKING

from unimkl.certificate import Certificate, certify
from unimkl.problem import Problem
from unimkl.solution import Solution
from unimkl.solvers import solve, solve_path
from unimkl.spans import leave_one_out

if TYPE_CHECKING:
    from unimkl.estimators import (
        KernelStack,
        MKLClassifier,
        MKLClassifierCV,
        MKLOneClass,
        MKLRegressor,
        MKLRegressorCV,
        MKLSurvival,
    )
    from unimkl.storage import load, save

__all__ = [
    "Certificate",
    "KernelStack",
    "MKLClassifier",
    "MKLClassifierCV",
    "MKLOneClass",
    "MKLRegressor",
    "MKLRegressorCV",
    "MKLSurvival",
    "Problem",
    "Solution",
    "certify",
    "leave_one_out",
    "load",
    "save",
    "solve",
    "solve_path",
]


def __getattr__(name: str) -> object:
    """The upper layers load on first use, which keeps `import unimkl` quick."""
    if name in ("load", "save"):
        return getattr(importlib.import_module("unimkl.storage"), name)
    if name in __all__:
        return getattr(importlib.import_module("unimkl.estimators"), name)
    if name in ("estimators", "inspection", "plots", "testing", "theory"):
        return importlib.import_module(f"unimkl.{name}")
    raise AttributeError(f"module 'unimkl' has no attribute {name!r}")
