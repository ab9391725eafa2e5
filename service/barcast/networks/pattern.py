"""Pattern: an MLP from a window of normalised median prices `[window, 1]` to a probability `[1]`."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from barcast.networks.base import Network


@dataclass(frozen=True)
class Config:
    window: int = 42
    features: int = 1
    hidden: tuple[int, ...] = (100, 50)
    dropout: float = 0.2


PRESETS = {"article": Config(), "compact": Config(hidden=(50,), dropout=0.0)}


class Model(Network):
    input_roles = ("features",)
    output_roles = ("pattern_probability",)

    centre: Tensor
    spread: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("centre", torch.tensor(0.0))
        self.register_buffer("spread", torch.tensor(1.0))
        self.layers = nn.Sequential(nn.Flatten())
        for inputs, outputs in pairwise((config.window * config.features, *config.hidden)):
            self.layers.extend((nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(config.dropout)))
        self.last = nn.Linear(config.hidden[-1], 1)

    @torch.no_grad()
    def start_from(self, features: Tensor, labels: Tensor) -> None:
        """Take the inputs' scale and the pattern's frequency from the training windows.

        Returns are near 0.001 and indexed prices near 100, and Adam learns from neither as it stands.
        Z-scores already have this centre and spread.
        """
        self.centre.copy_(features.mean())
        self.spread.copy_(features.std(correction=0))
        self.last.bias.copy_(labels.mean().logit())

    def logit(self, features: Tensor) -> Tensor:
        return self.last(self.layers((features - self.centre) / self.spread))

    def forward(self, features: Tensor) -> tuple[Tensor]:
        return (self.logit(features).sigmoid(),)
