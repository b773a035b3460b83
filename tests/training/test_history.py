"""What can be seen of a run while it trains."""

import pytest
from samples import CPU, noise_store, small
from synthetic_runs import plan_study, runs_of
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pc.report.figures import curves
from pc.runs.metadata import read_history
from pc.training.outer_loop import Trainer
from pc.training.run import train_run


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """A run that was stopped in its fifth batch of six."""
    step = Trainer.step

    def stopping(trainer):
        if trainer.progress.done == 4:
            raise KeyboardInterrupt
        step(trainer)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", stopping)
        train_run(small("protonet"), noise_store(), tmp_path / "run", CPU, events=tmp_path / "events")
    return tmp_path / "run"


def test_the_history_grows_and_tensorboard_reads_each_row_once(interrupted, tmp_path):
    assert [epoch.iteration for epoch in read_history(interrupted)] == [2, 4]
    train_run(small("protonet"), noise_store(), interrupted, CPU, events=tmp_path / "events")
    points = EventAccumulator(str(tmp_path / "events")).Reload().Scalars("val/accuracy")
    history = read_history(interrupted)
    assert [point.step for point in points] == [2, 4, 6]
    assert [point.value for point in points] == pytest.approx([epoch.val_accuracy for epoch in history])


def test_an_unfinished_runs_curve_is_drawn_pale(interrupted, monkeypatch):
    study = plan_study({"main": {"methods": ["protonet"]}}, seeds=[0])
    history = read_history(interrupted)
    monkeypatch.setattr(curves, "finish", lambda study, figure, *rest: figure)
    (figure,) = curves.learning_curves(study, runs_of(study), {study.runs[0].name: history})
    (line,) = figure.axes[1].lines
    assert line.get_alpha() < 1 and [*line.get_ydata()] == [epoch.val_accuracy for epoch in history]
