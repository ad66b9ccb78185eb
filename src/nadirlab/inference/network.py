"""A PyTorch detector behind the interface that every back end shares."""

from dataclasses import dataclass

import torch

from nadirlab.models.detector import Detector
from nadirlab.types import Floats, Image

# What a CPU takes at once. Larger maps miss its cache and are paged in afresh, at half the speed.
CPU_PIXELS = 3 * 2**18


@dataclass(frozen=True)
class TorchNetwork:
    """Runs the detector where it is, in float32. Give it one in evaluation mode, best fused."""

    detector: Detector

    def __call__(self, images: Image) -> tuple[Floats, Floats]:
        """(B, S, S, 3) bytes -> boxes (B, N, 4) in input pixels, and scores (B, N, classes)."""
        device = next(self.detector.parameters()).device
        count, height, width, _ = images.shape
        if device.type == "cpu":
            count = max(CPU_PIXELS // (height * width), 1)
        with torch.inference_mode(), torch.autocast(device.type, enabled=False):
            # The permuted bytes are already laid out channels-last.
            parts = torch.from_numpy(images).to(device).permute(0, 3, 1, 2).split(count)
            outputs = [self.detector.predict(part.float().div_(255)) for part in parts]
            boxes, scores = (torch.cat(each).cpu().numpy() for each in zip(*outputs, strict=True))
            return boxes, scores
