"""What all blocks share."""

from typing import TYPE_CHECKING

from torch import Tensor, nn


class Block(nn.Module):
    """A layer from one (batch, channels, height, width) map to another."""

    if TYPE_CHECKING:

        def __call__(self, x: Tensor) -> Tensor: ...

    def fold_norms(self) -> None:
        """Merge this block's own batch norms into its convolutions, for inference."""


def require_odd(name: str, value: int) -> None:
    if value < 1 or value % 2 == 0:
        raise ValueError(f"{name} must be a positive odd number, not {value}")
