"""Normalising layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_MEMORY = 10_000
"""Samples that the running statistics remember."""

RAW_INPUT_EPS = 1e-12
"""For unscaled inputs, whose variance can be near 1e-6."""


def layer_norm(x: Tensor, width: int) -> Tensor:
    """Standardise each token, with no learned scale or shift."""
    return functional.layer_norm(x, (width,))


class RunningNorm(nn.Module):
    """A mean, variance, scale and shift for every element of `shape`.

    It always normalises with the running statistics, so no sample's output depends on its batch
    in evaluation. They move only while `adapting`, in training.
    """

    mean: Tensor
    variance: Tensor
    seen: Tensor

    def __init__(self, *shape: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.adapting = True
        self.scale = nn.Parameter(torch.ones(shape))
        self.shift = nn.Parameter(torch.zeros(shape))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.ones(shape))
        self.register_buffer("seen", torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.adapting:
            self._adapt(x.detach())
        # One multiply and one add, whose operands an exporter folds into two constants.
        gain = self.scale / torch.sqrt(self.variance + self.eps)
        return x * gain + (self.shift - self.mean * gain)

    def _adapt(self, x: Tensor) -> None:
        # Assigned, not changed in place: an earlier pass may still need the old values for its gradient.
        self.seen = torch.clamp(self.seen + len(x), max=_MEMORY)
        step = torch.clamp(len(x) / self.seen, max=1)
        self.mean = torch.lerp(self.mean, x.mean(0), step)
        self.variance = torch.lerp(self.variance, (x - self.mean).square().mean(0), step)
