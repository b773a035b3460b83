"""A version for each piece of code that decides numbers.

Raise one when its numbers change, and the runs that use it are made again. Moving, renaming or speeding up
code raises nothing. tests/guard fails when the numbers move and the version does not.
"""

from collections.abc import Iterable

from pc.config.declared import declared_measurements, declared_methods
from pc.config.settings import BackboneSettings, Settings
from pc.runs import format1
from pc.util.hashing import digest

Versions = dict[str, int]

TRAINING: Versions = {
    "episodes": 1,  # drawing tasks, and turning pixels into a network's input
    "training": 1,  # the loop, its schedules, Adam and validation
    "augment": 1,
    "muon": 1,
    "hard_tasks": 1,
    "start_from": 1,
    "supervised": 1,
    "backbone.conv4": 1,
    "backbone.resnet": 1,
    "backbone.timm": 1,
    "backbone.own": 1,
    "projection": 1,
    "head.learned": 1,
    "head.random": 1,
    "head.prototypes": 1,
    "head.pca": 1,
    "head.contextualised": 1,
    "head.own": 1,
    "distance.euclidean": 1,
    "distance.cosine": 1,
    "distance.kl": 1,
    "distance.local": 1,
    "attention": 1,
    "inner_loop": 1,
    **{f"method.{name}": method.version for name, method in declared_methods().items()},
}
TESTING: Versions = {"testing": 1}
DATA: Versions = {
    "prepare": 1,
    "images": 2,  # decoding a user's own files
    "reader.aircraft": 1,
    "reader.cifar100": 1,
    "reader.glyphs": 1,
    "reader.imagenet": 1,
    "reader.mini_imagenet": 1,
    "reader.mnist": 1,
    "reader.omniglot": 1,
    "reader.omniglot_trials": 1,
    "reader.own": 1,
    "reader.photos": 1,
    "reader.quickdraw": 1,
    "reader.tiered_imagenet": 1,
}


def training_versions(settings: Settings) -> Versions:
    """Give the versions of the pieces that a run trains with."""
    head = settings.head
    pieces = ["episodes", "training", backbone_piece(settings.backbone)]
    pieces += ["head.own"] if head.code else [f"head.{head.start}", f"distance.{head.distance}"]
    optional = {
        "augment": any(settings.augment.model_dump().values()),
        "muon": settings.train.muon,
        "hard_tasks": settings.train.hard_tasks,
        "start_from": settings.train.start_from,
        "supervised": settings.train.supervised,
        "projection": head.projection,
        "attention": settings.attention,
        "inner_loop": settings.inner,
        f"method.{head.built_in}": head.built_in,
    }
    pieces += [piece for piece, used in optional.items() if used]
    return {piece: TRAINING.get(piece, 1) for piece in pieces}  # a stored run's method may be gone


def testing_versions(measurements: Iterable[str]) -> Versions:
    """Give the versions of the pieces that a test with these measurements uses."""
    return TESTING | {f"measurement.{name}": declared_measurements()[name].version for name in measurements}


def backbone_piece(backbone: BackboneSettings) -> str:
    if backbone.timm:
        return "backbone.timm"
    if backbone.code:
        return "backbone.own"
    return "backbone.resnet" if backbone.stages else "backbone.conv4"


def data_versions(readers: Iterable[str]) -> Versions:
    """Give the versions of the pieces that prepare a dataset with these readers."""
    pieces = ["prepare", *(f"reader.{reader}" for reader in readers)]
    if "reader.own" in pieces:
        pieces.append("images")
    return {piece: DATA[piece] for piece in pieces}


def raised(versions: Versions) -> Versions:
    """Keep the versions above 1. Only they enter a name, so that splitting off a piece renames nothing."""
    return {piece: version for piece, version in versions.items() if version > 1}


def code_name() -> str:
    """Name today's whole set of training versions. The letter keeps YAML from reading it as a number."""
    return f"c{digest(raised(TRAINING))}" if raised(TRAINING) else format1.TRAINING_CODE
