"""Optimisers. Weight decay applies to kernels and matrices, never to biases or norms."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from nadirlab.training.hardware import has_bfloat16
from nadirlab.training.recipe import Recipe

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
MIN_RANK = 8  # a thinner matrix, such as a gate's, is left to Adam


def build_optimizer(model: nn.Module, recipe: Recipe, fused: bool) -> torch.optim.Optimizer:
    learned = [p for p in model.parameters() if p.requires_grad]
    hidden = _hidden_matrices(model) if recipe.optimizer == "muon" else set()
    groups: list[dict[str, Any]] = [
        {"params": [p for p in learned if p.ndim <= 1], "weight_decay": 0.0},
        {"params": [p for p in learned if p.ndim > 1 and p not in hidden]},
    ]
    shared: dict[str, Any] = {"lr": recipe.lr, "weight_decay": recipe.weight_decay, "fused": fused}
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=recipe.momentum, nesterov=True, **shared)
    if recipe.optimizer == "adamw":
        return torch.optim.AdamW(groups, betas=(recipe.momentum, 0.999), **shared)
    matrices = [p for p in learned if p in hidden]
    return Muon(matrices, groups, betas=(recipe.momentum, 0.99), **shared)


def _hidden_matrices(model: nn.Module) -> set[Tensor]:
    """Dense kernels and linear layers. A convolution with a bias is an output or a gate."""
    return {
        layer.weight
        for layer in model.modules()
        if isinstance(layer, nn.Linear)
        or (isinstance(layer, nn.Conv2d) and layer.groups == 1 and layer.bias is None)
        if min(layer.weight.flatten(1).shape) >= MIN_RANK
    }


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al., 2024) on `matrices`, flattened behind their first axis; AdamW on `rest`.

    `torch.optim.Muon` takes no kernels and works on one matrix at a time. Updates are scaled to
    Adam's size (Liu et al., 2025), so one rate and one decay serve both parts.
    """

    def __init__(self, matrices: Iterable[Tensor], rest: list[dict[str, Any]], **adam: Any) -> None:
        super().__init__([*rest, {"params": list(matrices)}], **adam)

    def step(self, closure: Callable[[], float] | None = None) -> float | None:  # type: ignore[override]
        loss = closure() if closure else None
        group = self.param_groups[-1]
        matrices = [p for p in group["params"] if p.grad is not None]
        self._orthogonal_step(matrices, group)
        for matrix in matrices:
            matrix.grad = None  # so that Adam passes over it
        super().step()
        return loss

    @torch.no_grad()
    def _orthogonal_step(self, matrices: list[Tensor], group: dict[str, Any]) -> None:
        for matrix in matrices:
            if not self.state[matrix]:
                # Adam expects a step count in every state that it loads.
                self.state[matrix].update(step=torch.zeros(()), mean=torch.zeros_like(matrix))
        beta, lr = group["betas"][0], group["lr"]
        gradients: list[Any] = [matrix.grad for matrix in matrices]
        means = [self.state[matrix]["mean"] for matrix in matrices]
        torch._foreach_lerp_(means, gradients, 1 - beta)
        torch._foreach_lerp_(gradients, means, beta)  # Nesterov
        torch._foreach_mul_(matrices, 1 - lr * group["weight_decay"])
        alike: dict[torch.Size, list[Any]] = defaultdict(list)
        for matrix in matrices:
            alike[matrix.shape].append(matrix)
        for batch in alike.values():
            # With channels last these are views; the order of a matrix's columns does not matter.
            stack = torch.stack([matrix.grad.movedim(1, -1) for matrix in batch])
            updates = orthogonalise(stack.flatten(2))
            size = 0.2 * max(updates.shape[1:]) ** 0.5
            updates = updates.reshape(stack.shape).movedim(-1, 2)
            torch._foreach_add_(batch, updates.unbind(), alpha=-lr * size)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each of (N, rows, columns) matrices near to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    x: Tensor = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    x = x.bfloat16() if has_bfloat16(x.device) else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrices.dtype)
