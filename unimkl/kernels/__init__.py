"""Kernel functions on columns of numbers or strings, and helpers that build families of them."""

from unimkl.kernels.base import FeatureKernel, Kernel
from unimkl.kernels.categorical import Categorical
from unimkl.kernels.families import per_feature, per_view, spread, widths, widths_around
from unimkl.kernels.function import FunctionKernel
from unimkl.kernels.histograms import ChiSquare, Intersection
from unimkl.kernels.linear import Cosine, Linear, Polynomial, ShiftedLinear
from unimkl.kernels.radial import Gaussian, Laplacian, Radial
from unimkl.kernels.sequences import StringKernel
from unimkl.kernels.spectrum import Spectrum
from unimkl.kernels.sphere import Spherical, spherical
from unimkl.kernels.weighted_degree import WeightedDegree

__all__ = [
    "Categorical",
    "ChiSquare",
    "Cosine",
    "FeatureKernel",
    "FunctionKernel",
    "Gaussian",
    "Intersection",
    "Kernel",
    "Laplacian",
    "Linear",
    "Polynomial",
    "Radial",
    "ShiftedLinear",
    "Spectrum",
    "Spherical",
    "StringKernel",
    "WeightedDegree",
    "per_feature",
    "per_view",
    "spherical",
    "spread",
    "widths",
    "widths_around",
]
