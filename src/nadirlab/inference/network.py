"""A PyTorch detector behind the interface that every back end shares."""

from dataclasses import dataclass

import torch

from nadirlab.models.detector import Detector
from nadirlab.types import Floats, Image


@dataclass(frozen=True)
class TorchNetwork:
    """Runs the detector where it is, in float32. Give it one in evaluation mode, best fused."""

    detector: Detector

    def __call__(self, images: Image) -> tuple[Floats, Floats]:
        """(B, S, S, 3) bytes -> boxes (B, N, 4) in input pixels, and scores (B, N, classes)."""
        device = next(self.detector.parameters()).device
        with torch.inference_mode(), torch.autocast(device.type, enabled=False):
            # The permuted bytes are already laid out channels-last.
            batch = torch.from_numpy(images).to(device).permute(0, 3, 1, 2).float().div_(255)
            boxes, scores = self.detector.predict(batch)
            return boxes.cpu().numpy(), scores.cpu().numpy()
