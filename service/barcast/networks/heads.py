"""The output layers that the three actor families share."""

import torch
from torch import Tensor, nn

from barcast.market.bars import DAY, HOUR
from barcast.wire.replies import QUANTILES

HORIZON = 24
ACTIONS = 6


class PolicyHead(nn.Module):
    """Six means and six log-variances to (risk share, take, stop) for a buy and a sell, each in (0, 1)."""

    def __init__(self) -> None:
        super().__init__()
        self.side = nn.Linear(3, 3)

    def forward(self, x: Tensor) -> Tensor:
        action = x[:, :ACTIONS]
        if self.training:
            action = action + torch.exp(x[:, ACTIONS:].clamp(-10, 2) / 2) * torch.randn_like(action)
        return torch.sigmoid(self.side(action.reshape(-1, 2, 3))).reshape(-1, ACTIONS)


class BandHead(nn.Module):
    """Quantiles of the close's move, `[batch, 5, HORIZON]` in ATRs, which cannot cross."""

    def __init__(self, summary: int) -> None:
        super().__init__()
        self.from_summary = nn.Linear(summary, len(QUANTILES) * HORIZON)
        self.from_hour = nn.Embedding(7 * 24, len(QUANTILES) * HORIZON)

    def forward(self, summary: Tensor, times: Tensor) -> Tensor:
        raw = self.from_summary(summary) + self.from_hour(times[:, -1] % (7 * DAY) // HOUR)
        raw = raw.reshape(-1, len(QUANTILES), HORIZON)
        steps = torch.exp(raw).cumsum(1)
        return raw[:, :1] + steps - steps[:, 2:3]
