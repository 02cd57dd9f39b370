"""Models of every kind that a release stored open whole, and can be stored again."""

import pickle
from pathlib import Path
from zipfile import ZipFile

import joblib
import numpy as np
import pytest
from sklearn.metrics.pairwise import laplacian_kernel

from tests.released import files
from tests.released.kinds import cases
from tests.storage.compare import assert_reports
from unimkl import load, save
from unimkl.solution import Status

HERE = Path(__file__).parent
CASES = cases()


@pytest.fixture(scope="module", params=sorted(HERE.glob("*.joblib")), ids=lambda path: path.stem)
def stored(request):
    return joblib.load(request.param)


@pytest.mark.parametrize("name", CASES)
def test_old_models_are_whole_and_can_be_stored_again(stored, name, tmp_path):
    model, expected = stored[name]
    save(model, tmp_path / "model")
    functions = {"laplacian_kernel": laplacian_kernel}
    for twin in model, pickle.loads(pickle.dumps(model)), load(tmp_path / "model", functions):
        assert_reports(twin, CASES[name][1], expected, atol=1e-9)
        assert np.atleast_1d(twin.solution_)[0].status is Status.OPTIMAL


def test_old_models_hold_each_row_once(stored):
    model, _ = stored["overlapping"]
    support = model._fitted.support
    assert not support.prepared
    np.testing.assert_array_equal(support.rows.values(), CASES["overlapping"][1][model.support_])


@pytest.mark.parametrize("name", ["frame", "search"])
def test_files_of_the_first_format_open(name):
    """They hold models that 0.2.0 fitted, so its results are the ones to expect."""
    _, expected = joblib.load(HERE / "0.2.0.joblib")[name]
    assert_reports(load(HERE / f"format-1-{name}.unimkl"), CASES[name][1], expected, atol=1e-9)


@pytest.mark.parametrize("path", sorted(HERE.glob("*.zip")), ids=lambda path: path.stem)
def test_the_files_and_pickles_of_a_release_open_whole(path, tmp_path):
    data = files.cases()
    with ZipFile(path) as archive:
        archive.extractall(tmp_path)
    saved = list(tmp_path.glob("*.unimkl"))
    assert len(saved) > len(CASES)
    for file in saved:
        pickled, expected = pickle.loads(file.with_suffix(".pickle").read_bytes())
        for model in pickled, load(file, {"laplacian_kernel": laplacian_kernel}):
            assert_reports(model, data[file.stem][1], expected, atol=1e-9)
