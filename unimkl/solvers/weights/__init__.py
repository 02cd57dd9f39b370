"""Weight steps, which are what tells one algorithm from another."""

from unimkl.solvers.weights.analytic import Analytic
from unimkl.solvers.weights.anderson import Anderson
from unimkl.solvers.weights.base import Iterate, WeightStep
from unimkl.solvers.weights.cutting_plane import CuttingPlane
from unimkl.solvers.weights.diagonal import DiagonalNewton
from unimkl.solvers.weights.newton import Newton
from unimkl.solvers.weights.region_cuts import RegionCuttingPlane
from unimkl.solvers.weights.region_newton import RegionNewton

__all__ = [
    "Analytic",
    "Anderson",
    "CuttingPlane",
    "DiagonalNewton",
    "Iterate",
    "Newton",
    "RegionCuttingPlane",
    "RegionNewton",
    "WeightStep",
]
