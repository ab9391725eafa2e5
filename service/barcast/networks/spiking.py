"""Spiking neurons. Their spikes are -1, 0 or 1.

Layers with a memory take `[steps, batch, tokens, width]`, oldest step first, and start from rest on every
call. No gradient flows from one step to an earlier one.

A potential is held as a level: a multiple of twice its neuron's threshold. Firing is then a clamp and
a rounding, which halves the operations in an exported network.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from barcast.networks.folding import Folding
from barcast.networks.norms import RunningNorm


def fire(level: Tensor, threshold: Tensor) -> Tensor:
    """The sign of a potential that is beyond its threshold, else 0.

    The gradient is taken as 1 for the potential, and as minus its sign for the threshold.
    """
    if level.requires_grad:
        return _Fire.apply(level, threshold)  # type: ignore[no-untyped-call]
    return level.clamp(-1, 1).round()


class _Fire(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, level: Tensor, threshold: Tensor) -> Tensor:
        ctx.save_for_backward(level, threshold)
        return fire(level.detach(), threshold)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        level, threshold = ctx.saved_tensors
        return gradient * (2 * threshold), -(level.sign().mul_(gradient)).sum_to_size(threshold.shape)


def level_of(potential: Tensor, threshold: Tensor) -> Tensor:
    return potential / (2 * threshold.detach())


class Spike(RunningNorm):
    """A running norm that drives leaky neurons. One that fires loses a threshold's worth of potential."""

    def __init__(self, tokens: int, width: int) -> None:
        super().__init__(tokens, width)
        self.gate = nn.Parameter(torch.zeros(tokens, width))
        # 0.26 after the softplus, which silences two neurons in five at first. Near 0 they are mere signs.
        self.threshold = nn.Parameter(torch.full((tokens, width), -1.2))

    def derive(self) -> tuple[Tensor, ...]:
        gain, offset = super().derive()
        gate, threshold = torch.sigmoid(self.gate), functional.softplus(self.threshold)
        intake = level_of(gate, threshold)
        return gain * intake, offset * intake, 1 - gate, threshold

    def forward(self, x: Tensor) -> Tensor:
        self._adapt(x)
        gain, offset, retained, threshold = self.operands()
        level, *drives = torch.split(x * gain + offset, 1)
        spikes = [fire(level, threshold)]
        for drive in drives:
            level = drive + retained * torch.sub(level.detach(), spikes[-1].detach(), alpha=0.5)
            spikes.append(fire(level, threshold))
        return torch.cat(spikes)


class SpikeLinear(Folding):
    """`[..., tokens, inputs]` to spikes `[..., tokens, outputs]`, with no memory."""

    def __init__(self, tokens: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)
        self.threshold = nn.Parameter(torch.full((tokens, outputs), -4.0))

    def derive(self) -> tuple[Tensor, ...]:
        threshold = torch.sigmoid(self.threshold)
        return level_of(torch.ones_like(threshold), threshold), threshold

    def forward(self, x: Tensor) -> Tensor:
        gain, threshold = self.operands()
        return fire(torch.tanh(self.linear(x)) * gain, threshold)


class SpikeGRU(nn.Module):
    """A GRU for each token, all with the same weights, whose memory drives spiking neurons."""

    def __init__(self, tokens: int, inputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.from_input = nn.Linear(inputs, 3 * width)
        self.gates_from_memory = nn.Linear(width, 2 * width, bias=False)
        self.candidate_from_memory = nn.Linear(width, width, bias=False)
        self.spike = Spike(tokens, width)

    def memories(self, x: Tensor) -> Tensor:
        """After each step, in [-1, 1]."""
        gates, candidates = self.from_input(x).split([2 * self.width, self.width], -1)
        memory = torch.zeros_like(candidates[:1])
        memories = []
        for gate, candidate in zip(gates.split(1), candidates.split(1), strict=True):
            update, reset = torch.split(torch.sigmoid(gate + self.gates_from_memory(memory)), self.width, -1)
            target = torch.tanh(candidate + self.candidate_from_memory(reset * memory))
            memories.append(memory + update * (target - memory))
            memory = memories[-1].detach()
        return torch.cat(memories)

    def forward(self, x: Tensor) -> Tensor:
        return self.spike(self.memories(x))


def correlations(x: Tensor, slots: int) -> Tensor:
    """`[steps, batch, tokens, slots]`: the mean product of a token and itself 0, 1, ... steps earlier."""
    found, earlier = [x * x], x.detach()
    rest = torch.zeros_like(earlier[:1])
    for _ in range(1, min(slots, int(x.shape[0]))):
        earlier = torch.cat((rest, earlier[:-1]))
        found.append(x * earlier)
    means = [product.mean(-1, keepdim=True) for product in found]
    if slots > len(found):
        means.append(torch.zeros_like(means[0]).expand(-1, -1, -1, slots - len(found)))
    return torch.cat(means, -1)
