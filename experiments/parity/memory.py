"""The peak memory of a process that takes two float32 training steps on the CPU.

The second step also holds the optimiser's state, as every later one would.
"""

import argparse
import resource

import torch

from nadirlab.models.build import build_detector
from nadirlab.models.targets import Targets

CLASSES = 10
MODELS = {
    "kcbst": ("yolov5", {"SwinPair": ["p5.units"], "CBAM": ["p5.after"]}),
    "krm": (
        "yolov10",
        {
            "KANConv": ["p2.unit_conv1", "p2.unit_conv2"],
            "RFAConv": ["p3.unit_conv2"],
            "MLCA": ["top_down4.unit_after", "top_down3.unit_after"],
        },
    ),
}


def random_objects(batch, size, count, longest):
    index = torch.arange(batch * count)
    sides = 4 + (longest - 4) * torch.rand(len(index), 2)
    corners = torch.rand(len(index), 2) * (size - sides)
    boxes = torch.cat([corners, corners + sides], 1)
    return Targets(index // count, boxes, index % CLASSES, index < 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="krm")
    parser.add_argument("--scale", default="x")
    parser.add_argument("--size", type=int, default=640)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--objects", type=int, default=30, help="in each image")
    parser.add_argument("--longest", type=int, default=120, help="side of an object, in pixels")
    options = parser.parse_args()

    family, places = MODELS[options.model]
    modules = {
        name: {"_target_": f"nadirlab.models.blocks.{name}", "at": at}
        for name, at in places.items()
    }
    spec = {"family": family, "scale": options.scale, "modules": modules}
    detector = build_detector(spec, CLASSES)
    optimiser = torch.optim.AdamW(detector.parameters())
    torch.manual_seed(0)
    images = torch.rand(options.batch, 3, options.size, options.size)
    targets = random_objects(options.batch, options.size, options.objects, options.longest)
    for step in (1, 2):
        loss = sum(detector.loss(detector(images), targets).values())
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # KiB on Linux
        print(f"step {step}: loss {loss.item():.1f}; peak {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
