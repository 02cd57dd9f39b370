"""Inner solvers, which find alpha while the kernel weights stay fixed."""

from unimkl.solvers.inner.base import Goal, InnerResult, InnerSolver, InnerStart
from unimkl.solvers.inner.by_task import assessed
from unimkl.solvers.inner.class_pairs import ClassPairs
from unimkl.solvers.inner.coordinates import CoordinateAscent
from unimkl.solvers.inner.features import FeatureNewton
from unimkl.solvers.inner.multipliers import Multipliers
from unimkl.solvers.inner.newton_cg import NewtonCG
from unimkl.solvers.inner.working_sets import SMO

__all__ = [
    "SMO",
    "ClassPairs",
    "CoordinateAscent",
    "FeatureNewton",
    "Goal",
    "InnerResult",
    "InnerSolver",
    "InnerStart",
    "Multipliers",
    "NewtonCG",
    "assessed",
]
