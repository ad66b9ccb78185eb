"""The peak memory of one float32 training step of full-size YOLO-KRM on the CPU."""

import resource
import time

import torch

from nadirlab.models.build import build_detector
from nadirlab.models.targets import Targets

PLACES = {
    "KANConv": ["p2.unit_conv1", "p2.unit_conv2"],
    "RFAConv": ["p3.unit_conv2"],
    "MLCA": ["top_down4.unit_after", "top_down3.unit_after"],
}
BATCH, SIZE, OBJECTS = 4, 640, 120


def main():
    modules = {
        name: {"_target_": f"nadirlab.models.blocks.{name}", "at": at}
        for name, at in PLACES.items()
    }
    detector = build_detector({"family": "yolov10", "scale": "x", "modules": modules}, 10)
    optimiser = torch.optim.AdamW(detector.parameters())
    torch.manual_seed(0)
    corners, index = torch.rand(OBJECTS, 2) * (SIZE - 120), torch.arange(OBJECTS)
    boxes = torch.cat([corners, corners + 20 + 100 * torch.rand(OBJECTS, 2)], 1)
    targets = Targets(index % BATCH, boxes, index % 10, index < 0)

    start = time.process_time()
    loss = sum(detector.loss(detector(torch.rand(BATCH, 3, SIZE, SIZE)), targets).values())
    loss.backward()
    optimiser.step()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # KiB on Linux
    seconds = time.process_time() - start
    print(f"loss {loss.item():.1f}; peak {peak / 1e9:.1f} GB; {seconds:.0f} CPU seconds")


if __name__ == "__main__":
    main()
