"""Records with chosen numbers in them, so that the report is tested without training."""

import zlib

import numpy as np

from pc.config.params import load_params
from pc.papers.lookup import report_of
from pc.report import build
from pc.report.runs import load_runs
from pc.runs.metadata import DataRecord, Epoch, RunRecord
from pc.runs.record import Record
from pc.runs.scores import AttentionMap, Evaluation, Score
from pc.study.plan import RESULTS, plan
from pc.study.results import read_records

QUERIES = 10_000  # in an episode, so that any accuracy with two decimals is a whole count


def plan_study(grids, overrides=None, **settings):
    """A study with the paper's settings and three seeds, on Omniglot at 1 shot unless told otherwise."""
    study = {"datasets": ["omniglot"], "shots": [1], "seeds": [0, 1, 2], "grids": grids} | settings
    return plan(load_params(overrides={"studies": {"trial": study}} | (overrides or {})), "trial")


def runs_of(study):
    return load_runs(study, read_records(study, {}))


def write_report(study):
    build.write_report(study, read_records(study, {}), report_of(study.settings.paper))


def record_file(run, study="trial"):
    return RESULTS / study / "records" / f"{run.name}.json"


def tables_of(study):
    pairs = build.make_tables(study, runs_of(study), report_of(study.settings.paper))
    return {table.name: table for pair in pairs for table in (pair.ours, pair.comparison) if table}


def texts(table):
    """Each row as text, with * before a bold cell."""
    return [[f"*{cell.text}" if cell.bold else cell.text for cell in row] for _, row in table.rows()]


def finish(
    run,
    accuracy=50.0,
    similarity=0.5,
    swing=0.0,
    sample=None,
    on_test=50.0,
    on_val=50.0,
    study="trial",
    **checks,
):
    """Write a run's record.

    `accuracy` is a number, or a function of a score's (steps, protocol, random_head). Episodes lie `swing`
    points above and below it in turn. `sample` is a note that makes the data non-standard.
    `on_test` is a final run's accuracy on test classes, and `on_val` a swept one's on validation classes.
    `checks` replace the audit's numbers.
    """
    settings, spec = run.settings, run.test_spec
    small = settings.dataset in ("omniglot", "quickdraw", "glyphs")
    data = DataRecord(
        key="0123456789",
        digest="5eed5eed00",
        standard=sample is None,
        note=sample or "the standard copy",
        shape=(28, 28, 1) if small else (84, 84, 3),
        mean=(0.5,),
        std=(0.25,),
    )
    stored = RunRecord(
        settings=run.trained,
        options=run.options,
        data=data,
        code="c000000000a",
        commit="abc1234",
        packages={"torch": "2.14.1"},
        hardware="Example CPU, 1 thread",
        features=(settings.backbone.filters or 0) * (1 if small else 25),
        seconds=90.0,
        best_iterations=[settings.train.iterations],
    )

    def score(*kind, accuracy=accuracy):
        percent = accuracy(*kind) if callable(accuracy) else accuracy
        correct = [round((percent + swing * (-1) ** i) * QUERIES / 100) for i in range(spec.episodes)]
        return Score(steps=kind[0], protocol=kind[1], random_head=kind[2], queries=QUERIES, correct=correct)

    heads = (False, True) if spec.measures("random_head") else (False,)
    scores = [
        score(steps, protocol, head)
        for steps in spec.steps
        for protocol in settings.protocols
        for head in heads
    ]
    final_scores = []
    if spec.measures("final"):
        final_scores = [score(settings.steps, each, False, accuracy=on_test) for each in settings.protocols]
    random = np.random.default_rng(zlib.crc32(run.name.encode()))
    history = _history(settings.train, scores[0].accuracy, random)
    samples = {"support": settings.task.shots, "query": settings.task.queries}
    usual = {"shuffled": 100 / settings.task.ways, "angle": similarity}
    if settings.attention:
        usual |= {"own_class": 0.02, "other_class": 0.02, "other_queries": 0.5}
    evaluation = Evaluation(
        spec=spec,
        audit={check: [value] * spec.episodes for check, value in (usual | checks).items()},
        scores=scores,
        final_scores=final_scores,
        validation_scores=[
            score(0, each, False, accuracy=on_val) for each in settings.protocols if run.swept
        ],
        similarity=similarity if spec.measures("similarity") else None,
        attention={k: _attention(settings, n, random) for k, n in samples.items()}
        if spec.measures("attention")
        else None,
    )
    record = Record(
        folder=run.name,
        identity=run.identity,
        test_identity=run.test_identity,
        run=stored,
        history=history,
        evaluation=evaluation,
    )
    record.write(record_file(run, study))
    return record


def _history(train, final, random):
    iterations = np.arange(train.val_every, train.iterations + 1, train.val_every)
    accuracy = final * (1 - 0.6 * np.exp(-6 * iterations / train.iterations))
    accuracy += random.normal(0, 0.5, len(iterations))
    loss = -np.log(accuracy / 102)
    return [
        Epoch(iteration=at, train_loss=each, train_accuracy=right, val_loss=each, val_accuracy=right)
        for at, each, right in zip(iterations, loss, accuracy, strict=True)
    ]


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


def outputs(study):
    """The content of each file of the report, by its name."""
    files = [*study.results.glob("*.*"), *study.results.glob("tables/[!.]*"), *study.figures.glob("[!.]*")]
    return {path.name: path.read_bytes() for path in files}
