"""What an estimator hands to `pickle`: its versioned state, with the user's objects as they are."""

from typing import Any, cast

from unimkl.estimators.base import BaseMKL
from unimkl.parameters import picklable
from unimkl.storage import migrations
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


def pickled_state(model: BaseMKL) -> dict[str, object]:
    encoder = Encoder(for_pickle=True)
    parameters = parameters_of(model)
    state = state_of(model, parameters, encoder)
    others = vars(model).keys() - {*parameters, "_record"}  # set by a user or by scikit-learn
    return {
        **state,
        "arrays": encoder.arrays,
        "supplied": {name: picklable(value) for name, value in encoder.named.items()},
        "other_attributes": {name: value for name, value in vars(model).items() if name in others},
    }


def unpickled_attributes(kind: type[BaseMKL], pickled: dict[str, Any]) -> dict[str, object]:
    if pickled.get("format") != FORMAT:
        return migrations.unversioned_estimator(pickled)
    state = cast(State, pickled)
    try:
        check_version(state)
        decoder = Decoder(state["shared"], pickled["arrays"], pickled["supplied"])
        return attributes_from(kind, state, decoder) | pickled["other_attributes"]
    except ValueError as error:
        raise ValueError(f"Cannot unpickle this {kind.__name__}: {error}.") from error
