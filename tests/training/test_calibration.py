import pytest
import torch

from barcast.errors import BarcastError
from barcast.networks.heads import BUY, CUES, HORIZON, BandHead, PolicyHead
from barcast.training.calibration import calibrate_bands, calibrate_policy
from barcast.training.hindsight import TRADE, net_share
from barcast.training.windows import Future
from tests.support.weights import shaken

COUNT = 4000


@pytest.mark.parametrize("truthful", [False, True])
@torch.no_grad()
def test_bands_get_their_coverage_and_only_a_median_that_came_true_is_kept(truthful):
    torch.manual_seed(0)
    head, cues = shaken(BandHead(4), 0.2), torch.randn(COUNT, CUES)
    bands = head(cues, None)[0]
    outcomes = truthful * bands[:, 2] + 3 * torch.randn(COUNT, HORIZON)
    calibrate_bands(head, bands, outcomes)
    bands = head(cues, None)[0]
    for low, share in ((0, 0.9), (1, 0.5)):
        inside = (bands[:, low] < outcomes) & (outcomes < bands[:, -1 - low])
        assert inside.float().mean(0).tolist() == pytest.approx([share] * HORIZON, abs=0.01)
    assert head.trust.tolist() == pytest.approx([1 if truthful else 0.1] * HORIZON, abs=0.25)


def calibrated_shares(lean, moves):
    head, x = PolicyHead().eval().requires_grad_(False), torch.zeros(COUNT, 12)
    x[:, BUY] = lean
    zeros, moves = torch.zeros(COUNT, 1), moves[:, None]
    calibrate_policy(
        head, head(x), head(x), Future(zeros, moves, moves, moves, zeros + 0.2, zeros, zeros, zeros + 1)
    )
    return net_share(head(x))


def test_a_faint_biased_lean_becomes_buys_sells_and_flats_of_a_usable_size():
    torch.manual_seed(0)
    net = calibrated_shares(0.3 + 0.01 * torch.randn(COUNT), torch.randn(COUNT))
    assert (net > TRADE.least_share).float().mean().item() == pytest.approx(0.25, abs=0.03)
    assert (net < -TRADE.least_share).float().mean().item() == pytest.approx(0.25, abs=0.03)


def test_the_actor_trades_more_where_its_signal_pays_more():
    torch.manual_seed(0)
    lean = torch.randn(COUNT)
    weak, strong = (calibrated_shares(lean, size * lean).abs() > TRADE.least_share for size in (0.15, 2))
    assert weak.float().mean() < 0.5 < 0.75 < strong.float().mean()


def test_a_constant_actor_is_refused():
    with pytest.raises(BarcastError, match="collapsed"):
        calibrated_shares(torch.full((COUNT,), 0.7), torch.ones(COUNT))
