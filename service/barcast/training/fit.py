"""The loop that fits any network: epochs, early stopping, and going on after an interruption."""

import copy
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from barcast.errors import BarcastError
from barcast.training.checkpoints import Checkpoint, Progress
from barcast.training.sam import Sam

_LARGEST_GRADIENT = 1.0


@dataclass(frozen=True)
class Schedule:
    """A recipe's choices."""

    epochs: int
    batch_size: int
    learning_rate: float = 1e-3
    decay: float = 1.0
    """Each epoch's learning rate as a share of the one before."""
    patience: int = 5
    least_improvement: float = 0.0
    samples_per_epoch: int | None = None
    """At most this many, drawn afresh each epoch. By default, all."""
    sam: Sam | None = None


@dataclass(frozen=True)
class Run:
    """A user's choices."""

    seed: int = 0
    device: str = "cpu"
    epochs: int | None = None
    """In place of the schedule's."""
    max_minutes: float | None = None
    checkpoint: Checkpoint | None = None
    quiet: bool = False


class Objective(Protocol):
    """A network's data and loss, on the run's device."""

    def __len__(self) -> int:
        """The number of training samples."""

    def loss(self, rows: Tensor) -> Tensor:
        """Of the training samples at `rows`, which is on the CPU. SAM calls this twice a step."""

    def validate(self) -> dict[str, float]:
        """Curves' next values. The lowest `validation` picks the weights that are kept."""


class Diverged(BarcastError):
    def __init__(self, epoch: int) -> None:
        super().__init__(
            f"The loss diverged in epoch {epoch}, so nothing was published. "
            "Look for bad prices with `barcast bars`, or try another --seed."
        )


def fit(network: nn.Module, objective: Objective, schedule: Schedule, run: Run) -> Progress:
    """Leaves `network` on the run's device, in evaluation, with the weights of its best epoch."""
    network.to(run.device)
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(weights, schedule.learning_rate, betas=(0.9, 0.99), fused=True)
    resumed = run.checkpoint and run.checkpoint.restore(network, optimiser)
    best, progress = resumed or ({}, Progress())
    if resumed and not run.quiet:
        print(f"Resuming after epoch {progress.epochs}.", file=sys.stderr)
    epochs = run.epochs or schedule.epochs
    samples = min(len(objective), schedule.samples_per_epoch or len(objective))
    steps = math.ceil(samples / schedule.batch_size)
    deadline = time.monotonic() + 60 * (run.max_minutes or math.inf)
    with tqdm(
        desc="Training",
        total=epochs * steps,
        initial=progress.epochs * steps,
        unit="step",
        mininterval=0.1 if sys.stderr.isatty() else 10,
        disable=run.quiet,
    ) as bar:
        while progress.epochs < min(epochs, progress.best_epoch + schedule.patience):
            epoch = progress.epochs + 1
            # Each epoch has a seed of its own, so a resumed run makes the same draws as an unbroken one.
            torch.manual_seed(int(np.random.SeedSequence((run.seed, epoch)).generate_state(1)[0]))
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * schedule.decay**progress.epochs
            network.train()
            losses = []
            for rows in torch.split(torch.randperm(len(objective))[:samples], schedule.batch_size):
                losses.append(_step(network, optimiser, partial(objective.loss, rows), schedule.sam))
                bar.update()
                if not math.isfinite(losses[-1]):
                    raise Diverged(epoch)
                if time.monotonic() > deadline:
                    break
            network.eval()
            with torch.no_grad():
                values = {"training": float(np.mean(losses)), **objective.validate()}
            if _record(progress, values, schedule.least_improvement):
                best = copy.deepcopy(network.state_dict())
            bar.set_postfix(epoch=epoch, best=progress.best_epoch, validation=f"{values['validation']:.4g}")
            if time.monotonic() > deadline:
                break
            if run.checkpoint:
                run.checkpoint.save(network, optimiser, best, progress)
    network.load_state_dict(best)
    network.eval()
    return progress


def _step(
    network: nn.Module, optimiser: torch.optim.Optimizer, loss_of: Callable[[], Tensor], sam: Sam | None
) -> float:
    if sam is None:
        return descend(optimiser, loss_of())
    optimiser.zero_grad()
    loss = sam.backward(network, loss_of)
    _clipped_step(optimiser)
    return loss.item()


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> float:
    optimiser.zero_grad()
    loss.backward()  # type: ignore[no-untyped-call]
    _clipped_step(optimiser)
    return loss.item()


def _clipped_step(optimiser: torch.optim.Optimizer) -> None:
    nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], _LARGEST_GRADIENT, foreach=True)
    optimiser.step()


def _record(progress: Progress, values: dict[str, float], least_improvement: float) -> bool:
    """Whether this epoch is the best so far."""
    if not all(map(math.isfinite, values.values())):
        raise Diverged(progress.epochs + 1)
    for name, value in values.items():
        progress.curves.setdefault(name, []).append(value)
    curve = progress.curves["validation"]
    if progress.best_epoch and curve[-1] >= curve[progress.best_epoch - 1] - least_improvement:
        return False
    progress.best_epoch = progress.epochs
    return True
