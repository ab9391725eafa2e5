"""The objective of a network that maps each window to a known target."""

from collections.abc import Callable

import torch
from numpy.typing import ArrayLike
from torch import Tensor

Samples = tuple[ArrayLike, ArrayLike]
"""Inputs and targets."""


class Supervised:
    def __init__(
        self, loss: Callable[[Tensor, Tensor], Tensor], training: Samples, validation: Samples, device: str
    ) -> None:
        self._loss = loss
        self.training, self._validation = (
            [torch.tensor(values, dtype=torch.float32, device=device) for values in part]
            for part in (training, validation)
        )

    def __len__(self) -> int:
        return len(self.training[0])

    def loss(self, rows: Tensor) -> Tensor:
        return self._loss(*(values[rows] for values in self.training))

    def validate(self) -> dict[str, float]:
        return {"validation": self._loss(*self._validation).item()}
