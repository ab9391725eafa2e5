"""Normalising layers."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from barcast.networks.folding import Folding

_MEMORY = 10_000
"""Samples that the running statistics remember."""

_LAYER_EPS = float(np.float32(1e-5))
"""ONNX holds it as a float32, and a float64 network must see the same number in every runtime."""

RAW_INPUT_EPS = 1e-12
"""For unscaled inputs, whose variance can be near 1e-6."""


def layer_norm(x: Tensor, width: int) -> Tensor:
    """Standardise each token, with no learned scale or shift."""
    return functional.layer_norm(x, (width,), eps=_LAYER_EPS)


class RunningNorm(Folding):
    """A mean, variance, scale and shift for every element of `shape`. Leading axes count as samples.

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

    def derive(self) -> tuple[Tensor, ...]:
        gain = self.scale / torch.sqrt(self.variance + self.eps)
        return gain, self.shift - self.mean * gain

    def forward(self, x: Tensor) -> Tensor:
        self._adapt(x)
        gain, offset = self.operands()
        return x * gain + offset

    def restore(self, x: Tensor) -> Tensor:
        """The inverse of `forward`, for `[batch, rows, width]`, by the values of the newest `rows` rows."""
        rows = slice(-int(x.shape[1]), None)
        gain = torch.sqrt(self.variance[rows] + self.eps) / self.scale[rows].clamp(min=0.001)
        return (x - self.shift[rows]) * gain + self.mean[rows]

    def _adapt(self, x: Tensor) -> None:
        if not (self.training and self.adapting):
            return
        x = x.detach().reshape(-1, *self.mean.shape)
        # Assigned, not changed in place: an earlier pass may still need the old values for its gradient.
        self.seen = torch.clamp(self.seen + len(x), max=_MEMORY)
        step = torch.clamp(len(x) / self.seen, max=1)
        self.mean = torch.lerp(self.mean, x.mean(0), step)
        self.variance = torch.lerp(self.variance, (x - self.mean).square_().mean(0), step)


class NoisyNorm(RunningNorm):
    """In training, up to 1% of the standardised value's variance gives way to noise of the same sign."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        self._adapt(x)
        standard = (x - self.mean) / torch.sqrt(self.variance + self.eps)
        share = x.new_empty(()).uniform_(0, 0.01)
        noise = torch.randn_like(x).abs() * standard.sign()
        return ((1 - share).sqrt() * standard + share.sqrt() * noise) * self.scale + self.shift
