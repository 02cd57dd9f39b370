"""The default kernels on a frame as it was read."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from tests.estimators.data import copies
from unimkl import MKLRegressor
from unimkl.kernels import Categorical

RNG = np.random.default_rng(0)
N = 90
DAYS = RNG.integers(1000, size=N)
RAW = pd.DataFrame(
    {
        "age": np.where(RNG.random(N) < 0.2, np.nan, RNG.normal(50, 10, N)),
        "smokes": RNG.random(N) < 0.3,
        "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D"),
        "site": RNG.choice(np.array(["north", "south", "east", None]), N),
        "stage": pd.Categorical(RNG.integers(1, 4, N)),
    }
)
TARGET = (RAW.site == "south") + RAW.smokes * 1.0 + DAYS / 500 + (RAW.stage == 2)
EXACT = {"loss": "squared", "tol": 1e-10}
EXPECTED = MKLRegressor(**EXACT).fit(RAW, TARGET)


def test_the_encoding_is_the_one_that_the_manual_states():
    measured = np.column_stack([RAW.age.fillna(RAW.age.mean()), RAW.smokes, DAYS])
    levels = pd.get_dummies(RAW[["site", "stage"]], dummy_na=True)
    features = np.column_stack([measured / measured.std(axis=0), RAW.age.isna(), levels])
    gram = rbf_kernel(features, gamma=1 / features.var(axis=0).sum())
    assert_allclose(EXPECTED.kernels_[4](RAW), gram, atol=1e-12)
    assert MKLRegressor().fit(RAW[:60], TARGET[:60]).score(RAW[60:], TARGET[60:]) > 0.7


@pytest.mark.parametrize(
    "held",
    [
        RAW.convert_dtypes(),
        RAW.astype({"site": "category", "smokes": object, "age": object}),
        RAW.assign(stage=pd.cut(RAW.stage.astype(int), 3)),
        RAW.assign(seen=RAW.seen.astype(str)),
        RAW.assign(seen=RAW.seen.dt.date),
        RAW.assign(seen=RAW.seen.dt.tz_localize("Asia/Tokyo")),
        RAW.assign(seen=RAW.seen - RAW.seen[0]),
        pl.from_pandas(RAW.astype({"stage": str}).astype({"stage": "category"})),
    ],
    ids=["nullable", "objects", "bins", "text dates", "dates", "zoned", "durations", "polars"],
)
def test_the_types_of_the_columns_do_not_matter(held, tmp_path):
    for model in copies(MKLRegressor(**EXACT).fit(held, TARGET), tmp_path):
        assert_allclose(model.predict(held), EXPECTED.predict(RAW), atol=1e-4)


def test_new_rows_may_have_new_levels_and_new_gaps():
    new = RAW[:3].assign(site="west", stage=[1.0, 2.0, 3.0], seen=pd.NaT)
    same = RAW[:3].assign(site="elsewhere", stage=["1", "2", "3"], seen=RAW.seen.mean())
    assert_allclose(EXPECTED.predict(new), EXPECTED.predict(same), atol=1e-6)
    assert_allclose(EXPECTED.predict(RAW[5:6]), EXPECTED.predict(RAW)[5:6])


def test_weights_count_as_copies():
    weight = np.arange(N) % 3
    rows = np.repeat(np.arange(N), weight)
    repeated = MKLRegressor(**EXACT).fit(RAW.iloc[rows], TARGET.to_numpy()[rows])
    weighted = MKLRegressor(**EXACT).fit(RAW, TARGET, weight)
    assert_allclose(weighted.predict(RAW), repeated.predict(RAW), atol=1e-4)


def test_many_levels_are_held_sparse(monkeypatch):
    expected = EXPECTED.predict(RAW)
    monkeypatch.setattr("unimkl.estimators.encoding._MOST_DENSE", 0)
    assert_allclose(MKLRegressor(**EXACT).fit(RAW, TARGET).predict(RAW), expected, atol=1e-4)


def test_it_works_with_covariates_and_a_rank():
    model = MKLRegressor(covariates="smokes", rank=60).fit(RAW, TARGET)
    assert model.covariate_coef_ == pytest.approx([1], abs=0.15)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([*map(str, range(N - 1)), "n/a"], "'odd' holds numbers, but also .'n/a'."),
        ([f"subject {i}" for i in range(N)], "'odd' has different text in every row"),
        ([[1, 2]] * N, "'odd' holds list objects"),
        (np.full(N, np.inf), "'odd' contains infinity"),
    ],
)
def test_an_ambiguous_column_is_named(column, message):
    with pytest.raises(ValueError, match=message):
        MKLRegressor().fit(RAW.assign(odd=column), TARGET)


def test_a_column_that_changes_its_kind_is_named():
    with pytest.raises(ValueError, match="'age' must hold a number"):
        EXPECTED.predict(RAW.assign(age="old"))
    with pytest.raises(ValueError, match="'seen' must hold a date"):
        EXPECTED.predict(RAW.assign(seen=3))


def test_the_categorical_kernel_is_the_share_of_agreement():
    columns = ["site", "stage", "smokes"]
    codes = np.column_stack([pd.factorize(RAW[name])[0] for name in columns])
    expected = (codes[:, None] == codes).mean(axis=2)
    assert_allclose(Categorical(columns=columns)(RAW), expected)
    assert_allclose(Categorical()(codes[:7], codes.astype(float)), expected[:7])
    assert_allclose(Categorical()([["a", "b"]], [["b", "a"], ["a", "c"]]), [[0, 0.5]])
