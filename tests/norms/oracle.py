"""(P) as a plain cvxpy program on explicit features, which shares no code with the package."""

import cvxpy as cp
import numpy as np


class Primal:
    """The hinge loss of f = Σ_m L_m w_m + b, with the pieces that regularisers are made of."""

    def __init__(self, K, y):
        roots = []
        for gram in K:
            values, vectors = np.linalg.eigh(gram)
            roots.append(vectors * np.sqrt(values.clip(0)))
        self.w = [cp.Variable(len(y)) for _ in K]
        self.v = cp.hstack([cp.norm2(w) for w in self.w])
        self.theta = cp.Variable(len(K), nonneg=True)
        f = sum(L @ w for L, w in zip(roots, self.w, strict=True)) + cp.Variable()
        self.risk = cp.sum(cp.pos(1 - cp.multiply(y, f)))
        self.weighted = sum(cp.quad_over_lin(w, self.theta[m]) for m, w in enumerate(self.w)) / 2

    def optimum(self, regulariser, constraints=(), C=1.0):
        program = cp.Problem(cp.Minimize(regulariser + C * self.risk), list(constraints))
        with np.errstate(divide="ignore"):  # cvxpy evaluates 0/0 at a weight of 0
            program.solve(cp.CLARABEL)
        assert program.status == "optimal"
        return program.solution.opt_val
