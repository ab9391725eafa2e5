"""The output layers that the three actor families share, and the inputs that go straight to them."""

from statistics import NormalDist

import torch
from torch import Tensor, nn
from torch.nn import functional

from barcast.market.bars import DAY, HOUR
from barcast.market.features import BAR_FEATURES
from barcast.networks.norms import RunningNorm
from barcast.wire.replies import QUANTILES

HORIZON = 24
ACTIONS = 6
BUY, SELL = 0, 3
"""Where each side's (risk share, take, stop) starts in an action."""
MEDIAN = len(QUANTILES) // 2

_LAST_BARS = 3
_HALF_LIVES = (2, 5, 12, 40)
_LONGEST = 120
_RECENT = (_LAST_BARS + len(_HALF_LIVES)) * len(BAR_FEATURES)
CUES = _RECENT + 24 + 7

_HIDDEN = 48
_BAR_DEVIATION = 0.65
"""Of one bar's move, in ATRs, in a random walk."""


def zeroed(layer: nn.Linear) -> nn.Linear:
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer


class Cues(nn.Module):
    """`[batch, CUES]`: each feature's last values and exponential averages, then the hour and the weekday.

    They hold most of what can be known about the next bars, which an encoder is slow to find by itself.
    """

    filters: Tensor
    calendar: Tensor

    def __init__(self) -> None:
        super().__init__()
        ages = torch.arange(_LONGEST).flip(0)
        averages = 0.5 ** (ages / torch.tensor(_HALF_LIVES)[:, None])
        filters = torch.cat((torch.eye(_LONGEST)[-_LAST_BARS:], averages / averages.sum(1, keepdim=True)))
        hours = torch.arange(7 * 24)
        calendar = torch.cat((functional.one_hot(hours % 24), functional.one_hot(hours // 24)), 1)
        self.register_buffer("filters", filters, persistent=False)
        self.register_buffer("calendar", 2.0 * calendar, persistent=False)
        self.norm = RunningNorm(_RECENT)

    def forward(self, features: Tensor, times: Tensor) -> Tensor:
        return self.join(self.recent(features), times[:, -1])

    def recent(self, features: Tensor) -> Tensor:
        bars, missing = int(features.shape[1]), len(BAR_FEATURES) - int(features.shape[2])
        if bars > _LONGEST:
            features = features[:, -_LONGEST:]
        recent = self.filters[:, -bars:] @ features
        if missing:  # a model without volume, whose place another column fills
            recent = torch.cat((recent, recent[..., :missing]), 2)
        return recent.reshape(-1, _RECENT)

    def join(self, recent: Tensor, last_time: Tensor) -> Tensor:
        hour_of_week = torch.div(last_time % (7 * DAY), HOUR, rounding_mode="trunc")
        return torch.cat((self.norm(recent), self.calendar.index_select(0, hour_of_week)), 1)


class PolicyHead(nn.Module):
    """Six means and six log-variances to (risk share, take, stop) for a buy and a sell, each in (0, 1)."""

    blocks: Tensor
    mix: Tensor
    offset: Tensor
    floor: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.side = zeroed(nn.Linear(3, 3))
        nn.init.eye_(self.side.weight)
        self.register_buffer("blocks", torch.eye(2).kron(torch.ones(3, 3)), persistent=False)
        self.register_buffer("mix", torch.eye(ACTIONS))
        self.register_buffer("offset", torch.zeros(ACTIONS))
        self.register_buffer("floor", torch.zeros(ACTIONS))

    def forward(self, x: Tensor) -> Tensor:
        action = x[:, :ACTIONS]
        if self.training:
            action = action + torch.exp(x[:, ACTIONS:].clamp(-10, 2) / 2) * torch.randn_like(action)
        # Both sides and the calibration as one map, which an exporter folds into two constants.
        side = self.side
        weight = self.mix @ (side.weight.repeat(2, 2) * self.blocks)
        bias = (self.mix * side.bias.repeat(2)).sum(1) + self.offset
        return torch.sigmoid(functional.linear(action, weight, bias)).maximum(self.floor)

    def calibrate(self, centre: float, gain: float) -> None:
        """Make the net share tanh(gain * (lean - centre)). Lean is the shares' logits, buy less sell."""
        for row, sign in ((BUY, 2 * gain), (SELL, -2 * gain)):
            self.mix[row, BUY], self.mix[row, SELL], self.offset[row] = sign, -sign, -sign * centre


class BandHead(nn.Module):
    """The quantiles of the close's move, `[batch, 5, HORIZON]`, and each bar's range, `[batch, HORIZON]`.

    Both are in ATRs. A quantile is the median plus a positive width times a fixed, ordered shape, so none
    can cross another.
    """

    ladder: Tensor
    deviations: Tensor
    stretch: Tensor
    """Set by calibration, as is `trust`: a positive factor for each gap between quantiles."""
    trust: Tensor
    """The share of the median's move that is kept."""

    def __init__(self, summary: int) -> None:
        super().__init__()
        self.from_cues = zeroed(nn.Linear(CUES, _HIDDEN + HORIZON))
        self.from_summary = nn.Linear(summary, _HIDDEN + HORIZON, bias=False)
        self.log_sizes = nn.Linear(_HIDDEN, 2 * HORIZON)
        gaps = torch.tensor([NormalDist().inv_cdf(level) for level in QUANTILES]).diff()
        self.log_gaps = nn.Parameter(gaps.log()[:, None].repeat(1, HORIZON))
        below = torch.ones(len(QUANTILES), len(gaps)).tril(-1)
        deviations = _BAR_DEVIATION * torch.arange(1, HORIZON + 1).sqrt()
        self.register_buffer("ladder", below - below[MEDIAN], persistent=False)
        self.register_buffer("deviations", deviations, persistent=False)
        self.register_buffer("stretch", torch.ones(len(gaps), HORIZON))
        self.register_buffer("trust", torch.ones(HORIZON))

    def forward(self, cues: Tensor, summary: Tensor | None) -> tuple[Tensor, Tensor]:
        mixed = self.from_cues(cues)
        if summary is not None:
            # Adam moves every weight alike, so without the division a wide summary would shake the bands.
            layer = self.from_summary
            mixed = mixed + functional.linear(summary, layer.weight / layer.in_features**0.5)
        hidden, median = torch.split(mixed, [_HIDDEN, HORIZON], 1)
        width, bar_range = torch.split(torch.exp(self.log_sizes(torch.tanh(hidden))), HORIZON, 1)
        # Not a matrix product: TF32 would round these, the largest values here, by thousandths of an ATR.
        shape = (self.ladder[..., None] * torch.exp(self.log_gaps) * self.stretch).sum(1) * self.deviations
        return (median * self.trust).unsqueeze(1) + width.unsqueeze(1) * shape, bar_range
