"""scikit-learn estimators over every loss, norm, solver and kernel."""

from unimkl.estimators.classifier import MKLClassifier
from unimkl.estimators.one_class import MKLOneClass
from unimkl.estimators.regressor import MKLRegressor
from unimkl.estimators.selection import MKLClassifierCV, MKLRegressorCV
from unimkl.estimators.stack import KernelStack
from unimkl.estimators.survival import MKLSurvival

__all__ = [
    "KernelStack",
    "MKLClassifier",
    "MKLClassifierCV",
    "MKLOneClass",
    "MKLRegressor",
    "MKLRegressorCV",
    "MKLSurvival",
]
