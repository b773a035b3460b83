"""What methods, measurements and papers declare. It is read as data, so planning needs no torch."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from pc.config.layers import Layer, flatten, merge
from pc.config.settings import Protocol, Settings
from pc.util.errors import UserError, unknown
from pc.util.paths import PACKAGE
from pc.util.plugins import constants_of

NO_INNER_LOOP: Layer = {"head": {"start": "prototypes"}, "attention": None, "inner": None}
# Where a grid's runs can appear in any study, and what must be measured for that.
GENERAL_REPORTS: dict[str, list[str]] = {"steps": [], "episode": [], "ladder": [], "final": ["final"]}
_DECLARES = re.compile(rb"^(TITLE|VERSION|OPTIONS|SETTINGS)\b", re.MULTILINE)


class DeclaredMethod(BaseModel):
    """The constants of a file in pc/methods/."""

    title: str  # in tables
    version: int
    options: dict[str, bool | int | float | str] = {}  # with their defaults
    positive: list[str] = []  # the options that cannot be 0
    settings: Layer = {}

    def layer(self, name: str) -> Layer:
        """Give its entry under `methods`. It has an inner loop only if it says where its head starts."""
        has_loop = "head.start" in dict(flatten(self.settings))
        parts = self.settings if has_loop else merge(NO_INNER_LOOP, self.settings)
        return merge(parts, {"head": {"built_in": name, "options": self.options}})


class DeclaredMeasurement(BaseModel):
    """The constants of a file in pc/evaluation/measurements/."""

    version: int = 1
    requires: dict[str, list[Any]] = {}  # the values that each setting must have one of

    def applies_to(self, settings: Settings) -> bool:
        if not self.requires:
            return True
        values = dict(flatten(settings.model_dump()))
        for key in self.requires:
            if key not in values and key.partition(".")[0] not in values:  # as a part that is absent would be
                raise UserError(f"In a measurement's REQUIRES: {unknown('setting', key, values)}")
        return all(values.get(key) in allowed for key, allowed in self.requires.items())


class DeclaredPaper(BaseModel, extra="forbid"):
    """A paper's paper.yaml. The defaults are for a study that has no paper."""

    protocol: Protocol = "inductive"  # of the paired differences and summary.json
    measure: list[str] = []  # on every run
    reports: dict[str, list[str]] = {}  # where a grid's runs can appear, and what must be measured for that
    shows_ways: bool = False  # whether its tables tell runs apart by their ways
    summary_reports: list[str] = []  # whose runs summary.json has; by default, all
    summary_task: str = "{ways}way{shots}shot"  # a task's key there


@cache
def declared_methods() -> dict[str, DeclaredMethod]:
    files = sorted((PACKAGE / "methods").glob("*.py"))
    # The files that declare nothing hold what methods share.
    return {file.stem: _read(DeclaredMethod, file) for file in files if _DECLARES.search(file.read_bytes())}


@cache
def declared_measurements() -> dict[str, DeclaredMeasurement]:
    files = sorted((PACKAGE / "evaluation/measurements").glob("[!_]*.py"))
    return {file.stem: _read(DeclaredMeasurement, file) for file in files}


@cache
def paper_folders() -> dict[str, Path]:
    """Give each paper's folder, by the name that studies use."""
    files = sorted((PACKAGE / "papers").glob("*/paper.yaml"))
    return {file.parent.name.replace("_", "-"): file.parent for file in files}


@cache
def declared_paper(name: str | None) -> DeclaredPaper:
    return DeclaredPaper(**read_shipped(paper_folders()[name] / "paper.yaml")) if name else DeclaredPaper()


@cache
def known_reports() -> list[str]:
    of_papers = (report for name in paper_folders() for report in declared_paper(name).reports)
    return sorted({*of_papers, *GENERAL_REPORTS})


def read_shipped(file: Path) -> Layer:
    # libyaml is far faster than the reader of users' files. A test holds that they agree on ours.
    return yaml.load(file.read_bytes(), yaml.CSafeLoader) or {}


def _read[T: BaseModel](declaration: type[T], file: Path) -> T:
    try:
        return declaration(**constants_of(file, *map(str.upper, declaration.model_fields)))
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{file}: {str(problem['loc'][0]).upper()}: {problem['msg']}.") from error
