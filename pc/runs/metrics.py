"""A run's rows of metrics.csv."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from pc.config.settings import Protocol, Settings
from pc.runs.scores import Evaluation, half_width


class MetricsRow(BaseModel):
    """A row of metrics.csv."""

    dataset: str
    method: str
    variant: str
    ways: int
    shots: int
    steps: int
    seed: int
    protocol: Protocol
    accuracy: float
    ci95: float
    episodes: int
    run: str


def metrics_rows(
    settings: Settings, options: Sequence[str], evaluation: Evaluation, folder: Path
) -> list[MetricsRow]:
    """Give a row for each score on test classes."""
    scores = evaluation.scores if evaluation.spec.split == "test" else evaluation.final_scores
    # `steps` counts steps at test time, so a model trained with several says so in its variant.
    label = list(options)
    if settings.inner and settings.steps != 1:
        label.append(f"trained_with_{settings.steps}_steps")
    rows = [
        MetricsRow(
            dataset=settings.dataset,
            method=settings.method,
            variant="+".join([*label, "random_head_at_test"] if score.random_head else label),
            ways=settings.task.ways,
            shots=settings.task.shots,
            steps=score.steps,
            seed=settings.seed,
            protocol=score.protocol,
            accuracy=round(score.accuracy, 4),
            ci95=round(score.ci95, 4),
            episodes=len(score.correct),
            run=folder.as_posix(),
        )
        for score in scores
    ]
    percents = evaluation.audit.get("unbalanced")
    if percents and evaluation.spec.measures("unbalanced") and evaluation.spec.split == "test":
        unbalanced = {
            "variant": "+".join([*label, "unbalanced_queries"]),
            "steps": settings.steps,
            "protocol": "transductive",
            "accuracy": round(statistics.fmean(percents), 4),
            "ci95": round(half_width(percents), 4),
        }
        rows.append(rows[0].model_copy(update=unbalanced))
    return rows
