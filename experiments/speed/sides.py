"""Both sides of a benchmark, each run as its own process on the same scenes."""

import argparse
import csv
import json
import subprocess
import sys
import time
from pathlib import Path

NADIRLAB = [sys.executable, "-c", "from nadirlab.cli.main import main; main()"]
PEER = [sys.executable, Path(__file__).with_name("peer.py")]
UNCROPPED = "recipe.augment.crop=1"  # as many pixels as the peer


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", nargs="+", help="the dataset's settings, as for `nadirlab train`")
    parser.add_argument("--output", type=Path, default=Path("outputs/bench"))
    return parser


def run(*command):
    """The command's wall time in seconds."""
    began = time.perf_counter()
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr[-3000:])
    return time.perf_counter() - began


def export(data, output):
    """The scenes that we train on, in the peer's format."""
    if not (output / "export" / "yolo").exists():
        run(*NADIRLAB, "audit", *data, "export=yolo", f"output={output / 'export'}")
    return output / "export" / "yolo"


def train(data, output, *settings):
    return run(*NADIRLAB, "train", *data, "logger=csv", f"output={output}", *settings)


def epoch_ends(folder):
    """Seconds from the start of a run, ours or the peer's, to the end of each epoch."""
    if (folder / "epochs.json").exists():
        return json.loads((folder / "epochs.json").read_text())
    (curve,) = folder.glob("runs/*/curve.csv")
    with curve.open() as file:
        return [float(row["seconds"]) for row in csv.DictReader(file)]
