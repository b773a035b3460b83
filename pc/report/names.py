"""What readers see in place of our identifiers, and in which order."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pc.config.declared import DeclaredMethod, declared_methods
from pc.config.layers import flatten
from pc.report.runs import Model


def _method_order(entry: tuple[str, DeclaredMethod]) -> tuple[bool, bool, str]:
    """Those that train on tasks come first, and the transductive ones last."""
    name, settings = entry[0], dict(flatten(entry[1].settings))
    return bool(settings.get("head.transductive")), bool(settings.get("train.supervised")), name


# Both start in the order of ProtoContext's Table 2. Any other name is shown as it is, after these.
DATASETS = {
    "omniglot": "Omniglot",
    "mini_imagenet": "Mini-ImageNet",
    "tiered_imagenet": "Tiered-ImageNet",
    "aircraft": "Aircraft",
    "quickdraw": "Quickdraw",
    "glyphs": "Glyphs",
    "cifar_fs": "CIFAR-FS",
    "fc100": "FC100",
    "cifar100": "CIFAR-100",
    "omniglot_32": "Omniglot (32 px)",
    "omniglot_56": "Omniglot (56 px)",
    "omniglot_background": "Omniglot (background, fixed trials)",
    "omniglot_minimal1": "Omniglot (minimal 1, fixed trials)",
    "omniglot_minimal2": "Omniglot (minimal 2, fixed trials)",
    "omniglot_trials": "Omniglot (fixed trials)",
    "mini_imagenet_224": "Mini-ImageNet (224 px)",
    "mnist": "MNIST",
}
METHODS = {
    "protonet": "Prototypical Networks",
    "maml": "MAML++",
    "protomaml": "ProtoMAML++",
    "pca": "PCA baseline",
    "context_only_prototypes": "Context Only (Prototypes)",
    "context_only_head": "Context Only (Head)",
    "protocontext_prototypes": "ProtoContext (Prototypes)",
    "protocontext_head": "ProtoContext (Head)",
    "pretrain": "Pretraining",
    **{name: method.title for name, method in sorted(declared_methods().items(), key=_method_order)},
}


class Heading(NamedTuple):
    """The name of a block, row, column or panel, which sorts into its place."""

    order: Any
    text: str


def dataset_heading(dataset: str) -> Heading:
    return Heading(_rank(dataset, list(DATASETS)), DATASETS.get(dataset, dataset))


def dataset_name(dataset: str) -> str:
    return dataset_heading(dataset).text


def shots_heading(shots: int) -> Heading:
    return Heading(shots, f"{shots}-shot")


def ways_heading(ways: int, shots: int) -> Heading:
    return Heading((ways, shots), f"{ways}-way {shots}-shot")


def task_heading(dataset: str, shots: int) -> Heading:
    return Heading((dataset_heading(dataset), shots), f"{dataset_name(dataset)}, {shots}-shot")


def model_heading(model: Model, order: Sequence[str] = tuple(METHODS)) -> Heading:
    details = [*model.options, *([] if model.steps is None else [count(model.steps, "step")])]
    name = model.method if model.own else METHODS.get(model.method, model.method)
    text = name + (f" [{', '.join(details)}]" if details else "")
    return Heading((model.own, _rank(model.method, order), model.steps or 0, model.options), text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def either(numbers: Iterable[int]) -> str:
    """Spell the distinct values, as "5" or "5 or 20"."""
    return " or ".join(f"{number:,}" for number in sorted(set(numbers)))


def as_in_yaml(value: object) -> str:
    return json.dumps(value).replace('"', "")


def _rank(name: str, order: Sequence[str]) -> tuple[int, str]:
    return order.index(name) if name in order else len(order), name
