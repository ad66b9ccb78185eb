"""A recipe: the hyperparameters that, with a model, data and a seed, determine the weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from nadirlab.data.augment import Augmentation
from nadirlab.errors import UserError

MAX_WARMUP = 0.25  # of a run, so that a short run is not all warm-up
_CHOICES = {
    "optimizer": ("adamw", "muon", "sgd"),
    "schedule": ("cosine", "linear"),
    "keep": ("best", "last"),
}
_RANGES = {
    "image_size": (32, math.inf),
    "batch_size": (1, math.inf),
    "accumulate_to": (0, math.inf),
    "lr": (0, math.inf),
    "momentum": (0, 0.9999),
    "weight_decay": (0, math.inf),
    "final_lr": (0, 1),
    "warmup_epochs": (0, math.inf),
    "warmup_batches": (0, math.inf),
    "ema_decay": (0, 1),
    "ema_ramp": (1, math.inf),
    "norm_momentum": (0, 1),
    "close_mosaic": (0, 1),
    "balance": (0, 1),
}


@dataclass(frozen=True)
class Recipe:
    """The fields are explained in conf/recipe/fast.yaml."""

    image_size: int
    batch_size: int
    accumulate_to: int
    optimizer: str
    lr: float
    momentum: float
    weight_decay: float
    schedule: str
    final_lr: float
    warmup_epochs: float
    warmup_batches: int
    ema_decay: float
    ema_ramp: float
    norm_momentum: float
    gains: Mapping[str, float]
    keep: str
    close_mosaic: float
    balance: float
    augment: Augmentation
    transforms: Mapping[str, Any]

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        for key, choices in _CHOICES.items():
            if settings[key] not in choices:
                raise UserError(f"recipe.{key} is {settings[key]}; use {' or '.join(choices)}.")
        for key, (low, high) in _RANGES.items():
            value = settings[key]
            if not (isinstance(value, int | float) and low <= value <= high):
                raise UserError(f"recipe.{key} is {value}; use a number from {low} to {high}.")
        settings = {k: v for k, v in settings.items() if k not in ("name", "epochs")}
        try:
            return cls(**{**settings, "augment": Augmentation(**settings["augment"])})
        except TypeError as error:
            raise UserError(f"The recipe has a setting too many: {error}") from error

    def rate(self, progress: float, warmup: float) -> float:
        """The learning rate; both arguments are shares of the whole run."""
        left = (1 + math.cos(math.pi * progress)) / 2 if self.schedule == "cosine" else 1 - progress
        return self.lr * _warmed(progress, warmup) * (self.final_lr + (1 - self.final_lr) * left)

    def accumulation(self, progress: float = 1.0, warmup: float = 0.0) -> int:
        """Batches whose gradients are summed for one step; it grows from 1 during warm-up."""
        full = max(self.accumulate_to / self.batch_size, 1)
        return round(1 + (full - 1) * _warmed(progress, warmup))

    def warmup(self, batches_an_epoch: int, total_batches: float) -> float:
        batches = max(self.warmup_epochs * batches_an_epoch, self.warmup_batches)
        return min(batches / total_batches, MAX_WARMUP)

    def ema(self, step: int) -> float:
        """The average's decay, which ramps so that it keeps up in a short run."""
        return self.ema_decay * (1 - math.exp(-step / self.ema_ramp))


def _warmed(progress: float, warmup: float) -> float:
    return min(progress / warmup, 1.0) if warmup else 1.0
