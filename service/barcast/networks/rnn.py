"""RNN: two simple recurrent networks over `[7, 10]` scaled features.

One forecasts the next close `[1]`, in price, and the other the chance `[1]` that the next bar rises.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from barcast.networks.base import Network

FEATURES = (
    "open",
    "high",
    "low",
    "close",
    "sma_weighted:30",
    "std_weighted:7",
    "day_of_month",
    "day_of_week",
    "day_of_year",
    "month",
)
_CLOSE = FEATURES.index("close")
_LEVELS = FEATURES.index("std_weighted:7")
_PRICED = _LEVELS + 1
"""The first `_LEVELS` features are prices, and the first `_PRICED` are in units of price."""


@dataclass(frozen=True)
class Config:
    window: int = 7
    features: int = len(FEATURES)
    hidden: int = 50
    anchored: bool = False
    """Measure prices, and the forecast, from the last close. Without it the networks read and write
    price levels, and cannot follow a market that leaves the range they were trained on."""


PRESETS = {"article": Config(), "compact": Config(anchored=True)}


class Recurrent(nn.Module):
    """A cell h = f(W x + U h + b), whose last state passes through two dense layers.

    PyTorch's own cell has two biases and cannot use a sigmoid.
    """

    def __init__(self, config: Config, activation: Callable[[Tensor], Tensor], outputs: int) -> None:
        super().__init__()
        self.activation = activation
        self.read = nn.Linear(config.features, config.hidden)
        self.recall = nn.Linear(config.hidden, config.hidden, bias=False)
        self.dense = nn.Linear(config.hidden, config.hidden)
        self.last = nn.Linear(config.hidden, outputs)
        nn.init.xavier_uniform_(self.read.weight)
        nn.init.zeros_(self.read.bias)
        nn.init.orthogonal_(self.recall.weight)

    def forward(self, features: Tensor) -> Tensor:
        first, *later = self.read(features).unbind(1)
        state = self.activation(first)
        for step in later:
            state = self.activation(step + self.recall(state))
        return self.last(self.activation(self.dense(state)))


class Model(Network):
    input_roles = ("features",)
    output_roles = ("close", "probability_up")

    shift: Tensor
    scale: Tensor
    move: Tensor
    """A typical change from close to close, as a share of the price."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.regressor = Recurrent(config, torch.sigmoid, 1)
        self.classifier = Recurrent(config, torch.relu, 2)
        self.register_buffer("shift", torch.ones(_PRICED))
        self.register_buffer("scale", torch.full((_PRICED,), 0.1))
        self.register_buffer("move", torch.tensor(0.01))

    @torch.no_grad()
    def start_from(self, shift: Sequence[float], scale: Sequence[float], move: float) -> None:
        """Take the training bars' scaler, and start by forecasting no change, or else their mean close.

        The article's last ReLU would never recover from a start below zero.
        """
        self.shift.copy_(torch.tensor(shift[:_PRICED]))
        self.scale.copy_(torch.tensor(scale[:_PRICED]))
        self.move.fill_(move)
        self.regressor.last.weight.zero_()
        self.regressor.last.bias.fill_(0 if self.config.anchored else 1)

    def close(self, features: Tensor) -> Tensor:
        output = self.regressor(self._seen(features))
        if self.config.anchored:
            return self._prices(features)[:, -1, _CLOSE, None] * (1 + self.move * output)
        # In units of the mean close, so that one learning rate suits EURUSD and gold.
        return output.relu() * self.shift[_CLOSE]

    def logits(self, features: Tensor) -> Tensor:
        """`[batch, 2]`: down, up."""
        return self.classifier(self._seen(features))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        down, up = self.logits(features).unsqueeze(2).unbind(1)
        # The up sigmoid's share of the two, which is above a half exactly when it is the larger.
        return self.close(features), (nn.functional.softplus(-down) - nn.functional.softplus(-up)).sigmoid()

    def _prices(self, features: Tensor) -> Tensor:
        return features[..., :_PRICED] * self.scale + self.shift

    def _seen(self, features: Tensor) -> Tensor:
        if not self.config.anchored:
            return features
        prices = self._prices(features)
        last_close = prices[:, -1:, _CLOSE, None]
        moves = torch.cat((prices[..., :_LEVELS] - last_close, prices[..., _LEVELS:]), dim=-1)
        return torch.cat((moves / (last_close * self.move), features[..., _PRICED:]), dim=-1)
