"""The callback that keeps a run's curve, its best weights and its resume point."""

import io
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import pandas as pd
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO

from nadirlab.errors import UserError
from nadirlab.files import atomic, write_text
from nadirlab.models.checkpoint import Checkpoint
from nadirlab.training.module import DetectionModule


@dataclass(frozen=True)
class RunFiles:
    curve: Path
    best: Path
    resume_point: Path


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own goes through a temporary folder, which may be on another file system."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        buffer = io.BytesIO()  # torch would report a full disk as a RuntimeError
        torch.save(checkpoint, buffer)
        with atomic(Path(path)) as scratch:
            scratch.write_bytes(buffer.getbuffer())


class Recorder(Callback):
    """`template` is the checkpoint to fill in; `on_row` is given each row of the curve."""

    def __init__(
        self,
        files: RunFiles,
        template: Checkpoint,
        save_every_s: float,
        on_row: Callable[[dict[str, float]], None],
    ) -> None:
        self.files, self.template, self.on_row = files, template, on_row
        self.save_every_s = save_every_s
        self.rows: list[dict[str, float]] = []
        self.best: dict[str, Any] = {}
        self.batch = 0

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows, self.best = state_dict["rows"], state_dict["best"]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.saved = time.monotonic()
        self.began = self.saved - (self.rows[-1]["seconds"] if self.rows else 0)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        clock = cast(DetectionModule, pl_module).clock
        self.batch = batch_idx + 1
        done = trainer.current_epoch * int(trainer.num_training_batches) + self.batch
        clock.tick(done, time.monotonic() - self.began)
        if clock.progress(done) == 1:
            trainer.should_stop = True
            trainer.check_val_every_n_epoch = 1  # the last weights always get their chance

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        module = cast(DetectionModule, pl_module)
        row = self._row(trainer, module)
        self.rows.append(row)
        if "val/map50" in row or trainer.should_stop:
            self._consider(row, module)
        if trainer.is_global_zero:
            write_text(self.files.curve, pd.DataFrame(self.rows).to_csv(index=False))
            self.on_row(row)
        due = trainer.strategy.broadcast(time.monotonic() - self.saved >= self.save_every_s)
        if due and not trainer.should_stop:
            trainer.save_checkpoint(self.files.resume_point)
            self.saved = time.monotonic()
        if (due or trainer.should_stop) and self.best and trainer.is_global_zero:
            info = self.template.info | self.best["info"]
            replace(self.template, **{**self.best, "info": info}).save(self.files.best)

    def _row(self, trainer: Trainer, module: DetectionModule) -> dict[str, float]:
        means = {
            f"train/{name}": float(trainer.strategy.reduce(total)) / self.batch
            for name, total in module.sums.items()
        }
        if not math.isfinite(means["train/loss"]):
            raise UserError(
                f"Training diverged: the loss is {means['train/loss']} in epoch "
                f"{trainer.current_epoch + 1}. Try a lower recipe.lr."
            )
        module.log("loss", means["train/loss"], prog_bar=True, logger=False)
        where = {"epoch": trainer.current_epoch + 1, "step": trainer.global_step}
        return {**where, "seconds": time.monotonic() - self.began, **means, **module.row}

    def _consider(self, row: dict[str, float], module: DetectionModule) -> None:
        if module.recipe.keep == "last" or _fitness(row) >= _fitness(self.best.get("info", {})):
            state = {k: v.to("cpu", copy=True) for k, v in module.average.state_dict().items()}
            self.best = {"state": state, "step": int(row["step"]), "info": row}


def _fitness(row: dict[str, float]) -> float:
    """The YOLO rule for choosing a checkpoint."""
    return 0.1 * row.get("val/map50", 0) + 0.9 * row.get("val/map50_95", 0)
