"""A job's only output is its test scores, since Snakemake deletes the outputs of a job that fails."""

import math
from pathlib import Path

from pc.models.pretrained import weights_at_hand

SCORES = "runs/{dataset}/{run}/{test}.json"
LOG = "logs/{dataset}/{run}/{test}.log"
# `exec`, so that SLURM's signals reach the program.
RUN_JOB = f"exec {PC} job run scratch/jobs/runs/{{wildcards.dataset}}/{{wildcards.run}}/{{wildcards.test}}.json >> {{log}} 2>&1"
# By folder. Where runs differ only in their testing, the one with the most views trains for them all.
planned = {local.name: local for local in sorted(work.runs, key=lambda local: local.run.test_spec.views)} if work else {}
tests = {local.scores: local for local in work.runs} if work else {}


wildcard_constraints:
    run=r"[\w-]+",
    test=r"test-[0-9a-f]{10}",


def planned_run(wildcards):
    return planned.get(f"{wildcards.dataset}/{wildcards.run}")


def prepared_data(wildcards):
    """Finished scores have no inputs. Their path names their content, and timestamps do not."""
    scores = Path(SCORES.format(**wildcards))
    if not work or scores.exists():
        return []
    datasets = tests[scores].run.datasets if scores in tests else [wildcards.dataset]
    return [MANIFEST.format(work.study.sources[name].folder_name) for name in datasets]


def first_weights(wildcards):
    """The runs that it starts from, or else pretrained weights that are not at hand."""
    local = planned_run(wildcards)
    if not local or local.trained:
        return []
    if local.parents:
        return [planned[name].scores for name in local.parents]
    backbone = local.run.settings.backbone
    return f"scratch/jobs/weights/{backbone.timm}.fetched" if backbone.timm and not weights_at_hand(backbone) else []


def variant(wildcards):
    local = planned_run(wildcards)
    return "+".join(local.run.trained_options) if local else ""


def length(wildcards):
    """The longest runs start first, so that none is left running alone at the end."""
    if not (local := planned_run(wildcards)):
        return 0
    settings = local.run.trained
    return math.log1p(settings.train.iterations * settings.train.tasks * settings.training_task.images)


def trained_model(wildcards):
    """No rule makes run.json, so a run that lacks it falls to `train`, unless another trains it."""
    local = planned_run(wildcards)
    if local and not local.trained and local.scores.stem != wildcards.test:
        return local.scores
    return ancient("runs/{dataset}/{run}/run.json".format(**wildcards))


ruleorder: evaluate > train


rule runs:
    message:
        "Every run is finished"
    localrule: True
    input:
        [local.scores for local in work.runs] if work else [],


rule train:
    """Train, from a checkpoint if there is one, and test in the same process."""
    message:
        "Training {wildcards.dataset}/{wildcards.run} {params.variant}"
    params:
        variant=variant,
    priority: length
    input:
        prepared_data,
        first_weights,
    output:
        SCORES,
    log:
        LOG,
    shell:
        RUN_JOB


rule evaluate:
    """Test a finished run in a new way."""
    message:
        "Testing {wildcards.dataset}/{wildcards.run}"
    input:
        prepared_data,
        trained_model,
    output:
        SCORES,
    log:
        LOG,
    shell:
        RUN_JOB
