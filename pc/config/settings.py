"""The typed settings of one run. Their values are in defaults.yaml and params.yaml."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from pc.config.section import Section

Positive = Annotated[float, Field(gt=0, le=1e38)]  # what a float32 holds
Share = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
MAX_EPISODES = 1_000_000
Episodes = Annotated[int, Field(ge=2, le=MAX_EPISODES)]
MAX_STEPS = 100
Steps = Annotated[int, Field(ge=0, le=MAX_STEPS)]
Views = Annotated[int, Field(ge=1, le=8)]
MAX_TASK_IMAGES = 5000
Side = Annotated[int, Field(ge=16, le=1024)]  # in pixels
CONV4 = "conv4"
Scored = Literal["test", "val"]  # the splits that a run can be scored on
Protocol = Literal["transductive", "inductive"]
PROTOCOLS: tuple[Protocol, ...] = ("transductive", "inductive")


class _Options(dict):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


class Replaceable(Section):
    """A part that users can write themselves."""

    code: str | None = Field(None, pattern=r"^.+\.py:\w+$")  # such as own/matching.py:MatchingNetwork
    options: Annotated[dict[str, bool | int | float | str], AfterValidator(_Options)] = _Options()


class TaskSettings(Section):
    ways: int = Field(ge=2)
    shots: int = Field(ge=1)
    queries: int = Field(ge=1)
    within_group: bool
    rotate: bool

    @property
    def images(self) -> int:
        return self.ways * (self.shots + self.queries)

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        if self.images > MAX_TASK_IMAGES:
            raise ValueError(f"ways × (shots + queries) is over the limit of {MAX_TASK_IMAGES} images")
        return self


class AugmentSettings(Section):
    """What is done to training images and tasks."""

    flip: bool = False
    crop: Annotated[float, Field(gt=0, lt=1)] | None = None  # the least share of an image's area that is kept
    degrees: float = Field(0, ge=0, le=180)
    jitter: float = Field(0, ge=0, le=0.5)
    mixup: Positive | None = None  # alpha
    affine: float = Field(0, ge=0, le=0.5)
    elastic: float = Field(0, ge=0, le=0.5)
    symmetries: bool = False  # turn and mirror a whole task, so that classes that look alike still do

    @property
    def warps(self) -> bool:
        return bool(self.affine or self.elastic)

    @property
    def distorts(self) -> bool:
        return bool(self.flip or self.crop or self.degrees or self.jitter)


class BackboneSettings(Replaceable):
    name: str = CONV4
    filters: int | None = Field(ge=1, le=512)  # of Conv4, or of a ResNet's last stage
    stages: int | None = Field(None, ge=2, le=4)  # of the built-in ResNet
    timm: str | None = Field(None, pattern=r"^\w+\.\w+$")  # architecture.tag
    sha256: str | None = Field(None, pattern=r"^[0-9a-f]{64}$")  # of its weights
    revision: str | None = Field(None, pattern=r"^[0-9a-f]{40}$")  # the commit of its repository
    pretrained_on: str = ""
    size: Side | None = None  # images are resized to this on their way in
    tune: Literal["all", "blocks", "last_block", "none"] = "all"
    centre: bool = False  # move and scale each image by its ink
    views: Views = 1  # in testing: how many of a task's symmetries answer together

    @property
    def built_in(self) -> bool:
        return not (self.timm or self.code)

    @property
    def conv4(self) -> bool:
        return self.built_in and not self.stages

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len([kind for kind in (self.timm, self.code, self.stages) if kind]) > 1:
            raise ValueError("a backbone has only one of `timm`, `code` and `stages`")
        if self.built_in and not self.filters:
            raise ValueError(f"{self.name} needs `filters`")
        if self.conv4 and self.tune != "all":
            raise ValueError("conv4 takes no `tune`")
        return self


class HeadSettings(Replaceable):
    built_in: str | None = None  # the file in pc/methods/ that the method is, if it is not made of parts
    start: Literal["learned", "random", "prototypes", "pca", "contextualised"]
    xavier: bool | Literal["signed"]
    gradient: bool
    pca_threshold: float = Field(ge=0, lt=1)
    projection: int | None = Field(None, ge=1, le=8192)  # outputs of a linear layer after the backbone
    tune_projection: bool = True
    distance: Literal["euclidean", "cosine", "kl", "local"] = "euclidean"
    scale: Positive = 1.0  # of the logits
    maps: bool = False  # whether the method is given feature maps in place of vectors
    transductive: bool = False  # whether it needs the queries together, and so has no inductive score

    @property
    def linear(self) -> bool:
        """Whether it is a layer of weights. Any other compares the queries with the support set."""
        return self.distance == "euclidean" and self.scale == 1 and not self.code

    @property
    def from_support(self) -> bool:
        return self.start not in ("learned", "random")

    @model_validator(mode="after")
    def _differentiable(self) -> Self:
        if self.start == "pca" and self.gradient:
            raise ValueError("a pca head takes no gradient: centred prototypes leave their SVD without one")
        if (self.maps or self.transductive) and not (self.built_in or self.code):
            raise ValueError("`maps` and `transductive` are for a method that is a file, such as your own")
        if self.maps and self.projection:
            raise ValueError("a `projection` gives vectors, so a method that needs feature maps takes none")
        if self.distance == "kl" and not self.projection:
            raise ValueError("the kl distance needs a `projection`, which gives the variances")
        return self


class AttentionSettings(Section):
    contextualisers: Literal["prototypes", "head"]
    key_size: int = Field(ge=1, le=4096)
    warmup: int = Field(ge=1)
    loss: bool
    loss_from: Share
    norm: Literal["after_skip", "before_skip"] = "after_skip"  # where the layer norm stands


class InnerSettings(Section):
    steps: Steps
    rate: Positive
    second_order: bool
    anneal: Share


class TrainSettings(Section):
    iterations: int = Field(ge=0, le=100_000_000)
    tasks: int = Field(ge=1, le=1024)
    rate: Positive
    final_rate: float = Field(ge=0, le=1e38)
    clamp: Positive | None
    val_every: int = Field(ge=1)
    val_episodes: int = Field(ge=0, le=MAX_EPISODES)  # with 0, the later checkpoint is the better
    ensemble: int = Field(ge=1, le=20)
    weight_decay: Share = 0
    halve_every: Annotated[float, Field(gt=0, le=1)] | None = None  # a share of training; replaces the cosine
    start_from: str | None = None  # the dataset whose best run gives the first weights
    start_method: str | None = None  # that run's method, if not this run's own
    ways: int | None = Field(None, ge=2)  # of training tasks, in place of task.ways
    muon: Positive | None = None  # the first rate of filters, which Muon then trains in place of Adam
    hard_tasks: Share = 0  # the share of tasks that are made of classes which the model finds alike
    supervised: bool = False  # classify images among all the training classes, in place of solving tasks
    images: int = Field(64, ge=2, le=MAX_TASK_IMAGES)  # that then take the place of a task


class TestingSettings(Section):
    episodes: Episodes
    max_steps: int = Field(ge=1, le=MAX_STEPS)


class Settings(Section):
    dataset: str
    method: str
    seed: Seed
    task: TaskSettings
    augment: AugmentSettings = AugmentSettings()
    backbone: BackboneSettings
    head: HeadSettings
    attention: AttentionSettings | None
    inner: InnerSettings | None
    train: TrainSettings
    test: TestingSettings
    own_code: str = ""  # hash of the files that `code` settings name

    @property
    def steps(self) -> int:
        """Inner steps in training."""
        return self.inner.steps if self.inner else 0

    @property
    def protocols(self) -> tuple[Protocol, ...]:
        """Those that it has a score under."""
        return ("transductive",) if self.head.transductive else PROTOCOLS

    @property
    def second_order(self) -> bool:
        return self.inner is not None and self.inner.second_order

    @property
    def attention_loss(self) -> bool:
        """Whether the trained model has it."""
        return self.attention is not None and self.attention.loss

    @property
    def codes(self) -> list[str]:
        """The user's own code that it runs."""
        return [code for code in (self.backbone.code, self.head.code) if code]

    @property
    def training_task(self) -> TaskSettings:
        return self.task.model_copy(update={"ways": self.train.ways or self.task.ways})

    @property
    def adapts_backbone(self) -> bool:
        return self.inner is not None and self.backbone.tune != "none"

    @property
    def embeds_once(self) -> bool:
        """Whether an image has the same features in every task."""
        if self.backbone.conv4:  # its batch norm has statistics of its own only after supervised training
            return self.train.supervised
        return not self.adapts_backbone

    @property
    def uses_modules(self) -> bool:
        """Whether a part is a torch module, which has state, and not a pure function."""
        return not self.backbone.conv4 or self.head.code is not None

    def with_seed(self, seed: int) -> Self:
        return self.model_copy(update={"seed": seed})

    def with_views(self, views: int) -> Self:
        backbone = BackboneSettings.model_validate(dict(self.backbone, views=views))
        return self.model_copy(update={"backbone": backbone})

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.head.start == "contextualised" and self.attention is None:
            raise ValueError("a contextualised head needs a method with attention")
        if self.steps == 0 and not self.head.from_support:
            raise ValueError(f"a {self.head.start} head never sees the support set with 0 inner steps")
        if self.head.start == "learned" and self.training_task != self.task:
            raise ValueError("a learned head has a row for each class, so train.ways must be task.ways")
        if self.training_task.images > MAX_TASK_IMAGES:
            raise ValueError(f"train.ways × (shots + queries) is over the limit of {MAX_TASK_IMAGES} images")
        if self.train.supervised and (self.inner or self.attention or self.head.start != "prototypes"):
            raise ValueError("train.supervised is for methods with no inner loop or attention")
        if self.train.supervised and self.head.distance == "kl":
            raise ValueError("train.supervised learns no variances, so it takes no kl distance")
        if self.train.supervised and (self.train.hard_tasks or self.train.ways):
            raise ValueError("train.supervised draws no tasks, so it takes no train.ways or train.hard_tasks")
        if self.train.hard_tasks and not self.embeds_once:
            raise ValueError("train.hard_tasks needs a backbone other than conv4, which no inner loop adapts")
        if not self.head.linear and (self.inner or self.attention or self.head.start != "prototypes"):
            raise ValueError(
                "head.distance, scale and code are for protonet, with no inner loop or attention"
            )
        return self
