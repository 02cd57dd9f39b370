"""Reading a fitted model: which views matter, how stable the weights are, which k-mers count."""

from unimkl.inspection.importances import Importances, kernel_importances
from unimkl.inspection.sequences import (
    KmerWeights,
    PositionWeights,
    kmer_weights,
    position_weights,
)
from unimkl.inspection.stability import Stability, weight_stability

__all__ = [
    "Importances",
    "KmerWeights",
    "PositionWeights",
    "Stability",
    "kernel_importances",
    "kmer_weights",
    "position_weights",
    "weight_stability",
]
