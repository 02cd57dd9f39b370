"""`MKLSurvival`, against scikit-survival."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import scale

from tests.estimators.data import copies, sample
from unimkl import MKLSurvival
from unimkl.estimators.concordance import concordance
from unimkl.kernels import Linear

peers = pytest.importorskip("sksurv.linear_model")
metrics = pytest.importorskip("sksurv.metrics")
Surv = pytest.importorskip("sksurv.util").Surv

X, RISK, _ = sample(80)
RNG = np.random.default_rng(1)
TIME = np.ceil(5 * RNG.exponential(np.exp(-RISK)))
EVENT = RNG.random(80) < 0.7
RECORDS = Surv.from_arrays(EVENT, TIME)


def assert_is_ridge_cox(rows, records, covariates, C):
    """One linear kernel is Cox's model with a ridge of 1/C on the other columns."""
    others = np.setdiff1d(np.arange(rows.shape[1]), covariates)
    model = MKLSurvival(
        [Linear(columns=others)], covariates=covariates, normalize=None, C=C, tol=1e-11
    )
    model.fit(rows, records)
    ridge = np.isin(np.arange(rows.shape[1]), others) / C
    peer = peers.CoxPHSurvivalAnalysis(ridge, ties="breslow").fit(rows, records)
    assert_allclose(model.coef_, peer.coef_, atol=1e-4)
    assert model.score(rows, records) == approx(peer.score(rows, records), abs=1e-4)
    curves = peer.predict_survival_function(rows[:20], return_array=True)
    assert_allclose(
        model.predict_survival_function(rows[:20], peer.unique_times_), curves, atol=1e-4
    )


@pytest.mark.parametrize("covariates", [[], [0, 3]])
def test_a_linear_kernel_gives_coxs_model(covariates):
    assert_is_ridge_cox(X, RECORDS, covariates, 0.2)


def test_on_rotterdam(data_dir):
    with np.load(data_dir / "rotterdam.npz") as data:
        rows, records = (
            scale(data["X"].astype(float)),
            Surv.from_arrays(data["event"], data["time"]),
        )
    assert_is_ridge_cox(rows, records, [1], 0.01)


def test_on_gse7390(data_dir):
    with np.load(data_dir / "gse7390.npz") as data:
        rows = scale(np.hstack([data["X_clinical"], data["X_genes"]]).astype(float))
        records = Surv.from_arrays(data["event"], data["time"])
    assert_is_ridge_cox(np.nan_to_num(rows), records, [0, 1, 2, 3], 0.02)


def test_concordance_with_ties_and_weights():
    risk, weight = RISK.round(), np.arange(80) % 3
    y = np.column_stack([TIME, EVENT])
    rows = np.repeat(np.arange(80), weight)
    expected = metrics.concordance_index_censored(EVENT[rows], TIME[rows], risk[rows])[0]
    assert concordance(y, risk, 1.0 * weight) == approx(expected)


def test_every_form_of_y_gives_the_same_model(tmp_path):
    expected = MKLSurvival().fit(X, RECORDS)
    frame = pd.DataFrame({"died": EVENT, "days": TIME})
    for y in np.column_stack([TIME, EVENT]), frame, frame[["days", "died"]].astype(int):
        assert_allclose(MKLSurvival().fit(X, y).predict(X), expected.predict(X))
    curves = expected.predict_survival_function(X)
    assert_allclose(expected.event_times_, np.unique(TIME[EVENT]))
    assert curves.shape == (80, len(expected.event_times_)) and (np.diff(curves) <= 0).all()
    assert (expected.predict_survival_function(X, [0]) == 1).all()
    for model in copies(expected, tmp_path):
        assert_allclose(model.predict_survival_function(X), curves)
    assert cross_val_score(MKLSurvival(), X, RECORDS, cv=KFold(3)).mean() > 0.62


def test_weights_count_as_copies_in_the_curves():
    weight = np.arange(80) % 3
    rows = np.repeat(np.arange(80), weight)
    ours = MKLSurvival(tol=1e-10).fit(X, RECORDS, weight).predict_survival_function(X)
    theirs = MKLSurvival(tol=1e-10).fit(X[rows], RECORDS[rows]).predict_survival_function(X)
    assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (TIME, "two columns"),
        (np.column_stack([EVENT, TIME]), "swapped"),
        (np.column_stack([TIME, EVENT + 1]), "second column holds"),
        (np.column_stack([-TIME, EVENT]), "negative time"),
        (np.column_stack([TIME, 0 * TIME]), "no event"),
    ],
)
def test_ambiguous_outcomes_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        MKLSurvival().fit(X, y)
