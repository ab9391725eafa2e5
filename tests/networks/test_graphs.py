import math

import torch
from torch.testing import assert_close

from barcast.networks.graphs import TIE_MARGIN, GraphAttention, Graphon, edge_weights
from tests.support.weights import parameter_count, shaken


def graphs():
    return shaken(Graphon(10, 6, 3, 4), 1).eval()(torch.randn(8, 10, 6))


def test_parameter_count():
    assert parameter_count(GraphAttention(240, 128, 12, 64)) == 327_640


def test_a_graph_is_the_gated_mean_of_the_experts_graphs():
    graphon, x = shaken(Graphon(10, 6, 3, 4), 0.3).eval(), torch.randn(8, 10, 6)
    shares = graphon.gate(x)
    assert_close(shares.sum(-1), torch.ones(8))
    experts = torch.einsum("kie,bje->bkij", graphon.prototypes.reshape(3, 10, 4), graphon.embed(x)).sigmoid()
    assert_close(graphon(x), torch.einsum("bk,bkij->bij", shares, experts))


def test_edges_lie_between_0_and_1():
    graph = graphs()
    assert graph.min() >= 0
    assert graph.max() <= 1 + 1e-6


def test_blank_experts_give_every_edge_a_half():
    graphon = Graphon(10, 6, 3, 4)
    torch.nn.init.zeros_(graphon.prototypes)
    assert_close(graphon(torch.randn(2, 10, 6)), torch.full((2, 10, 10), 0.5))


def test_dense_rows_sum_to_1_and_differ_by_at_most_e():
    weights = edge_weights(graphs(), None)
    assert_close(weights.sum(-1), torch.ones(8, 10))
    assert (weights.amax(-1) <= (math.e + 1e-5) * weights.amin(-1)).all()


def test_sparse_rows_are_a_softmax_over_exactly_the_strongest_edges():
    graph = torch.rand(8, 10, 10).argsort(-1) * 2 * TIE_MARGIN + torch.rand(8, 10, 1) / 2
    weights, (strengths, strongest) = edge_weights(graph, 3), graph.topk(3)
    assert (weights.count_nonzero(-1) == 3).all()
    assert_close(weights.gather(-1, strongest), strengths.softmax(-1))


def test_tied_edges_share_alike_and_rounding_cannot_swap_them():
    graph = torch.tensor([0.9, 0.5, 0.5, 0.5, 0.1])
    weights = edge_weights(graph, 2)
    assert_close(weights[:4], graph[:4].softmax(0))
    for rounding in 1e-7 * torch.eye(5):
        assert_close(edge_weights(graph + rounding, 2), weights, atol=1e-3, rtol=0)


def test_sparse_attention_that_keeps_everything_is_dense_attention():
    dense, x = GraphAttention(10, 6, 3, 4).eval(), torch.randn(2, 10, 6)
    everything, few = (GraphAttention(10, 6, 3, 4, keep).eval() for keep in (10, 3))
    for sparse in (everything, few):
        sparse.load_state_dict(dense.state_dict())
    assert_close(everything(x), dense(x))
    assert not torch.allclose(few(x), dense(x), atol=0.01)
