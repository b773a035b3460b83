"""The typed settings of one run. Their values are in params.yaml."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pc.errors import unknown

Positive = Annotated[float, Field(gt=0, le=1e38)]  # what a float32 holds
Share = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Episodes = Annotated[int, Field(ge=2, le=1_000_000)]
MAX_STEPS = 100
Steps = Annotated[int, Field(ge=0, le=MAX_STEPS)]
MAX_TASK_IMAGES = 5000


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: object) -> object:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("setting", str(key), cls.model_fields))
        return values


class TaskSettings(Section):
    ways: int = Field(ge=2)
    shots: int = Field(ge=1)
    queries: int = Field(ge=1)
    within_group: bool
    rotate: bool

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        if self.ways * (self.shots + self.queries) > MAX_TASK_IMAGES:
            raise ValueError(f"ways × (shots + queries) is over the limit of {MAX_TASK_IMAGES} images")
        return self


class BackboneSettings(Section):
    filters: int = Field(ge=1, le=512)


class HeadSettings(Section):
    start: Literal["learned", "random", "prototypes", "pca", "contextualised"]
    xavier: bool
    gradient: bool
    pca_threshold: float = Field(ge=0, lt=1)

    @property
    def from_support(self) -> bool:
        return self.start not in ("learned", "random")

    @model_validator(mode="after")
    def _differentiable(self) -> Self:
        if self.start == "pca" and self.gradient:
            raise ValueError("a pca head takes no gradient: centred prototypes leave their SVD without one")
        return self


class AttentionSettings(Section):
    contextualisers: Literal["prototypes", "head"]
    key_size: int = Field(ge=1, le=4096)
    warmup: int = Field(ge=1)
    loss: bool
    loss_from: Share


class InnerSettings(Section):
    steps: Steps
    rate: Positive
    second_order: bool
    anneal: Share


class TrainSettings(Section):
    iterations: int = Field(ge=1, le=100_000_000)
    tasks: int = Field(ge=1, le=1024)
    rate: Positive
    final_rate: float = Field(ge=0, le=1e38)
    clamp: Positive | None
    val_every: int = Field(ge=1)
    val_episodes: int = Field(ge=1, le=1_000_000)
    ensemble: int = Field(ge=1, le=20)


class TestingSettings(Section):
    episodes: Episodes
    max_steps: int = Field(ge=1, le=MAX_STEPS)


class Settings(Section):
    dataset: str
    method: str
    seed: Seed
    task: TaskSettings
    backbone: BackboneSettings
    head: HeadSettings
    attention: AttentionSettings | None
    inner: InnerSettings | None
    train: TrainSettings
    test: TestingSettings

    @property
    def steps(self) -> int:
        """Inner steps in training."""
        return self.inner.steps if self.inner else 0

    def for_training(self) -> dict[str, object]:
        """What decides the weights. A setting added later has a default, so it renames no run."""
        return self.model_dump(exclude={"test"}, exclude_defaults=True)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.head.start == "contextualised" and self.attention is None:
            raise ValueError("a contextualised head needs a method with attention")
        if self.steps == 0 and not self.head.from_support:
            raise ValueError(f"a {self.head.start} head never sees the support set with 0 inner steps")
        return self
