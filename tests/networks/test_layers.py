import pytest
import torch
from torch.testing import assert_close

from barcast.networks.layers import LeakyReLU, Pool, Softplus


@pytest.mark.parametrize("activation", [Softplus(), LeakyReLU()])
def test_an_activation_is_the_same_function_in_both_precisions(activation):
    x = torch.linspace(-100, 100, 801)
    assert_close(activation(x.double()).float(), activation(x))


def test_pooling_equal_candidates_returns_them():
    x = torch.randn(2, 5, 4)
    assert_close(Pool(4, 3)(torch.stack((x, x, x), 2)), x)


def test_pooling_stays_between_the_candidates():
    candidates = 10 * torch.randn(8, 5, 3, 4)
    pooled = Pool(4, 3)(candidates)
    assert ((candidates.amin(2) <= pooled) & (pooled <= candidates.amax(2))).all()
