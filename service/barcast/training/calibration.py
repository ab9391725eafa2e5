"""Set the heads' last constants from their outputs on the validation period."""

import math

import torch
from torch import Tensor

from barcast.errors import BarcastError
from barcast.networks.heads import BUY, HORIZON, MEDIAN, SELL, BandHead, PolicyHead
from barcast.training.hindsight import NEAREST_ATR, TRADE, moves, net_share, round_trip
from barcast.training.windows import Future
from barcast.wire.replies import QUANTILES

_LEAST_TRUST = 0.1
_SIGNIFICANT = 2.5
"""Standard errors."""
_FLAT_SHARES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
_LEAST_VARIATION = 1e-4
"""Of the net risk share, as a standard deviation."""


def calibrate_bands(head: BandHead, bands: Tensor, outcomes: Tensor) -> None:
    """Shrink the median to what validation bears out, then give the 50% and 90% bands that coverage."""
    median = bands[:, MEDIAN]
    agreement = (median * outcomes).mean(0)
    power = median.square().mean(0).clamp(min=1e-12)
    # Moves over h bars overlap, so only one in h is fresh evidence.
    fresh = len(bands) / torch.arange(1, HORIZON + 1, device=bands.device)
    noise = _SIGNIFICANT**2 * power * outcomes.square().mean(0) / fresh
    borne_out = (1 - noise / agreement.square().clamp(min=1e-24)).clamp(min=0)
    head.trust.copy_((agreement / power * borne_out).clamp(_LEAST_TRUST, 1))

    errors, reach = outcomes - median * head.trust, bands - median[:, None]
    inner, outer = (
        (errors / torch.where(errors < 0, reach[:, low], reach[:, -1 - low]))
        .quantile(1 - 2 * QUANTILES[low], 0)
        .clamp(min=0.1)
        for low in (1, 0)
    )
    gaps = head.log_gaps.exp()
    for near, far in ((1, 0), (2, 3)):
        head.stretch[near] = inner
        head.stretch[far] = ((outer * (gaps[near] + gaps[far]) - inner * gaps[near]) / gaps[far]).clamp(
            min=0.1
        )


def calibrate_policy(head: PolicyHead, usual: Tensor, actions: Tensor, future: Future) -> None:
    """Scale the net share so that it passes `least_share` where trading paid best after costs.

    An expected move is small beside the moves that the teacher saw, so a fitted share would seldom reach a
    broker's minimum lot. `usual` are actions in the training period. Their median becomes flat: that
    period's drift is no signal. `actions` are for consecutive bars.
    """
    check_varies(actions)
    centre = _lean(usual).median()
    lean = _lean(actions) - centre
    thresholds = lean.abs().quantile(lean.new_tensor(_FLAT_SHARES)).clamp(min=_LEAST_VARIATION)
    sides = lean.sign() * (lean.abs() >= thresholds[:, None])
    profits = sides @ moves(future.close, future)[:, 0] - sides.diff().abs() @ round_trip(future)[1:] / 2
    # Where nothing pays, the least trading would win, and leave a model that hardly ever answers.
    chosen = profits.argmax() if profits.max() > 0 else _FLAT_SHARES.index(0.5)
    head.calibrate(float(centre), math.atanh(TRADE.least_share) / float(thresholds[chosen]))
    # An unusual window can ask for a stop so near that its lots would be dangerous.
    head.floor.copy_(NEAREST_ATR * torch.tensor([0, 1 / TRADE.max_take_atr, 1 / TRADE.max_stop_atr] * 2))


def check_varies(actions: Tensor) -> None:
    if not net_share(actions).std() > _LEAST_VARIATION:
        raise BarcastError(
            "The actor has collapsed: it gives one answer whatever the bars, so nothing was published. "
            "Train on more bars, or with another --seed."
        )


def _lean(actions: Tensor) -> Tensor:
    logits = torch.logit(actions, eps=1e-6)
    return logits[:, BUY] - logits[:, SELL]
