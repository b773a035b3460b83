"""params.yaml as typed values, and the layers that make one run's settings."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, reduce
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import Field, ValidationError

from pc.errors import UserError, describe, unknown
from pc.hashing import PACKAGE
from pc.settings import Section, Seed, Settings

T = TypeVar("T")
Layer = dict[str, Any]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w-]*$", max_length=60)]  # safe in paths and commands
Device = Literal["auto", "cpu", "cuda"]
Report = Literal["table1", "table2", "table3", "table5", "steps", "attention"]

PARAMS = Path("params.yaml")
_LABELLED = ("backbone", "head", "attention", "inner", "train.ensemble")  # the model, not its training


class DataOptions(Section):
    accept_imagenet_terms: bool = False
    imagenet_folder: Path | None = None


class Grid(Section):
    methods: list[Name] = Field(min_length=1)
    variants: list[Name] = Field(["default"], min_length=1)
    datasets: list[Name] = []
    shots: list[int] = []
    seeds: list[Seed] = []
    set: Layer = {}
    reports: list[Report] = ["table2"]


class StudySettings(Section):
    description: str = ""
    demo: bool = False
    download: bool = True
    retrain: bool = False
    datasets: list[Name] = Field(min_length=1)
    shots: list[int] = Field([1], min_length=1)
    seeds: list[Seed] = Field([0], min_length=1)
    set: Layer = {}
    grids: dict[Name, Grid] = Field(min_length=1)


class Params(Section):
    study: Name
    device: Device
    runs_per_gpu: int = Field(ge=1)
    pin_code: str | None = Field(pattern=r"^c[0-9a-f]{10}$")
    data: DataOptions
    defaults: Layer
    datasets: dict[Name, Layer]
    methods: dict[Name, Layer]
    variants: dict[Name, Layer]
    studies: dict[Name, StudySettings]

    def settings(self, dataset: str, method: str, *layers: Layer, seed: int = 0) -> Settings:
        """Lay `layers` over the dataset's and the method's settings."""
        parts = self._own(dataset, method)
        whole = merge(self.defaults, {part: value for part, value in parts.items() if value is not None})
        merged = reduce(merge, layers, whole)
        if fixed := merged.keys() & {"dataset", "method", "seed"}:
            raise UserError(
                f"The {fixed.pop()} is not a setting. A study lists it, and `pc train` has an option."
            )
        try:
            run = Settings.model_validate(merged | {"dataset": dataset, "method": method, "seed": seed})
            return Settings.model_validate(
                _without_unused(run, [part for part in parts if parts[part] is None])
            )
        except ValidationError as error:
            raise UserError(f"Bad settings for {method} on {dataset}: {describe(error)}") from error

    def options(self, settings: Settings) -> tuple[str, ...]:
        """Name what sets a run apart from its method: a variant's name, or else `key=value`."""
        actual = dict(flatten(settings.model_dump()))
        own = dict(flatten(self._own(settings.dataset, settings.method))).items()
        variants = {
            name: layer
            for name, layer in self.variants.items()
            if (wanted := dict(flatten(layer)).items()) <= actual.items() and not wanted <= own
        }
        usual = self.settings(settings.dataset, settings.method, *variants.values())
        others = [
            f"{key}={actual.get(key)}"
            for key, value in flatten(usual.model_dump())
            if key.startswith(_LABELLED) and key != "inner.steps" and actual.get(key) != value
        ]
        return (*variants, *others)

    def _own(self, dataset: str, method: str) -> Layer:
        return merge(choose(self.datasets, dataset, "dataset"), choose(self.methods, method, "method"))


def _without_unused(settings: Settings, absent: list[str]) -> Layer:
    """What a method cannot use must not rename its runs, so it is taken out or given a fixed value."""
    values: Layer = settings.model_dump() | dict.fromkeys(absent)
    if settings.head.start != "pca":
        values["head"]["pca_threshold"] = 0.0
    if not settings.head.from_support:
        values["head"] |= {"xavier": True, "gradient": False}
    if values["attention"] and not values["attention"]["loss"]:
        values["attention"]["loss_from"] = 0.2
    return values


def load_params(path: Path = PARAMS, overrides: Mapping[str, Any] | None = None) -> Params:
    """The shipped params.yaml, under the one at `path` if there is one, under `overrides`."""
    own = _read(path) if path.exists() else {}
    shipped = _shipped()
    values = merge(shipped, own)
    if isinstance(own.get("studies"), dict):  # whole, so that a grid taken out of a study stays out
        values["studies"] = shipped["studies"] | own["studies"]
    try:
        params = Params.model_validate(merge(values, overrides or {}))
    except ValidationError as error:
        raise UserError(f"Bad settings in {path}: {describe(error)}") from error
    for name in params.datasets:
        choose(shipped["datasets"], name, "dataset")
    return params


def parse_assignments(assignments: Iterable[str]) -> Layer:
    """Turn `train.rate=1e-3` into a layer."""
    layer: Layer = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UserError(f"'{assignment}' is not of the form section.key=value")
        value = _parse(text, assignment)
        for part in reversed(key.strip().split(".")):
            value = {part: value}
        layer = merge(layer, value)
    return layer


def choose(named: Mapping[str, T], name: str, kind: str) -> T:
    if name not in named:
        raise UserError(unknown(kind, name, named))
    return named[name]


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> Layer:
    merged = dict(base)
    for key, value in over.items():
        if isinstance(merged.get(key), dict) and value is not None:
            if not isinstance(value, dict):
                raise UserError(f"`{key}` is a section of settings, so it cannot be {value!r}.")
            value = merge(merged[key], value)
        merged[key] = value
    return merged


def flatten(layer: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield (`section.key`, value)."""
    for key, value in layer.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


@cache
def _shipped() -> Layer:
    in_wheel, in_checkout = PACKAGE / PARAMS, PACKAGE.parent / PARAMS
    return _read(in_wheel if in_wheel.exists() else in_checkout)


def _read(path: Path) -> Layer:
    values = _parse(path.read_bytes(), str(path)) or {}
    if not isinstance(values, dict):
        raise UserError(f"{path} must hold `key: value` lines")
    return values


class _Loader(yaml.SafeLoader):
    """Reads 1e-3 as a number, as DVC does."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]+[eE][-+]?\d+$"), "-+.0123456789"
)


def _parse(text: bytes | str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{origin} is not valid YAML: {error}") from error
