"""Compare our detectors with the peer packages, which run here as black boxes.

The peer builds a model with random weights and batch-norm statistics, which is saved as a pickled
`.pt` and as safetensors. We read both as `model.weights=` does, and run on the same images.
"""

import argparse
import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

from nadirlab.models.build import build_detector
from nadirlab.models.targets import Targets
from nadirlab.models.weights import load_weights

TOLERANCE = 1e-4
# Objects for the losses, as shares of the image; none is small enough for our own rules.
OWNERS, LABELS = torch.tensor([0, 0, 1, 1]), torch.tensor([3, 17, 60, 0])
CENTRES = torch.tensor([[0.21, 0.33], [0.71, 0.62], [0.46, 0.81], [0.957, 0.043]])
SIZES = torch.tensor([[0.15, 0.08], [0.3, 0.5], [0.12, 0.1], [0.08, 0.08]])


def randomise(model, images):
    """Give each batch norm its own values, near real statistics so that no signal dies out."""
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    with torch.no_grad():
        for norm in norms:
            norm.weight.uniform_(0.3, 0.7)
            norm.bias.normal_(0, 0.5)
            norm.momentum = 1.0
        model.train()(images)
        for norm in norms:
            norm.running_mean.add_(0.1 * norm.running_var.sqrt() * torch.randn_like(norm.bias))
            norm.running_var.mul_(torch.empty_like(norm.bias).uniform_(0.9, 1.4))
            norm.running_var.add_(0.01)  # near-constant channels would magnify rounding
    model.half().float().eval()  # files hold float16


def ours_from(folder, peer, family, scale, names):
    """Our detector from `peer.pt`, once safetensors has given it the very same tensors."""
    state = {name: value.contiguous() for name, value in peer.state_dict().items()}
    save_file(state, folder / "peer.safetensors")
    ours, twin = (
        build_detector({"family": family, "scale": scale}, len(names), seed) for seed in (0, 1)
    )
    load_weights(ours, folder / "peer.pt", names)
    load_weights(twin, folder / "peer.safetensors", names)
    torch.testing.assert_close(ours.state_dict(), twin.state_dict(), rtol=0, atol=0)
    counts = (sum(weight.numel() for weight in each.parameters()) for each in (ours, peer))
    print("{}{}: {:,} parameters, and the peer {:,}".format(family, scale, *counts))
    return ours.eval()


def flat(maps):
    return torch.cat([level.flatten(2) for level in maps], 2)


def largest(pairs):
    return torch.stack([(first - second).abs().max() for first, second in pairs]).max()


def loss_gap(ours, images, theirs):
    corners = torch.cat([CENTRES - SIZES / 2, CENTRES + SIZES / 2], 1) * images.shape[-1]
    terms = ours.loss(ours(images), Targets(OWNERS, corners, LABELS, LABELS < 0))
    return (sum(terms.values()) / theirs.sum() - 1).abs()


def yolov10(scale, images, folder):
    from ultralytics import YOLO
    from ultralytics.cfg import get_cfg
    from ultralytics.utils.loss import E2EDetectLoss

    peer = YOLO(f"yolov10{scale}.yaml")
    model = peer.model
    randomise(model, images)
    peer.ckpt = {}
    peer.save(folder / "peer.pt")
    ours = ours_from(folder, peer, "yolov10", scale, list(model.names.values()))
    model.model[-1].training = True  # the head alone, which then returns both raw outputs

    model.args = get_cfg()
    batch = {"batch_idx": OWNERS, "cls": LABELS, "bboxes": torch.cat([CENTRES, SIZES], 1)}
    raw = model(images)
    for head in raw.values():  # in float32 the peer's class loss is itself rounded by 4e-4
        head["scores"] = head["scores"].double()
    loss = loss_gap(ours, images, E2EDetectLoss(model)(raw, batch)[0])

    def outputs(dtype):
        theirs, raw = model.to(dtype)(images.to(dtype)), ours.to(dtype)(images.to(dtype))
        return [
            (flat(maps), theirs[head][part])
            for head, name in (("one2many", "one_to_many"), ("one2one", "one_to_one"))
            for part, maps in (("boxes", raw[name].sides), ("scores", raw[name].classes))
        ]

    single, double = outputs(torch.float32), outputs(torch.float64)
    rounding = [(a[1], b[1]) for a, b in zip(single, double, strict=True)]
    return single, {
        "in float64": largest(double),
        "the peer's own rounding": largest(rounding),
        "loss (relative)": loss,
    }


def yolov5(scale, images, folder):
    import yolov5
    from yolov5.models.yolo import DetectionModel
    from yolov5.utils.loss import ComputeLoss

    model = DetectionModel(str(Path(yolov5.__file__).parent / "models" / f"yolov5{scale}.yaml"))
    randomise(model, images)
    torch.save({"epoch": -1, "model": model.half(), "ema": None}, folder / "peer.pt")
    ours = ours_from(folder, model, "yolov5", scale, model.names)
    decoded, theirs = model.float()(images)
    raw = ours(images)
    pairs = [
        (level.unflatten(1, (3, -1)).permute(0, 1, 3, 4, 2), other)
        for level, other in zip(raw, theirs, strict=True)
    ]

    # The peer lists a level's slots anchor by anchor, and we list them cell by cell.
    levels = decoded.split([level[0, ..., 0].numel() for level in theirs], 1)
    decoded = torch.cat([x.unflatten(1, (3, -1)).transpose(1, 2).flatten(1, 2) for x in levels], 1)
    centres, sizes, objectness, classes = decoded.split([2, 2, 1, 80], 2)
    boxes, scores = ours.predict(images)
    pairs.append((scores, objectness * classes))
    gap = boxes - torch.cat([centres - sizes / 2, centres + sizes / 2], 2)

    size = images.shape[-1]
    gains = {"box": 0.05, "cls": 0.5, "obj": (size / 640) ** 2}
    model.hyp = gains | {"cls_pw": 1.0, "obj_pw": 1.0, "fl_gamma": 0.0, "anchor_t": 4.0}
    loss, _ = ComputeLoss(model)(theirs, torch.column_stack([OWNERS, LABELS, CENTRES, SIZES]))
    return pairs, {"boxes (px)": gap.abs().max(), "loss (relative)": loss_gap(ours, images, loss)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=["yolov5", "yolov10"])
    parser.add_argument("scales", nargs="+")
    parser.add_argument("--size", type=int, default=640)
    options = parser.parse_args()
    compare, package = (
        (yolov5, "yolov5") if options.family == "yolov5" else (yolov10, "ultralytics")
    )
    print(f"{package} {version(package)}, torch {torch.__version__}, {options.size} px")
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
        os.environ.update(YOLOv5_AUTOINSTALL="false", YOLOv5_VERBOSE="false")
        os.environ.update(YOLO_CONFIG_DIR=folder, YOLOV5_CONFIG_DIR=folder, HF_HUB_OFFLINE="1")
        for scale in options.scales:
            torch.manual_seed(0)
            images = torch.rand(2, 3, options.size, options.size)
            pairs, extras = compare(scale, images, Path(folder))
            gap = largest(pairs)
            change = (pairs[0][1][0] - pairs[0][1][1]).abs().max()
            figures = {"largest difference": gap, "between the two images": change, **extras}
            print(options.family + scale, *(f"{k}: {v:.1e}" for k, v in figures.items()), sep="; ")
            worst = max(worst, float(gap.nan_to_num(torch.inf)))
    sys.exit(worst > TOLERANCE)


if __name__ == "__main__":
    main()
