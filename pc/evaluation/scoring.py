"""Score a model on unseen classes."""

from collections.abc import Sequence
from pathlib import Path

from pc.config.settings import Settings
from pc.data.store import Store
from pc.evaluation.accuracy import Accuracy
from pc.evaluation.contract import Measurement, take
from pc.evaluation.model_test import ModelTest
from pc.execution.loop import Loop
from pc.features.reuse import FeatureReuse
from pc.models.kernels import Weights
from pc.runs.scores import Evaluation, EvaluationSpec
from pc.runs.versions import testing_versions
from pc.util.plugins import class_in


def evaluate(
    settings: Settings,
    members: Sequence[Weights],
    store: Store,
    spec: EvaluationSpec,
    executor: Loop,
    note: Path | None = None,
) -> Evaluation:
    """Take the accuracy and the spec's measurements of one checkpoint, or of several `members` together."""
    executor = FeatureReuse(settings, store, executor).for_testing(members)
    test = ModelTest(settings, members, store, spec, executor, note)
    asked = [class_in(f"pc.evaluation.measurements.{name}", Measurement) for name in spec.measurements]
    evaluation = take(test, [Accuracy(test), *(kind(test) for kind in asked)])
    evaluation.versions = testing_versions(spec.measurements)
    return evaluation
