"""What each release pickled still opens and works."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.released.store import outputs
from unimkl import certify, solve

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.pickle")), ids=lambda path: path.stem)
def stored(request):
    return pickle.loads(request.param.read_bytes())


def test_models_predict_as_they_did(stored):
    for model, X, expected in stored["models"]:
        np.testing.assert_allclose(outputs(model, X), expected, atol=1e-9)
        assert len(model.predict(X)) == len(expected)


def test_problems_are_certified_and_solved_again(stored):
    for problem, old in stored["solved"]:
        assert certify(problem, old.alpha, old.theta, old.intercept).gap <= 1e-4
        assert solve(problem, warm_start=old).primal == pytest.approx(old.primal, rel=2e-4)
