"""What every family's module offers, and how a family is found by name.

A family is a module of this package with a frozen dataclass `Config`, `PRESETS` (`article` and `compact`),
and a subclass of `Network` called `Model` that is built from a Config.
"""

import importlib
from types import ModuleType
from typing import Any, ClassVar

import torch
from torch import nn

from barcast.errors import BarcastError
from barcast.networks.folding import Folding
from barcast.repository.manifest import InputRole, OutputRole


class Network(nn.Module):
    """`forward` takes one tensor for each of `input_roles` and returns one for each of `output_roles`."""

    input_roles: ClassVar[tuple[InputRole, ...]]
    output_roles: ClassVar[tuple[OutputRole, ...]]
    serving_dtype: ClassVar[torch.dtype] = torch.float32

    config: Any
    """Has at least `window`, the bars that it reads, and `features`, the values in each."""

    def freeze(self) -> None:
        """Trade trainability for speed, on the copy that is exported. The outputs must not change."""
        for module in self.modules():
            if isinstance(module, Folding):
                module.fold()


def family_module(family: str) -> ModuleType:
    name = f"{__package__}.{family}"
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        module = None
    if module is None or not hasattr(module, "PRESETS"):
        raise BarcastError(f"There is no model family {family!r}.")
    return module


def build_network(family: str, sizes: dict[str, Any]) -> Network:
    """From a manifest's `family` and `network`."""
    module = family_module(family)
    return module.Model(module.Config(**sizes))
