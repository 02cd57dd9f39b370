"""What stands in a loaded model for the user's code that prediction does not need."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Unsupplied:
    """A parameter that `load` could not rebuild, for want of the `missing` functions or classes.

    `name` and `contents` are what the file said of it, so that the model can be saved again.
    """

    name: str
    missing: tuple[str, ...]
    contents: Mapping[str, object] | None = None

    def __repr__(self) -> str:
        return f"<{self.name}, not supplied to load>"


def require_supplied(parameters: Mapping[str, object]) -> None:
    """Raise ValueError if any of these parameters was not supplied."""
    for name, given in parameters.items():
        values = given if isinstance(given, list | tuple) else [given]
        if value := next((own for own in values if isinstance(own, Unsupplied)), None):
            raise ValueError(
                f"The model was loaded without the code of its {name}, so it can predict but not "
                f"be fitted. Set {name} anew, or load it with {example(value.missing)}."
            )


def example(names: tuple[str, ...]) -> str:
    """The argument of `load` that would supply these names."""
    return "functions={" + ", ".join(f"{name!r}: ..." for name in names) + "}"
