"""A joint data fit with two derivatives, and Newton's method on it.

For a kernel K, the model f = Ka + c minimises ½a'Ka + L(f + Zβ) where a = −∇L. With β eliminated,
and H the Hessian that remains, Newton's step d solves

    (I + HK) d = −∇L − a.

That matrix is symmetric in the inner product x'Ky, so conjugate gradients solve it with one product
with K in each step (Keerthi et al., 2005; Chapelle, 2007). Every −∇L on the way is a feasible α.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from unimkl.arrays import EPSILON, TINY, Array
from unimkl.fits.base import SUM_ROUNDING, DualPoint, Rounded
from unimkl.fits.joint import Joint
from unimkl.runtime import seconds_left

Product = Callable[[Array], Array]

_NEWTON_STEPS = 200
_OFFSET_STEPS = 50
_PROXIMAL_STEPS = 30
_CG_STEPS = 500
_FORCING = 0.2  # of its residual, to which a Newton system is solved
_LENGTHS = 0.5 ** np.arange(50)
_ROUNDING = 1e-14  # a relative rise that is not held against a step
_FLAT = 1e-12  # of a typical curvature: L does not depend on β in a direction with less
_SETTLED = 1e-3  # of its distance from the given alpha, to which a proximal point is found


class Local(NamedTuple):
    """L about the predictions t = f + Zβ, at the best β.

    Attributes:
        alpha: −∇L.
        hessian: Applies the Hessian of L with β eliminated.
        response: How β changes if f does.
        weight: The Hessian's diagonal, or a stand-in for it.
    """

    t: Array
    beta: Array
    value: float
    alpha: Array
    hessian: Product
    response: Product
    weight: Array

    @property
    def gain(self) -> Rounded:
        """−L*(−alpha), from its witness."""
        size = abs(self.value) + np.vdot(np.abs(self.alpha), np.abs(self.t))
        return Rounded(self.value + float(np.vdot(self.alpha, self.t)), SUM_ROUNDING * float(size))


class NewtonStart(NamedTuple):
    """The coefficients a of a model, their product with the kernel, and β."""

    a: Array
    Ka: Array
    beta: Array


class Smooth(Joint):
    has_derivatives = True

    @property
    def smooth(self) -> bool:
        return True

    def why_not_fast(self) -> str | None:
        return None

    def derivatives(self, t: Array) -> tuple[Array, Product]:
        """∇L and the product with its Hessian, on (T, n) arrays."""
        gradient, hessian = self._derivatives(self.shaped(t))

        def unshaped(x: Array) -> Array:
            return np.reshape(x, self.shape[::-1]).T

        return unshaped(gradient), lambda d: unshaped(hessian(self.shaped(d).ravel()))

    def weight(self, alpha: Array, hessian: Product) -> Array:
        """Hutchinson's estimate of the Hessian's mean diagonal entry."""
        return np.full(self.shape, np.mean(self._signs * hessian(self._signs)))

    def proximal(self, alpha: Array, t: Array, sigma: float) -> DualPoint:
        beta = self.unpenalised.zero_beta(self.shape[0])
        steps = newton(self, lambda d: sigma * d, alpha, sigma * alpha, beta, t - sigma * alpha)
        last = alpha
        for local, _ in islice(steps, _PROXIMAL_STEPS):
            moved = np.abs(local.alpha - last).sum()
            distance = np.abs(local.alpha - alpha).sum()
            if moved <= _SETTLED * distance + EPSILON * np.abs(alpha).sum():
                break
            last = local.alpha
        return DualPoint(local.alpha, local.gain, 0.0)

    def _derivatives(self, t: Array) -> tuple[Array, Product]:
        gradient, hessian = self.loss.derivatives(t.copy(), self.y)
        C = self.stiffness
        return C * np.asarray(gradient), lambda d: C * (hessian @ d)

    @cached_property
    def _signs(self) -> Array:
        return np.random.default_rng(0).choice([-1.0, 1.0], self.shape)


def newton(
    fit: Smooth, kernel: Product, a: Array, Ka: Array, beta: Array, shift: Array | float = 0.0
) -> Iterator[tuple[Local, Array]]:
    """Each iterate with its K alpha, starting from the model Ka + shift. It ends when stuck."""
    for _ in range(_NEWTON_STEPS):
        local = at_best_offsets(fit, Ka + shift, beta)
        residual = local.alpha - a
        image = kernel(residual)
        yield local, Ka + image

        d, Kd = _conjugate_gradients(kernel, local.hessian, residual, image)
        follows = local.response(Kd)
        change = Kd + fit.unpenalised.offset(follows)
        length = _length(
            fit, local.t, local.value, change, float(np.vdot(a, Kd)), float(np.vdot(d, Kd))
        )
        if not length:
            return
        a = a + length * d
        Ka = Ka + length * Kd
        beta = local.beta + length * follows


def carried_over(fit: Smooth, kernel: Product, Ka: Array, local: Local) -> NewtonStart:
    """The point after a Newton step with the `local` model of an earlier kernel's solution.

    The new kernel may throw the predictions far off, where their own Hessian says little.
    """
    drift = Ka + fit.unpenalised.offset(local.beta) - local.t
    residual = -local.hessian(drift)
    d, Kd = _conjugate_gradients(kernel, local.hessian, residual, kernel(residual))
    return NewtonStart(local.alpha + d, Ka + Kd, local.beta + local.response(drift + Kd))


def at_best_offsets(fit: Smooth, f: Array, beta: Array) -> Local:
    """Newton's method in β alone, after which Z'α = 0."""
    columns = fit.unpenalised.columns
    units = np.eye(beta.size).reshape(-1, *beta.shape)
    earlier = np.inf
    for _ in range(_OFFSET_STEPS):
        t = f + fit.unpenalised.offset(beta)
        value = fit.value(t)
        gradient, hessian = fit.derivatives(t)
        weight = fit.weight(-gradient, hessian)
        images = np.array([hessian(fit.unpenalised.offset(unit)).ravel() for unit in units])
        curvatures, axes = np.linalg.eigh(
            (images.reshape(-1, f.shape[1]) @ columns).reshape(beta.size, -1)
        )
        kept = curvatures > _FLAT * weight.sum() + TINY
        inverse = axes[:, kept] / curvatures[kept] @ axes[:, kept].T
        slope = (gradient @ columns).ravel()
        excess = np.abs(slope).sum() / (np.abs(gradient).sum() + TINY)
        if excess <= SUM_ROUNDING or earlier <= min(excess, _FLAT):
            break
        earlier = excess
        step = -(inverse @ slope).reshape(beta.shape)
        if not (length := _length(fit, t, value, fit.unpenalised.offset(step), 0.0, 0.0)):
            break
        beta = beta + length * step

    def response(df: Array) -> Array:
        return -(inverse @ (images @ df.ravel())).reshape(beta.shape)

    def reduced(df: Array) -> Array:
        return hessian(df) + (response(df).ravel() @ images).reshape(df.shape)

    return Local(t, beta, value, -gradient, reduced, response, weight)


def _conjugate_gradients(
    kernel: Product, hessian: Product, r: Array, Kr: Array
) -> tuple[Array, Array]:
    """d and Kd, for (I + HK) d = r."""
    d, Kd = np.zeros((2, *r.shape))
    p, Kp = r, Kr
    size = first = float(np.vdot(r, Kr))
    for _ in range(_CG_STEPS):
        q = p + hessian(Kp)
        if not (curvature := float(np.vdot(Kp, q))) > 0:
            break
        d += size / curvature * p
        Kd += size / curvature * Kp
        r = r - size / curvature * q
        Kr = kernel(r)
        previous, size = size, float(np.vdot(r, Kr))
        if size <= _FORCING**2 * first or seconds_left() <= 0:
            break
        p = r + size / previous * p
        Kp = Kr + size / previous * Kp
    return d, Kd


@np.errstate(all="ignore")
def _length(
    fit: Smooth, t: Array, value: float, change: Array, linear: float, square: float
) -> float:
    """The longest of the halved steps that does not raise L plus a quadratic, or else 0."""
    if not change.any():
        return 0.0
    limit = value + _ROUNDING * (abs(value) + fit.costs[0].sum())
    for length in _LENGTHS:
        if fit.value(t + length * change) + length * linear + length**2 * square / 2 <= limit:
            return float(length)
    return 0.0
