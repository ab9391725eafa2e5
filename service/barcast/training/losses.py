"""Losses that the actor families share."""

import torch
from torch import Tensor
from torch.nn import functional

from barcast.wire.replies import QUANTILES


def pinball(bands: Tensor, moves: Tensor) -> Tensor:
    """For each horizon, from `[batch, quantiles, horizon]` and `[batch, horizon]`."""
    errors = moves.unsqueeze(1) - bands
    levels = bands.new_tensor(QUANTILES)[:, None]
    return torch.maximum(levels * errors, (levels - 1) * errors).mean((0, 1))


def fredf(output: Tensor, target: Tensor, weight: float) -> Tensor:
    """FreDF: `weight` of the absolute error between the last axis's spectra; the rest is squared error."""
    squared = functional.mse_loss(output, target)
    if not weight:
        return squared
    return weight * torch.fft.rfft(output - target).abs().mean() + (1 - weight) * squared
