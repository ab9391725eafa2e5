"""An encoder with its bands, Actor and Critic: the frame of st_expert, ste_flownet and samformer."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from barcast.market.bars import DAY
from barcast.networks.base import Network
from barcast.networks.embeddings import waves
from barcast.networks.heads import ACTIONS, CUES, BandHead, Cues, PolicyHead, zeroed

ACCOUNT = 7
"""The open position's side, profit and age, then four clock terms."""

_PERIODS = (365 * DAY, 30 * DAY, 7 * DAY, DAY)
_PHASES = (0, math.pi / 2, 0, 0)


class Encoding(NamedTuple):
    latent: Tensor
    """What the Actor and the Critic read; its shape is the family's own."""
    summary: Tensor
    """`[batch, summary_width]`, for the bands."""
    forecast: Tensor
    """`[batch, HORIZON, features]`, in the units of the input."""


class Trader(Network):
    """Built from three modules.

    encoder(features `[batch, window, features]`, times `[batch, window]`) -> Encoding
    actor(account `[batch, ACCOUNT]`, latent) -> `[batch, 12]`, for PolicyHead
    critic(action `[batch, 6]`, latent) -> `[batch, rewards]`

    The cues reach the bands and the action directly, and the encoder and the Actor add to what they give.
    """

    input_roles = ("features", "times", "position")
    output_roles = ("bands", "bar_range", "actor")

    periods: Tensor
    phases: Tensor

    def __init__(self, encoder: nn.Module, actor: nn.Module, critic: nn.Module, summary_width: int) -> None:
        super().__init__()
        self.encoder, self.actor, self.critic = encoder, actor, critic
        self.cues = Cues()
        self.reflex = zeroed(nn.Linear(CUES, 2 * ACTIONS))
        self.actor_gain = nn.Parameter(torch.ones(2 * ACTIONS))
        self.bands = BandHead(summary_width)
        self.policy = PolicyHead()
        self.register_buffer("periods", torch.tensor(_PERIODS), persistent=False)
        self.register_buffer("phases", torch.tensor(_PHASES), persistent=False)

    def account(self, position: Tensor, times: Tensor) -> Tensor:
        return torch.cat((position, waves(times[:, -1], self.periods, self.phases)), 1)

    def act(self, cues: Tensor, account: Tensor, latent: Tensor) -> Tensor:
        return self.policy(self.reflex(cues) + self.actor_gain * self.actor(account, latent))

    def forward(self, features: Tensor, times: Tensor, position: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        latent, summary, _ = self.encoder(features, times)
        cues = self.cues(features, times)
        bands, bar_range = self.bands(cues, summary)
        return bands, bar_range, self.act(cues, self.account(position, times), latent)
