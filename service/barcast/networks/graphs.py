"""ST-Expert's attention, whose weights come from a mixture of learned graphs instead of queries and keys."""

import torch
from torch import Tensor, nn

from barcast.networks.layers import Pool, two_layers
from barcast.networks.norms import layer_norm

_GATE_DROPOUT = 0.3

TIE_MARGIN = 1e-4
"""An edge this close to the weakest kept one is partly kept. Rounding errors are near 1e-7."""


class Graphon(nn.Module):
    """`[batch, tokens, width]` to edge strengths `[batch, tokens, tokens]` in [0, 1]."""

    def __init__(self, tokens: int, width: int, experts: int, expert_width: int) -> None:
        super().__init__()
        self.tokens, self.experts = tokens, experts
        self.gate = nn.Sequential(
            nn.Linear(width, experts),
            nn.Softplus(),
            nn.Flatten(),
            nn.Linear(tokens * experts, experts),
            nn.Dropout(_GATE_DROPOUT),
            nn.Softmax(-1),
        )
        self.embed = two_layers(width, 2 * expert_width, expert_width, nn.Softplus())
        # One expert's rows after another's, so that a single product makes all their graphs.
        self.prototypes = nn.Parameter(torch.randn(1, experts * tokens, expert_width) / 8)

    def forward(self, x: Tensor) -> Tensor:
        prototypes = self.prototypes.expand(x.shape[0], -1, -1)  # `@` would broadcast by way of a copy
        graphs = torch.sigmoid(prototypes @ self.embed(x).transpose(1, 2))
        gate, graphs = self.gate(x).unsqueeze(1), graphs.reshape(-1, self.experts, self.tokens**2)
        # A compiler fuses the sum with the sigmoid into one pass. Without one, the product is quicker.
        mixed = (gate.mT * graphs).sum(1) if torch.compiler.is_compiling() else gate @ graphs
        return mixed.reshape(-1, self.tokens, self.tokens)


def edge_weights(graph: Tensor, keep: int | None) -> Tensor:
    """A softmax over each row, or over its `keep` strongest edges.

    The cut is a steep ramp and goes by value, never by index. Tied edges are thus all kept, and rounding
    cannot make two runtimes choose different neighbours.
    """
    if keep is None:
        return torch.softmax(graph, -1)
    strengths = graph.detach()
    weakest = strengths.topk(keep, sorted=False).values.amin(-1, keepdim=True)
    weights = torch.exp(graph) * ((strengths - weakest) / TIE_MARGIN + 1).clamp(0, 1)
    return weights / weights.sum(-1, keepdim=True)


class GraphAttention(nn.Module):
    """`[batch, tokens, width]` to the same. With `keep`, each token reads only that many."""

    def __init__(
        self, tokens: int, width: int, experts: int, expert_width: int, keep: int | None = None
    ) -> None:
        super().__init__()
        self.width, self.keep = width, keep
        self.graphon = Graphon(tokens, width, experts, expert_width)
        self.value = nn.Linear(width, width)
        self.feed_forward = two_layers(width, 2 * width, width, nn.Softplus())

    def forward(self, x: Tensor) -> Tensor:
        x = layer_norm(x + edge_weights(self.graphon(x), self.keep) @ self.value(x), self.width)
        return layer_norm(x + self.feed_forward(x), self.width)


class GlobalLocalAttention(nn.Module):
    """`[batch, tokens, width]` to the same: a dense and a sparse graph attention, pooled."""

    def __init__(self, tokens: int, width: int, experts: int, expert_width: int, keep: int) -> None:
        super().__init__()
        self.dense = GraphAttention(tokens, width, experts, expert_width)
        self.sparse = GraphAttention(tokens, width, experts, expert_width, keep)
        self.pool = Pool(width, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.pool(torch.stack((self.dense(x), self.sparse(x)), 2))
