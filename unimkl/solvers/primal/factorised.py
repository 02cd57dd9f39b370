"""A quadratic model at fixed weights, solved by one Cholesky factorisation for each Hessian.

With Θ the weights of the features, w = Θg and the model's gradient is g = X'α − Hd. So the step
solves (H + Θ⁻¹) d = X'α − Θ⁻¹w, here scaled by S = √Θ so that small weights do no harm. Then

    ∇²J = G'(H − HS(SHS + I)⁻¹SH)G,   where column m of G is kernel m's part of g.
"""

from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from unimkl.arrays import EPSILON, TINY, Array, Indices
from unimkl.runtime import matmul
from unimkl.solvers.inner.cholesky import cholesky
from unimkl.solvers.primal.model import Model
from unimkl.solvers.ridge import Ridge, RidgeSolution, sketched

_ROUNDING = 100 * EPSILON  # of J


class Factorised(Ridge):
    """It takes any number of tasks and any regulariser."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.grams = model.hessian.gram(model.design)
        tasks = len(model.w)
        self.tasks = (
            [slice(None)] if len(self.grams) == 1 else [slice(k, k + 1) for k in range(tasks)]
        )

    def solve(self, theta: Array) -> RidgeSolution:
        model, design = self.model, self.model.design
        weights = design.by_row(theta, 1.0)
        used = np.flatnonzero(weights)
        root = np.sqrt(weights[used])
        penalised = used >= design.offsets

        step = np.where(weights > 0, 0.0, -model.w)
        pull = model.gradient - self._times(step) if step.any() else model.gradient
        sides = root * pull[:, used] - penalised * model.w[:, used] / root
        factors = [self._factor(gram, used, root) for gram in self.grams]
        for U, tasks in zip(factors, self.tasks, strict=True):
            step[tasks, used] = root * lapack.dpotrs(U.T, sides[tasks].T, lower=True)[0].T

        gradient = model.gradient - self._times(step)
        s = design.squares(gradient)
        fall = float(np.vdot(model.gradient + gradient, step)) / 2
        J = model.response.value - fall + float(theta @ s) / 2
        hessian = partial(self._hessian_factor, gradient, factors, used, root)
        noise = _ROUNDING * (abs(model.response.value) + abs(fall) + abs(J))
        return RidgeSolution(theta, model.w + step, s, J, hessian, noise)

    def _times(self, step: Array) -> Array:
        pairs = zip(self.grams, self.tasks, strict=True)
        return self.model.factor * np.vstack([matmul(step[tasks], gram) for gram, tasks in pairs])

    def _factor(self, gram: Array, used: Indices, root: Array) -> Array:
        model = self.model
        A = (gram if len(used) == len(gram) else gram[np.ix_(used, used)]) * root
        A *= model.factor * root[:, None]
        diagonal = A.diagonal() + np.where(used < model.design.offsets, model.least_curvature, 1.0)
        return cholesky(A, diagonal, diagonal, EPSILON)

    def _hessian_factor(
        self, gradient: Array, factors: list[Array], used: Indices, root: Array
    ) -> Array:
        design = self.model.design
        total = np.zeros((len(design.groups),) * 2)
        for gram, U, tasks in zip(self.grams, factors, self.tasks, strict=True):
            for g in sketched(gradient[tasks]):
                G = design.by_kernel(g)
                images = self.model.factor * (G @ gram)
                explained = blas.dtrsm(1.0, U.T, (images[:, used] * root).T, lower=True)
                total += G @ images.T - explained.T @ explained
        size = np.sqrt(np.maximum(total.diagonal(), TINY))
        W, pivots, rank, _ = lapack.dpstrf(total / size / size[:, None])
        return np.triu(W)[:rank, np.argsort(pivots)] * size
