"""Accuracy for a given time: YOLOv10n at 416 px from scratch, with last-epoch weights.

A finished part is not run again, so the race can be stopped and continued.
"""

import csv
import json

from sides import NADIRLAB, PEER, epoch_ends, export, parser, run, train

PEER_SETTINGS = ["imgsz=416", "batch=8", "nbs=8", "flipud=0.5", "warmup_epochs=1", "close_mosaic=8"]
PEER_RATES = ["optimizer=MuSGD lr0=0.01", "optimizer=MuSGD lr0=0.03"]
OURS = ["model=yolov10", "budget=cpu", "recipe=fast", "protocol=coco"]


def row(name, seconds, folder, scores):
    figures = f"{scores['map50']:.3f} | {scores['map50_95']:.3f}"
    print(f"| {name} | {seconds:.0f} | {len(epoch_ends(folder))} | {figures} |", flush=True)


def race_peer(data, output, minutes, settings):
    folder = output / "-".join(["peer", f"{minutes:g}", *settings])
    if not (folder / "test.one_to_many.csv").exists():
        fixed = [*PEER_SETTINGS, f"time={minutes / 60}", "--detect", "test"]
        run(*PEER, export(data, output), folder, *settings, *fixed)
    for head in ("one_to_one", "one_to_many"):
        scoring = [f"detections={folder / f'test.{head}.csv'}", "split=report", "protocol=coco"]
        run(*NADIRLAB, "score", *data, *scoring, f"output={folder / head}")
        scores = json.loads((folder / head / "metrics.json").read_text())
        row(f"Ultralytics, {' '.join(settings)}, {head}", epoch_ends(folder)[-1], folder, scores)


def race_ours(data, output, minutes, seed):
    folder = output / f"ours-{minutes:g}-{seed}"
    if not (timing := folder / "seconds.json").exists():
        timing.write_text(str(train(data, folder, *OURS, f"minutes={minutes:g}", f"seed={seed}")))
    with (folder / "results.csv").open(encoding="utf-8-sig") as file:
        scores = {line["metric"]: float(line["value"]) for line in csv.DictReader(file)}
    row(f"nadirlab, seed {seed}", float(timing.read_text()), folder, scores)


def main():
    options = parser(__doc__)
    options.add_argument("--peer", nargs="*", default=PEER_RATES, help="its settings, a run each")
    options.add_argument("--minutes", type=float, default=30, help="of each of the peer's runs")
    options.add_argument(
        "--ours", type=float, nargs="*", default=[5, 5, 5, 15], help="minutes, a seed each"
    )
    arguments = options.parse_args()
    data, output = [*arguments.data, "data.train_on_all=true"], arguments.output / "race"
    print("| Run | Seconds | Epochs | mAP50 | mAP50:95 |\n|---|---|---|---|---|")
    for settings in arguments.peer:
        race_peer(data, output, arguments.minutes, settings.split())
    for seed, minutes in enumerate(arguments.ours):
        race_ours(data, output, minutes, seed)


if __name__ == "__main__":
    main()
