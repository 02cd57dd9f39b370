"""What each release pickled still opens and works."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.released.store import outputs
from unimkl import certify, solve
from unimkl.inspection import kernel_importances

HERE = Path(__file__).parent
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(params=sorted(HERE.glob("*.pickle")), ids=lambda path: path.stem)
def stored(request):
    return pickle.loads(request.param.read_bytes())


def test_models_predict_as_they_did(stored):
    for model, X, expected in stored["models"]:
        np.testing.assert_allclose(outputs(model, X), expected, atol=1e-9)
        assert len(model.predict(X)) == len(expected)


def test_models_can_be_inspected(stored):
    for model, *_ in stored["models"]:
        assert "Fitted: optimal" in model._repr_html_()
    model, X, _ = stored["models"][4]
    assert kernel_importances(model, X, X[:, 0] + X[:, 1] ** 2).mean.min() > 0


@pytest.mark.parametrize("stored", [HERE / "0.1.0.pickle", HERE / "0.2.0.pickle"], indirect=True)
def test_models_without_their_training_rows_say_so(stored):
    model, X, _ = stored["models"][4]
    with pytest.raises(ValueError, match="earlier version"):
        model.predict([[np.nan, 1.0]])
    with pytest.raises(ValueError, match="earlier version"):
        stored["models"][5][0].transform(X)


def test_problems_are_certified_and_solved_again(stored):
    for problem, old in stored["solved"]:
        assert certify(problem, old.alpha, old.theta, old.intercept).gap <= 1e-4
        assert solve(problem, warm_start=old).primal == pytest.approx(old.primal, rel=2e-4)
