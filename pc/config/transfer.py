"""Testing a run as something that it was not trained as: on other data, other tasks or by another method."""

from pydantic import ValidationError

from pc.config.own_code import hash_of
from pc.config.settings import HeadSettings, Settings, TaskSettings
from pc.util.errors import UserError, describe

PRETRAIN = "pretrain"  # the method whose run all those with train.supervised share


def tested_as(
    trained: Settings,
    dataset: str | None = None,
    task: TaskSettings | None = None,
    method: str | None = None,
    head: HeadSettings | None = None,
) -> Settings:
    """Give the settings with these parts replaced. A new head keeps the trained projection."""
    changes: dict[str, object] = {"dataset": dataset, "task": task, "method": method}
    changes = {name: value for name, value in changes.items() if value is not None}
    if head:
        kept = {"projection": trained.head.projection, "tune_projection": trained.head.tune_projection}
        changes |= {"head": dict(head) | kept, "inner": None, "attention": None}
        changes["own_code"] = hash_of(trained.backbone.code, head.code)
    elif task and trained.head.start == "learned" and task.ways != trained.task.ways:
        raise UserError(
            f"This {trained.method} model has a head for exactly {trained.task.ways} classes, so it "
            f"cannot be tested at {task.ways} ways. Train one for each, or test it with another method."
        )
    try:
        return Settings.model_validate(dict(trained) | changes) if changes else trained
    except ValidationError as error:
        raise UserError(f"Cannot test {trained.method} in that way: {describe(error)}") from error


def with_method(trained: Settings, other: Settings) -> Settings:
    """Give the settings under which the other's method answers from the trained run's backbone."""
    if other.method == trained.method:
        return trained
    if other.inner or other.attention or other.head.start != "prototypes":
        raise UserError(f"{other.method} needs training of its own, so it cannot use another run's backbone.")
    if other.head.distance == "kl":
        raise UserError(f"{other.method} needs variances, which only its own training gives.")
    if trained.adapts_backbone and not trained.backbone.conv4:
        raise UserError(
            f"{trained.method} adapts its {trained.backbone.name} to each task, and learns no statistics for "
            f"batch norm. So {other.method} cannot use that backbone."
        )
    return tested_as(trained, method=other.method, head=other.head)
