"""A job's only output is its test scores, since Snakemake deletes the outputs of a job that fails."""

import math
from pathlib import Path

from pc.pretrained import weights_at_hand

SCORES = "runs/{dataset}/{run}/{test}.json"
LOG = "logs/{dataset}/{run}/{test}.log"
# `exec`, so that SLURM's signals reach the program.
RUN_JOB = f"exec {PC} job run scratch/jobs/{{wildcards.dataset}}/{{wildcards.run}}/{{wildcards.test}}.json >> {{log}} 2>&1"
planned = {run.name: run for run in study.runs} if study else {}


wildcard_constraints:
    run=r"[\w-]+",
    test=r"test-[0-9a-f]{10}",


def prepared_data(wildcards):
    """Finished scores have no inputs. Their path names their content, and timestamps do not."""
    if not study or Path(SCORES.format(**wildcards)).exists():
        return []
    return study.sources[wildcards.dataset].manifest


def first_weights(wildcards):
    """The runs that it starts from, or else pretrained weights that are not at hand."""
    run = planned.get(f"{wildcards.dataset}/{wildcards.run}")
    if not run or run.trained:
        return []
    if run.parents:
        return [planned[name].evaluation for name in run.parents]
    backbone = run.settings.backbone
    return f"scratch/jobs/weights/{backbone.timm}.fetched" if backbone.timm and not weights_at_hand(backbone) else []


def variant(wildcards):
    run = planned.get(f"{wildcards.dataset}/{wildcards.run}")
    return "+".join(run.options) if run else ""


def length(wildcards):
    """The longest runs start first, so that none is left running alone at the end."""
    run = planned.get(f"{wildcards.dataset}/{wildcards.run}")
    if not run:
        return 0
    return math.log1p(run.settings.train.iterations * run.settings.train.tasks * run.settings.training_task.images)


def trained_model(wildcards):
    """No rule makes run.json, so a run that lacks it falls to `train`."""
    return ancient("runs/{dataset}/{run}/run.json".format(**wildcards))


ruleorder: evaluate > train


rule runs:
    message:
        "Every run is finished"
    localrule: True
    input:
        [run.evaluation for run in study.runs] if study else [],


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
