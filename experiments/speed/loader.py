"""Batches of 8 mosaics at 416 px on one core. Our paper recipe augments as the peer does."""

import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"

import cv2
from peer import FAST, describe, import_peer
from sides import UNCROPPED, export, parser

from nadirlab.cli.settings import compose, plain
from nadirlab.data.loading import load_dataset
from nadirlab.data.samples import Draw, Samples
from nadirlab.data.windows import Tiling
from nadirlab.inference.memory import keep_freed_memory
from nadirlab.training.data import collate
from nadirlab.training.recipe import Recipe

SIZE, BATCH = 416, 8


def images_a_second(epoch):
    """The median of five epochs. `epoch` yields each batch's images."""
    cv2.setNumThreads(0)
    rates = []
    for number in range(5):
        began = time.perf_counter()
        rates.append(sum(map(len, epoch(number))) / (time.perf_counter() - began))
    return statistics.median(rates)


def ours(data, recipe):
    keep_freed_memory()  # as training does
    config = plain(compose("train", [*data, "model=yolov10", f"recipe={recipe}", UNCROPPED]))
    scenes, recipe = load_dataset(config["data"]).splits["train"], Recipe.of(config["recipe"])
    samples = Samples(scenes, Tiling(SIZE), recipe.augment, 0, recipe.balance)
    samples.pixels.fill(scenes, config["resources"]["cache_gb"])

    def epoch(number):
        draws = [Draw(number, *pair) for pair in enumerate(samples.order(number))]
        for start in range(0, len(draws), BATCH):
            yield collate([samples[draw] for draw in draws[start : start + BATCH]]).images

    return images_a_second(epoch)


def theirs(scenes):
    def measure(trainer):
        rates.append(images_a_second(lambda _: (batch["img"] for batch in trainer.train_loader)))
        raise InterruptedError

    rates, detector = [], import_peer().YOLO("yolov10n.yaml")
    detector.add_callback("on_train_start", measure)
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(InterruptedError):
        data, sizes = describe(scenes, Path(scratch)), {"imgsz": SIZE, "batch": BATCH}
        detector.train(data=data, project=scratch, device="cpu", workers=0, **sizes, **FAST)
    return rates[0]


def main():
    arguments = parser(__doc__).parse_args()
    data = [*arguments.data, "data.train_on_all=true"]
    rates = {"Ultralytics": theirs(export(data, arguments.output / "race"))}
    rates |= {f"nadirlab, recipe={recipe}": ours(data, recipe) for recipe in ("paper", "fast")}
    print("| Loader | Images a second |\n|---|---|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:.0f} |")


if __name__ == "__main__":
    main()
