"""STE-FlowNet's residual blocks. Each maps `[steps, batch, *source]` to spikes `[steps, batch, *target]`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from barcast.networks.folding import Folding
from barcast.networks.layers import Softplus, split_heads, transposed
from barcast.networks.norms import layer_norm
from barcast.networks.spiking import Spike, SpikeLinear


class Shape(NamedTuple):
    tokens: int
    width: int

    def swapped(self) -> "Shape":
        return Shape(self.width, self.tokens)


class Split(NamedTuple):
    """Channels in groups, or in attention heads."""

    parts: int
    width: int


def unit(linear: nn.Module, tokens: int, width: int) -> nn.Sequential:
    return nn.Sequential(linear, Softplus(), Spike(tokens, width))


class GroupedLinear(Folding):
    """A linear map of its own for each group of channels, applied as one block-diagonal matrix."""

    def __init__(self, groups: Split) -> None:
        super().__init__()
        count, width = groups
        bound = width**-0.5
        self.weight = nn.Parameter(torch.empty(count, width, width).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(count * width).uniform_(-bound, bound))

    def derive(self) -> tuple[Tensor, ...]:
        return (torch.block_diag(*self.weight),)  # type: ignore[no-untyped-call]

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.operands()[0], self.bias)


def bottleneck(source: Shape, target: Shape, groups: Split) -> nn.Sequential:
    hidden = groups.parts * groups.width
    layers = nn.Sequential(
        unit(nn.Linear(source.width, hidden), source.tokens, hidden),
        unit(GroupedLinear(groups), source.tokens, hidden),
        unit(nn.Linear(hidden, target.width), source.tokens, target.width),
    )
    if source.tokens != target.tokens:
        layers.append(unit(transposed(nn.Linear(source.tokens, target.tokens)), *target))
    return layers


def _shortcut(source: Shape, target: Shape) -> nn.Sequential:
    layers = nn.Sequential()
    if source.width != target.width:
        layers.extend((nn.Linear(source.width, target.width), Softplus()))
    if source.tokens != target.tokens:
        if source.width != target.width:
            layers.append(Spike(source.tokens, target.width))
        layers.extend((transposed(nn.Linear(source.tokens, target.tokens)), Softplus()))
    return layers.append(Spike(*target))


class SpikingAttention(Folding):
    """Self-attention over spikes, with a learned bonus for each token's own place. It keeps the shape."""

    mask: Tensor

    def __init__(self, shape: Shape, heads: Split, causal: bool) -> None:
        super().__init__()
        tokens, width = self.shape = shape
        self.heads, self.joined, self.scale = heads, heads.parts * heads.width, heads.width**-0.5
        self.query_key_value = SpikeLinear(tokens, width, 3 * self.joined)
        self.own_bonus = nn.Parameter(torch.zeros(tokens))
        self.output = SpikeLinear(tokens, self.joined, width)
        self.spike = Spike(tokens, width)
        mask = torch.full((tokens, tokens), -torch.inf if causal else 0.0).triu(1)
        self.register_buffer("mask", mask, persistent=False)

    def derive(self) -> tuple[Tensor, ...]:
        return (torch.diag(self.own_bonus / self.scale) + self.mask,)

    def forward(self, x: Tensor) -> Tensor:
        heads, head_width = self.heads
        query, key, value = torch.split(split_heads(self.query_key_value(x), 3 * heads, head_width), heads, 1)
        # Scaled after the sum: ONNX Runtime would fuse a factor into the product, as a float32.
        scores = (query @ key.transpose(-1, -2) + self.operands()[0]) * self.scale
        attended = (torch.softmax(scores, -1) @ value).transpose(1, 2)
        attended = attended.reshape(int(x.shape[0]), -1, self.shape.tokens, self.joined)
        return self.spike(layer_norm(x + self.output(attended), self.shape.width))


class ResidualBlock(nn.Module):
    """SEW-ResNet's join of three spike trains: bottlenecks across channels and across tokens, and a shortcut.

    With `heads`, attention follows each bottleneck, and is causal where it runs over the tokens.
    """

    def __init__(self, source: Shape, target: Shape, groups: Split, heads: Split | None = None) -> None:
        super().__init__()
        self.across_channels = bottleneck(source, target, groups)
        across_tokens = bottleneck(source.swapped(), target.swapped(), groups)
        if heads:
            self.across_channels.append(SpikingAttention(target, heads, causal=True))
            across_tokens.append(SpikingAttention(target.swapped(), heads, causal=False))
        self.across_tokens = transposed(across_tokens)
        self.shortcut = _shortcut(source, target)
        self.spike = Spike(*target)

    def forward(self, x: Tensor) -> Tensor:
        return self.spike(self.across_channels(x) + self.across_tokens(x) + self.shortcut(x))
