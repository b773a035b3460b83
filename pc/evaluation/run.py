"""Test the model in a run folder."""

from pathlib import Path

import torch

from pc.config.settings import Settings
from pc.data.collection import Split
from pc.data.conversion import converted
from pc.data.store import Store
from pc.evaluation.overlap import refuse_trained_classes
from pc.evaluation.scoring import evaluate
from pc.execution.devices import make_executor
from pc.methods.assembly import initial_weights, untrained_head
from pc.models.kernels import Weights
from pc.runs.metadata import MODEL_FILE, RUN_FILE, RunRecord
from pc.runs.scores import Evaluation, EvaluationSpec
from pc.training.checkpoints import load_model
from pc.util.errors import UserError


def evaluate_run(
    folder: Path, store: Store, spec: EvaluationSpec, device: torch.device, note: Path | None = None
) -> Evaluation:
    """Test the run on the store, which is the data that it was trained on unless the spec names another."""
    record = RunRecord.of(folder)
    settings = spec.applied_to(record.settings)
    data = store.manifest.data
    if spec.dataset:
        splits: set[Split] = {spec.split}
        splits |= {"val"} if spec.measures("validation") else set()
        splits |= {"test"} if spec.measures("final") else set()
        store = converted(store, record.data, settings.backbone, splits)
        refuse_trained_classes(folder, record, store, spec.dataset, splits)
    elif data.digest != record.data.digest:
        raise UserError(
            f"{folder} was trained on another copy of {settings.dataset} ({record.data.note}) than the one "
            f"at hand ({data.note}), so their test classes may overlap. "
            "Use the images, or the PC_DATA, that it was trained on."
        )
    if settings.inner is None and max(spec.steps) > 0:
        raise UserError(f"{settings.method} has no inner loop, so it can be tested only with 0 steps.")
    members = load_members(folder, device, settings)
    evaluation = evaluate(settings, members, store, spec, make_executor(settings, store, device), note)
    evaluation.data = data if spec.dataset else None
    return evaluation


def load_members(folder: Path, device: torch.device, tested: Settings | None = None) -> list[Weights]:
    """Load the run's checkpoints. If it is `tested` with another head, they get that head's weights."""
    record = RunRecord.of(folder)
    members = load_model(folder / MODEL_FILE, device)
    shapes = {
        name: value.shape for name, value in initial_weights(record.settings, record.data.shape).items()
    }
    if not members or any({name: value.shape for name, value in each.items()} != shapes for each in members):
        raise UserError(f"{folder / MODEL_FILE} does not fit the settings in its {RUN_FILE}.")
    if tested is None or tested.head == record.settings.head:
        return members
    head = {name: value.to(device) for name, value in untrained_head(tested, record.data.shape).items()}
    if initial_weights(tested, record.data.shape).keys() - shapes.keys() - head.keys():
        raise UserError(f"{folder} has no backbone that {tested.method} could use.")
    return [weights | head for weights in members]
