"""Small layers that several blocks use."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_LEAK = 0.01


class Softplus(nn.Module):
    """Spelt out in float64, where ONNX Runtime lacks the operator. The input must stay below 709."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.log(torch.exp(x) + 1) if x.dtype == torch.float64 else functional.softplus(x)


class LeakyReLU(nn.Module):
    """Spelt out in float64, since the ONNX operator holds its slope as a float32."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.maximum(x, x * _LEAK) if x.dtype == torch.float64 else functional.leaky_relu(x, _LEAK)


class Transpose(nn.Module):
    """Swap tokens and channels."""

    def forward(self, x: Tensor) -> Tensor:
        # One copy here saves one in each linear map that follows.
        return x.transpose(-1, -2).contiguous()


def transposed(*layers: nn.Module) -> nn.Sequential:
    """Apply `layers` along the token axis."""
    return nn.Sequential(Transpose(), *layers, Transpose())


def two_layers(
    inputs: int, hidden: int, outputs: int, between: nn.Module, *after: nn.Module
) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), between, nn.Linear(hidden, outputs), *after)


def split_heads(x: Tensor, heads: int, head_width: int) -> Tensor:
    """`[..., tokens, heads * head_width]` to `[batch, heads, tokens, head_width]`, with one batch axis."""
    return x.reshape(-1, int(x.shape[-2]), heads, head_width).transpose(1, 2)


class Pool(nn.Module):
    """A weighted mean of each token's candidates, with weights chosen from the candidates themselves.

    `[batch, tokens, candidates, width]` to `[batch, tokens, width]`.
    """

    def __init__(self, width: int, candidates: int, hidden: int | None = None) -> None:
        super().__init__()
        self.joined = candidates * width
        self.weights = two_layers(self.joined, hidden or 4 * width, candidates, nn.Tanh(), nn.Softmax(-1))

    def forward(self, candidates: Tensor) -> Tensor:
        weights = self.weights(candidates.reshape(-1, int(candidates.shape[1]), self.joined))
        return (candidates * weights.unsqueeze(-1)).sum(2)
