"""R-MAT: attention with learned terms for how tokens relate to each other."""

import torch
from torch import Tensor, nn

from barcast.networks.layers import LeakyReLU, Pool, split_heads, two_layers
from barcast.networks.norms import RunningNorm, layer_norm


class RelativeScores(nn.Module):
    """Attention of `tokens` queries over keys and values that each carry a learned relation term.

    All tensors are `[batch, heads, tokens or keys, head_width]`.
    """

    def __init__(self, tokens: int, head_width: int, heads: int) -> None:
        super().__init__()
        self.key_bias = nn.Parameter(torch.zeros(heads, tokens, head_width))
        self.relation_bias = nn.Parameter(torch.zeros(heads, tokens, head_width))
        self.scale = head_width**-0.5

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, key_term: Tensor, value_term: Tensor
    ) -> Tensor:
        scores = (query + self.key_bias) @ key.transpose(-1, -2)
        scores = scores + (query + self.relation_bias) @ key_term.transpose(-1, -2)
        scores = scores + (key * key_term).sum(-1).unsqueeze(-2)
        return torch.softmax(scores * self.scale, -1) @ (value + value_term)


class RelativeSelfAttention(nn.Module):
    """`[batch, tokens, width]` to the same."""

    def __init__(self, tokens: int, width: int, head_width: int, heads: int) -> None:
        super().__init__()
        self.width, self.head_width, self.heads = width, head_width, heads
        joined = heads * head_width
        self.query_key_value = nn.Sequential(nn.Linear(width, 3 * joined), nn.GELU())
        self.key_term = two_layers(tokens, width, joined, nn.Tanh(), nn.GELU())
        self.value_term = two_layers(tokens, width, joined, nn.Tanh(), nn.GELU())
        self.scores = RelativeScores(tokens, head_width, heads)
        self.pool = Pool(head_width, heads, hidden=width)
        self.feed_forward = two_layers(head_width, 2 * width, width, LeakyReLU())

    def forward(self, x: Tensor) -> Tensor:
        heads, head_width = self.heads, self.head_width
        query, key, value = torch.split(split_heads(self.query_key_value(x), 3 * heads, head_width), heads, 1)
        relations = x @ x.transpose(1, 2)
        key_term = split_heads(self.key_term(relations), heads, head_width)
        value_term = split_heads(self.value_term(relations), heads, head_width)
        pooled = self.pool(self.scores(query, key, value, key_term, value_term).transpose(1, 2))
        return layer_norm(x + self.feed_forward(pooled), self.width)


class ResidualConv(nn.Module):
    """`[batch, tokens, width]` to the same. With self-attention before it, one R-MAT layer."""

    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.width = width

        def unit() -> nn.Module:
            return nn.Sequential(nn.Linear(width, width), RunningNorm(tokens, width))

        self.main = nn.Sequential(unit(), nn.GELU(), unit())
        self.shortcut = unit()

    def forward(self, x: Tensor) -> Tensor:
        return layer_norm(self.main(x) + self.shortcut(x), self.width)
