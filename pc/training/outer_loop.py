"""The outer loop: its state, one batch, and validation."""

from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor
from torch.optim.adam import adam

from pc.config.settings import Settings
from pc.data.batches import Batches
from pc.data.episodes import Episodes, used_splits
from pc.data.store import Store
from pc.data.tasks import Task
from pc.execution.loop import Batch, Loop, Measures
from pc.features.reuse import FeatureReuse
from pc.methods.assembly import feature_size, make_learner, split_episodes
from pc.models import attention
from pc.models.kernels import Kernels, Weights
from pc.runs.metadata import Epoch
from pc.training import hard_tasks, muon, schedules, supervised
from pc.util.errors import UserError


@dataclass
class Progress:
    """All that training must remember. Schedules and random episodes follow from `done`."""

    weights: Weights
    momentum: Weights  # of the weights that are trained
    variance: Weights
    totals: Tensor  # of the loss and the right answers, since the last validation
    done: int = 0
    history: list[Epoch] = field(default_factory=list)
    best: dict[int, Weights] = field(default_factory=dict)  # by iteration, best first
    seconds: float = 0.0
    lookalikes: Tensor | None = None  # for hard tasks, from the latest search


class Trainer:
    def __init__(
        self, settings: Settings, store: Store, executor: Loop, start: Progress | Weights | None = None
    ) -> None:
        """Begin from `start`: a checkpoint, or weights to lay over the initial ones."""
        self.settings = settings
        self.store = store
        self.device = executor.device
        self.shape = store.manifest.data.shape
        self.features = feature_size(settings, self.shape)
        self.episodes = {
            split: split_episodes(settings, store, split)
            for split in used_splits(settings)
            if split != "test"
        }
        self.batches = Batches(settings, store.manifest) if settings.train.supervised else None
        self.progress = start if isinstance(start, Progress) else self._begin(start or {})
        for name in self.progress.momentum:
            self.progress.weights[name].requires_grad_()
        self.reuse = FeatureReuse(settings, store, executor)
        self.executor = self.reuse.for_training(self.progress.weights)

    def step(self) -> None:
        """Train on the next batch."""
        settings = self.settings
        progress = self.progress
        done = self.progress.done
        tasks = range(done * settings.train.tasks, (done + 1) * settings.train.tasks)
        episodes = [*map((self.batches or self._training_episodes()).draw, tasks)]
        rates = [
            schedules.outer_rate(settings, done),
            schedules.attention_rate(settings, self.features, done),
        ]
        # As a tensor, so that a captured step reads new values each time.
        schedule = torch.tensor([done, *rates, *schedules.step_weights(settings, done)])
        attention_loss = schedules.attention_loss(settings, done)
        state = (progress.weights, progress.momentum, progress.variance, {"totals": progress.totals})
        update = partial(self._update, attention_loss)
        self.executor.train(update, (attention_loss, len(schedule)), state, episodes, schedule)
        progress.done += 1

    def validate(self) -> Epoch:
        """Add a row to the history, and keep the weights if they are among the best."""
        settings, progress = self.settings, self.progress
        attention_loss = schedules.attention_loss(settings, progress.done - 1)
        if self.batches:
            supervised.calibrate(settings, self.store, progress.weights)
        val_loss, val_accuracy = self._validation(attention_loss) if "val" in self.episodes else (None, None)
        self.refuse_divergence()
        batches = progress.done - (progress.history[-1].iteration if progress.history else 0)
        loss, correct = progress.totals.tolist()
        task = settings.training_task
        answered = settings.train.images if self.batches else task.ways * task.queries
        epoch = Epoch(
            iteration=progress.done,
            train_loss=loss / batches if batches else None,
            train_accuracy=100 / answered * (correct / batches) if batches else None,
            val_loss=val_loss,
            val_accuracy=val_accuracy,
        )
        progress.history.append(epoch)
        progress.totals.zero_()
        # A run with the attention loss must not end on weights from before that loss began.
        if attention_loss == settings.attention_loss:
            self._keep_if_best()
        return epoch

    def refuse_divergence(self, *losses: Tensor) -> None:
        """Raise if a loss or a weight is not finite. This waits for the device, so call it seldom."""
        progress = self.progress
        values = (*losses, progress.totals, *progress.weights.values())
        if not all(value.isfinite().all() for value in values):
            raise UserError(
                f"Training diverged by batch {progress.done:,}: the loss is not finite. "
                "Any earlier checkpoint is kept. Lower train.rate, inner.rate or train.muon."
            )

    def _training_episodes(self) -> Episodes:
        settings, progress, usual = self.settings, self.progress, self.episodes["train"]
        if hard_tasks.search_is_due(settings, progress.done):
            progress.lookalikes = hard_tasks.find_lookalikes(
                settings, self.store, usual, progress.weights, self.device
            )
        if progress.lookalikes is None:
            return usual
        return hard_tasks.HardEpisodes(usual, progress.lookalikes, settings.train.hard_tasks)

    def _validation(self, attention_loss: bool) -> tuple[float, float]:
        """The loss and the accuracy."""
        settings, weights = self.settings, self.progress.weights
        last_step = torch.ones(1, device=self.device)

        def score(kernels: Kernels, task: Task) -> Measures:
            learner = make_learner(settings, self.shape, kernels, attention_loss)
            loss, correct = learner.meta_loss(weights, task, last_step)
            return {"loss": loss, "correct": correct}

        episodes = [self.episodes["val"].draw(number) for number in range(settings.train.val_episodes)]
        scores = self.reuse.for_measuring([weights]).measure(score, episodes)
        self.refuse_divergence(scores["loss"])
        loss, correct = (scores[name].double().mean().item() for name in ("loss", "correct"))
        return loss, 100 / (settings.task.ways * settings.task.queries) * correct

    def _begin(self, given: Weights) -> Progress:
        settings, device = self.settings, self.device
        learner = make_learner(settings, self.shape)
        weights = learner.initial_weights() | given
        if self.batches and settings.train.iterations:
            weights |= supervised.classifier_weights(self.batches.classes, self.features)
        weights = {name: value.to(device, copy=True) for name, value in weights.items()}
        trained = learner.trainable(weights) if settings.train.iterations else []
        if settings.train.iterations and all(name.startswith(supervised.PREFIX) for name in trained):
            raise UserError(
                "Every weight is frozen, so there is nothing to train. Set train.iterations to 0."
            )
        momentum, variance = ({name: torch.zeros_like(weights[name]) for name in trained} for _ in range(2))
        return Progress(weights, momentum, variance, torch.zeros(2, device=device))

    def _update(self, attention_loss: bool, executor: Loop, batch: Batch, schedule: Tensor) -> None:
        progress, train = self.progress, self.settings.train
        done, outer_rate, attention_rate = schedule[:3]
        step_weights = schedule[3:]
        kind = supervised.AllClasses if self.batches else make_learner
        learner = kind(self.settings, self.shape, executor.kernels, attention_loss)
        gradients, totals = executor.gradients(learner, progress.weights, batch, step_weights)
        gradients = {name: gradients[name] for name in progress.momentum}
        if train.clamp:
            for gradient in gradients.values():
                gradient.clamp_(-train.clamp, train.clamp)
        attending = [name for name in gradients if name.startswith(attention.PREFIX)]
        self._adam({name: gradients.pop(name) for name in attending}, attention_rate, done)
        if train.muon:
            rate = outer_rate * train.muon / train.rate
            for name in [name for name in gradients if gradients[name].ndim == 4]:
                state = progress.weights[name], gradients.pop(name), progress.momentum[name]
                muon.update(*state, rate, train.weight_decay)
        self._adam(gradients, outer_rate, done)
        progress.totals.add_(totals)

    @torch.no_grad()
    def _adam(self, gradients: Weights, rate: Tensor, done: Tensor) -> None:
        """The Adam class would spend over a second of each job importing the compiler."""
        parts = (self.progress.weights, gradients, self.progress.momentum, self.progress.variance)
        weights, grads, momentum, variance = ([part[name] for name in gradients] for part in parts)
        counts = list(done.repeat(len(gradients)))
        decay = 0 if self.settings.train.muon else self.settings.train.weight_decay  # Muon's is far stronger
        adam(weights, grads, momentum, variance, [], counts, lr=rate, weight_decay=decay, **_ADAM)

    def _keep_if_best(self) -> None:
        progress = self.progress
        accuracy = {epoch.iteration: epoch.val_accuracy or 0 for epoch in progress.history}
        progress.best[progress.done] = {
            name: value.detach().cpu().clone()
            for name, value in progress.weights.items()
            if not name.startswith(supervised.PREFIX)
        }
        # Of equals the later wins, and so does the last with no validation.
        ranked = sorted(progress.best, key=lambda iteration: (accuracy[iteration], iteration), reverse=True)
        progress.best = {
            iteration: progress.best[iteration] for iteration in ranked[: self.settings.train.ensemble]
        }


_ADAM: dict = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "fused": True,
    "capturable": True,
    "amsgrad": False,
    "maximize": False,
}
