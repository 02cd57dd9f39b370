"""Files that cannot be loaded, and saves that fail."""

import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from tests.estimators.data import KERNELS, sample
from unimkl import MKLRegressor, load, save

X, TARGET, _ = sample(20)


@pytest.fixture(scope="module")
def model():
    return MKLRegressor(KERNELS).fit(X, TARGET)


@pytest.fixture
def path(model, tmp_path):
    save(model, tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    contents[member] = change(contents[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in contents.items():
            archive.writestr(name, data)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_truncated_files(path):
    data = path.read_bytes()
    for size in range(0, len(data), 199):
        path.write_bytes(data[:size])
        with pytest.raises(ValueError, match="truncated|damaged"):
            load(path)


def test_a_changed_byte_is_an_error_or_harmless(model, path):
    data, errors = path.read_bytes(), 0
    for place in range(0, len(data), 23):
        path.write_bytes(data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :])
        try:
            twin = load(path)
        except ValueError:
            errors += 1
        else:
            np.testing.assert_array_equal(twin.predict(X), model.predict(X))
    assert errors


def test_foreign_files(model, path):
    np.savez(archive := io.BytesIO(), X=X)
    for data in pickle.dumps(model), archive.getvalue(), b"a,b\n1,2\n":
        path.write_bytes(data)
        with pytest.raises(ValueError, match="not a model that unimkl.save wrote"):
            load(path)
    with pytest.raises(FileNotFoundError):
        load(path.with_name("absent"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":2', "newer.*Upgrade"),
        ('"tol":', '"momentum":', "momentum.*newer"),
        ('"MKLRegressor"', '"MKLRanker"', "MKLRanker"),
        ('"Gaussian"', '"json.dumps"', "need your own code.*json.dumps"),
        ('"Solution"', '"Path"', "unknown kind 'Path'"),
    ],
)
def test_names_that_this_version_does_not_know(path, old, new, message):
    rewrite(path, "model.json", lambda text: text.replace(old.encode(), new.encode()))
    with pytest.raises(ValueError, match=message):
        load(path)


@pytest.mark.parametrize(
    ("array", "message"), [(np.array([{}]), "allow_pickle"), (np.ones(7), "numbers of kernels")]
)
def test_wrong_arrays(path, array, message):
    rewrite(path, "arrays/0.npy", lambda _: npy(array))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_parameter_that_the_file_predates_gets_its_default(path):
    def without_tol(text):
        document = json.loads(text)
        del document["parameters"]["tol"]
        return json.dumps(document)

    rewrite(path, "model.json", without_tol)
    assert vars(load(path))["tol"] == MKLRegressor().tol


def test_a_newer_pickle(model):
    with pytest.raises(ValueError, match="Upgrade"):
        MKLRegressor().__setstate__(model.__getstate__() | {"version": 2})


def test_a_failed_save_leaves_the_old_file(model, path, monkeypatch):
    def full(*arguments, **options):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(OSError, match="No space"):
        save(model, path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_missing_folder_is_named(model, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.*folder"):
        save(model, tmp_path / "absent" / "model")


def test_only_fitted_estimators_are_saved(model, path):
    with pytest.raises(NotFittedError):
        save(MKLRegressor(), path)
    with pytest.raises(ValueError, match="Pipeline"):
        save(make_pipeline(model), path)
