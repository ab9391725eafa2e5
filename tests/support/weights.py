"""Helpers for testing PyTorch modules."""

import torch


def parameter_count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@torch.no_grad()
def shaken(module, deviation=0.02):
    """Move every parameter, so that those which start at 0 or 1 cannot hide a mistake."""
    for parameter in module.parameters():
        parameter += deviation * torch.randn_like(parameter)
    return module
