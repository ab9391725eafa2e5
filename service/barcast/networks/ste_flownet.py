"""STE-FlowNet: a spiking recurrent encoder, a residual stage and a two-stream decoder, with Actor and Critic.

It keeps no state between calls. A frame of FRAME bars slides over the window, one bar a step, and the network
runs from rest over those steps.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from barcast.networks.cross import CrossReader
from barcast.networks.embeddings import CycleEmbedding, with_changes
from barcast.networks.heads import ACTIONS, HORIZON
from barcast.networks.layers import Softplus, transposed
from barcast.networks.norms import RAW_INPUT_EPS, NoisyNorm, RunningNorm
from barcast.networks.spiking import SpikeGRU, SpikeLinear, correlations
from barcast.networks.spiking_blocks import ResidualBlock, Shape, Split, bottleneck, unit
from barcast.networks.trader import ACCOUNT, Encoding, Trader

FRAME = 12


@dataclass(frozen=True)
class Config:
    window: int = FRAME + 3
    features: int = 9
    embedding: int = 32
    """A multiple of 4, up to 32."""
    level: int = 32
    """The three levels have 4, 2 and 1 times this many tokens, and 1, 2 and 4 times this many channels."""
    slots: int = 120
    """Lags of the correlation. Those from `context` on are always 0."""
    groups: int = 10
    group_width: int = 16
    spiking_heads: int = 8
    spiking_head_width: int = 32
    cross_layers: int = 7
    heads: int = 8
    head_width: int = 32
    hidden: int = 256

    @property
    def context(self) -> int:
        """The steps that the network runs."""
        return self.window - FRAME + 1

    @property
    def latent_width(self) -> int:
        return 2 * self.embedding


PRESETS = {
    "article": Config(),
    "compact": Config(
        window=FRAME + 1,
        embedding=8,
        level=4,
        slots=2,
        groups=2,
        group_width=6,
        spiking_heads=1,
        spiking_head_width=8,
        cross_layers=2,
        heads=2,
        head_width=16,
        hidden=64,
    ),
}


def _attending_block(config: Config, source: Shape, target: Shape) -> ResidualBlock:
    heads = Split(config.spiking_heads, config.spiking_head_width)
    return ResidualBlock(source, target, Split(config.groups, config.group_width), heads)


def _main_stream(config: Config, source: Shape, target: Shape) -> nn.Sequential:
    mix = unit(nn.Linear(target.width, target.width), *target)
    return nn.Sequential(_attending_block(config, source, target), mix)


class Encoder(nn.Module):
    """The latent is the last step's spikes, `[batch, FRAME, 2 * embedding]`."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.context, self.slots = config.context, config.slots
        features, groups = config.features, Split(config.groups, config.group_width)
        frame = Shape(FRAME, config.latent_width)
        levels = [Shape(4 * config.level // scale, config.level * scale) for scale in (1, 2, 4)]
        top, middle, bottom = levels
        self.norm = NoisyNorm(FRAME, features, eps=RAW_INPUT_EPS)
        self.embed = CycleEmbedding(FRAME, 2 * features, config.embedding)

        self.down = nn.ModuleList(_attending_block(config, *pair) for pair in pairwise([frame, *levels]))
        self.motion = nn.ModuleList(_attending_block(config, *pair) for pair in pairwise(levels))
        self.memory = nn.ModuleList(SpikeGRU(tokens, width + config.slots, width) for tokens, width in levels)
        self.residual = nn.Sequential(
            bottleneck(bottom, bottom, groups), *(ResidualBlock(bottom, bottom, groups) for _ in range(2))
        )

        ups = [
            (Shape(bottom.tokens, 2 * bottom.width), middle),
            (Shape(middle.tokens, 3 * middle.width), top),
        ]
        self.main = nn.ModuleList(_main_stream(config, *pair) for pair in ups)
        self.flow = nn.ModuleList(_attending_block(config, *pair) for pair in ups)
        self.last = _main_stream(config, Shape(top.tokens, 3 * top.width), frame)
        self.forecast = nn.Sequential(
            nn.Linear(frame.width, features),
            Softplus(),
            transposed(nn.Linear(FRAME, HORIZON), nn.Tanh()),
            forecast_norm := RunningNorm(HORIZON, features),
        )
        # At a scale of 1 the first forecasts are noise as large as the bars, which takes epochs to unlearn.
        nn.init.constant_(forecast_norm.scale, 0.3)

    def forward(self, features: Tensor, times: Tensor) -> Encoding:
        x = self.embed(with_changes(self.norm(self._frames(features))), self._frames(times))
        motion, skips = x, []
        for depth, (down, memory) in enumerate(zip(self.down, self.memory, strict=True)):
            x = down(x)
            motion = self.motion[depth - 1](motion) if depth else x
            x = memory(torch.cat((x, correlations(motion, self.slots)), -1))
            skips.append(x)
        x = torch.cat((self.residual(x), skips.pop()), -1)
        for main, flow in zip(self.main, self.flow, strict=True):
            x = torch.cat((main(x), flow(x), skips.pop()), -1)
        latent = self.last(x)[self.context - 1]
        forecast = self.forecast(latent) * self.norm.variance[-1].sqrt() + self.norm.mean[-1]
        return Encoding(latent, latent.flatten(1), forecast)

    def _frames(self, x: Tensor) -> Tensor:
        """`[batch, window, ...]` to `[context, batch, FRAME, ...]`."""
        return torch.stack([x[:, step : step + FRAME] for step in range(self.context)])


def _reader(config: Config, tokens: int, width: int, outputs: int) -> CrossReader:
    return CrossReader(
        config,
        tokens,
        width,
        SpikeLinear(tokens, width, config.embedding),
        SpikeLinear(tokens, config.embedding, config.hidden // tokens),
        nn.Flatten(),
        nn.Linear(config.hidden, outputs),
    )


def actor(config: Config, account: int) -> CrossReader:
    return _reader(config, 1, account, 2 * ACTIONS)


class Model(Trader):
    serving_dtype = torch.float64
    """In float32, rounding flips a spike in some windows, and every later layer magnifies that."""

    def __init__(self, config: Config) -> None:
        critic = _reader(config, 2, ACTIONS // 2, 1)
        super().__init__(Encoder(config), actor(config, ACCOUNT), critic, FRAME * config.latent_width)
        self.config = config
