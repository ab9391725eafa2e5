import pytest
import torch
from torch.nn import functional

from barcast.training.losses import fredf, pinball


def test_fredf_is_zero_only_for_the_target():
    target = torch.arange(12.0).reshape(2, 6)
    assert fredf(target, target, 0.7) == 0
    for index in range(6):
        assert fredf(target + 1e-3 * torch.eye(6)[index], target, 1.0) > 0


def test_fredf_blends_the_spectrums_absolute_error_with_mse():
    output, target = torch.tensor([[2.0, 0, 0, 0]]), torch.zeros(1, 4)
    assert fredf(output, target, 0) == functional.mse_loss(output, target) == 1
    # An impulse has its own height at every frequency.
    assert fredf(output, target, 0.7).item() == pytest.approx(0.7 * 2 + 0.3 * 1)


def test_pinball_by_hand():
    bands = torch.tensor([-2.0, -1, 0, 1, 2]).reshape(1, 5, 1)
    by_quantile = [0.05 * 2.5, 0.25 * 1.5, 0.5 * 0.5, 0.25 * 0.5, 0.05 * 1.5]
    assert pinball(bands, torch.tensor([[0.5]])).item() == pytest.approx(sum(by_quantile) / 5)
