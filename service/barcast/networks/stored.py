"""A network rebuilt from a model version's stored weights, and the copy of one that is served."""

import copy

import safetensors.torch

from barcast.errors import BarcastError
from barcast.networks.base import Network, build_network
from barcast.repository.manifest import WEIGHTS_FILE
from barcast.repository.versions import BrokenModel, ModelVersion


def load_network(version: ModelVersion) -> Network:
    if not version.has_weights:
        raise BarcastError(f"{version} has no PyTorch weights.")
    network = build_network(version.manifest.family, version.manifest.network)
    try:
        network.load_state_dict(safetensors.torch.load(version.read(WEIGHTS_FILE)))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise BrokenModel(f"The weights of {version} are not safetensors for its network: {error}") from None
    return network


def frozen_copy(network: Network) -> Network:
    """On the CPU and in evaluation, with whatever can be worked out beforehand made a constant."""
    frozen = copy.deepcopy(network).to("cpu", network.serving_dtype).eval().requires_grad_(False)
    frozen.freeze()
    return frozen
