"""A run's history as TensorBoard's events."""

__lazy_modules__ = ["tensorboardX"]

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tensorboardX import SummaryWriter

from pc.runs.metadata import Epoch


@contextmanager
def writing_events(folder: Path | None, so_far: Sequence[Epoch]) -> Iterator[Callable[[Epoch], None]]:
    """Give the function that adds a row. A resumed run's rows replace those of its earlier attempts."""
    if folder is None:
        yield lambda epoch: None
        return
    with SummaryWriter(str(folder.resolve()), purge_step=0) as writer:

        def add(epoch: Epoch) -> None:
            for name, value in epoch.model_dump(exclude={"iteration"}, exclude_none=True).items():
                writer.add_scalar(name.replace("_", "/"), value, epoch.iteration)
            writer.flush()

        for epoch in so_far:
            add(epoch)
        yield add
