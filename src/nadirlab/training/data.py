"""The LightningDataModule: batches of windows to train on, and whole scenes to validate on."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from nadirlab.data.augment import Sample
from nadirlab.data.samples import Draw, Samples
from nadirlab.models.targets import Targets
from nadirlab.training.clock import Clock
from nadirlab.training.recipe import Recipe
from nadirlab.types import Scene

SCENES_A_STEP = 64  # of validation


class Batch(NamedTuple):
    images: Tensor  # (B, H, W, 3) uint8
    targets: Targets


def collate(samples: Sequence[Sample]) -> Batch:
    images, boxes, labels, ignored = zip(*samples, strict=True)
    owners = np.repeat(np.arange(len(samples)), [len(part) for part in labels])
    columns = owners, np.concatenate(boxes, dtype=np.float32), *map(np.hstack, (labels, ignored))
    return Batch(torch.from_numpy(np.stack(images)), Targets(*map(torch.from_numpy, columns)))


class Draws:
    """A process's share of each epoch. The last batch is topped up, so shapes never change."""

    def __init__(self, data: "DetectionData", rank: int, processes: int) -> None:
        self.data, self.rank, self.processes = data, rank, processes

    def set_epoch(self, epoch: int) -> None:
        self.data.epoch = epoch

    def __len__(self) -> int:
        return self.data.batches * self.data.recipe.batch_size // self.processes

    def __iter__(self) -> Iterator[Draw]:
        data, epoch, size = self.data, self.data.epoch, self.data.recipe.batch_size
        order = np.resize(data.samples.order(epoch), data.batches * size)
        for position in range(self.rank, len(order), self.processes):
            progress = data.clock.progress(epoch * data.batches + position // size)
            mosaic = progress <= 1 - data.recipe.close_mosaic
            yield Draw(epoch, position, int(order[position]), mosaic)


class DetectionData(LightningDataModule):
    def __init__(
        self,
        samples: Samples,
        validation: Sequence[Scene],
        recipe: Recipe,
        clock: Clock,
        batches: int,
        workers: int,
    ) -> None:
        super().__init__()
        self.samples, self.validation, self.recipe, self.clock = samples, validation, recipe, clock
        self.batches, self.workers = batches, workers
        self.epoch = 0

    def train_dataloader(self) -> DataLoader[Sample]:
        assert self.trainer
        processes = self.trainer.world_size
        return DataLoader(
            cast(Any, self.samples),
            batch_size=self.recipe.batch_size // processes,
            sampler=Draws(self, self.trainer.global_rank, processes),
            collate_fn=collate,
            num_workers=self.workers,
            persistent_workers=self.workers > 0,
            worker_init_fn=_one_thread,
            pin_memory=self.trainer.strategy.root_device.type == "cuda",
            generator=torch.Generator(),  # or starting an epoch would draw from the global one
        )

    def val_dataloader(self) -> DataLoader[Any]:
        """Lists of scenes. Each process gets as many lists, and no scene is padded in twice."""
        assert self.trainer
        rank, processes = self.trainer.global_rank, self.trainer.world_size
        steps = math.ceil(len(self.validation) / SCENES_A_STEP)
        lists = [self.validation[i * SCENES_A_STEP : (i + 1) * SCENES_A_STEP] for i in range(steps)]
        shares = [scenes[rank::processes] for scenes in lists]
        return DataLoader(cast(Any, shares), batch_size=None, collate_fn=list)

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        """Targets stay on the host, where the loss does its index arithmetic."""
        if isinstance(batch, Batch):
            return batch._replace(images=batch.images.to(device, non_blocking=True))
        return batch

    def state_dict(self) -> dict[str, Any]:
        return {"epoch": self.epoch + 1}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.epoch = state_dict["epoch"]  # workers prefetch before Lightning sets it


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(0)
