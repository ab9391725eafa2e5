"""ST-Expert: graphon experts in Extralonger's time, mix and space routes, with an Actor and a Critic."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from barcast.networks.cross import CrossReader
from barcast.networks.embeddings import LearnedPosition, SpaceEmbedding, TimeEmbedding, with_changes
from barcast.networks.graphs import GlobalLocalAttention, GraphAttention
from barcast.networks.heads import ACTIONS, HORIZON
from barcast.networks.layers import Pool, transposed, two_layers
from barcast.networks.norms import RAW_INPUT_EPS, NoisyNorm, RunningNorm
from barcast.networks.trader import ACCOUNT, Encoding, Trader

_MIX_KEEP = 0.3
"""The share of its edges that the mix route's sparse attention keeps."""


@dataclass(frozen=True)
class Config:
    window: int = 240
    """At least HORIZON, since the forecast is scaled back by the statistics of that many rows."""
    features: int = 9
    embedding: int = 64
    """Even. The routes are twice as wide."""
    experts: int = 12
    expert_width: int = 64
    cross_layers: int = 2
    heads: int = 8
    head_width: int = 32
    hidden: int = 256

    @property
    def latent_width(self) -> int:
        return 2 * self.features


PRESETS = {
    "article": Config(),
    "compact": Config(window=48, embedding=12, experts=3, expert_width=8, heads=2, head_width=16, hidden=64),
}


class Encoder(nn.Module):
    """The latent is `[batch, HORIZON, 2 * features]`."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        bars, variables, embedding = config.window, config.latent_width, config.embedding
        width, experts = 2 * embedding, (config.experts, config.expert_width)
        self.norm = NoisyNorm(bars, config.features, eps=RAW_INPUT_EPS)
        self.project = nn.Sequential(LearnedPosition(bars, variables), nn.Linear(variables, embedding))
        self.calendar = TimeEmbedding(embedding)
        self.projection_norm = RunningNorm(bars, width)
        self.time_route = nn.Sequential(
            *(GraphAttention(bars, width, *experts) for _ in range(2)),
            nn.Linear(width, variables),
            nn.Tanh(),
            transposed(two_layers(bars, HORIZON, HORIZON, nn.Softplus()), RunningNorm(variables, HORIZON)),
        )
        self.mix_route = nn.Sequential(
            GraphAttention(bars, width, *experts),
            transposed(
                *(GlobalLocalAttention(width, bars, *experts, int(_MIX_KEEP * width)) for _ in range(2)),
                two_layers(bars, HORIZON, HORIZON, nn.Softplus(), nn.Tanh()),
            ),
            nn.Linear(width, variables),
            RunningNorm(HORIZON, variables),
        )
        self.space_route = transposed(
            nn.Linear(bars, embedding),
            SpaceEmbedding(variables, embedding),
            RunningNorm(variables, width),
            *(GlobalLocalAttention(variables, width, *experts, config.features // 2) for _ in range(2)),
            two_layers(width, HORIZON, HORIZON, nn.Softplus()),
            RunningNorm(variables, HORIZON),
        )
        self.merge = Pool(variables, 3)
        self.forecast = nn.Sequential(nn.Linear(variables, config.features), nn.Tanh())

    def forward(self, features: Tensor, times: Tensor) -> Encoding:
        x = with_changes(self.norm(features))
        projected = self.projection_norm(self.calendar(self.project(x), times))
        routes = (self.time_route(projected), self.mix_route(projected), self.space_route(x))
        latent = self.merge(torch.stack(routes, 2))
        return Encoding(latent, latent.flatten(1), self.norm.restore(self.forecast(latent)))


def _reader(config: Config, inputs: int, outputs: int) -> CrossReader:
    hidden = two_layers(inputs, config.hidden, config.hidden, nn.Softplus(), nn.Tanh())
    return CrossReader(config, 1, inputs, nn.Flatten(), hidden, nn.Linear(config.hidden, outputs))


def actor(config: Config, account: int) -> CrossReader:
    return _reader(config, account, 2 * ACTIONS)


class Model(Trader):
    def __init__(self, config: Config) -> None:
        critic = _reader(config, ACTIONS, 1)
        super().__init__(Encoder(config), actor(config, ACCOUNT), critic, HORIZON * config.latent_width)
        self.config = config
