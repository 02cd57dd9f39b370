import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx

from tests.estimators.data import grams, sample
from unimkl import plots, solve_path
from unimkl.estimators import KernelStack, MKLClassifier
from unimkl.inspection import Importances, KmerWeights, PositionWeights, Stability
from unimkl.kernels import Gaussian

X, _, LABELS = sample(classes=3)
NAMES = [r"$\broken{$", "_private", "a $ and $ b"]
STACK = KernelStack(grams(X), NAMES)


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()  # fails if a name is parsed as mathematics


@pytest.fixture(scope="module")
def model():
    return MKLClassifier("precomputed").fit(STACK, LABELS)


def test_weights(model, ax):
    order = np.argsort(-model.kernel_weights_)
    assert plots.plot_weights(model, ax=ax) is ax
    assert [bar.get_width() for bar in ax.patches] == approx(model.kernel_weights_[order])
    assert [text.get_text() for text in ax.get_yticklabels()] == [NAMES[m] for m in order]


def test_weights_of_each_class(ax):
    model = MKLClassifier("precomputed", joint=False).fit(STACK, LABELS)
    plots.plot_weights(model, top=1, ax=ax)
    heaviest = model.kernel_weights_.mean(axis=0).argmax()
    assert ax.lines[0].get_xdata() == approx(model.kernel_weights_[:, heaviest])
    assert "1 of 3" in ax.get_xlabel()


def test_weight_path(model, ax):
    path = solve_path(model.problem(STACK, LABELS), ps=[np.inf, 1, 2])
    plots.plot_weight_path(path, NAMES, ax=ax)
    assert [text.get_text() for text in ax.get_xticklabels()] == ["1", "2", "∞"]
    for line, text in zip(ax.lines, ax.get_legend().get_texts(), strict=True):
        m = NAMES.index(text.get_text())
        assert line.get_ydata()[[0, 2]] == approx([path[1, 1].theta[m], 1 / 3])


def test_convergence(model, ax):
    plots.plot_convergence(model, ax=ax)
    last = [line.get_ydata()[-1] for axes in ax.figure.axes for line in axes.lines]
    assert last == approx([model.solution_.primal, model.solution_.dual, model.duality_gap_])


def test_bad_arguments(model):
    with pytest.raises(ValueError, match="fitted"):
        plots.plot_weights(MKLClassifier())
    with pytest.raises(ValueError, match="1 names for 3"):
        plots.plot_weights(model, ["a"])
    with pytest.raises(ValueError, match="same C"):
        plots.plot_weight_path({(1, 2): model, (10, 2): model})


def test_importances_beside_the_weights(ax):
    names = ["$a_$", "b", "c"]
    importances = Importances(names, np.array([0.1, 0.3, 0.2]), np.full(3, 0.01))
    plots.plot_importances(importances, Stability(names, np.eye(3)[[0, 0]]), ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "c", "$a_$"]
    assert [bar.get_width() for bar in ax.patches] == [0.3, 0.2, 0.1]
    assert ax.figure.axes[1].lines[-1].get_xdata().tolist() == [0, 0, 1]


def test_weights_of_strings(ax):
    kmers = KmerWeights(["AA", "AC", "AG"], np.array([[-3.0, 0], [2, 0], [1, 0]]))
    plots.plot_kmer_weights(kmers, top=2, task=0, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["AC", "AA"]
    with pytest.raises(ValueError, match="task="):
        plots.plot_kmer_weights(kmers)
    values = np.arange(6.0).reshape(3, 2)
    plots.plot_position_weights(PositionWeights(np.arange(3), "AC", values), ax=ax)
    assert ax.collections[0].get_array().tolist() == values.T.tolist()


def test_the_html_view_is_short_and_keeps_names_as_text():
    rows, _, labels = sample()
    kernels = [Gaussian(gamma, name="<b>&") for gamma in np.geomspace(0.1, 1, 41)]
    model = MKLClassifier(kernels, p=1.5)
    for html in model._repr_html_(), model.fit(rows, labels)._repr_mimebundle_()["text/html"]:
        assert "&lt;b&gt;&amp;" in html and "<b>" not in html
        assert "(p=1.5)" in html and "and 29 more" in html
    assert f"{model.kernel_weights_.max():.3f}" in html and "optimal" in html
