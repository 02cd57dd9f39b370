"""Gram matrices in data frames are matched by their labels."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.model_selection import cross_val_score

from tests.estimators.data import grams, sample
from unimkl import KernelStack, MKLRegressor, MKLRegressorCV, Problem, solve
from unimkl.losses import Squared

X, TARGET, _ = sample(40)
K, WEIGHT = grams(X), 1.0 + np.arange(40) % 3
IDS = np.array([f"s{i}" for i in range(40)])
TRAIN, TEST = IDS[:30], IDS[30:]
FRAMES = [pd.DataFrame(gram, IDS, IDS) for gram in K]
Y, W = pd.Series(TARGET, IDS), pd.Series(WEIGHT, IDS)
rng = np.random.default_rng(0)


def model(**options):
    return MKLRegressor("precomputed", tol=1e-10, **options)


def shuffled(rows, columns):
    """The first matrix sets the order of the rows."""
    return [
        frame.loc[rng.permutation(rows) if m else rows, rng.permutation(columns)]
        for m, frame in enumerate(FRAMES)
    ]


@pytest.mark.parametrize("columns", [TRAIN, IDS], ids=["training columns", "all columns"])
def test_every_axis_may_come_in_its_own_order(columns):
    expected = model().fit(K[:, :30, :30], TARGET[:30], WEIGHT[:30])
    y, weight = Y[rng.permutation(TRAIN)], W[rng.permutation(TRAIN)]
    ours = model().fit(shuffled(TRAIN[::-1], TRAIN), y, weight)
    assert ours.predict(shuffled(TEST, columns)) == approx(
        expected.predict(K[:, 30:, :30]), abs=1e-4
    )
    score = expected.score(K[:, 30:, :30], TARGET[30:])
    assert ours.score(shuffled(TEST, columns), Y[TEST[::-1]]) == approx(score, abs=1e-4)


def test_spherical_normalisation_finds_the_diagonal_by_label():
    expected = model(normalize="spherical").fit(KernelStack(K)[:30], TARGET[:30])
    ours = model(normalize="spherical").fit(shuffled(TRAIN, TRAIN), Y[TRAIN])
    right = expected.predict(KernelStack(K)[30:])
    assert ours.predict(shuffled(TEST, IDS)) == approx(right, abs=1e-4)


def test_problems_and_solutions():
    expected = solve(Problem(K[:, :30, :30], TARGET[:30], loss=Squared()), tol=1e-10)
    ours = solve(Problem(shuffled(TRAIN, TRAIN), Y[TRAIN[::-1]], loss=Squared()), tol=1e-10)
    assert ours.alpha == approx(expected.alpha, abs=1e-4)
    right = expected.decision_function(K[:, 30:, :30])
    assert ours.decision_function(shuffled(TEST, TRAIN)) == approx(right, abs=1e-4)


def test_cross_validation():
    expected = cross_val_score(model(), KernelStack(K), TARGET, cv=2)
    stack = KernelStack(shuffled(IDS, IDS))
    assert cross_val_score(model(), stack, Y, cv=2) == approx(expected, abs=1e-4)
    search = MKLRegressorCV("precomputed", Cs=[1], ps=[2], cv=2, tol=1e-10)
    assert search.fit(shuffled(IDS, IDS), Y[::-1]).best_score_ == approx(expected.mean(), abs=1e-4)


def test_default_numbering_is_no_label_and_a_header_of_digits_is_one():
    expected = model().fit(K, TARGET).kernel_weights_
    y = pd.Series(TARGET, rng.permutation(40))
    assert model().fit([*map(pd.DataFrame, K)], y).kernel_weights_ == approx(expected)
    numbers = 100 + np.arange(40)
    from_csv = [pd.DataFrame(gram, numbers, numbers.astype(str)) for gram in K]
    y = pd.Series(TARGET, numbers)[::-1]
    assert model().fit(from_csv, y).kernel_weights_ == approx(expected)


def test_labels_may_repeat_where_the_order_is_the_same():
    twice = [frame.loc[[*IDS, "s0"], [*IDS, "s0"]] for frame in FRAMES]
    expected = model().fit(K, TARGET, 1 + (IDS == "s0")).predict(K)
    assert model().fit(twice, Y[[*IDS, "s0"]]).predict(FRAMES) == approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([FRAMES[0], FRAMES[1].rename(index={"s3": "x"})], Y), "cannot be matched"),
        (([FRAMES[0].rename(columns={"s3": "x"})], Y), "lack .'s3'"),
        ((FRAMES, Y.rename({"s3": "x"})), "rows of y"),
        (([FRAMES[0], FRAMES[1].iloc[::-1, ::-1], K[2]], Y), "kernel 2 has none"),
        ((FRAMES, Y[::-1], WEIGHT), "sample_weight has none"),
    ],
)
def test_what_cannot_be_matched_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        model().fit(*arguments)


def test_prediction_needs_every_training_example_in_a_known_place():
    fitted = model().fit(shuffled(TRAIN, TRAIN), Y[TRAIN])
    with pytest.raises(ValueError, match="lack .'s0'"):
        fitted.predict(shuffled(TEST, IDS[1:31]))
    with pytest.raises(ValueError, match="unclear"):
        fitted.predict(K[:, 30:, :30])
