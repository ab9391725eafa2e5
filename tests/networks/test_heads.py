import pytest
import torch

from barcast.market.bars import DAY, HOUR
from barcast.networks.heads import BUY, CUES, HORIZON, SELL, BandHead, Cues, PolicyHead
from tests.support.weights import shaken


def test_the_policy_samples_in_training_only():
    head, x = shaken(PolicyHead()), torch.randn(4, 12)
    assert not torch.equal(head(x), head(x))
    assert torch.equal(head.eval()(x), head(x))


def test_swapping_the_input_triples_swaps_the_output_triples():
    head, x = shaken(PolicyHead(), 0.5).eval(), torch.randn(4, 12)
    swapped = [3, 4, 5, 0, 1, 2]
    torch.testing.assert_close(head(x[:, swapped * 2]), head(x)[:, swapped])
    torch.testing.assert_close(head(x)[:, :3], torch.sigmoid(head.side(x[:, :3])))


def test_calibration_sets_the_net_share_and_leaves_the_levels():
    head, x = shaken(PolicyHead(), 0.5).eval(), torch.randn(16, 12)
    before = head(x)
    head.calibrate(centre=0.2, gain=1.5)
    after, lean = head(x), before[:, BUY].logit() - before[:, SELL].logit()
    torch.testing.assert_close(after[:, BUY] - after[:, SELL], torch.tanh(1.5 * (lean - 0.2)))
    torch.testing.assert_close(after[:, [1, 2, 4, 5]], before[:, [1, 2, 4, 5]])


@pytest.mark.parametrize("size", [1, 1000])
def test_bands_never_cross_whatever_the_weights_and_inputs(size):
    bands, bar_range = shaken(BandHead(10), 0.3)(size * torch.randn(256, CUES), size * torch.randn(256, 10))
    assert bands.shape == (256, 5, HORIZON)
    assert bands.isfinite().all()
    assert (bands.diff(dim=1) >= 0).all()
    assert (bar_range > 0).all()


@pytest.mark.parametrize(("window", "features"), [(14, 9), (120, 8), (240, 9)])
def test_cues_hold_the_last_bar_and_repeat_weekly(window, features):
    cues = Cues().eval()
    bars, times = torch.randn(2, window, features), HOUR * (400_000 + torch.arange(window).repeat(2, 1))
    found = cues(bars, times)
    assert found.shape == (2, CUES)
    torch.testing.assert_close(cues.recent(bars)[:, 18 : 18 + features], bars[:, -1])
    assert torch.equal(cues(bars, times + 7 * DAY), found)
    assert not torch.equal(cues(bars, times + DAY), found)
    assert not torch.equal(cues(bars, times + HOUR), found)
