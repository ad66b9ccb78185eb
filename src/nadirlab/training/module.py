"""The LightningModule that trains either detector."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor
from torch.nn import BatchNorm2d

from nadirlab.data.windows import Tiling
from nadirlab.inference.network import TorchNetwork
from nadirlab.inference.scenes import detect_scenes
from nadirlab.metrics.metric import DetectionMetric
from nadirlab.models.detector import Detector
from nadirlab.postprocess import build_postprocessor
from nadirlab.training.clock import Clock
from nadirlab.training.data import Batch
from nadirlab.training.optimizers import build_optimizer
from nadirlab.training.recipe import Recipe
from nadirlab.types import Scene


class DetectionModule(LightningModule):
    """Trains `detector`, and validates the moving average of its weights on whole scenes.

    Rate, accumulation and average are functions of the position in the run, so resuming needs
    no scheduler state.
    """

    def __init__(
        self,
        detector: Detector,
        recipe: Recipe,
        clock: Clock,
        tiling: Tiling,
        postprocess: Mapping[str, Any],
        metric: DetectionMetric,
        seed: int,
        compiled: bool = False,
    ) -> None:
        super().__init__()
        for layer in detector.modules():
            if isinstance(layer, BatchNorm2d):
                layer.momentum = recipe.norm_momentum
        self.detector = detector
        self.average: Detector = copy.deepcopy(self.detector).requires_grad_(False)
        self.recipe, self.clock, self.tiling, self.postprocess = recipe, clock, tiling, postprocess
        self.metric, self.seed, self.compiled = metric, seed, compiled
        self.sums: dict[str, Tensor] = {}  # of the epoch's loss terms
        self.row: dict[str, float] = {}  # what the epoch adds to the curve

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # A fused optimiser unscales float16 gradients itself, after they would be clipped.
        fused = self.trainer.precision != "16-mixed"
        return build_optimizer(self.detector, self.recipe, fused)

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        if gradient_clip_val:  # Lightning's own clipping refuses fused optimisers
            learned = [p for group in optimizer.param_groups for p in group["params"]]
            torch.nn.utils.clip_grad_norm_(learned, gradient_clip_val)

    def on_train_start(self) -> None:
        # A function, since a module would be saved a second time.
        self._network: Callable[[Tensor], Any] = self.detector.forward
        if self.compiled:
            mode = "reduce-overhead" if self.recipe.accumulation() == 1 else None
            self._network = torch.compile(self._network, mode=mode, dynamic=False)
        self._live, self._averaged = (
            [t for t in model.state_dict().values() if t.is_floating_point()]
            for model in (self.detector, self.average)
        )

    def on_train_epoch_start(self) -> None:
        # For users' modules that draw numbers, as dropout does.
        entropy = np.random.SeedSequence([self.seed, self.current_epoch, self.global_rank])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        middle = self._position(self.trainer.num_training_batches / 2)
        self.trainer.accumulate_grad_batches = self.recipe.accumulation(*middle)
        self.sums, self.row = {}, {}

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        self.row["lr"] = self.recipe.rate(*self._position(batch_idx + 0.5))
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.row["lr"]
        images = batch.images.permute(0, 3, 1, 2) / 255
        if self.current_epoch == batch_idx == 0:
            self._start_norms(images)
        terms: dict[str, Tensor] = self.detector.loss(self._network(images), batch.targets)
        loss = torch.stack([self.recipe.gains[name] * term for name, term in terms.items()]).sum()
        for name, term in {"loss": loss, **terms}.items():
            self.sums[name] = self.sums.get(name, 0) + term.detach() / len(images)
        # Recipes sum gradients over batches and processes; Lightning would average them.
        return loss * (self.trainer.accumulate_grad_batches * self.trainer.world_size)

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        torch._foreach_lerp_(self._averaged, self._live, 1 - self.recipe.ema(self.global_step))

    def on_validation_epoch_start(self) -> None:
        if self.trainer.world_size > 1:  # score the statistics that rank 0 will save
            for buffer in self.average.buffers():
                torch.distributed.broadcast(buffer, 0)
        self._scored = TorchNetwork(self.average.fused())

    def validation_step(self, scenes: Sequence[Scene], batch_idx: int) -> None:
        postprocessor = build_postprocessor(self.postprocess, self.global_step)
        with torch.autocast(self.device.type, enabled=False):
            results = list(detect_scenes(self._scored, scenes, self.tiling, [postprocessor]))
        self.metric.update([found for (found,) in results], [scene.objects for scene in scenes])

    def on_validation_epoch_end(self) -> None:
        scores = {f"val/{name}": float(value) for name, value in self.metric.compute().items()}
        self.metric.reset()
        self.row.update(scores)
        self.log("val/map50", scores["val/map50"], prog_bar=True, logger=False)
        del self._scored

    def _start_norms(self, images: Tensor) -> None:
        """Start new batch norms from this batch's statistics.

        The stem's variance is near 0.001, so the usual start of 1 spoils scores for 300 steps.
        """
        norms = [layer for layer in self.detector.modules() if isinstance(layer, BatchNorm2d)]
        for norm in norms:
            norm.momentum = float(norm.running_var is not None and (norm.running_var == 1).all())
        self.detector(images)
        for norm in norms:
            norm.momentum = self.recipe.norm_momentum

    def _position(self, batch_idx: float) -> tuple[float, float]:
        """Progress and warm-up, as shares of the run."""
        batches = int(self.trainer.num_training_batches)
        progress = self.clock.progress(self.current_epoch * batches + batch_idx)
        return progress, self.recipe.warmup(batches, self.clock.total_batches)
