"""What st_expert and ste_flownet add to their bars: changes, positions and the calendar."""

import math

import torch
from torch import Tensor, nn

from barcast.market.bars import DAY, HOUR
from barcast.networks.norms import RunningNorm, layer_norm


def with_changes(x: Tensor) -> Tensor:
    """`[..., bars, width]` to `[..., bars, 2 * width]`: each bar and its change, standardised apart."""
    width = int(x.shape[-1])
    before = torch.cat((x[..., :1, :], x[..., :-1, :]), -2)
    return torch.cat((layer_norm(x, width), layer_norm(x - before, width)), -1)


class LearnedPosition(nn.Module):
    """Adds a learned value in (0, 1) to every element."""

    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(tokens, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + torch.sigmoid(self.table)


class TimeEmbedding(nn.Module):
    """Appends `width` values to each bar: half for its hour and half for its weekday."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hours, self.days = nn.Embedding(24, width // 2), nn.Embedding(7, width // 2)

    def forward(self, x: Tensor, times: Tensor) -> Tensor:
        hours, days = self.hours(times % DAY // HOUR), self.days(times % (7 * DAY) // DAY)
        return torch.cat((x, torch.tanh(hours), torch.tanh(days)), -1)


class SpaceEmbedding(nn.Module):
    """Doubles each token's width with learned values that say which variable it is."""

    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(tokens, width))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat((x, torch.tanh(self.table).expand_as(x)), -1)


class CycleEmbedding(nn.Module):
    """`[..., bars, inputs]` to `[..., bars, 2 * width]`: two projections, with waves added to the second.

    The waves are the sine and cosine of a day, of 30 days, and of their halves, quarters and so on.
    """

    periods: Tensor
    phases: Tensor

    def __init__(self, bars: int, inputs: int, width: int) -> None:
        super().__init__()
        self.plain, self.timed = (
            nn.Sequential(nn.Linear(inputs, width), nn.Tanh(), RunningNorm(bars, width)) for _ in range(2)
        )
        periods = [period >> octave for period in (DAY, 30 * DAY) for octave in range(width // 4)]
        self.register_buffer("periods", torch.tensor(periods).repeat_interleave(2), persistent=False)
        self.register_buffer("phases", torch.tensor([0, math.pi / 2] * len(periods)), persistent=False)

    def forward(self, x: Tensor, times: Tensor) -> Tensor:
        return torch.cat((self.plain(x), self.timed(x) + waves(times, self.periods, self.phases)), -1)


def waves(times: Tensor, periods: Tensor, phases: Tensor) -> Tensor:
    """`[...]` integer seconds to `[..., periods]` sines, in the precision of `phases`."""
    # Reduced as integers first: float32 resolves a Unix time only to 128 seconds.
    seconds = (times.unsqueeze(-1) % periods).to(phases.dtype)
    return torch.sin(seconds / periods.to(phases.dtype) * math.tau + phases)
