"""What makes two runs the same: their resolved settings, their data, and their code's versions."""

import re
from collections.abc import Sequence
from functools import lru_cache

from pc.config import own_code
from pc.config.layers import flatten
from pc.config.settings import Settings
from pc.runs import format1
from pc.runs.metadata import RunStart
from pc.runs.paths import ADOPTED
from pc.runs.scores import EvaluationSpec
from pc.runs.versions import TRAINING, raised, testing_versions, training_versions
from pc.util.files import write_atomically
from pc.util.hashing import digest

# These change no weight. `train.start_method` only chooses the parents, which are named on their own.
_NOT_IN_TRAINING = ("test.", "backbone.views", "backbone.pretrained_on", "train.start_method")
# A setting that is added goes here, with the value that keeps the old behaviour, and so renames no run.
ADDED_LATER: dict[str, object] = {
    "augment.crop": None,
    "backbone.revision": None,
    "head.built_in": None,
    "head.maps": False,
    "head.transductive": False,
    "train.hard_tasks": 0,
    "train.images": 64,
    "train.supervised": False,
}

RUN_NAME = re.compile(r"[\w-]+/[\w-]+-\d+way-\d+shot-seed\d+-[0-9a-f]{10}")
SCORES_NAME = re.compile(r"test-[0-9a-f]{10}\.json")


@lru_cache(maxsize=4096)
def training_settings(settings: Settings) -> dict[str, object]:
    """Give every setting that decides the weights, by its dotted key."""
    values = {}
    for key, value in flatten(settings.model_dump()):
        if key.startswith(_NOT_IN_TRAINING) or (key in ADDED_LATER and value == ADDED_LATER[key]):
            continue
        # pydantic leaves a default of 0 as it is, and turns a stated 0 into 0.0.
        whole = isinstance(value, float) and value.is_integer() and ".options." not in key
        values[key] = int(value) if whole else value
    if settings.backbone.sha256:  # which says what the weights are, wherever they came from
        values.pop("backbone.revision", None)
    return values


def shared_settings(settings: Settings) -> dict[str, object]:
    """Give the training settings without the hash of the user's code, so that its versions share them."""
    return {key: value for key, value in training_settings(settings).items() if key != "own_code"}


def name_prefix(settings: Settings) -> str:
    task = settings.task
    return f"{settings.dataset}/{settings.method}-{task.ways}way-{task.shots}shot-seed{settings.seed}"


def run_name(settings: Settings, data_key: str, parents: Sequence[str]) -> str:
    """Name the folder of a run that is trained today."""
    versions = raised(training_versions(settings))
    return f"{name_prefix(settings)}-{digest(training_settings(settings), data_key, versions, parents)}"


def scores_name(spec: EvaluationSpec, inputs: str) -> str:
    """`inputs` names the user's code and any other code and data that the spec's changes need."""
    versions = raised(testing_versions(spec.measurements))
    return f"test-{digest(spec.model_dump(exclude_defaults=True), versions, inputs)}.json"


def is_current(stored: RunStart) -> bool:
    """Tell whether today's code would train the stored run as it was trained."""
    if stored.format_version == 1 and stored.code != format1.TRAINING_CODE:
        return False
    return raised(stored.versions) == raised(training_versions(stored.settings))


def is_newer(stored: RunStart) -> bool:
    return any(version > TRAINING.get(piece, 0) for piece, version in stored.versions.items())


def trains_alike(stored: RunStart, settings: Settings) -> bool:
    """Tell whether the stored run has these training settings, and the user's code as it is now."""
    return shared_settings(stored.settings) == shared_settings(settings) and has_own_code(stored)


def has_own_code(stored: RunStart) -> bool:
    """Tell whether the user's files are those that the run was trained with."""
    codes, then = stored.settings.codes, stored.settings.own_code
    now = own_code.hash_of(*codes)
    if then == now:
        return True
    if stored.format_version > 1 or then != own_code.hash_of(*codes, neighbours=False):
        return False
    # Format 1 did not track what a file imports. Those modules are trusted as they are when first seen.
    if not (ADOPTED / then).exists():
        write_atomically(ADOPTED / then, now)
    return (ADOPTED / then).read_text() == now
