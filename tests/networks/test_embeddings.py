import math

import pytest
import torch
from torch.testing import assert_close

from barcast.market.bars import DAY, HOUR
from barcast.networks.embeddings import (
    CycleEmbedding,
    LearnedPosition,
    SpaceEmbedding,
    TimeEmbedding,
    with_changes,
)
from tests.support.weights import shaken

TIMES = 1_750_000_000 // DAY * DAY + HOUR * torch.arange(24).reshape(2, 12)


def test_each_half_of_a_row_is_centred_and_the_oldest_has_no_change():
    x = 3 + torch.randn(2, 12, 9)
    bars, changes = with_changes(x).split(9, -1)
    assert bars.mean(-1).abs().max() < 1e-5
    assert changes.mean(-1).abs().max() < 1e-5
    assert not changes[:, 0].any()
    assert torch.equal(changes[:, 1:].argmax(-1), x.diff(dim=1).argmax(-1))


def test_a_learned_position_adds_between_0_and_1():
    x = torch.randn(2, 12, 6)
    added = shaken(LearnedPosition(12, 6), 2)(x) - x
    assert ((added > 0) & (added < 1)).all()


def test_the_space_embedding_keeps_its_input_and_tells_variables_apart():
    x = torch.randn(2, 18, 64)
    kept, added = SpaceEmbedding(18, 64)(x).split(64, -1)
    assert torch.equal(kept, x)
    assert len(added.flatten(0, 1).unique(dim=0)) == 18


@pytest.mark.parametrize(
    ("build", "period"), [(lambda: TimeEmbedding(8), 7 * DAY), (lambda: CycleEmbedding(12, 6, 32), 30 * DAY)]
)
def test_a_calendar_embedding_repeats_after_its_period_and_no_sooner(build, period):
    embedding, x = build().eval(), torch.randn(2, 12, 6)
    assert torch.equal(embedding(x, TIMES + period), embedding(x, TIMES))
    for shift in (HOUR, DAY):
        assert not torch.allclose(embedding(x, TIMES + shift), embedding(x, TIMES))


def test_the_cycles_are_octaves_of_a_day_and_of_30_days():
    embedding, x = CycleEmbedding(12, 6, 32).eval(), torch.randn(2, 12, 6)
    angles = [
        math.tau * 2**octave * TIMES.double() / period for period in (DAY, 30 * DAY) for octave in range(8)
    ]
    expected = torch.stack([wave(angle) for angle in angles for wave in (torch.sin, torch.cos)], -1)
    assert_close(embedding(x, TIMES)[..., 32:] - embedding.timed(x), expected.float())
