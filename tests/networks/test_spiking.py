import math

import pytest
import torch
from torch.testing import assert_close

from barcast.networks.spiking import Spike, SpikeGRU, SpikeLinear, correlations, fire, level_of
from barcast.networks.spiking_blocks import (
    GroupedLinear,
    ResidualBlock,
    Shape,
    SpikingAttention,
    Split,
    bottleneck,
)
from tests.support.weights import parameter_count, shaken

SPIKES = {-1, 0, 1}
GROUPS, HEADS = Split(2, 4), Split(2, 4)


def values(x):
    return set(x.unique().tolist())


def neurons(tokens, width, threshold):
    """With a norm that changes nothing."""
    spike = Spike(tokens, width).eval()
    spike.eps = 0
    torch.nn.init.constant_(spike.threshold, math.log(math.expm1(threshold)))
    return spike


@pytest.mark.parametrize("training", [True, False])
def test_a_spike_is_the_sign_of_a_potential_beyond_its_threshold(training):
    potential, threshold = torch.randn(100, 5, requires_grad=training), torch.rand(5)
    spikes = fire(level_of(potential, threshold), threshold)
    assert torch.equal(spikes, potential.sign() * (potential.abs() >= threshold))
    assert torch.equal(fire(level_of(-potential, threshold), threshold), -spikes)


def test_surrogate_gradients():
    potential, threshold = torch.randn(100, 5, requires_grad=True), torch.rand(5, requires_grad=True)
    fire(level_of(potential, threshold), threshold).sum().backward()
    assert_close(potential.grad, torch.ones(100, 5))
    assert_close(threshold.grad, -potential.sign().sum(0))


def test_spike_linear_fires_all_three_values():
    assert values(SpikeLinear(4, 6, 8)(torch.randn(50, 4, 6))) == SPIKES


def test_a_constant_input_charges_fires_and_resets():
    spike = neurons(1, 1, threshold=1)
    assert spike(torch.full((4, 1, 1, 1), 1.5)).flatten().tolist() == [0, 1, 0, 1]
    for steps, stored in enumerate((0.75, 0.125, 0.8125, 0.15625), 1):
        # The next potential is (input + stored) / 2, so the input that just fires gives away what is stored.
        x = torch.full((steps + 1, 2, 1, 1), 1.5)
        x[-1, :, 0, 0] = 2 - stored + torch.tensor([-1e-4, 1e-4])
        assert spike(x)[-1].flatten().tolist() == [0, 1]


@pytest.mark.parametrize(
    "build", [lambda: Spike(4, 6), lambda: SpikeGRU(4, 6, 5), lambda: lambda x: correlations(x, 3)]
)
def test_memory_looks_only_back_and_passes_no_gradient(build):
    layer, x = build(), torch.randn(3, 16, 4, 6, requires_grad=True)
    if isinstance(layer, torch.nn.Module):
        layer.eval()
    y = layer(x)
    assert torch.equal(layer(x[:2]), y[:2])
    assert not torch.equal(layer(x[1:]), y[1:])
    y[-1].sum().backward()
    assert x.grad[-1].any()
    assert not x.grad[:-1].any()


def test_gru_memory_is_bounded():
    memories = shaken(SpikeGRU(4, 6, 5), 1).memories(100 * torch.randn(20, 8, 4, 6))
    assert 0.9 < memories.abs().max() <= 1 + 1e-6


@pytest.mark.parametrize("slots", [2, 3, 5])
def test_a_correlation_slot_is_empty_until_its_lag_was_seen(slots):
    x = torch.randn(3, 2, 4, 6)
    found = correlations(x, slots)
    assert found.shape == (3, 2, 4, slots)
    for step in range(3):
        for lag in range(slots):
            expected = (x[step] * x[step - lag]).mean(-1) if lag <= step else torch.zeros(2, 4)
            assert_close(found[step, ..., lag], expected)


def test_no_group_affects_another():
    jacobian = torch.autograd.functional.jacobian(GroupedLinear(Split(3, 2)), torch.randn(6))
    group = torch.arange(6) // 2
    assert torch.equal(jacobian != 0, group[:, None] == group)


@pytest.mark.parametrize("target", [Shape(4, 6), Shape(5, 6), Shape(4, 3), Shape(5, 3)])
@pytest.mark.parametrize("block", [bottleneck, ResidualBlock, lambda *sizes: ResidualBlock(*sizes, HEADS)])
def test_a_block_gives_spikes_in_its_target_shape(block, target):
    y = block(Shape(4, 6), target, GROUPS)(torch.randn(2, 8, 4, 6))
    assert y.shape == (2, 8, *target)
    assert values(y) == SPIKES


@pytest.mark.parametrize("causal", [True, False])
def test_only_causal_attention_ignores_later_tokens(causal):
    attention, x = shaken(SpikingAttention(Shape(6, 8), HEADS, causal)).eval(), torch.randn(2, 8, 6, 8)
    changed = torch.cat((x[:, :, :3], -x[:, :, 3:]), 2)
    assert torch.equal(attention(changed)[:, :, :3], attention(x)[:, :, :3]) == causal


def test_parameter_count():
    block = ResidualBlock(Shape(12, 64), Shape(128, 32), Split(10, 16), Split(8, 32))
    assert parameter_count(block) == 579_360
