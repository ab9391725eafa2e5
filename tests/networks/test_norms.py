import copy

import pytest
import torch
from torch.testing import assert_close

from barcast.networks.norms import RAW_INPUT_EPS, NoisyNorm, RunningNorm
from barcast.networks.spiking import Spike
from tests.support.weights import shaken


@pytest.mark.parametrize("kind", [RunningNorm, NoisyNorm, Spike])
@pytest.mark.parametrize(("training", "adapting"), [(True, True), (True, False), (False, True)])
def test_statistics_move_only_while_adapting_in_training(kind, training, adapting):
    norm = kind(4, 3).train(training)
    norm.adapting = adapting
    before = copy.deepcopy(dict(norm.named_buffers()))
    norm(torch.randn(2, 8, 4, 3))
    moved = {name for name, value in norm.named_buffers() if not torch.equal(value, before[name])}
    assert moved == ({"mean", "variance", "seen"} if training and adapting else set())


def test_a_sample_does_not_depend_on_its_batch_in_evaluation():
    norm, x = RunningNorm(4, 3), 5 + torch.randn(8, 4, 3)
    norm(x)
    assert torch.equal(norm.eval()(x)[:1], norm(x[:1]))


def test_tiny_raw_features_come_out_with_unit_deviation():
    y = RunningNorm(4, 3, eps=RAW_INPUT_EPS)(0.001 + 1e-4 * torch.randn(500, 4, 3))
    assert_close(y.std(0), torch.ones(4, 3), atol=0.01, rtol=0)
    assert y.mean(0).abs().max() < 0.01


def test_the_mean_weighs_samples_alike_until_the_memory_is_full():
    norm = RunningNorm(1)
    norm(torch.zeros(300, 1))
    norm(torch.ones(100, 1))
    assert norm.mean.item() == pytest.approx(0.25)
    norm(torch.zeros(50_000, 1))
    norm(torch.ones(1000, 1))
    assert norm.mean.item() == pytest.approx(0.1)


def test_noisy_norm_is_the_plain_one_in_evaluation():
    plain, noisy, x = shaken(RunningNorm(4, 3)), NoisyNorm(4, 3), torch.randn(8, 4, 3)
    plain(x)
    noisy.load_state_dict(plain.state_dict())
    assert torch.equal(noisy.eval()(x), plain.eval()(x))


def test_training_noise_is_small_and_keeps_the_sign():
    norm, x = NoisyNorm(4, 3), 2 + torch.randn(200, 4, 3)
    noisy, clean = norm(x), norm.eval()(x)
    assert torch.equal(noisy.sign(), clean.sign())
    assert 0 < (noisy - clean).std() < 0.11


def test_restore_inverts_the_newest_rows():
    norm, x = shaken(RunningNorm(6, 3), 0.1), torch.randn(8, 6, 3) * 3 + torch.arange(6.0)[:, None]
    assert_close(norm.restore(norm(x)[:, -4:]), x[:, -4:])
