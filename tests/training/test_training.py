import copy

import pytest
import torch
from samples import (
    CPU,
    TRAINED,
    noise_store,
    small,
    trainer_for,
)

from pc.training.checkpoints import load_model
from pc.training.run import train_run
from pc.util.errors import UserError


@pytest.mark.parametrize("method", TRAINED)
def test_the_same_seed_gives_the_same_weights(method, tmp_path):
    for name, seed in (("a", 3), ("b", 3), ("other", 4)):
        train_run(small(method, seed=seed), noise_store(), tmp_path / name, CPU)
    a, b, other = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("a", "b", "other"))
    assert a == b != other


def test_a_task_on_each_core_gives_the_weights_of_one_core():
    trainers = {threads: trainer_for(small("protocontext_head", "train.tasks=4")) for threads in (2, 1)}
    for threads, trainer in trainers.items():
        torch.set_num_threads(threads)
        for _ in range(3):
            trainer.step()
        assert torch.get_num_threads() == threads
    torch.testing.assert_close(trainers[2].progress.weights, trainers[1].progress.weights, rtol=0, atol=0)


@pytest.mark.parametrize("size", [1, 3])
def test_the_model_is_the_checkpoints_that_validated_best(size, tmp_path):
    settings = small("protomaml", "train={iterations: 8, val_every: 1, rate: 0.05}", f"train.ensemble={size}")
    trainer, seen = trainer_for(settings), []
    for _ in range(8):
        trainer.step()
        seen.append(
            (trainer.validate().val_accuracy, trainer.progress.done, copy.deepcopy(trainer.progress.weights))
        )
    best = sorted(seen, reverse=True)[:size]
    assert best[0][0] > min(seen)[0]
    assert train_run(settings, noise_store(), tmp_path, CPU).best_iterations == [
        batch for _, batch, _ in best
    ]
    members = load_model(tmp_path / "model.safetensors", CPU)
    torch.testing.assert_close(members, [weights for *_, weights in best], rtol=0, atol=0)


def test_weights_from_before_the_attention_loss_are_never_kept(tmp_path):
    settings = small("protocontext_head", "attention={loss: true, loss_from: 0.5}", "train.ensemble=5")
    assert sorted(train_run(settings, noise_store(), tmp_path, CPU).best_iterations) == [4, 6]


@pytest.mark.parametrize("assignment", ["inner.rate=1e38", "train={rate: 1e30, iterations: 1}"])
def test_divergence_is_an_error_and_no_result(assignment, tmp_path):
    with pytest.raises(UserError, match="diverged"):
        train_run(small("pca", assignment), noise_store(), tmp_path, CPU)
    assert not (tmp_path / "run.json").exists()


def test_centring_is_refused_for_photos(tmp_path):
    with pytest.raises(UserError, match="not read as drawings"):
        train_run(small("protonet", "backbone.centre=true"), noise_store(), tmp_path / "run", CPU)
    assert not (tmp_path / "run").exists()
