"""Sharpness-aware minimisation: take the gradient at the worst weights nearby."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from barcast.networks.norms import RunningNorm


@dataclass(frozen=True)
class Sam:
    rho: float
    """The radius of "nearby"."""
    adaptive: bool = False
    """Measure the radius in shares of each weight."""

    def backward(self, network: nn.Module, loss_of: Callable[[], Tensor]) -> Tensor:
        """In place of `loss_of().backward()`, on cleared gradients. Returns the loss at the present weights.

        Both passes make the same random draws, and only the first moves running statistics.
        """
        device = next(network.parameters()).device
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            loss = loss_of()
            loss.backward()  # type: ignore[no-untyped-call]
        weights = [weight for weight in network.parameters() if weight.grad is not None]
        kept = [weight.detach().clone() for weight in weights]
        norms = [
            module for module in network.modules() if isinstance(module, RunningNorm) and module.adapting
        ]
        self._climb(weights)
        network.zero_grad()
        for norm in norms:
            norm.adapting = False
        loss_of().backward()  # type: ignore[no-untyped-call]
        for norm in norms:
            norm.adapting = True
        for weight, value in zip(weights, kept, strict=True):
            weight.data = value
        return loss

    @torch.no_grad()
    def _climb(self, weights: list[nn.Parameter]) -> None:
        slopes: list[Tensor] = [weight.grad for weight in weights]  # type: ignore[misc]
        if self.adaptive:
            torch._foreach_mul_(slopes, list(weights))
        torch._foreach_mul_(slopes, self.rho / (nn.utils.get_total_norm(slopes) + 1e-12))
        if self.adaptive:
            torch._foreach_mul_(slopes, list(weights))
        torch._foreach_add_(list(weights), slopes)
