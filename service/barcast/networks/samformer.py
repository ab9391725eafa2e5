"""SAMformer: one R-MAT layer in which each feature's history is a token, with an Actor and a Critic."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from barcast.networks.heads import ACTIONS, HORIZON
from barcast.networks.norms import RAW_INPUT_EPS, RunningNorm
from barcast.networks.relative import RelativeSelfAttention, ResidualConv
from barcast.networks.trader import ACCOUNT, Encoding, Trader

REWARDS = 3


@dataclass(frozen=True)
class Config:
    window: int = 120
    features: int = 9
    heads: int = 2
    head_width: int = 16
    latent: int = 256
    hidden: int = 256
    embedding: int = 32


PRESETS = {"article": Config(), "compact": Config(latent=64, hidden=64)}


class Encoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        window, features, per_token = config.window, config.features, config.latent // config.features
        self.features = features
        self.norm = RunningNorm(window, features, eps=RAW_INPUT_EPS)
        self.layers = nn.Sequential(
            RelativeSelfAttention(features, window, config.head_width, config.heads),
            ResidualConv(features, window),
            nn.Linear(window, per_token),
            nn.GELU(),
            nn.Flatten(),
            nn.Linear(features * per_token, config.latent),
        )
        self.forecast = nn.Linear(config.latent, HORIZON * features)

    def forward(self, features: Tensor, times: Tensor) -> Encoding:
        latent = self.layers(self.norm(features).transpose(1, 2))
        standard = self.forecast(latent).reshape(-1, HORIZON, self.features)
        return Encoding(latent, latent, standard * self.norm.variance[-1].sqrt() + self.norm.mean[-1])


class Reader(nn.Module):
    """The Actor or the Critic: a short vector joined to the latent, then `depth` sigmoid layers."""

    def __init__(self, config: Config, inputs: int, depth: int, outputs: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(inputs, config.embedding), nn.Sigmoid())
        self.layers = nn.Sequential(
            nn.Linear(config.embedding + config.latent, config.hidden), nn.LeakyReLU()
        )
        for _ in range(depth):
            self.layers.extend((nn.Linear(config.hidden, config.hidden), nn.Sigmoid()))
        self.layers.append(nn.Linear(config.hidden, outputs))

    def forward(self, vector: Tensor, latent: Tensor) -> Tensor:
        return self.layers(torch.cat((self.embed(vector), latent), 1))


class Model(Trader):
    def __init__(self, config: Config) -> None:
        actor, critic = Reader(config, ACCOUNT, 2, 2 * ACTIONS), Reader(config, ACTIONS, 3, REWARDS)
        super().__init__(Encoder(config), actor, critic, config.latent)
        self.config = config
