"""Supervised pretraining: its batches, its loss, and the statistics that it leaves."""

from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import CPU, evaluated, noise_store, small, square_store, trainer_for
from torch import nn
from torch.nn import functional as F

from pc.data import augment
from pc.data.batches import Batches
from pc.data.tasks import Loader
from pc.features.embedder import Embedder
from pc.methods.learner import BASE_MEAN
from pc.training.checkpoints import load_checkpoint, save_checkpoint
from pc.training.run import train_run
from pc.util.errors import UserError


def training_rows(store):
    members = [each for each in store.manifest.classes if each.split == "train"]
    return {
        row: label for label, each in enumerate(members) for row in range(each.start, each.start + each.count)
    }


@given(st.integers(2, 70), st.integers(0, 9))
def test_an_epoch_has_each_training_image_once_under_its_own_label(size, seed):
    batches = Batches(small("pretrain", f"train.images={size}", seed=seed), noise_store().manifest)
    label_of = training_rows(noise_store())
    drawn = [batches.draw(number) for number in range(2 * len(label_of) // size + 1)]
    rows = np.concatenate([batch.rows for batch in drawn])
    first, second = rows[:30], rows[30:60]
    assert Counter(first) == Counter(second) == Counter([*label_of]) and (first != second).any()
    assert np.concatenate([batch.labels for batch in drawn]).argmax(1).tolist() == [
        label_of[row] for row in rows
    ]


def test_a_turned_class_is_another_class():
    batch = Batches(small("pretrain", "task.rotate=true"), square_store().manifest).draw(0)
    label_of = training_rows(square_store())
    assert batch.labels.shape == (12, 24) and len(set(batch.turns)) > 1
    assert batch.labels.argmax(1).tolist() == [
        4 * label_of[row] + turn for row, turn in zip(batch.rows, batch.turns, strict=True)
    ]


def plain_conv4(weights):
    blocks = []
    for block in range(4):
        filters = weights[f"conv.{block}"].detach().permute(3, 2, 0, 1)
        convolution = nn.Conv2d(filters.shape[1], len(filters), 3, padding=1, bias=False)
        convolution.weight.data = filters.clone()
        norm = nn.BatchNorm2d(len(filters))
        norm.weight.data, norm.bias.data = (
            weights[f"norm.{n}"][0, block].detach().clone() for n in ("scale", "shift")
        )
        blocks += [convolution, norm, nn.LeakyReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*blocks, nn.Flatten())


def images_of(rows):
    return Loader(noise_store().manifest.data, small("pretrain"), CPU).images(
        torch.from_numpy(noise_store().images[rows])
    )


def test_it_trains_as_a_plain_classifier_does():
    settings = small("pretrain", "train={tasks: 1, rate: 0.01, final_rate: 0.01}")
    trainer = trainer_for(settings)
    model = nn.Sequential(plain_conv4(trainer.progress.weights), nn.Linear(6, 5))
    for value in model[1].parameters():
        nn.init.zeros_(value)
    optimiser, total = torch.optim.Adam(model.parameters(), 0.01), 0
    for number in range(4):
        trainer.step()
        batch = trainer.batches.draw(number)
        optimiser.zero_grad()
        loss = F.cross_entropy(model(images_of(batch.rows)), torch.from_numpy(batch.labels))
        loss.backward()
        optimiser.step()
        total += loss.item()
    assert trainer.validate().train_loss == pytest.approx(total / 4, rel=1e-4)


def test_features_are_normalised_by_the_training_images_and_the_classifier_is_dropped():
    trainer = trainer_for(small("pretrain"))
    trainer.step()
    trainer.validate()
    (weights,) = trainer.progress.best.values()
    assert not [name for name in weights if name.startswith("classifier")]
    rows = [*training_rows(noise_store())]
    expected = plain_conv4(weights)(images_of(rows)).detach()
    embed = Embedder(trainer.settings, noise_store().manifest.data, weights, CPU)
    torch.testing.assert_close(
        torch.from_numpy(embed([noise_store().images[rows[7]]]))[0, 0], expected[7], atol=1e-4, rtol=1e-3
    )
    torch.testing.assert_close(weights[BASE_MEAN], expected.mean(0), atol=1e-4, rtol=1e-3)
    together, alone = evaluated(trainer.settings, [weights]).scores
    assert together.correct == alone.correct


def test_it_resumes_to_the_same_weights(tmp_path):
    settings = small("pretrain", "augment={crop: 0.5, flip: true}")
    straight = trainer_for(settings)
    straight.step()
    save_checkpoint(tmp_path, straight.progress)
    resumed = trainer_for(settings, start=load_checkpoint(tmp_path, CPU))
    for trainer in (straight, resumed):
        trainer.step()
        trainer.validate()
    torch.testing.assert_close(resumed.progress.weights, straight.progress.weights, rtol=0, atol=0)


def test_a_head_with_layers_cannot_go_untrained(tmp_path):
    with pytest.raises(UserError, match="feat has weights that only its own training can set"):
        train_run(small("feat", "train.supervised=true"), noise_store(), tmp_path / "run", CPU)
    assert not (tmp_path / "run").exists()


@given(st.lists(st.floats(-1, 1), min_size=4, max_size=4), st.floats(0.1, 0.99))
def test_a_crop_lies_within_the_image_and_keeps_its_share(draws, least):
    """Each pixel holds its own column and row, so the crop shows where it came from."""
    places = torch.stack(torch.meshgrid(torch.arange(100.0), torch.arange(100.0), indexing="xy"))[None]
    cropped = augment.crop(places, torch.tensor([draws]), least)[0]
    width = (cropped[0, 50, 89] - cropped[0, 50, 10]) / 79
    height = (cropped[1, 89, 50] - cropped[1, 10, 50]) / 79
    assert 0.86 * least <= width * height <= 1.001 and 0.749 <= width / height <= 1.334
    assert cropped[0, 50, 10] >= 10 * width - 0.51 and cropped[0, 50, 89] <= 99 - 10 * width + 0.51
