"""One epoch of YOLOv10 at the same size and batch, without validation. The first is not counted."""

import statistics
import tempfile
from itertools import pairwise
from pathlib import Path

from sides import PEER, UNCROPPED, epoch_ends, export, parser, run, train

# The peer's quickest optimiser, at its default of one step for every 64 images.
PEER_SETTINGS = "optimizer=AdamW close_mosaic=0 warmup_epochs=0 deterministic=false"


def main():
    options = parser(__doc__)
    options.add_argument("--scale", default="n")
    for name, default in {"size": 416, "batch": 8, "epochs": 3}.items():
        options.add_argument(f"--{name}", type=int, default=default)
    options.add_argument("--peer", nargs="*", default=[""], help="further settings, a row each")
    options.add_argument("--ours", nargs="*", default=["", "trainer.precision=32"])
    a = options.parse_args()
    data = [*a.data, "data.train_on_all=true"]
    theirs = [f"imgsz={a.size}", f"batch={a.batch}", f"epochs={a.epochs}", *PEER_SETTINGS.split()]
    ours = [f"recipe.image_size={a.size}", f"recipe.batch_size={a.batch}", "recipe.close_mosaic=0"]
    ours += ["model=yolov10", f"model.scale={a.scale}", f"recipe.epochs={a.epochs}", UNCROPPED]

    print("| Side | Further settings | Seconds an epoch |\n|---|---|---|")
    rows = [("Ultralytics", more) for more in a.peer] + [("nadirlab", more) for more in a.ours]
    for side, more in rows:
        with tempfile.TemporaryDirectory() as folder:
            if side == "nadirlab":
                train(data, folder, *ours, *more.split())
            else:
                scenes, model = export(data, a.output / "race"), f"--model=yolov10{a.scale}"
                run(*PEER, scenes, folder, *theirs, *more.split(), model)
            seconds = statistics.median(b - a for a, b in pairwise(epoch_ends(Path(folder))))
        print(f"| {side} | {more} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
