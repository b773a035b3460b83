"""The options that several commands take."""

__lazy_modules__ = ["pc.config.params"]

from collections.abc import Callable
from typing import Annotated, Literal

from typer import Argument, Option

from pc.config.params import load_params


def names_in(section: str) -> Callable[[], list[str]]:
    """Give the shell's completion the names under a section of the settings."""
    return lambda: list(getattr(load_params(), section))


StudyName = Annotated[
    str | None,
    Argument(help="Default: `study` in params.yaml.", metavar="[STUDY]", autocompletion=names_in("studies")),
]
DeviceOption = Annotated[
    Literal["auto", "cpu", "cuda"] | None, Option(help="Default: `device` in params.yaml.")
]
DATASET = "A name, such as glyphs or omniglot; a folder of class folders; or a CSV file of paths and labels."
ViewsOption = Annotated[
    int | None, Option(help="How many of a task's eight symmetries answer together. Default: the run's.")
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting, such as train.val_episodes=10.")
]
MethodOption = Annotated[
    str | None,
    Option(
        help="A method that needs no training, such as simpleshot. Default: the model's own.",
        autocompletion=names_in("methods"),
    ),
]
