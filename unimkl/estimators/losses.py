"""Reading an estimator's `loss` parameter."""

from collections.abc import Mapping
from typing import TypeGuard

from unimkl.losses import JointLoss, Loss


def chosen_loss(
    loss: object, names: Mapping[str, type[Loss | JointLoss]], targets: tuple[str, ...]
) -> Loss | JointLoss:
    """A loss from an object or a name. None is the first name."""
    if loss is None:
        loss = next(iter(names))
    if isinstance(loss, str) and loss in names:
        return names[loss]()
    if isinstance(loss, Loss | JointLoss) and loss.targets in targets:
        return loss
    reason = f", whose targets are {loss.targets!r}" if isinstance(loss, Loss | JointLoss) else ""
    raise ValueError(
        f"loss must be one of {tuple(names)} or a loss object for such targets, not {loss!r}"
        f"{reason}."
    )


def is_elementwise(loss: Loss | JointLoss) -> TypeGuard[Loss]:
    """Whether the loss compares each prediction with one entry of y, and with nothing else."""
    return isinstance(loss, Loss) and loss.y_columns is None
