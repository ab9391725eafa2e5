"""Check barcast's RevIN and SAM by building the paper's SAMformer from them and training it on ETTh1.

    MARKET_DATA=FOLDER python benchmarks/etth1.py

reads FOLDER/ett/ETTh1.csv, and fails unless the test MSE at horizon 96 is at most 0.39.

The data is from Zhou et al., "Informer", AAAI 2021 (github.com/zhouhaoyi/ETDataset, CC BY-ND 4.0).
The network is from Ilbert et al., "SAMformer", ICML 2024, who report 0.381.
"""

import copy
import sys
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor, nn

from barcast.networks.revin import RevIN
from barcast.training.sam import Sam

CHANNELS, WINDOW, HORIZON, HEAD_WIDTH = 7, 512, 96, 16
VALIDATION_START, TEST_START, TEST_END = 8640, 11520, 14400
RHO, BATCH_SIZE, EPOCHS, PATIENCE = 0.5, 32, 300, 5
LARGEST_MSE = 0.39
REPEAT_MSE = 1.2944
"""What repeating the last value scores when the rows are split and scaled as in the literature."""


class Samformer(nn.Module):
    """`[batch, channels, window]` to `[batch, channels, horizon]`, by one attention across the channels."""

    def __init__(self) -> None:
        super().__init__()
        self.revin = RevIN(CHANNELS)
        self.project = nn.Linear(WINDOW, 3 * HEAD_WIDTH)
        self.merge = nn.Linear(HEAD_WIDTH, WINDOW)
        self.forecast = nn.Linear(WINDOW, HORIZON)

    def forward(self, window: Tensor) -> Tensor:
        tokens, statistics = self.revin(window)
        attended = nn.functional.scaled_dot_product_attention(*self.project(tokens).chunk(3, dim=-1))
        return self.revin.restore(self.forecast(tokens + self.merge(attended)), statistics)


def read_parts(path: Path) -> list[Tensor]:
    """Training, validation and test samples `[count, channels, window + horizon]`."""
    rows = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, CHANNELS + 1))
    training = rows[:VALIDATION_START]
    scaled = torch.from_numpy((rows - training.mean(axis=0)) / training.std(axis=0)).float()
    spans = (0, VALIDATION_START), (VALIDATION_START - WINDOW, TEST_START), (TEST_START - WINDOW, TEST_END)
    return [scaled[start:end].unfold(0, WINDOW + HORIZON, 1) for start, end in spans]


def squared_error(network: Samformer, samples: Tensor) -> Tensor:
    return nn.functional.mse_loss(network(samples[..., :WINDOW]), samples[..., WINDOW:])


def train(network: Samformer, training: Tensor, validation: Tensor) -> None:
    """By the paper's recipe, whose Adam settings and rate schedule are not those of `barcast train`."""
    sam, optimiser = Sam(RHO), torch.optim.Adam(network.parameters(), 1e-3)
    rates = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimiser, T_0=5, eta_min=1e-6)
    errors: list[float] = []
    for epoch in range(EPOCHS):
        for rows in torch.randperm(len(training)).split(BATCH_SIZE):
            optimiser.zero_grad()
            sam.backward(network, partial(squared_error, network, training[rows]))
            optimiser.step()
        rates.step()
        with torch.no_grad():
            errors.append(squared_error(network, validation).item())
        print(f"epoch {epoch + 1}: validation MSE {errors[-1]:.4f}", file=sys.stderr)
        if (best_epoch := np.argmin(errors)) == epoch:
            best = copy.deepcopy(network.state_dict())
        elif epoch - best_epoch >= PATIENCE:
            break
    network.load_state_dict(best)


@click.command(help=__doc__)
@click.argument("folder", envvar="MARKET_DATA", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    torch.manual_seed(0)
    training, validation, test = read_parts(folder / "ett" / "ETTh1.csv")
    network = Samformer()
    parameters = sum(weight.numel() for weight in network.parameters())
    repeat = (test[..., WINDOW:] - test[..., WINDOW - 1, None]).square().mean().item()
    print(f"{parameters:,} parameters; {len(training):,} training and {len(test):,} test windows")
    print(f"Repeating the last value: test MSE {repeat:.4f} (expected {REPEAT_MSE})")
    if abs(repeat - REPEAT_MSE) > 1e-4:
        raise click.ClickException("The file is not ETTh1 as published, or was split wrongly.")
    train(network, training, validation)
    with torch.no_grad():
        error = squared_error(network, test).item()
    print(f"SAMformer at horizon {HORIZON}: test MSE {error:.4f} (at most {LARGEST_MSE})")
    if not error <= LARGEST_MSE:
        raise click.ClickException("The target was missed.")


if __name__ == "__main__":
    main()
