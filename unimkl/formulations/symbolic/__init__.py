"""What is printed: (P), (D) and the derivation of one from the other, as SymPy objects."""

from unimkl.formulations.symbolic.evaluation import evaluate
from unimkl.formulations.symbolic.statements import dual, primal

__all__ = ["dual", "evaluate", "primal"]
