"""Make what race.py and scaling.py run: a 4,096 px scene, and one YOLOv10n in each format.

The scene is a mosaic of NWPU's test images. The peer gets the same weights as we do, and both
sides calibrate INT8 on the same mosaics of training images.
"""

import argparse
import shutil
from itertools import cycle
from pathlib import Path

import numpy as np
import offline
import PIL.Image
import torch

from nadirlab.cli.settings import compose, plain
from nadirlab.data.drawing import font
from nadirlab.data.images import read_image
from nadirlab.data.loading import load_split
from nadirlab.data.readers.nwpu import CLASSES
from nadirlab.data.windows import PADDING, Tiling, crop, rescale
from nadirlab.inference import export
from nadirlab.inference.checkpoints import open_checkpoint
from nadirlab.inference.quantize import quantize
from nadirlab.models.build import build_detector
from nadirlab.models.checkpoint import Checkpoint
from nadirlab.models.weights.official import rename

TILING = Tiling(1024, 1024, 204)  # SAHI's overlap of 20%
CALIBRATION = 8  # windows; their number has no bearing on speed


def mosaic(scenes, side):
    """Rows of whole images, reduced so that a window holds about thirty objects."""
    canvas = np.full((side, side, 3), PADDING, np.uint8)
    x = y = bottom = 0
    for scene in scenes:
        image = rescale(read_image(scene.path), 416 / max(scene.width, scene.height))
        height, width = image.shape[:2]
        if x + width > side:
            x, y = 0, bottom
        if y + height > side:
            break
        canvas[y : y + height, x : x + width] = image
        x, bottom = x + width, max(bottom, y + height)
    return canvas


@torch.no_grad()
def untrained(scene):
    """Random weights, settled on the scene so that they give about thirty detections a window."""
    torch.manual_seed(0)
    spec = {"family": "yolov10", "scale": "n", "weights": None, "modules": {}}
    detector = build_detector(spec, len(CLASSES))
    windows = [crop(scene, window) for window in Tiling(1024, 1024, 0).windows(4096, 4096)]
    images = torch.from_numpy(np.stack(windows)).permute(0, 3, 1, 2) / 255
    for norm in detector.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.bias.fill_(1)  # or all detections would gather in a few windows
            norm.momentum = 1.0
    detector.train()(images)
    for branch in detector.one_to_one.cv3:
        branch[-1].bias.zero_()
    for branch in detector.one_to_one.cv2:
        branch[-1].bias.copy_(-0.5 * torch.arange(16).repeat(4))  # boxes three cells wide
    logits = detector.eval().predict(images)[1].logit().flatten()
    shift = torch.tensor(0.25).logit() - logits.topk(30 * len(images)).values[-1]
    for branch in detector.one_to_one.cv3:
        branch[-1].bias += shift
    detector.half().float()  # as the peer saves them
    return Checkpoint(spec, list(CLASSES), TILING, {"name": "topk"}, 0, detector.state_dict())


def shuffled(arguments, split):
    words = "data=nwpu", f"data.root={arguments.root}", f"data.splits={arguments.splits}"
    scenes = load_split(plain(compose("score", ["detections=-", *words]).data), split).scenes
    return cycle([scenes[i] for i in np.random.default_rng(0).permutation(len(scenes))])


def ours(saved, windows, folder):
    saved.save(folder / "best.ckpt")
    network, card = open_checkpoint(folder / "best.ckpt", "cpu", trust=False)
    graph = export.to_onnx(network.detector, card)
    export.save_onnx(graph, folder / "model.onnx")
    model = export.to_openvino(graph, TILING.size)
    export.save_openvino(model, card, folder / "model.xml")
    export.save_openvino(quantize(model, windows), card, folder / "model_int8.xml")


def peers(saved, windows, folder):
    offline.keep_peers_offline(folder)
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel
    from ultralytics.utils import USER_CONFIG_DIR

    shutil.copy(font(10).path, USER_CONFIG_DIR / "Arial.ttf")  # or it would fetch one
    peer = YOLO("yolov10n.yaml")
    peer.model, peer.ckpt = DetectionModel("yolov10n.yaml", nc=len(saved.classes)), {}
    peer.model.names = dict(enumerate(saved.classes))
    with torch.no_grad():
        for name, tensor in rename(peer.model.state_dict(), "yolov10").items():
            tensor.copy_(saved.state[name])
    peer.save(folder / "peer.pt")

    for part in ("images", "labels"):
        (folder / part).mkdir(exist_ok=True)
    for i, window in enumerate(windows):
        PIL.Image.fromarray(window).save(folder / "images" / f"{i}.bmp")
        (folder / "labels" / f"{i}.txt").touch()
    data = folder / "calibration.yaml"
    data.write_text(f"path: {folder}\ntrain: images\nval: images\nnames: {saved.classes}\n")
    for options in ({}, {"int8": True, "data": str(data)}):
        YOLO(folder / "peer.pt").export(format="openvino", imgsz=TILING.size, nms=False, **options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="NWPU VHR-10")
    parser.add_argument("splits", type=Path, help="a folder with train.txt and test.txt")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    scene = mosaic(shuffled(arguments, "test"), 4096)
    np.save(folder / "scene.npy", scene)
    training = shuffled(arguments, "train")
    windows = [mosaic(training, TILING.size) for _ in range(CALIBRATION)]
    saved = untrained(scene)
    ours(saved, windows, folder)
    peers(saved, windows, folder)
