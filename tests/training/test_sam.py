import pytest
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector

from barcast.networks.norms import RunningNorm
from barcast.training.sam import Sam


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.5), nn.Tanh(), nn.Linear(8, 1)), torch.randn(16, 3)


def weights_after_steps(sam, rate):
    network, x = small_network()
    optimiser = torch.optim.Adam(network.parameters(), rate)

    def loss():
        return network(x).square().mean()

    for _ in range(3):
        optimiser.zero_grad()
        sam.backward(network, loss) if sam else loss().backward()
        optimiser.step()
    return parameters_to_vector(network.parameters())


@pytest.mark.parametrize("adaptive", [False, True])
def test_a_radius_of_zero_is_adam_and_another_is_not(adaptive):
    adam = weights_after_steps(None, 0.1)
    assert torch.equal(weights_after_steps(Sam(0, adaptive), 0.1), adam)
    assert not torch.allclose(weights_after_steps(Sam(0.7, adaptive), 0.1), adam)


@pytest.mark.parametrize("adaptive", [False, True])
def test_at_a_learning_rate_of_zero_the_weights_come_back_exactly(adaptive):
    first = parameters_to_vector(small_network()[0].parameters())
    assert torch.equal(weights_after_steps(Sam(0.7, adaptive), 0.0), first)


@pytest.mark.parametrize("adaptive", [False, True])
def test_the_second_pass_is_one_radius_uphill(adaptive):
    network, x = small_network()
    seen = []

    def loss():
        value = network.eval()(x).square().mean()
        seen.append((parameters_to_vector(network.parameters()).detach(), value.item()))
        return value

    Sam(0.05, adaptive).backward(network, loss)
    (start, low), (moved, high) = seen
    assert ((moved - start) / (start if adaptive else 1)).norm().item() == pytest.approx(0.05, rel=1e-3)
    assert high > low


def test_only_the_first_pass_moves_running_statistics():
    norm = RunningNorm(3)
    Sam(0.7).backward(norm, lambda: norm(torch.randn(16, 3)).square().mean())
    assert norm.seen == 16
    assert norm.adapting
