"""params.yaml as typed values, and the layers that make one run's settings."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError, field_validator, model_validator

from pc.config.declared import (
    NO_INNER_LOOP,
    declared_measurements,
    declared_methods,
    known_reports,
    paper_folders,
)
from pc.config.layers import Layer, flatten, merge, read_layer
from pc.config.options import checked_options
from pc.config.own_code import hash_of
from pc.config.section import Section, typed
from pc.config.settings import (
    CONV4,
    AttentionSettings,
    BackboneSettings,
    InnerSettings,
    Protocol,
    Replaceable,
    Scored,
    Seed,
    Settings,
    Side,
)
from pc.config.shipped import shipped_settings
from pc.config.values import Spelled
from pc.util.errors import UserError, choose, describe, unknown


def _name_with(signs: str) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(rf"[A-Za-z0-9][\w{re.escape(signs)}]{{0,59}}", name):
            raise ValueError(
                f"'{name}' cannot be a name. Start with one of a-z, A-Z and 0-9, and use at most 60 letters, "
                f"digits and these signs: {' '.join(signs)}"
            )
        return name

    return AfterValidator(check)


def _one_of(kind: str, known: Callable[[], Collection[str]]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known():
            raise ValueError(unknown(kind, name, known()))
        return name

    return AfterValidator(check)


Name = Annotated[str, _name_with("_-")]  # safe in paths and commands
Label = Annotated[str, _name_with("_-.")]  # never in a path
# Typed as they are read, so that an error names its place, and a variant's `yes` equals its run's true.
RunLayer = Annotated[Layer, AfterValidator(lambda layer: typed(layer, Settings))]
BackboneLayer = Annotated[Layer, AfterValidator(lambda layer: typed(layer, BackboneSettings))]
Device = Literal["auto", "cpu", "cuda"]
Report = Annotated[str, _one_of("report", known_reports)]
PaperName = Annotated[str, _one_of("paper", paper_folders)]
MeasurementName = Annotated[str, _one_of("measurement", declared_measurements)]

PARAMS = Path("params.yaml")


class DataOptions(Section):
    accept_imagenet_terms: bool = False
    imagenet_folder: Path | None = None


class OwnImages(Replaceable):
    """A dataset's `source`."""

    path: Path | None = None  # a folder of class folders, or a CSV file
    size: Side = 84
    colour: bool = True
    drawings: bool = False  # grey, with the ink made bright on black
    groups: bool | None = None  # whether the class folders lie in a folder for each group
    split_seed: Seed = 0
    fixed_test: bool | None = None  # each group of test classes is one episode
    resplit: bool | None = None  # pool the images of split folders or of a split column, and split by class
    test_only: bool | None = None  # every class is a test class, for runs that were trained elsewhere
    path_column: str | int | None = None  # of a CSV file, by name or by number from 1
    label_column: str | int | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, 3 if self.colour and not self.drawings else 1

    @property
    def ignores_splits(self) -> bool:
        """Whether the images of split folders, or of a split column, are pooled."""
        return bool(self.resplit or self.test_only)

    @property
    def origin(self) -> str:
        return self.code or str(self.path)

    @model_validator(mode="after")
    def _has_origin(self) -> Self:
        if not (self.path or self.code):
            raise ValueError("give a `path`, or `code`")
        return self


Ways = Annotated[int, Field(ge=2)]
Shots = Annotated[int, Field(ge=1)]
_NOT_SWEPT = ("task.", "test.")  # they change what is scored, so validation could not choose


class Tests(Section):
    """Other ways to test each of a grid's runs. An axis that is left out stays as it was trained."""

    datasets: list[Name] = []
    ways: list[Ways] = []
    shots: list[Shots] = []
    methods: list[Name] = []


class Grid(Section):
    methods: list[Name] = Field(min_length=1)
    variants: list[Label] = Field(["default"], min_length=1)
    backbones: list[Name] = []
    datasets: list[Name] = []
    ways: list[Ways] = []
    shots: list[int] = []
    seeds: list[Seed] = []
    set: RunLayer = {}
    sweep: dict[str, Any] = {}  # the values to try, by dotted key
    test: Tests = Tests()
    reports: list[Report] = ["table2"]

    @field_validator("sweep")
    @classmethod
    def _lists_by_key(cls, sweep: Layer) -> Layer:
        by_key = dict(flatten(sweep))
        for key, values in by_key.items():
            if not (isinstance(values, list) and values):
                raise ValueError(f"{key} needs a list of the values to try, as in [0.001, 0.003]")
            if key.startswith(_NOT_SWEPT):
                raise ValueError(f"{key} changes what is scored, so validation cannot choose it")
        return by_key


class StudySettings(Section):
    description: str = ""
    paper: PaperName | None = "protocontext"  # whose tables it makes
    measure: list[MeasurementName] = []  # beside what its paper asks for
    demo: bool = False
    download: bool = True
    retrain: bool = False
    split: Scored = "test"  # the classes that its runs are scored on
    datasets: list[Name] = Field(min_length=1)
    baseline: Name | None = None  # the method that the paired differences are from
    protocol: Protocol | None = None  # of the paired differences and summary.json
    ways: list[Ways] = []  # by default, each dataset's own
    shots: list[int] = Field([1], min_length=1)
    seeds: list[Seed] = Field([0], min_length=1)
    set: RunLayer = {}
    grids: dict[Name, Grid] = Field(min_length=1)


class _Optional(BaseModel):
    attention: AttentionSettings | None
    inner: InnerSettings | None


class Params(Section):
    study: Name
    device: Device
    runs_per_gpu: int = Field(ge=1)
    tensorboard: bool
    pin_code: str | None = Field(pattern=r"^c[0-9a-f]{10}$")
    data: DataOptions
    defaults: RunLayer
    datasets: dict[Name, RunLayer]
    methods: dict[Name, RunLayer]
    backbones: dict[Name, BackboneLayer]
    variants: dict[Label, RunLayer]
    studies: dict[Name, StudySettings]

    @field_validator("study", mode="before")
    @classmethod
    def _same_for_dvc(cls, study: object) -> object:
        """dvc.yaml names folders after the study, so DVC must read the same name."""
        if isinstance(study, Spelled):
            raise ValueError(f"DVC would read {study} as a number. Put it in quotes.")
        return study

    @field_validator("variants")
    @classmethod
    def _extended(cls, variants: dict[str, Layer]) -> dict[str, Layer]:
        """A variant takes the settings of the one that it `extends`."""

        def whole(name: str, through: tuple[str, ...]) -> Layer:
            if name in through:
                raise ValueError(f"{name} extends itself")
            own = dict(choose(variants, name, "variant"))
            base = own.pop("extends", None)
            return own if base is None else merge(whole(str(base), (*through, name)), own)

        return {name: whole(name, ()) for name in variants}

    def settings(self, dataset: str | None, method: str, *layers: Layer, seed: int = 0) -> Settings:
        """Lay `layers` over the dataset's and the method's settings, and those over the backbone's."""
        parts = self._own(dataset, method, layers)
        layers = ({part: value for part, value in parts.items() if value is not None}, *layers)
        name = dict(flatten(reduce(merge, layers, self.defaults))).get("backbone.name", CONV4)
        backbone = {"backbone": choose(self.backbones, str(name), "backbone")}
        merged = reduce(merge, (backbone, *layers), self.defaults)
        if fixed := merged.keys() & {"dataset", "method", "seed", "own_code"}:
            raise UserError(
                f"The {fixed.pop()} is not a setting. A study lists it, and `pc train` has an option."
            )
        absent = dict.fromkeys(part for part in parts if parts[part] is None)
        try:
            _Optional.model_validate(merged)  # a slip in a part that the method lacks is still an error
            run = Settings.model_validate(
                dict(merged | absent, dataset=dataset or "", method=method, seed=seed)
            )
            own_code = hash_of(*run.codes)
            return Settings.model_validate(dict(_without_unused(run), own_code=own_code))
        except ValidationError as error:
            raise UserError(f"Bad settings for {method} on {dataset or name}: {describe(error)}") from error

    def source(self, dataset: str) -> OwnImages | None:
        """Give the dataset's `source`, or None if it ships with pc."""
        source = choose(self.datasets, dataset, "dataset").get("source")
        try:
            return None if source is None else OwnImages.model_validate(source)
        except ValidationError as error:
            raise UserError(f"Bad source for the dataset {dataset}: {describe(error)}") from error

    def own_code(self) -> set[str]:
        """List all the code that params.yaml names. No other may run."""
        return {str(value) for key, value in flatten(self.model_dump()) if key.endswith(".code") and value}

    def _own(self, dataset: str | None, method: str, layers: Sequence[Layer]) -> Layer:
        of_dataset = dict({} if dataset is None else choose(self.datasets, dataset, "dataset"))
        of_method = choose(self.methods, method, "method")
        if "head.code" in dict(flatten(of_method)):
            of_method = merge(NO_INNER_LOOP, of_method)
        of_dataset.pop("source", None)
        if_supervised = of_dataset.pop("supervised", None) or {}
        stated = reduce(merge, (of_dataset, of_method, *layers), self.defaults)
        if dict(flatten(stated)).get("train.supervised"):
            of_dataset = merge(of_dataset, if_supervised)
        return merge(of_dataset, of_method)


def _without_unused(settings: Settings) -> Layer:
    """What a method cannot use must not rename its runs, so it is taken out or given a fixed value."""
    values: Layer = settings.model_dump()
    if settings.head.built_in:
        values["head"]["options"] = checked_options(settings.head.built_in, settings.head.options)
    if settings.head.built_in and not settings.inner:  # these are for Prototypical Networks and linear heads
        values["head"] |= {"distance": "euclidean", "scale": 1.0, "xavier": True, "gradient": False}
    if not settings.backbone.built_in:
        values["backbone"]["filters"] = None
    if not settings.train.supervised:
        values["train"]["images"] = 64
    if not settings.head.projection:
        values["head"]["tune_projection"] = True
    if settings.head.start != "pca":
        values["head"]["pca_threshold"] = 0.0
    if not settings.head.from_support:
        values["head"] |= {"xavier": True, "gradient": False}
    if values["attention"] and not values["attention"]["loss"]:
        values["attention"]["loss_from"] = 0.2
    return values


def load_params(
    path: Path = PARAMS, overrides: Mapping[str, Any] | None = None, device: Device | None = None
) -> Params:
    """Lay the file at `path`, if there is one, over the shipped settings, and `overrides` over both."""
    own = read_layer(path) if path.exists() else {}
    if device:
        own["device"] = device
    shipped = shipped_settings()
    for key in shipped:
        if isinstance(shipped[key], dict) and own.get(key) is None:
            own[key] = {}  # a heading with nothing under it changes nothing
    values = merge(shipped, own)
    for name, study in own["studies"].items():
        if isinstance(study, dict) and "grids" in study:  # whole, so that a grid taken out stays out
            values["studies"][name] = study
    for name, method in own["methods"].items():
        stated = dict(flatten(method)) if isinstance(method, dict) else {}
        # A whole method replaces any of pc's. Anything less changes it.
        if "head.code" in stated or ("head.start" in stated and name in declared_methods()):
            values["methods"][name] = method
    try:
        params = Params.model_validate(merge(values, overrides or {}))
    except ValidationError as error:
        raise UserError(f"Bad settings in {path}: {describe(error)}") from error
    for name in params.datasets:
        if name in shipped["datasets"] and params.source(name):
            raise UserError(f"{name} ships with pc. Give a dataset with a `source` a name of its own.")
        if name not in shipped["datasets"] and not params.source(name):
            raise UserError(
                f"{unknown('dataset', name, shipped['datasets'])} One of your own needs a `source`."
            )
    return params
