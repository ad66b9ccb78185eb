"""Train Ultralytics' YOLOv10 as a black box, and write its detections through each of its heads."""

import argparse
import csv
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import yaml

SETTINGS = tempfile.TemporaryDirectory()  # so that the user's own stay as they are
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
os.environ["YOLO_CONFIG_DIR"] = SETTINGS.name
CORES = len(os.sched_getaffinity(0))
os.environ.setdefault("OMP_NUM_THREADS", str(CORES))  # it would take one
# Its fastest settings, and no time spent on validation, plots or checkpoints.
FAST = {"cache": "ram", "channels_last": True, "val": False, "plots": False, "pretrained": False}
HEADS = {"one_to_one": False, "one_to_many": None}  # the value of its `nms`


def import_peer():
    import ultralytics
    from ultralytics.utils import USER_CONFIG_DIR

    from nadirlab.data.drawing import font

    shutil.copy(font(10).path, USER_CONFIG_DIR / "Arial.ttf")  # or it would fetch one
    ultralytics.settings.update(dict.fromkeys(("sync", "wandb", "tensorboard"), False))
    return ultralytics


def describe(export, output):
    """The export's description, with the `val` that the peer insists on."""
    data = yaml.safe_load((export / "data.yaml").read_text(encoding="utf-8"))
    data = {"val": data["test"], **data, "path": str(export.resolve())}
    (output / "data.yaml").write_text(yaml.safe_dump(data), encoding="utf-8")
    return output / "data.yaml"


def train(data, output, model, settings):
    """The trained model's file, and when each epoch's training ended, from the call's start."""
    import torch

    began, ends, detector = time.perf_counter(), [], import_peer().YOLO(f"{model}.yaml")
    threads = int(os.environ["OMP_NUM_THREADS"])
    detector.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))
    detector.add_callback("on_train_epoch_end", lambda _: ends.append(time.perf_counter() - began))
    detector.train(data=data, project=output, name="run", exist_ok=True, **FAST | settings)
    return output / "run" / "weights" / "last.pt", ends


def write_detections(weights, images, size, nms, path):
    detector = import_peer().YOLO(weights)
    options = {"imgsz": size, "conf": 0.001, "max_det": 3000, "iou": 0.5, "verbose": False}
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "class", "score", "xmin", "ymin", "xmax", "ymax"])
        for found in detector.predict(images, stream=True, nms=nms, **options):
            for *box, score, label in found.boxes.data.tolist():
                writer.writerow([Path(found.path).stem, found.names[int(label)], score, *box])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path, help="the folder that `audit export=yolo` wrote")
    parser.add_argument("output", type=Path)
    parser.add_argument("settings", nargs="*", help="the peer's own, as name=value")
    parser.add_argument("--model", default="yolov10n")
    parser.add_argument("--detect", nargs="*", default=[], help="splits to write detections for")
    arguments = parser.parse_args()
    export, output = arguments.export.resolve(), arguments.output.resolve()
    settings = {k: yaml.safe_load(v) for k, v in (s.split("=") for s in arguments.settings)}

    output.mkdir(parents=True, exist_ok=True)
    weights, ends = train(describe(export, output), output, arguments.model, settings)
    (output / "epochs.json").write_text(json.dumps(ends))
    for split in arguments.detect:
        for head, nms in HEADS.items():
            path = output / f"{split}.{head}.csv"
            write_detections(weights, export / "images" / split, settings["imgsz"], nms, path)


if __name__ == "__main__":
    main()
