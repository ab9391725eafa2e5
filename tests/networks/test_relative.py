import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from barcast.networks.cross import CrossLayer, RelativeCrossAttention
from barcast.networks.relative import RelativeScores, RelativeSelfAttention, ResidualConv
from tests.support.weights import parameter_count, shaken


def assert_standardised(y):
    assert y.mean(-1).abs().max() < 1e-5
    assert (y.var(-1, correction=0) - 1).abs().max() < 1e-3


def test_parameter_counts():
    assert parameter_count(RelativeSelfAttention(9, 120, 16, 2)) == 59_538
    assert parameter_count(ResidualConv(9, 120)) == 50_040


@pytest.mark.parametrize("keys", [5, 7])
def test_without_relation_terms_it_is_scaled_dot_product_attention(keys):
    query, (key, value) = torch.randn(3, 2, 5, 4), torch.randn(2, 3, 2, keys, 4)
    attended = RelativeScores(5, 4, 2)(query, key, value, 0 * key, 0 * value)
    assert_close(attended, functional.scaled_dot_product_attention(query, key, value))


def test_a_score_is_the_sum_of_its_five_terms():
    scores = shaken(RelativeScores(5, 4, 1), 1)
    query, (key, value, key_term, value_term) = torch.randn(5, 4), torch.randn(4, 7, 4)
    by_key, by_relation = scores.key_bias[0], scores.relation_bias[0]
    expected = torch.empty(5, 7)
    for i in range(5):
        for j in range(7):
            expected[i, j] = (query[i] + key[j] + by_relation[i]) @ key_term[j]
            expected[i, j] += (query[i] + by_key[i]) @ key[j]
    attended = scores(*(x[None, None] for x in (query, key, value, key_term, value_term)))
    assert_close(attended[0, 0], (expected / 2).softmax(-1) @ (value + value_term))


def test_cross_attention_reads_its_context_in_any_order():
    attention = shaken(RelativeCrossAttention(2, 6, 5, 4, 3), 0.2)
    x, context = torch.randn(3, 2, 6), torch.randn(3, 7, 5)
    assert_close(attention(x, context[:, torch.randperm(7)]), attention(x, context))
    assert not torch.allclose(attention(x, -context), attention(x, context), atol=1e-3)


def test_residual_conv_standardises_each_token():
    assert_standardised(ResidualConv(9, 20)(3 + torch.randn(8, 9, 20)))


@pytest.mark.parametrize("tokens", [1, 2])
def test_a_cross_layer_standardises_each_token(tokens):
    assert_standardised(CrossLayer(tokens, 6, 5, 4, 3)(torch.randn(3, tokens, 6), torch.randn(3, 7, 5)))
