"""On a machine with a GPU these replay real graphs. Elsewhere they cover the buffers and the padding."""

import numpy as np
import pytest
import torch

from barcast.errors import BarcastError
from barcast.networks.stored import load_network
from barcast.repository.store import STARTER_MODELS, Store
from barcast.runtimes.cuda_graphs import CudaGraphs
from barcast.training.export import Frozen
from tests.support.models import generated_inputs

STARTERS = Store(STARTER_MODELS)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.mark.parametrize("name", STARTERS.folders())
def test_alternating_batches_match_eager_pytorch_and_earlier_results_do_not_change(name):
    version = STARTERS.open(name)
    graphs, eager = CudaGraphs(version, DEVICE), Frozen(load_network(version))
    batches = [
        generated_inputs(version.manifest, count, seed) for seed, count in enumerate((33, 1, 8, 3, 1, 2))
    ]
    poisoned = generated_inputs(version.manifest, 8, 9)
    poisoned[0][:] = np.nan
    graphs.run(poisoned)
    results = [graphs.run(inputs) for inputs in batches]
    for inputs, outputs in zip(batches, results, strict=True):
        for found, expected in zip(outputs, eager.run(inputs), strict=True):
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3)


def test_asking_for_a_gpu_that_is_not_there_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(BarcastError, match="no CUDA GPU"):
        CudaGraphs(STARTERS.open("samformer"), "cuda")
