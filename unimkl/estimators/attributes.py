"""An estimator's fitted attributes, all read from its one `Fitted` record."""

import copy

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from unimkl.arrays import Array, Indices
from unimkl.estimators.expansion import alphas, covariate_coefs, intercepts
from unimkl.estimators.fitted import Fitted
from unimkl.estimators.precomputed import Precomputed
from unimkl.kernels import Kernel
from unimkl.solution import Solution


class FittedAttributes(BaseEstimator):
    """Before `fit` each raises `NotFittedError`, which is also an `AttributeError`."""

    _record: Fitted | None = None

    @property
    def _fitted(self) -> Fitted:
        if self._record is None:
            check_is_fitted(self)
        assert self._record is not None
        return self._record

    def __sklearn_is_fitted__(self) -> bool:
        return self._record is not None

    @property
    def n_features_in_(self) -> int:
        if (width := self._fitted.layout.width) is None:
            raise AttributeError("The model was not fitted on a table of features.")
        return width

    @property
    def feature_names_in_(self) -> Array:
        if (names := self._fitted.layout.feature_names) is None:
            raise AttributeError("The model was not fitted on columns whose names are plain text.")
        return names

    @property
    def kernels_(self) -> list[Kernel]:
        if isinstance(source := self._fitted.source, Precomputed):
            raise AttributeError("A model of precomputed kernels has no kernels_.")
        return [copy.copy(kernel) for kernel in source.kernels]

    @property
    def kernel_names_(self) -> list[str]:
        return list(self._fitted.names)

    @property
    def kernel_scales_(self) -> Array:
        return self._fitted.scales.copy()

    @property
    def kernel_errors_(self) -> Array:
        errors = self._fitted.errors
        return np.zeros(len(self._fitted.scales)) if errors is None else errors.copy()

    @property
    def kernel_weights_(self) -> Array:
        weights = np.array([solution.theta for solution in self._fitted.solutions])
        return weights[0] if len(weights) == 1 else weights

    @property
    def solution_(self) -> Solution | list[Solution]:
        solutions = self._fitted.solutions
        return solutions[0] if len(solutions) == 1 else list(solutions)

    @property
    def support_(self) -> Indices:
        return np.flatnonzero(alphas(self._fitted.solutions).any(axis=0))

    @property
    def dual_coef_(self) -> Array:
        coef = alphas(self._fitted.solutions).take(self.support_, axis=1)
        return self._fitted.coding.scaled(coef.T).T

    @property
    def intercept_(self) -> Array:
        coding = self._fitted.coding
        shift = self._fitted.shifts.sum(axis=0)
        return coding.scaled(intercepts(self._fitted.solutions)) + coding.origin - shift

    @property
    def coef_(self) -> Array:
        fitted = self._fitted
        if not fitted.is_linear:
            raise AttributeError(
                "coef_ exists only if every kernel is Linear, and normalize is not 'spherical'."
            )
        coef = fitted.hyperplane.coef.copy()
        if fitted.layout.covariates is not None:
            np.add.at(coef.T, fitted.layout.covariates, np.atleast_2d(self.covariate_coef_).T)
        return coef[0] if fitted.coding.is_vector and fitted.coding.classes is None else coef

    @property
    def covariate_coef_(self) -> Array:
        fitted = self._fitted
        if fitted.layout.covariates is None:
            raise AttributeError("The model was fitted without covariates.")
        return fitted.coding.shaped(fitted.coding.scaled(covariate_coefs(fitted.solutions))).T

    @property
    def duality_gap_(self) -> float:
        return max(solution.gap for solution in self._fitted.solutions)

    @property
    def n_iter_(self) -> int:
        return max(len(solution.history) for solution in self._fitted.solutions)
