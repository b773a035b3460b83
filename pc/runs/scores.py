"""What a run's test asks for, and what it finds: the content of test-<hash>.json."""

import math
import statistics
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from pc.config.section import Section
from pc.config.settings import Episodes, HeadSettings, Protocol, Scored, Settings, Steps, TaskSettings, Views
from pc.config.transfer import tested_as
from pc.runs.metadata import DataRecord
from pc.runs.stored import StoredFile

Check = Literal[
    "unbalanced",  # these five are transductive accuracies, in percent
    "assigned",
    "no_step",
    "shuffled",
    "regrouped",  # across groups if the run's tasks are within one, and the reverse
    "angle",  # radians
    "own_class",  # these three are shares of a query's attention
    "other_class",
    "other_queries",
]


_CHANGEABLE = ("dataset", "task", "method", "head")


def _distinct(values: tuple) -> tuple:
    return tuple(sorted(set(values)))


class EvaluationSpec(Section):
    """What to measure on classes that were not trained on."""

    split: Scored = "test"
    episodes: Episodes
    steps: Annotated[tuple[Steps, ...], Field(min_length=1), AfterValidator(_distinct)]
    views: Views = 1  # how many of a task's symmetries answer together
    measurements: Annotated[tuple[str, ...], AfterValidator(_distinct)] = ()  # beside accuracy
    # Each of these is given only where it is not what the run was trained with.
    dataset: str | None = None
    task: TaskSettings | None = None
    method: str | None = None
    head: HeadSettings | None = None

    @property
    def changes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _CHANGEABLE if getattr(self, name) is not None}

    def testing(self, trained: Settings, tested: Settings) -> Self:
        """Give the spec that tests a run of the `trained` settings as if it had the `tested` ones."""
        differing = {name for name in _CHANGEABLE if getattr(trained, name) != getattr(tested, name)}
        if "method" in differing:  # a new head, even an equal one, takes the inner loop out
            differing.add("head")
        return self.model_copy(update={name: getattr(tested, name) for name in differing})

    def applied_to(self, trained: Settings) -> Settings:
        return tested_as(trained, **self.changes).with_views(self.views)

    def measures(self, measurement: str) -> bool:
        return measurement in self.measurements

    def covers(self, other: Self) -> bool:
        """Tell whether this measures all that the other does, on the same episodes."""
        alike = (self.split, self.episodes, self.views) == (other.split, other.episodes, other.views)
        alike &= self.changes == other.changes
        has_steps = set(self.steps) >= set(other.steps)
        return alike and has_steps and set(self.measurements) >= set(other.measurements)

    @model_serializer(mode="wrap")
    def _as_flags(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """In a file, each measurement is a key whose value is true."""
        values = serialise(self)
        values = {key: value for key, value in values.items() if key != "measurements" and value is not None}
        return values | dict.fromkeys(self.measurements, True)

    @model_validator(mode="before")
    @classmethod
    def _from_flags(cls, values: object) -> object:
        if not isinstance(values, dict) or "measurements" in values:
            return values
        flags = {key for key in values.keys() - cls.model_fields.keys() if isinstance(values[key], bool)}
        fields = {key: value for key, value in values.items() if key not in flags}
        return dict(fields, measurements=[key for key in flags if values[key]])


def score_name(steps: int, protocol: Protocol, random_head: bool) -> str:
    head = " with a random head" if random_head else ""
    return f"{protocol} score after {steps} steps{head}"


class Score(BaseModel):
    steps: int
    protocol: Protocol
    random_head: bool = False
    queries: int  # in an episode
    correct: list[int]  # for each episode; every run of a dataset sees the same ones

    @property
    def accuracy(self) -> float:
        return 100 * statistics.fmean(self.correct) / self.queries

    @property
    def ci95(self) -> float:
        return 100 * half_width(self.correct) / self.queries


Z95 = 1.96  # standard errors in half a 95% interval


def half_width(by_episode: Sequence[float]) -> float:
    """Give the half-width of the normal 95% interval for their mean."""
    return Z95 * statistics.stdev(by_episode) / math.sqrt(len(by_episode))


class AttentionMap(BaseModel):
    """One pass of attention. Rows attend to columns; both are the samples by class, then contextualisers."""

    example: list[list[float]]  # the first test episode
    own_class: float  # a sample's weight on its own class's contextualiser, averaged over all episodes
    other_class: float  # and on any one other class's


class Evaluation(StoredFile):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    spec: EvaluationSpec = Field(validation_alias="exam", serialization_alias="exam")
    data: DataRecord | None = None  # that it was tested on, if it was trained on other data
    scores: list[Score] = []
    similarity: float | None = None  # radians
    attention: dict[Literal["support", "query"], AttentionMap] | None = None
    audit: dict[Check, list[float]] = {}  # for each episode; only the checks that apply
    final_scores: list[Score] = []
    validation_scores: list[Score] = []  # that choose among a sweep's runs
    measured: dict[str, list[float]] = {}  # any other quantity, for each episode
    not_finite: list[str] = []  # what is left out, since the model overflowed there
    versions: dict[str, int] = {}  # of the code that measured it
