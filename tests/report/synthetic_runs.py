"""Run folders with chosen numbers in them, so that the report is tested without training."""

import zlib

import numpy as np
import pandas as pd

from pc.config import load_params
from pc.plan import plan
from pc.records import (
    HISTORY_FILE,
    PROTOCOLS,
    RUN_FILE,
    AttentionMap,
    DataRecord,
    Evaluation,
    RunRecord,
    Score,
)
from pc.report.build import make_tables
from pc.report.runs import load_runs

QUERIES = 10_000  # in an episode, so that any accuracy with two decimals is a whole count


def plan_study(grids, overrides=None, **settings):
    """A study with the paper's settings and three seeds, on Omniglot at 1 shot unless told otherwise."""
    study = {"datasets": ["omniglot"], "shots": [1], "seeds": [0, 1, 2], "grids": grids} | settings
    return plan(load_params(overrides={"studies": {"trial": study}} | (overrides or {})), "trial")


def tables_of(study):
    pairs = make_tables(study, load_runs(study))
    return {table.name: table for pair in pairs for table in (pair.ours, pair.comparison) if table}


def texts(table):
    """Each row as text, with * before a bold cell."""
    return [["*" * cell.bold + cell.text for cell in row] for _, row in table.rows()]


def finish(run, accuracy=50.0, similarity=0.5, swing=0.0, sample=None, on_test=50.0, **checks):
    """Write a run's files.

    `accuracy` is a number, or a function of a score's (steps, protocol, random_head). Episodes lie `swing`
    points above and below it in turn. `sample` is a note that makes the data non-standard.
    `on_test` is a final run's accuracy on test classes. `checks` replace the audit's numbers.
    """
    settings, exam = run.settings, run.exam
    small = settings.dataset in ("omniglot", "quickdraw", "glyphs")
    data = DataRecord(
        key=run.data_key,
        digest="5eed5eed00",
        standard=sample is None,
        note=sample or "the standard copy",
        shape=(28, 28, 1) if small else (84, 84, 3),
        mean=(0.5,),
        std=(0.25,),
    )
    RunRecord(
        settings=settings,
        options=run.options,
        data=data,
        code=run.code,
        commit="abc1234",
        packages={"torch": "2.14.1"},
        hardware="Example CPU, 1 thread",
        features=(settings.backbone.filters or 0) * (1 if small else 25),
        seconds=90.0,
        best_iterations=[settings.train.iterations],
    ).write(run.folder / RUN_FILE)

    def score(*kind, accuracy=accuracy):
        percent = accuracy(*kind) if callable(accuracy) else accuracy
        correct = [round((percent + swing * (-1) ** i) * QUERIES / 100) for i in range(exam.episodes)]
        return Score(steps=kind[0], protocol=kind[1], random_head=kind[2], queries=QUERIES, correct=correct)

    heads = (False, True) if exam.random_head else (False,)
    scores = [
        score(steps, protocol, head) for steps in exam.steps for protocol in PROTOCOLS for head in heads
    ]
    random = np.random.default_rng(zlib.crc32(run.name.encode()))
    _history(settings.train, scores[0].accuracy, random).to_csv(run.folder / HISTORY_FILE, index=False)
    samples = {"support": settings.task.shots, "query": settings.task.queries}
    usual = {"shuffled": 100 / settings.task.ways, "angle": similarity}
    if settings.attention:
        usual |= {"own_class": 0.02, "other_class": 0.02, "other_queries": 0.5}
    Evaluation(
        exam=exam,
        audit={check: [value] * exam.episodes for check, value in (usual | checks).items()},
        scores=scores,
        final_scores=[score(settings.steps, each, False, accuracy=on_test) for each in PROTOCOLS]
        * exam.final,
        similarity=similarity if exam.similarity else None,
        attention={k: _attention(settings, n, random) for k, n in samples.items()}
        if exam.attention
        else None,
    ).write(run.evaluation)


def _history(train, final, random):
    iterations = np.arange(train.val_every, train.iterations + 1, train.val_every)
    accuracy = final * (1 - 0.6 * np.exp(-6 * iterations / train.iterations))
    accuracy += random.normal(0, 0.5, len(iterations))
    loss = -np.log(accuracy / 102)
    columns = {"train_loss": loss, "train_accuracy": accuracy, "val_loss": loss, "val_accuracy": accuracy}
    return pd.DataFrame({"iteration": iterations, **columns})


def _attention(settings, per_class, random):
    ways = settings.task.ways
    samples = np.arange(ways * per_class)
    own = (samples, len(samples) + samples // per_class)
    weights = np.exp(random.normal(0, 0.7, (len(samples) + ways,) * 2))
    weights[own] += len(weights) * 2 * settings.attention.loss
    weights /= weights.sum(axis=1, keepdims=True)
    return AttentionMap(
        example=weights.round(5).tolist(), own_class=weights[own].mean(), other_class=weights.mean()
    )
