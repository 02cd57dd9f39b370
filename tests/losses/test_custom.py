"""What is derived from a formula alone, and what is refused."""

import cvxpy as cp
import numpy as np
import pytest

from tests.losses.catalogue import BUILT_IN, CUSTOM, slopes, targets
from unimkl import ops
from unimkl.losses import CustomLoss, Loss


@pytest.mark.parametrize("loss", BUILT_IN, ids=repr)
def test_derived_conjugate_and_domain_match_the_closed_forms(loss):
    rng = np.random.default_rng(0)
    custom, y = CustomLoss(lambda t, y: loss(t, y)), targets(loss, 40, rng)
    ends = np.broadcast_arrays(*loss.domain(y), y)[:2]
    np.testing.assert_allclose(custom.domain(y), ends, rtol=1e-15)
    z = np.array([slopes(loss, y, rng), *np.clip(ends, -4, 4)])
    np.testing.assert_allclose(custom.conjugate(z, y), loss.conjugate(z, y), atol=1e-12)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_derived_conjugate_is_accurate_in_any_unit(unit):
    y, z = unit * np.random.default_rng(1).normal(size=(2, 30))
    conjugate = CustomLoss(lambda t, y: cp.square(y - t) / 2).conjugate(z, y)
    np.testing.assert_allclose(conjugate, y * z + z**2 / 2, rtol=1e-10)


def test_domain_may_depend_on_the_target():
    low, high = CUSTOM["poisson"].domain(np.array([0.0, 2.0, 5.0]))
    assert low.tolist() == [0, -2, -5] and np.isposinf(high).all()


def test_supremum_that_is_only_approached():
    y = np.array([0.5, 2.0])
    np.testing.assert_allclose(CUSTOM["pseudo-huber"].conjugate([-1, 1], y), [-0.5, 2], atol=1e-7)


@pytest.mark.parametrize(
    "formula, reason",
    [
        (lambda t, y: cp.minimum(cp.square(y - t), 1), r"not convex: for y = 1.* at t = "),
        (lambda t, y: cp.sqrt(cp.abs(y - t)), "not convex.*chord"),
        (lambda t, y: cp.abs(t - np.log(-y)), "NaN|finite for no prediction"),
        (lambda t, y: cp.power(y - t, 3), "take abs or pos first"),
        (lambda t, y: cp.sqrt(1 + cp.square(y - t)), "DCP"),
        (lambda t, y: cp.sum_squares(y - t), "elementwise"),
        (lambda t, y: cp.square(y - t + cp.sum(t)), "elementwise"),
        (lambda t, y: cp.abs(t - cp.Variable()), "variables of its own"),
        (lambda t, y: max(t, y), "fails on a cvxpy vector"),
        ("hinge", "takes functions"),
    ],
)
def test_refusals(formula, reason):
    with pytest.raises(ValueError, match=reason):
        CustomLoss(formula)


def test_convexity_is_checked_again_for_the_real_targets():
    gamma = CustomLoss(lambda t, y: cp.multiply(y, cp.exp(-t)) + t)
    gamma.domain(np.array([0.5, 3.0]))
    with pytest.raises(ValueError, match="not convex: for y = -2"):
        gamma.domain(np.array([0.5, -2.0]))


def test_subclasses_are_checked():
    class Concave(Loss):
        def __call__(self, t, y):
            return -ops.square(t - y)

    class OnlyCvxpy(Loss):
        def __call__(self, t, y):
            return cp.abs(t - y)

    for loss, reason in [(Concave(), "not convex"), (OnlyCvxpy(), "use CustomLoss")]:
        with pytest.raises(ValueError, match=reason):
            loss.domain(np.ones(3))


@pytest.mark.parametrize(
    "wrong",
    [
        lambda z, y: -cp.multiply(y, z) + cp.square(z) / 2,
        lambda z, y: cp.multiply(y, z) + cp.square(z) / 2.001,
        lambda z, y: cp.multiply(y, z) + cp.square(z) / 2 + 0.01,
    ],
)
def test_a_wrong_closed_form_is_refused(wrong):
    with pytest.raises(ValueError, match="conjugate is wrong: at z = "):
        CustomLoss(lambda t, y: cp.square(y - t) / 2, wrong)


@pytest.mark.parametrize("loss", BUILT_IN, ids=repr)
def test_the_formula_alone_gives_the_derivatives_of_the_conjugate(loss):
    custom = CustomLoss(loss.__call__)
    rng = np.random.default_rng(2)
    y = targets(loss, 20, rng)
    z = slopes(loss, y, rng)
    first, second = loss.derivatives(z, y)
    whole = first + loss.kink * np.sign(z), second
    for derived, written in zip(custom.derivatives(z, y), whole, strict=True):
        np.testing.assert_allclose(*np.broadcast_arrays(derived, written), atol=1e-12)


def test_derivatives_of_a_cvxpy_conjugate_are_finite_at_the_ends():
    loss = CustomLoss(
        lambda t, y: cp.exp(t) - cp.multiply(y, t), lambda z, y: -cp.entr(z + y) - z - y
    )
    y = np.array([0.0, 2.0, 2.0])
    first, second = loss.derivatives(np.array([0.0, -2.0, 1.0]), y)
    assert np.isfinite([first, second]).all()
    assert (first[2], second[2]) == pytest.approx((np.log(3), 1 / 3))
