"""A quadratic model at fixed weights, solved by one Cholesky factorisation for each Hessian.

With Θ the weights of the features, w = Θg and the model's gradient is g = X'α − Hd. So the step
solves (H + Θ⁻¹) d = X'α − Θ⁻¹w, here scaled by S = √Θ so that small weights do no harm. Then

    ∇²J = G'(H − HS(SHS + I)⁻¹SH)G,   where column m of G is kernel m's part of g.
"""

from functools import partial

import numpy as np
from scipy.linalg import lapack

from unimkl.arrays import EPSILON, TINY, Array, Indices
from unimkl.kernels.tiles import spans
from unimkl.runtime import dense, matmul
from unimkl.solvers.inner.cholesky import cholesky
from unimkl.solvers.primal.model import Model
from unimkl.solvers.ridge import HESSIAN_SKETCH, Ridge, RidgeSolution, mixing

_ROUNDING = 100 * EPSILON  # of J


class Factorised(Ridge[Array]):
    """It takes any number of tasks and any regulariser. It solves for w."""

    def __init__(self, model: Model, combinations: Array | None = None) -> None:
        self.model = model
        self.grams = model.grams
        self.w = model.w if combinations is None else combinations @ model.w
        self.gradient = model.gradient if combinations is None else combinations @ model.gradient
        self.tasks = len(self.w)
        self.shared = len(self.grams) == 1
        self.served = [slice(None)] if self.shared else spans(self.tasks, 1)  # by each Hessian

    def mixed(self, combinations: Array) -> "Factorised | None":
        return Factorised(self.model, combinations) if self.shared else None

    def solve(self, theta: Array) -> RidgeSolution[Array]:
        design = self.model.design
        value = self.model.value
        weights = design.by_row(theta, 1.0)
        used = np.flatnonzero(weights)
        root = np.sqrt(weights[used])
        penalty = np.where(used >= design.offsets, 1 / root, 0.0)  # SΘ⁻¹

        step = np.where(weights > 0, 0.0, -self.w)
        pull = self.gradient - self._times(step) if step.any() else self.gradient
        sides = root * pull.take(used, axis=1) - penalty * self.w.take(used, axis=1)
        factors = [self._factor(gram, used, root) for gram in self.grams]
        for U, tasks in zip(factors, self.served, strict=True):
            step[tasks, used] = root * dense.solve(U, sides[tasks])

        gradient = self.gradient - self._times(step)
        s = design.squares(gradient)
        fall = float(np.vdot(self.gradient + gradient, step)) / 2
        J = value - fall + float(theta @ s) / 2
        hessian = partial(self._hessian_factor, gradient, factors, used, root)
        noise = _ROUNDING * (abs(value) + abs(fall) + abs(J))
        return RidgeSolution(theta, self.w + step, s, J, hessian, noise)

    def _times(self, step: Array) -> Array:
        pairs = zip(self.grams, self.served, strict=True)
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
        total = np.zeros((len(design.groups), len(design.groups)))
        for gram, U, tasks in zip(self.grams, factors, self.served, strict=True):
            for g in mixing(HESSIAN_SKETCH, len(gradient[tasks])) @ gradient[tasks]:
                G = design.by_kernel(g)
                images = self.model.factor * (G @ gram)
                explained = dense.whiten(U, images[:, used] * root)
                total += G @ images.T - explained @ explained.T
        size = np.sqrt(np.maximum(total.diagonal(), TINY))
        W, pivots, rank, _ = lapack.dpstrf(total / size / size[:, None])
        return np.triu(W)[:rank, np.argsort(pivots)] * size
