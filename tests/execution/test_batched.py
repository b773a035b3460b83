"""The GPU's executor against the loop. Where there is no GPU, it runs on the CPU, without the graph."""

import itertools

import pytest
import torch
from samples import CPU, TRAINED, noise_store, small

from pc.evaluation.scoring import evaluate
from pc.execution import batched
from pc.execution.batched import Batched
from pc.execution.loop import Loop
from pc.execution.self_check import CHECKED_BATCHES
from pc.methods.assembly import split_episodes
from pc.methods.learner import Learner
from pc.runs.scores import EvaluationSpec
from pc.training.outer_loop import Trainer
from pc.util.errors import UserError

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


def run(settings, executor):
    trainer = Trainer(settings, noise_store(), executor)
    for _ in range(settings.train.iterations):
        trainer.step()
    epoch = trainer.validate()
    spec = EvaluationSpec(
        episodes=5, steps=(0, settings.steps), similarity=True, attention=bool(settings.attention), audit=True
    )
    return (
        trainer.progress,
        epoch,
        evaluate(settings, [trainer.progress.weights], noise_store(), spec, executor),
    )


def assert_agrees_with_the_loop(settings, executor):
    progress, epoch, evaluation = run(settings, executor)
    plain, expected_epoch, expected = run(settings, Loop(settings, noise_store(), executor.device))
    first = Trainer(settings, noise_store(), Loop(settings, noise_store(), executor.device))
    first.step()
    for name, gradient in first.progress.momentum.items():
        # Adam takes full steps along a gradient that is only rounding, as of a shift that no loss sees yet.
        is_noise = (gradient != 0) & (gradient.abs() < 1e-7)
        is_noise |= (plain.variance[name] < 1e-16) & (progress.variance[name] < 1e-16)
        progress.weights[name].data[is_noise] = plain.weights[name].data[is_noise]
    torch.testing.assert_close(progress.weights, plain.weights, rtol=0, atol=1e-4)
    assert dict(epoch) == pytest.approx(dict(expected_epoch), rel=1e-3)
    assert evaluation.scores == expected.scores
    assert evaluation.similarity == pytest.approx(expected.similarity, rel=1e-2)


def gentle(method, *assignments):
    """Enough batches that most come after the self-check, at rates that keep rounding small."""
    return small(
        method,
        f"train={{iterations: {3 * CHECKED_BATCHES}, rate: 0.001}}",
        "attention.warmup=100",
        *assignments,
    )


@devices
@pytest.mark.parametrize(
    ("method", "options"),
    [(method, []) for method in TRAINED]
    + [
        ("maml", ["head.start=random", "train.clamp=0.1"]),
        ("maml", ["inner={steps: 2, second_order: true}"]),
        ("protomaml", ["head.gradient=true"]),
        ("protocontext_head", ["attention={loss: true, loss_from: 0.5}", "inner={steps: 2, anneal: 0.5}"]),
    ],
    ids=str,
)
def test_uncompiled(method, options, device):
    settings = gentle(method, *options)
    executor = Batched(settings, noise_store(), torch.device(device), compiled=False)
    assert_agrees_with_the_loop(settings, executor)
    assert executor.trusted


@devices
def test_compiled(device):
    settings = gentle("maml")
    executor = Batched(settings, noise_store(), torch.device(device))
    assert_agrees_with_the_loop(settings, executor)
    assert executor.trusted and executor.compiled


@devices
def test_data_that_stays_on_the_host(device):
    settings = gentle("maml")
    executor = Batched(settings, noise_store(), torch.device(device), compiled=False)
    executor.resident = None
    assert_agrees_with_the_loop(settings, executor)
    assert executor.trusted


@pytest.mark.parametrize("fault", ["stale inputs", "crash"])
def test_a_faulty_step_hands_over_to_the_loop(fault, monkeypatch, capsys):
    def record(self, step, example):
        step(example)
        if fault == "crash":
            raise RuntimeError("the capture failed")
        return lambda inputs: step(example)

    monkeypatch.setattr(batched.Batched, "_record", record)
    settings = gentle("maml")
    executor = Batched(settings, noise_store(), torch.device("cpu"), compiled=False)
    assert_agrees_with_the_loop(settings, executor)
    assert not executor.trusted
    assert "The slower loop takes over" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["norm.scale", "attention.key", "conv.0"])
def test_one_gradient_that_is_3_percent_off_fails_the_check_and_is_never_used(name, monkeypatch, capsys):
    def gradients(self, *arguments, right=Batched.gradients):
        found, totals = right(self, *arguments)
        return found | {name: found[name] * 0.97}, totals

    monkeypatch.setattr(Batched, "gradients", gradients)
    settings = gentle("protocontext_head")
    executor = Batched(settings, noise_store(), CPU, compiled=False)
    trainers = [Trainer(settings, noise_store(), each) for each in (executor, executor.loop)]
    for trainer in trainers * CHECKED_BATCHES:
        trainer.step()
    assert executor.name == "loop" and "differs from the loop's" in capsys.readouterr().err
    torch.testing.assert_close(*(trainer.progress.momentum for trainer in trainers), rtol=0, atol=0)


def test_one_batch_that_disagrees_a_little_does_not_fail_the_check(monkeypatch):
    def gradients(self, *arguments, right=Batched.gradients):
        found, totals = right(self, *arguments)
        return found | {"conv.0": found["conv.0"] * next(factors, 1)}, totals

    factors = iter([1.05])
    monkeypatch.setattr(Batched, "gradients", gradients)
    settings = gentle("maml")
    executor = Batched(settings, noise_store(), CPU, compiled=False)
    assert_agrees_with_the_loop(settings, executor)
    assert executor.trusted


def test_measures_that_are_3_percent_off_fail_the_check(capsys):
    def brightness(kernels, task):
        return {"brightness": task.queries.abs().mean() * (0.97 if kernels is executor.kernels else 1)}

    settings = gentle("maml")
    executor = Batched(settings, noise_store(), CPU, compiled=False)
    episodes = [split_episodes(settings, noise_store(), "val").draw(number) for number in range(6)]
    found, expected = (each.measure(brightness, episodes) for each in (executor, executor.loop))
    assert torch.equal(found["brightness"], expected["brightness"])
    assert "brightness differs from the loop's by 3.0%" in capsys.readouterr().err


def hold_at_most(tasks, monkeypatch, after=0):
    """Run out of memory on more tasks at once than this, from the given pass on."""
    passes = itertools.count()

    def over_tasks(self, function, batch, right=Batched._over_tasks):
        if next(passes) >= after and len(batch[0]) > tasks:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return right(self, function, batch)

    monkeypatch.setattr(Batched, "_over_tasks", over_tasks)


@pytest.mark.parametrize(("fitting", "after"), [(3, 0), (2, 2), (1, 8)])
def test_fewer_tasks_run_at_once_when_memory_runs_out(fitting, after, monkeypatch):
    hold_at_most(fitting, monkeypatch, after)
    settings = gentle("maml", "train.tasks=5")
    executor = Batched(settings, noise_store(), CPU, compiled=False)
    assert_agrees_with_the_loop(settings, executor)
    assert executor.trusted and executor.tasks_at_once == fitting >= executor.episodes_at_once


def test_a_task_that_fits_nowhere_is_a_clear_error(monkeypatch):
    def meta_loss(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(Learner, "meta_loss", meta_loss)
    settings = gentle("maml")
    for work in (Trainer.step, Trainer.validate):
        with pytest.raises(UserError, match="too little free memory for even one task"):
            work(Trainer(settings, noise_store(), Batched(settings, noise_store(), CPU, compiled=False)))


@devices
@pytest.mark.filterwarnings("error:The given NumPy array is not writable")
def test_read_only_data(device):
    images = noise_store().images.view()
    images.flags.writeable = False
    executor = Batched(gentle("maml"), noise_store()._replace(images=images), torch.device(device))
    assert (executor.resident.cpu().numpy() == images).all()
