"""Views as people hold them, and subjects who lack some."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_selector
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from tests.estimators.data import NORMALISATIONS, copies, sample
from unimkl import KernelStack, MKLClassifierCV, MKLRegressor, losses, norms
from unimkl.kernels import Categorical, Gaussian, Linear, Spectrum, WeightedDegree, per_view

X, TARGET, LABELS = sample(80)
IDS = [f"s{i}" for i in range(80)]
VIEWS = {"first": pd.DataFrame(X[:, :2], IDS), "second": pd.DataFrame(X[:, 2:], IDS)}
FRAME = pd.concat(VIEWS, axis=1)
BY_POSITION = [Linear(columns=[0, 1]), Gaussian(0.5, columns=[2, 3])]
BY_NAME = [Linear(columns="first"), Gaussian(0.5, columns="second")]
GAPPED = X.copy()
GAPPED[::5, :2] = GAPPED[1::7, 2:] = np.nan
TRAIN, NEW = slice(60), slice(60, None)
EXACT = {"loss": "squared", "tol": 1e-10}


def test_the_top_level_of_a_multiindex_names_a_view(tmp_path):
    expected = MKLRegressor(BY_POSITION).fit(X, TARGET).predict(X)
    for model in copies(MKLRegressor(BY_NAME).fit(FRAME, TARGET), tmp_path):
        assert_allclose(model.predict(FRAME), expected)
    for views in FRAME, VIEWS, list(VIEWS):
        assert per_view(Linear(), views) == [Linear(columns=name, name=name) for name in VIEWS]
    with pytest.raises(ValueError, match="unknown columns .'third'.: X has 'first', 'second'"):
        MKLRegressor([Linear(columns="third")]).fit(FRAME, TARGET)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_pipeline_that_drops_the_multiindex_is_named(output):
    pipeline = make_pipeline(SelectKBest(f_regression, k=3), MKLRegressor(BY_NAME))
    with pytest.raises(ValueError, match="drop a MultiIndex.*make_column_selector"):
        pipeline.set_output(transform=output).fit(FRAME, TARGET)


def test_default_kernels_go_view_by_view():
    names = MKLRegressor().fit(FRAME, TARGET).kernel_names_
    assert [name.partition(":")[0] for name in names] == ["first"] * 7 + ["second"] * 7


def test_selectors_are_resolved_at_fit(tmp_path):
    flat = pd.DataFrame(X, columns=["a_1", "a_2", "b_1", "b_2"])
    selectors = {view: make_column_selector(f"^{view}") for view in "ab"}
    steps = SelectKBest(f_regression, k=3), MKLRegressor(per_view(Gaussian(0.5), selectors))
    pipeline = make_pipeline(*steps).set_output(transform="pandas").fit(flat, TARGET)
    kept = pipeline[0].transform(flat)
    by_name = per_view(Gaussian(0.5), {v: [c for c in kept if c[0] == v] for v in "ab"})
    expected = MKLRegressor(by_name).fit(kept, TARGET).predict(kept)
    assert_allclose(pipeline.predict(flat), expected)
    for model in copies(pipeline[-1], tmp_path):
        assert_allclose(model.predict(kept), expected)
    with pytest.warns(UserWarning, match="'b'.*select nothing"):
        pipeline.set_params(selectkbest__k=1, mklregressor__tol=1e-9).fit(flat, TARGET)
    alone = MKLRegressor([Gaussian(0.5, columns="a_1")], tol=1e-9).fit(flat, TARGET)
    assert_allclose(pipeline.predict(flat), alone.predict(flat), atol=1e-3)
    with pytest.raises(ValueError, match="set_output"):
        steps[1].fit(X, TARGET)


def test_selectors_may_return_the_labels_of_a_multiindex():
    chosen = [Linear(columns=lambda frame: frame.columns[:2]), BY_NAME[1]]
    expected = MKLRegressor(BY_POSITION).fit(X, TARGET).predict(X)
    assert_allclose(MKLRegressor(chosen).fit(FRAME, TARGET).predict(FRAME), expected)


@pytest.mark.parametrize("views", [VIEWS, list(VIEWS.values()), [X, X[:, :1]]])
@pytest.mark.parametrize(
    "model", [MKLRegressor(), MKLRegressor(BY_NAME, rank=5), MKLClassifierCV()]
)
def test_separate_views_are_shown_the_line_that_joins_them(views, model):
    with pytest.raises(ValueError, match=r"pd.concat\(views, axis=1"):
        model.fit(views, LABELS)


def test_labelled_targets_follow_the_rows():
    y = pd.Series(TARGET, IDS)
    expected = MKLRegressor(BY_NAME).fit(FRAME, y)
    model = MKLRegressor(BY_NAME).fit(FRAME, y[::-1])
    assert_allclose(model.predict(FRAME), expected.predict(FRAME))
    assert model.score(FRAME, y[::-1]) == pytest.approx(expected.score(FRAME, TARGET))
    with pytest.raises(ValueError, match="cannot be matched"):
        model.fit(FRAME[:60], y[20:])


def imputed_grams(rows, train, weight, normalize):
    """Each row is a mixture of all complete rows, and a missing one is the training mixture."""
    both = np.vstack([rows, train])
    grams = []
    for view, kernel in (
        (both[:, :2], linear_kernel),
        (both[:, 2:], lambda A: rbf_kernel(A, gamma=0.5)),
    ):
        has = ~np.isnan(view[:, 0])
        K = kernel(view[has])
        if normalize == "spherical":
            K = K / np.sqrt(np.outer(K.diagonal(), K.diagonal()))
        mixture = np.eye(len(both))[:, has]
        share = np.append(np.zeros(len(rows)), weight)[has]
        mixture[~has] = share / share.sum()
        grams.append((mixture @ K @ mixture.T)[: len(rows), len(rows) :])
    return grams


@pytest.mark.parametrize("normalize", NORMALISATIONS)
@pytest.mark.parametrize("train", [GAPPED[TRAIN], X[TRAIN]], ids=["gaps", "complete"])
def test_a_missing_view_is_the_training_mean(train, normalize, tmp_path):
    weight = np.arange(60.0) % 4
    options = EXACT | {"scale_target": False}
    plain = None if normalize == "spherical" else normalize
    expected = MKLRegressor("precomputed", normalize=plain, **options)
    expected.fit(imputed_grams(train, train, weight, normalize), TARGET[TRAIN], weight)
    new = imputed_grams(GAPPED[NEW], train, weight, normalize)
    model = MKLRegressor(BY_POSITION, normalize=normalize, **options)
    for own in copies(model.fit(train, TARGET[TRAIN], weight), tmp_path):
        assert_allclose(own.contributions(GAPPED[NEW]), expected.contributions(new), atol=1e-4)
        assert_allclose(own.transform(GAPPED[NEW]), expected.transform(new), atol=1e-4)

    every = np.vstack([train, GAPPED[NEW]])
    K = np.array([kernel(np.nan_to_num(every)) for kernel in BY_POSITION])
    for gram, lacks in zip(K, np.isnan(every[:, [0, 2]]).T, strict=True):
        gram[lacks] = gram[:, lacks] = np.nan
    stack = KernelStack(K)
    model = MKLRegressor("precomputed", normalize=normalize, **options)
    for own in copies(model.fit(stack[TRAIN], TARGET[TRAIN], weight), tmp_path):
        assert_allclose(own.predict(stack[NEW]), expected.predict(new), atol=1e-4)


@pytest.mark.parametrize("in_training", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernels": BY_NAME, "rank": 20},
        {"kernels": BY_NAME, "cache_size": 0.01},
        {"kernels": per_view(Linear(), VIEWS), "cache_size": 0.01},
        {"kernels": per_view([Linear(), Gaussian()], VIEWS), "joint": False},
    ],
)
def test_every_kind_of_model_gives_it_the_mean_contribution(options, in_training, tmp_path):
    gapped = pd.DataFrame(GAPPED, IDS, FRAME.columns)
    train = gapped if in_training else FRAME
    fitted = MKLRegressor(**options).fit(train, np.column_stack([TARGET, X[:, 1]]))
    first = np.array(
        [
            name.startswith(("first", "Linear")) and "second" not in name
            for name in fitted.kernel_names_
        ]
    )
    mean = fitted.contributions(train[train["first"][0].notna()])[:, first].mean(axis=0)
    for model in copies(fitted, tmp_path):
        assert_allclose(model.contributions(gapped[:1])[0, first], mean, atol=2e-3)
        assert_allclose(model.predict(gapped)[2:5], model.predict(gapped[2:5]), atol=1e-8)


@pytest.mark.parametrize(
    "kernel",
    [Spectrum(2, columns="dna"), WeightedDegree(2, columns="dna"), Categorical(columns="dna")],
)
def test_strings_can_be_missing_too(kernel, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dna": ["".join(rng.choice(list("AC"), 4)) for _ in X], "x": X[:, 0]})
    frame.loc[::4, "dna"] = None
    fitted = MKLRegressor([kernel, Linear(columns="x")]).fit(frame, TARGET)
    for model in copies(fitted, tmp_path):
        parts = model.contributions(frame)[:, 0]
        assert_allclose(parts[::4], np.delete(parts, np.s_[::4]).mean())


def test_gaps_within_a_view_are_refused():
    scattered = X.copy()
    scattered[3, 2] = np.nan
    model = MKLRegressor(BY_POSITION)
    for attempt in (
        lambda: model.fit(X, TARGET).predict(scattered),
        lambda: model.fit(scattered, TARGET),
    ):
        with pytest.raises(ValueError, match="NaN.*does not lack the whole view"):
            attempt()
    with pytest.raises(ValueError, match="Every training row lacks"):
        model.fit(np.where([True, True, False, False], np.nan, X), TARGET)


def test_folds_impute_from_their_own_training_rows():
    scores = cross_val_score(MKLRegressor(BY_POSITION), GAPPED, TARGET, cv=3, error_score="raise")
    assert scores.mean() > 0.3


def test_nested_parameters_in_a_grid():
    grid = {"norm__lam": [0.1, 0.9], "loss__epsilon": [0.1, 0.6]}
    search = GridSearchCV(MKLRegressor(norm=norms.ElasticNet()), grid, cv=3).fit(X, 100 * TARGET)
    results = search.cv_results_
    for point, score in zip(results["params"], results["mean_test_score"], strict=True):
        loss, norm = (
            losses.EpsilonInsensitive(point["loss__epsilon"]),
            norms.ElasticNet(point["norm__lam"]),
        )
        model = MKLRegressor(loss=loss, norm=norm, scale_target=True)
        assert score == pytest.approx(cross_val_score(model, X, 100 * TARGET, cv=3).mean())
    with pytest.raises(ValueError, match="norm is None"):
        MKLRegressor().set_params(norm__lam=0.1)


def test_a_column_of_a_view_is_chosen_by_its_label(tmp_path):
    label = FRAME.columns[2]
    expected = MKLRegressor([Linear(columns=[0])], covariates=[2]).fit(X, TARGET).predict(X)
    model = MKLRegressor([Linear(columns=[FRAME.columns[0]])], covariates=[label])
    for twin in copies(model.fit(FRAME, TARGET), tmp_path):
        assert_allclose(twin.predict(FRAME), expected)


def test_new_rows_may_lack_views_and_have_them_in_any_order(tmp_path):
    model = MKLRegressor().fit(FRAME, TARGET)
    gaps = FRAME.copy()
    gaps["second"] = np.nan
    for twin in copies(model, tmp_path):
        assert_allclose(twin.predict(FRAME.iloc[:, ::-1]), model.predict(FRAME))
        assert_allclose(twin.predict(FRAME[["first"]]), model.predict(gaps))
    with pytest.raises(ValueError, match="not in fit, such as .'First'"):
        model.predict(FRAME.rename(columns={"first": "First"}))
    with pytest.raises(ValueError, match="has the view 'first', but lacks"):
        model.predict(FRAME.iloc[:, 1:])
    with pytest.raises(ValueError, match="fitted on views"):
        model.predict(FRAME["first"])


def test_numbered_subjects_that_a_splitter_has_mixed_up_are_noticed():
    numbered = FRAME.set_axis(1000 + np.arange(len(FRAME)))
    y = pd.Series(TARGET, numbered.index)
    with pytest.warns(UserWarning, match=r"y.loc\[X.index\]"):
        MKLRegressor(BY_NAME).fit(numbered[:60], y[::-1][:60])
