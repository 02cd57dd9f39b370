"""Kernel banks: stored, lazy, radial, low-rank and matrix-free kernels behind one interface."""

from unimkl.banks.bank import Bank
from unimkl.banks.learnt import LearntKernel
from unimkl.banks.low_rank import FeatureOperator
from unimkl.banks.operators import Operator
from unimkl.banks.planning import kernel_bank
from unimkl.banks.precomputed import as_bank, stored_bank
from unimkl.banks.products import Products

__all__ = [
    "Bank",
    "FeatureOperator",
    "LearntKernel",
    "Operator",
    "Products",
    "as_bank",
    "kernel_bank",
    "stored_bank",
]
