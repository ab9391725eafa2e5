"""Layers whose operands are worked out from their parameters, and can be worked out once for serving."""

from torch import Tensor, nn


class Folding(nn.Module):
    """A subclass computes its operands in `derive`, and its `forward` reads them from `operands`."""

    _folded: tuple[str, ...] = ()

    def derive(self) -> tuple[Tensor, ...]:
        raise NotImplementedError

    def operands(self) -> tuple[Tensor, ...]:
        return tuple(getattr(self, name) for name in self._folded) or self.derive()

    def fold(self) -> None:
        """From here on, the parameters have no effect."""
        values = self.derive()
        self._folded = tuple(f"operand_{index}" for index in range(len(values)))
        for name, value in zip(self._folded, values, strict=True):
            self.register_buffer(name, value.detach().clone(), persistent=False)
