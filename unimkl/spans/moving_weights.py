"""How the kernel weights respond to a small change in the gradient of J.

They move as a Newton step would, by dθ = −P dg. P inverts the curvature of J and of the regulariser
together, along the directions in which θ is free to move.
"""

from typing import TYPE_CHECKING

import numpy as np

from unimkl.arrays import Array
from unimkl.norms.ball import Ball
from unimkl.runtime import dense, in_time
from unimkl.solvers.weights.domain import WeightDomain

if TYPE_CHECKING:
    from unimkl.norms.region import Region

_ACTIVE = 1e-6  # a kernel with a smaller share of ‖w‖² stays where it is
# Times s/θ, which bounds the Hessian of J: the least curvature in any direction. A cone solver
# needs more of it to resolve a step.
_DAMPING = 1e-8
_CONIC_DAMPING = 1e-4
_PROBE = 0.01  # of the weights' size: the step of the differences


def whitened(domain: WeightDomain, theta: Array, s: Array, W: Array, r: Array) -> Array:
    """rL for some L with LL' = P, where s holds the forms and W'W is the Hessian of J."""
    if domain.ball is not None:
        return _on_ball(domain.ball, theta, s, W, r)
    assert domain.region is not None
    return _over_region(domain.region, theta, s, W, r)


def _on_ball(ball: Ball, theta: Array, s: Array, W: Array, r: Array) -> Array:
    """x moves along the sphere, whose normal is s, and which adds the curvature (p − 1)s/2x."""
    x = ball.point(theta)
    s = ball.pull(x, s)
    active = x * s > _ACTIVE * (x @ s)
    curvature = (s * (ball.p - 1 + _DAMPING + x * ball.bend(x)))[active] / (2 * x[active])
    normal = s[active] / np.sqrt(curvature)
    normal /= np.linalg.norm(normal)

    def tangent(slopes: Array) -> Array:
        scaled = ball.pull(x, slopes)[:, active] / np.sqrt(curvature)
        return scaled - np.outer(scaled @ normal, normal)

    W, r = tangent(W), tangent(r)
    if len(r) < r.shape[1]:  # the rows of W lie in the span of those of r
        basis = np.linalg.qr(r.T).Q
        W, r = W @ basis, r @ basis
    return dense.whiten(np.linalg.cholesky(W.T @ W + np.eye(r.shape[1]), upper=True), r)


def _over_region(region: "Region", theta: Array, s: Array, W: Array, r: Array) -> Array:
    """Θ and R are known only through their programs, so the Newton step is differenced."""
    from unimkl.ops.functions import Addition

    size = region.units_near(theta)
    H = W.T @ W + np.diag(_CONIC_DAMPING * (theta @ s) / len(s) / size**2)
    curvatures, axes = np.linalg.eigh(H * np.outer(size, size))
    root = axes * np.sqrt(curvatures) / size[:, None]  # H = root @ root.T

    def step(push: Array) -> Array:
        linear = -(s * region.allowed / 2 + H @ theta + push)
        return region.minimise(
            lambda units: Addition(linear * units, H * np.outer(units, units)), size
        ).x

    lengths = _PROBE * np.sqrt(curvatures)
    moves = [step(push) - step(-push) for push in in_time(list((root * lengths).T))]
    response = root.T @ np.transpose(moves) / (2 * lengths)  # 1 where θ is free, and 0 where held
    shares, directions = np.linalg.eigh((response + response.T) / 2)
    inverse_root = axes / np.sqrt(curvatures) * size[:, None]
    return r @ (inverse_root @ directions * np.sqrt(shares.clip(0, 1)))
