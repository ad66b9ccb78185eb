"""Running `nadirlab train` as a user does, and reading what it leaves."""

import csv
import subprocess
import sys
from pathlib import Path

import torch

from nadirlab.models.checkpoint import Checkpoint

TRAIN = [sys.executable, str(Path(__file__).parents[1] / "src" / "train.py")]


def train(*overrides, check=True, **options):
    result = subprocess.run(
        [*TRAIN, *map(str, overrides)], capture_output=True, text=True, **options
    )
    failures = [word for word in result.stderr.split() if word.endswith("failure.txt)")]
    assert not check or result.returncode == 0, result.stderr + "".join(
        Path(word[:-1]).read_text() for word in failures[:1]
    )
    return result


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def only_run(study):
    (folder,) = (study / "runs").iterdir()
    return folder


def same_weights(first, second):
    a, b = (Checkpoint.load(run / "best.ckpt").state for run in (first, second))
    return a.keys() == b.keys() and all(torch.equal(a[key], b[key]) for key in a)
