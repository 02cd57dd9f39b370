"""A model's file: a zip archive of `model.json` and one `.npy` member for each array."""

import io
import json
import os
import shutil
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, cast
from zipfile import ZIP_DEFLATED, ZipFile, is_zipfile

import numpy as np
from sklearn.utils.validation import check_is_fitted

from unimkl.arrays import Array
from unimkl.estimators.base import BaseMKL
from unimkl.estimators.unsupplied import example
from unimkl.storage.catalogue import ESTIMATORS
from unimkl.storage.decoding import Decoder
from unimkl.storage.encoding import Encoder
from unimkl.storage.state import (
    FORMAT,
    State,
    attributes_from,
    check_version,
    parameters_of,
    state_of,
)

_DOCUMENT = "model.json"
_ARRAY = "arrays/{}.npy"


class Document(State):
    """The contents of `model.json`: the state, the estimator's class and the number of arrays."""

    estimator: str
    arrays: int


def save(model: BaseMKL, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a file that `load` opens, in this version or any later one.

    Your own functions and classes are only named in it. If saving fails, a file that was already at
    `path` is left as it was.

    Args:
        model: A fitted estimator of this package, or of a subclass of one.
        path: The file to write. Its folder must exist.

    Raises:
        ValueError: If the model is not such an estimator, is not fitted, or holds training data
            that only pickle can store.
        FileNotFoundError: If the folder does not exist.
    """
    if not isinstance(model, BaseMKL):
        raise ValueError(
            f"save takes a fitted unimkl estimator, then a path; got a {type(model).__name__}. "
            "Store a Pipeline or a search with pickle or joblib."
        )
    check_is_fitted(model)
    encoder = Encoder(for_pickle=False)
    kind = type(model)
    built_in = ESTIMATORS.get(kind.__name__) is kind
    name = kind.__name__ if built_in else encoder.name(kind, "estimator")
    state = state_of(model, parameters_of(model), encoder)
    document = Document(estimator=name, arrays=len(encoder.arrays), **state)

    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {os.fspath(path)!r}: its folder does not exist.")
    draft = target.with_name(f".{uuid.uuid4().hex}.unimkl")
    try:
        with draft.open("xb") as file:
            _write(file, document, encoder.arrays)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str], functions: Mapping[str, object] | None = None) -> BaseMKL:
    """Read the estimator that `save` wrote. No code from the file is run.

    Args:
        path: The file.
        functions: Your own functions, classes and objects, by their names in the file. Those of
            the kernels are required. Those of a loss, norm, scorer, splitter or method are needed
            only to fit again.

    Returns:
        The fitted estimator.

    Raises:
        ValueError: If the file is damaged, foreign or too new, or needs more `functions`.
    """
    if not isinstance(functions, Mapping | None):
        raise ValueError(f"functions must be a dict from names to your code, not {functions!r}.")
    with open(path, "rb") as file:
        try:
            return _rebuild(*_read(file), functions or {})
        except Exception as error:  # damage can surface as almost any error of zip, JSON or NumPy
            reason = error if type(error) is ValueError else f"it is damaged ({error!r})"
            raise ValueError(f"Cannot load {os.fspath(path)!r}: {reason}.") from error


def _write(file: BinaryIO, document: Document, arrays: Sequence[Array]) -> None:
    with ZipFile(file, "w") as archive:
        text = json.dumps(document, allow_nan=False, separators=(",", ":"))
        archive.writestr(_DOCUMENT, text, ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with archive.open(_ARRAY.format(number), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _read(file: BinaryIO) -> tuple[Document, list[Array]]:
    if not is_zipfile(file):
        raise ValueError(
            "it is not a model that unimkl.save wrote, or it is truncated. Open a pickle or a "
            "joblib file with pickle.load or joblib.load"
        )
    with ZipFile(file) as archive:
        document = json.loads(archive.read(_DOCUMENT)) if _DOCUMENT in archive.namelist() else None
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError("it is not a model that unimkl.save wrote")
        check_version(cast(Document, document))
        # Reading a member whole verifies its checksum.
        members = (archive.read(_ARRAY.format(number)) for number in range(document["arrays"]))
        arrays = [
            np.lib.format.read_array(io.BytesIO(data), allow_pickle=False) for data in members
        ]
    return cast(Document, document), arrays


def _rebuild(document: Document, arrays: list[Array], functions: Mapping[str, object]) -> BaseMKL:
    name = document["estimator"]
    kind = functions.get(name, ESTIMATORS.get(name))
    if not (isinstance(kind, type) and issubclass(kind, BaseMKL)):
        raise ValueError(
            f"it holds a {name}. If that class is yours, pass {example((name,))}; otherwise the "
            "file is from a newer unimkl"
        )
    decoder = Decoder(document["shared"], arrays, functions)
    decoder.decode(document["fitted"])
    if decoder.missing:
        raise ValueError(
            f"its kernels need your own code. Pass {example(tuple(dict.fromkeys(decoder.missing)))}"
        )
    model = object.__new__(kind)
    model.__dict__.update(attributes_from(kind, document, decoder))
    return model
