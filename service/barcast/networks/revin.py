"""Reversible instance normalisation (Kim et al., ICLR 2022)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

_EPS = 1e-5


class Statistics(NamedTuple):
    """Each is `[batch, channels, 1]`."""

    mean: Tensor
    deviation: Tensor


class RevIN(nn.Module):
    """Standardises each channel of a window `[batch, channels, time]` by its own values.

    `restore` puts a forecast of any length back on that window's scale.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(channels, 1))
        self.shift = nn.Parameter(torch.zeros(channels, 1))

    def forward(self, window: Tensor) -> tuple[Tensor, Statistics]:
        variance, mean = torch.var_mean(window.detach(), dim=-1, correction=0, keepdim=True)
        deviation = (variance + _EPS).sqrt()
        return self.gain * (window - mean) / deviation + self.shift, Statistics(mean, deviation)

    def restore(self, forecast: Tensor, statistics: Statistics) -> Tensor:
        return (forecast - self.shift) / self.gain * statistics.deviation + statistics.mean
