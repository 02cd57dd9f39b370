"""Whatever is derived from a problem, loss, norm or kernel follows it, or it cannot change."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from tests.solvers.examples import example
from unimkl import MKLClassifier, MKLRegressor, Problem, ops, solve
from unimkl.banks import kernel_bank
from unimkl.kernels import Gaussian, Linear, Polynomial, Radial, Spherical
from unimkl.losses import CustomLoss, EpsilonInsensitive, Huber, Logistic, Quantile, Squared
from unimkl.norms import BlockLp, CustomNorm, ElasticNet, LpWeights, Norm

K, Z, Y = example()
X = np.random.default_rng(0).normal(size=(30, 3))


def optimum(problem=None, **options):
    problem = problem or Problem(K, Z, **{"loss": Squared()} | options)
    return approx(solve(problem, tol=1e-6).primal, rel=2e-6)


@pytest.mark.parametrize(
    "change",
    [
        "problem.C = 2",
        "problem.loss = None",
        "del problem.norm",
        "problem.y[0] = 0",
        "problem.costs[:] = 2",
        "problem.sample_weight[0] = 2",
        "problem.loss.delta = 3",
        "problem.loss.quadratic = False",
        "problem.norm.set_params(q=1)",
        "problem.norm.p = 1",
        "problem.norm.weights[0] = 9",
        "problem.bank.scale[0] = 9",
    ],
)
def test_a_problem_cannot_change(change):
    problem = Problem(K, Z, loss=Huber(), norm=BlockLp(1.5, [1, 2, 3, 4]))
    with pytest.raises((AttributeError, ValueError), match="replace|read-only|no setter"):
        exec(change)
    if "bank" not in change:
        with pytest.raises((AttributeError, ValueError)):
            exec(change, {"problem": pickle.loads(pickle.dumps(problem))})


def test_assigning_a_parameter_states_the_object_anew_and_spares_old_problems():
    loss, norm = EpsilonInsensitive(0.1), LpWeights(2)
    old = Problem(K, Z, loss=loss, norm=norm)
    loss.epsilon, norm.p = 0.6, 1
    assert (loss.kink, norm.q) == (0.6, 1)
    assert solve(old, tol=1e-6).primal == optimum(loss=EpsilonInsensitive(0.1))
    new = solve(Problem(K, Z, loss=loss, norm=norm), tol=1e-6)
    assert new.primal == optimum(loss=EpsilonInsensitive(0.6), norm=LpWeights(1))
    with pytest.raises(ValueError, match="p must be"):
        norm.p = 0
    assert norm == LpWeights(1)


def test_parameters_in_the_manner_of_scikit_learn():
    kernel = Spherical(Polynomial(2, columns=[0]))
    assert kernel.get_params()["kernel__degree"] == 2
    assert clone(kernel).set_params(kernel__degree=3) == Spherical(Polynomial(3, columns=[0]))
    assert CustomNorm(cp.norm1).set_params(dual=cp.norm_inf).closed_form is cp.norm_inf
    with pytest.raises(ValueError, match="no parameter 'tau'"):
        Huber().set_params(tau=1)
    search = GridSearchCV(MKLRegressor(loss=Quantile()), {"loss__tau": [0.05, 0.5]}, cv=2)
    assert search.fit(X, X[:, 0]).best_estimator_.loss == Quantile(0.5)


@pytest.mark.parametrize("kind", ["parameter", "list"])
def test_a_custom_formula_follows_what_it_reads(kind):
    mix, held = cp.Parameter(nonneg=True, value=1.0), [1.0]

    def size():
        return mix if kind == "parameter" else held[0]

    norm = CustomNorm(lambda v: size() * cp.norm1(v))
    loss = CustomLoss(lambda t, y: size() * cp.abs(t - y))
    problem = Problem(K, Z, loss=loss, norm=norm)
    assert solve(problem, tol=1e-6).primal == optimum(loss=Quantile(), C=2, norm=LpWeights(1))
    assert norm.dual(np.ones(4)) == approx(1)
    mix.value = held[0] = 3.0
    assert (norm(np.ones(4)), norm.dual(np.ones(4))) == approx((12, 1 / 3))
    expected = optimum(loss=Quantile(), C=6, norm=BlockLp(1, [3] * 4))
    for stated in problem, problem.replace(), Problem(K, Z, loss=loss, norm=norm):
        assert solve(stated, tol=1e-6).primal == expected


def test_a_subclass_follows_what_it_reads():
    class Scaled(Norm):
        factor = 1.0

        def __call__(self, v):
            return Scaled.factor * ops.pnorm(v, 1)

    problem = Problem(K, Z, loss=Squared(), norm=Scaled())
    solve(problem)
    Scaled.factor = 2.0
    assert solve(problem, tol=1e-6).primal == optimum(norm=BlockLp(1, [2] * 4))


class Absolute:
    def __call__(self, t, y):
        return ops.abs(y - t) / 2


class FromTube(Absolute, EpsilonInsensitive):
    pass


class FromSquared(Squared):
    __call__ = Absolute.__call__


class Renamed(Huber):
    pass


@pytest.mark.parametrize("loss", [FromTube(), FromSquared()], ids=repr)
def test_a_loss_with_a_new_formula_inherits_no_closed_form(loss):
    assert solve(Problem(K, Z, loss=loss), tol=1e-6).primal == optimum(loss=Quantile(0.5))


def test_a_subclass_with_the_same_formula_keeps_them():
    assert solve(Problem(K, Z, loss=Renamed()), "newton", tol=1e-6).primal == optimum(loss=Huber())


@pytest.mark.parametrize("method", ["auto", "cvxpy-dual"])
@pytest.mark.parametrize("parent", [BlockLp, LpWeights, ElasticNet])
def test_a_norm_with_a_new_formula_inherits_no_closed_form(parent, method):
    class Mine(parent):
        def __call__(self, v):
            return ops.pnorm(v, 3)

    problem = Problem(K, Z, loss=Squared(), norm=Mine(2 if parent is BlockLp else 1))
    assert solve(problem, method, tol=1e-6).primal == optimum(norm=BlockLp(3))


def test_probabilities_belong_to_the_logistic_formula():
    class Mine(Logistic):
        def __call__(self, t, y):
            return ops.exp(-ops.multiply(y, t))

    assert not hasattr(MKLClassifier(loss=Mine()), "predict_proba")


@pytest.mark.parametrize("parent", [Linear, Gaussian, Polynomial])
def test_a_kernel_with_a_new_block_inherits_no_shortcut(parent):
    class Mine(parent):
        def block(self, A, B):
            return 2 * np.exp(-cdist(A, B))

    bank = kernel_bank([Mine(), Mine(), Mine()], X, cache_size=0.001)
    gram = 2 * np.exp(-cdist(X, X))
    assert bank.products(Z[None]).forms == approx([Z @ gram @ Z] * 3)
    assert bank.traces == approx([60] * 3)


def test_radial_kernels_share_only_equal_distances():
    class Minkowski(Radial):
        def __init__(self, order, gamma):
            self.order = order
            super().__init__(gamma)

        def distances(self, A, B):
            return cdist(A, B, "minkowski", p=self.order)

    bank = kernel_bank([Minkowski(1, 0.5), Minkowski(2, 0.5)], X)
    assert bank.gram(1) == approx(np.exp(-0.5 * cdist(X, X)))


def test_a_fitted_model_does_not_follow_its_kernels():
    kernel = Gaussian(0.5)
    model = MKLRegressor([kernel]).fit(X, Z)
    before = model.predict(X).tolist()
    kernel.gamma = model.kernels_[0].gamma = 9
    assert model.predict(X).tolist() == before and model.kernel_names_ == ["Gaussian(gamma=0.5)"]
