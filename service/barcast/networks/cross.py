"""Cross-attention, by which an Actor's or a Critic's short vector reads the encoder's latent."""

from typing import Protocol

import torch
from torch import Tensor, nn

from barcast.networks.layers import LeakyReLU, Pool, split_heads, two_layers
from barcast.networks.norms import RunningNorm, layer_norm
from barcast.networks.relative import RelativeScores, RelativeSelfAttention


class RelativeCrossAttention(nn.Module):
    """`[batch, tokens, width]`, reading a context `[batch, any, context_width]`, to the same shape."""

    def __init__(self, tokens: int, width: int, context_width: int, head_width: int, heads: int) -> None:
        super().__init__()
        self.width, self.head_width, self.heads = width, head_width, heads
        joined = heads * head_width
        self.context = nn.Sequential(nn.Linear(context_width, width), LeakyReLU())
        self.query = nn.Sequential(nn.Linear(width, joined), LeakyReLU())
        self.key_value = nn.Sequential(nn.Linear(width, 2 * joined), LeakyReLU())
        self.key_term = two_layers(tokens, width, joined, nn.Tanh(), LeakyReLU())
        self.value_term = two_layers(tokens, width, joined, nn.Tanh(), LeakyReLU())
        self.scores = RelativeScores(tokens, head_width, heads)
        self.pool = Pool(head_width, heads)
        self.feed_forward = two_layers(head_width, 4 * width, width, LeakyReLU())

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        heads, head_width = self.heads, self.head_width
        context = self.context(context)
        relations = context @ x.transpose(1, 2)
        attended = self.scores(
            split_heads(self.query(x), heads, head_width),
            *torch.split(split_heads(self.key_value(context), 2 * heads, head_width), heads, 1),
            split_heads(self.key_term(relations), heads, head_width),
            split_heads(self.value_term(relations), heads, head_width),
        )
        return layer_norm(x + self.feed_forward(self.pool(attended.transpose(1, 2))), self.width)


class CrossLayer(nn.Module):
    """Self-attention if there are several tokens, then cross-attention and a feed-forward block."""

    def __init__(self, tokens: int, width: int, context_width: int, head_width: int, heads: int) -> None:
        super().__init__()
        self.width = width
        self.own = RelativeSelfAttention(tokens, width, head_width, heads) if tokens > 1 else nn.Identity()
        self.cross = RelativeCrossAttention(tokens, width, context_width, head_width, heads)
        # The exact GELU needs Erf, which ONNX Runtime lacks in float64.
        self.feed_forward = two_layers(width, 2 * width, width, nn.GELU("tanh"))

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        x = self.cross(self.own(x), context)
        return layer_norm(x + self.feed_forward(x), self.width)


class ReaderSizes(Protocol):
    @property
    def latent_width(self) -> int: ...
    @property
    def cross_layers(self) -> int: ...
    @property
    def heads(self) -> int: ...
    @property
    def head_width(self) -> int: ...


class CrossReader(nn.Module):
    """A vector `[batch, tokens * width]`, cut into tokens, reads the latent and goes through `output`."""

    def __init__(self, sizes: ReaderSizes, tokens: int, width: int, *output: nn.Module) -> None:
        super().__init__()
        self.tokens, self.width = tokens, width
        self.norm = RunningNorm(tokens * width)
        self.layers = nn.ModuleList(
            CrossLayer(tokens, width, sizes.latent_width, sizes.head_width, sizes.heads)
            for _ in range(sizes.cross_layers)
        )
        self.output = nn.Sequential(*output)

    def forward(self, vector: Tensor, latent: Tensor) -> Tensor:
        x = self.norm(vector).reshape(-1, self.tokens, self.width)
        for layer in self.layers:
            x = layer(x, latent)
        return self.output(x)
