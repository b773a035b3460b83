"""One job of the workflow: train a run unless that is done, then test it."""

import signal
from functools import partial
from pathlib import Path

import torch

from pc.cluster.allocation import requeue_if_out_of_time
from pc.config.own_code import hash_of
from pc.data.prepare import open_prepared
from pc.evaluation.run import evaluate_run
from pc.execution.compiler_cache import compiler_cache
from pc.execution.devices import choose_device, share_gpus
from pc.runs import store
from pc.runs.identity import run_name
from pc.runs.metadata import PROGRESS_FILE, RUN_FILE
from pc.runs.paths import LOGS, RUNS, WORK
from pc.study.jobs import RunJob, job_versions
from pc.study.results import write_record
from pc.training.checkpoints import load_model, saved_batches
from pc.training.run import train_run
from pc.util.errors import Stopped, UserError
from pc.util.locks import writing_to
from pc.util.progress import console


def run_job(job: RunJob) -> None:
    run = job.local.run
    work = WORK / job.local.name
    device = choose_device(job.device)
    torch.set_num_threads(1)  # so that the result does not depend on the machine's cores

    with writing_to(job.local.testing):
        with writing_to(work):
            store.mark_paused(job.local.name, paused=False)
            store.mend(job.local.name)
            # Only loading weights tests their checksum.
            for name in (job.local.name, *job.local.parents):
                store.mend_weights(name, partial(load_model, device=torch.device("cpu")))
        before = _position(work)
        try:
            with share_gpus(device, job.runs_per_gpu), compiler_cache(run.trained, device):
                _finish(job, work, device)
        except Stopped as stop:
            store.mark_paused(job.local.name, paused=True)
            if stop.signal == signal.SIGTERM and _position(work) > before:
                requeue_if_out_of_time()
            raise
    console.print(f"Finished {job.local.name}.")


def _finish(job: RunJob, work: Path, device: torch.device) -> None:
    local, run = job.local, job.local.run
    with writing_to(work):
        # After any waiting, so this is the code that will really run.
        edited = any(hash_of(*each.codes) != each.own_code for each in (run.trained, run.settings))
        if edited or job_versions(run) != job.versions:
            raise UserError(f"The code has changed since {local.name} was planned. Start the workflow again.")
        if not local.trained:
            _train(job, work, device)
    if not local.finished:
        data = open_prepared(job.test_source)
        evaluation = evaluate_run(local.folder, data, run.test_spec, device, local.testing / PROGRESS_FILE)
        with writing_to(work):
            store.save_scores(local.name, local.scores_file, evaluation)
    write_record(local, job.record)


def _train(job: RunJob, work: Path, device: torch.device) -> None:
    local, settings = job.local, job.local.run.trained
    # Only today's name, or an unfinished run's folder, says what will be in it.
    if local.name != run_name(settings, job.source.key, local.parents) and not store.read_stored(local.name):
        raise UserError(
            f"{local.folder} was stored when it was planned, but is gone. Start the workflow again."
        )
    train_run(
        settings,
        open_prepared(job.source),
        work,
        device,
        options=local.run.trained_options,
        parents={name: RUNS / name for name in local.parents},
        events=LOGS / "tensorboard" / local.name if job.tensorboard else None,
    )
    store.mend(local.name)


def _position(work: Path) -> tuple[bool, int]:
    return (work / RUN_FILE).exists(), saved_batches(work)
