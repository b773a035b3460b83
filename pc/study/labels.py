"""A run's label: what sets it apart from its method, in the words that its study or command used."""

from collections.abc import Sequence

from pc.config.layers import flatten
from pc.config.params import Params
from pc.config.settings import CONV4, Settings
from pc.config.transfer import PRETRAIN
from pc.util.errors import UserError

# What tells two models apart, unlike the length of their training.
_LABELLED = (
    "augment",
    "backbone",
    "head",
    "attention",
    "inner",
    *(
        f"train.{key}"
        for key in ("ensemble", "start_from", "start_method", "ways", "muon", "hard_tasks", "supervised")
    ),
)
TRANSFER_WORDS = ("trained_", "backbone_of_")  # how `transfer_label`'s words begin


def label(params: Params, settings: Settings, variants: Sequence[str] = ()) -> tuple[str, ...]:
    """Name the backbone, the `variants` that were asked for, and any other difference as `key=value`."""
    actual = dict(flatten(settings.model_dump()))
    of_method = dict(flatten(params.methods[settings.method]))
    named = []
    for name in variants:
        applied = {key: value for key, value in flatten(params.variants[name]) if key in actual}
        if not (applied.items() & actual.items()) <= of_method.items():
            named.append(name)

    backbone = settings.backbone.name
    base = (settings.dataset, settings.method, {"backbone": {"name": backbone}})
    try:
        nearest = params.settings(*base, *(params.variants[name] for name in named))
    except UserError:  # those variants fit only with the run's other settings
        nearest = params.settings(*base)
    usual = dict(flatten(nearest.model_dump()))
    usual |= {
        key: value
        for name in named
        for key, value in flatten(params.variants[name])
        if actual.get(key) == value
    }
    others = [
        f"{key}={actual.get(key)}"
        for key in usual | actual
        if key.startswith(_LABELLED) and key != "inner.steps" and actual.get(key) != usual.get(key)
    ]
    usual_backbone = of_method.get("backbone.name") or _backbone_of(params, settings.dataset)
    return (*named, *others) if backbone == usual_backbone else (backbone, *named, *others)


def transfer_label(params: Params, trained: Settings, tested: Settings) -> list[str]:
    """Say what a run was trained as, where it is tested as something else."""
    words = []
    if tested.dataset != trained.dataset:
        words.append(f"trained_on_{trained.dataset}")
    if trained.train.supervised:  # which knows no task and no method
        expected = tested.method == trained.method or params.settings(None, tested.method).train.supervised
        return words if expected else [*words, f"backbone_of_{PRETRAIN}"]
    ways, shots = trained.task.ways, trained.task.shots
    if (tested.task.ways, tested.task.shots) != (ways, shots):
        words.append(f"trained_{ways}way_{shots}shot")
    if tested.method != trained.method:
        words.append(f"backbone_of_{trained.method}")
    return words


def _backbone_of(params: Params, dataset: str) -> str:
    return dict(flatten(params.datasets[dataset])).get("backbone.name", CONV4)
