import math

import pytest
import safetensors.torch
import torch
from torch import nn

from barcast.errors import BarcastError
from barcast.networks.norms import RunningNorm
from barcast.training.checkpoints import Checkpoint
from barcast.training.fit import Run, Schedule, fit
from barcast.training.sam import Sam

SCHEDULE = Schedule(epochs=6, batch_size=16, learning_rate=0.05, decay=0.9, sam=Sam(0.05))


class Line:
    """`script` holds validation losses to report in place of the true ones, or exceptions to raise."""

    def __init__(self, script=()):
        torch.manual_seed(0)
        self.network = nn.Sequential(RunningNorm(3), nn.Dropout(0.05), nn.Linear(3, 1))
        self.x = torch.randn(64, 3)
        self.y = self.x.sum(1, keepdim=True)
        self.script, self.weights, self.rows_seen = list(script), [], 0

    def __len__(self):
        return len(self.x)

    def loss(self, rows):
        self.rows_seen += len(rows)
        return (self.network(self.x[rows]) - self.y[rows]).square().mean()

    def validate(self):
        self.weights.append(self.weight())
        scripted = self.script.pop(0) if self.script else None
        if isinstance(scripted, BaseException):
            raise scripted
        return {"validation": scripted or (self.network(self.x) - self.y).square().mean().item()}

    def weight(self):
        return self.network[-1].weight.tolist()

    def fit(self, schedule=SCHEDULE, **run):
        self.progress = fit(self.network, self, schedule, Run(quiet=True, **run))
        return self


def test_it_learns_and_the_seed_decides_the_result():
    line = Line().fit()
    assert line.progress.curves["validation"][-1] < 0.3 * line.progress.curves["validation"][0]
    assert Line().fit().weight() == line.weight() != Line().fit(seed=1).weight()


def test_it_stops_after_its_patience_with_the_best_weights():
    line = Line([3, 1, 0.95, 2, 0.1]).fit(Schedule(9, 16, patience=2, least_improvement=0.1))
    assert (line.progress.epochs, line.progress.best_epoch) == (4, 2)
    assert line.weight() == line.weights[1] != line.weights[3]


def test_epochs_and_their_samples_are_bounded():
    assert Line().fit(Schedule(9, 16, samples_per_epoch=20), epochs=2).rows_seen == 40


def test_when_time_is_up_it_keeps_what_it_has():
    line = Line().fit(Schedule(9, 16), max_minutes=1e-12)
    assert (line.rows_seen, line.progress.best_epoch) == (16, 1)


def interrupted(path):
    with pytest.raises(KeyboardInterrupt):
        Line([None, None, KeyboardInterrupt()]).fit(checkpoint=Checkpoint(path, "same"))
    return path


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    path = interrupted(tmp_path / "checkpoint")
    assert "now/2.weight" in safetensors.torch.load_file(path)
    resumed, unbroken = Line().fit(checkpoint=Checkpoint(path, "same")), Line().fit()
    assert len(resumed.weights) == 4
    assert (resumed.weight(), resumed.progress) == (unbroken.weight(), unbroken.progress)


def test_a_checkpoint_of_other_data_or_a_damaged_one_is_ignored(tmp_path):
    path = interrupted(tmp_path / "checkpoint")
    assert len(Line().fit(checkpoint=Checkpoint(path, "other")).weights) == 6
    path.write_bytes(path.read_bytes()[:-10])
    assert len(Line().fit(checkpoint=Checkpoint(path, "other")).weights) == 6


def test_a_loss_that_is_not_finite_is_an_error():
    with pytest.raises(BarcastError, match="diverged in epoch 2"):
        Line([None, math.nan]).fit()
    line = Line()
    line.y[5] = math.inf
    with pytest.raises(BarcastError, match="diverged in epoch 1"):
        line.fit()
