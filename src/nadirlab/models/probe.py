"""Trying each slot's module on its own, so that a faulty one stops a study before it starts."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from nadirlab.errors import UserError
from nadirlab.models.build import Filling, build_plain, fill_slots, seeded


def check_modules(spec: Mapping[str, Any], num_classes: int, size: int) -> None:
    """Raise UserError for a module that fails, changes its map's shape or cannot learn."""
    fillings = fill_slots(build_plain(spec, num_classes), spec)
    one_a_place = {(filling.name, filling.place): filling for filling in fillings}
    with seeded("probe"), torch.enable_grad():
        for filling in one_a_place.values():
            if fault := _fault(filling, size):
                raise UserError(f"Module '{filling.name}' at '{filling.place}' {fault}")


def _fault(filling: Filling, size: int) -> str | None:
    module, side = filling.module, size // filling.socket.stride
    shape = (2, filling.socket.channels, side, side)
    x = torch.randn(shape).contiguous(memory_format=torch.channels_last).requires_grad_()
    try:
        y = module(x)
        if not isinstance(y, Tensor) or y.shape != shape:
            given = tuple(y.shape) if isinstance(y, Tensor) else f"a {type(y).__name__}"
            return f"turns a map of {shape} into {given}. It must return one of the same shape."
        if y.requires_grad:
            y.backward(torch.randn_like(y))
    except Exception as error:  # the user's code may raise anything
        return f"fails on a map of {shape}, with {type(error).__name__}: {error}"
    if x.grad is None:
        return "passes no gradient to its input. Look for detach(), no_grad() or NumPy in it."
    weights = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
    if unused := [name for name, weight in weights.items() if weight.grad is None]:
        return f"gives no gradient to {', '.join(unused)}. Use them in forward, or remove them."
    gradients = [weight.grad for weight in weights.values() if weight.grad is not None]
    if not all(values.isfinite().all() for values in (y, x.grad, *gradients)):
        return "gives NaN or infinite values or gradients. Guard its divisions, roots and logs."
    return None
