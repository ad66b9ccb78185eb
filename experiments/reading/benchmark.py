"""Time and memory of reading and auditing datasets. See README.md."""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import PIL.Image

LOAD = """
import sys
from nadirlab.cli.settings import compose, plain
from nadirlab.data.loading import load_dataset
load_dataset(plain(compose("audit", sys.argv[2:]).data), images=sys.argv[1] == "images")
"""
AUDIT = "from nadirlab.cli.main import main; main()"


def measure(cache: Path, *arguments: str) -> str:
    """A whole process, start-up included, as a cell of the table."""
    environment = {**os.environ, "NADIRLAB_CACHE": str(cache)}
    start = time.perf_counter()
    command = [sys.executable, "-c", *arguments]
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[1:]} failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


def row(title: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        first, again = (measure(Path(cache), *arguments) for _ in range(2))
    print(f"| {title} | {first} | {again} |", flush=True)


def dior_labels(data: Path, scratch: Path) -> None:
    with tarfile.open(data / "dior-annotations.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
    row("DIOR, 23,463 label files, no images", LOAD, "labels", "data=dior", f"data.root={scratch}")


def growth(data: Path, scratch: Path) -> None:
    """NWPU, and ten copies of it whose images differ in one corner."""
    source = data / "NWPU VHR-10 dataset"
    images, labels = scratch / "positive image set", scratch / "ground truth"
    images.mkdir()
    labels.mkdir()
    for copy in range(10):
        for path in (source / images.name).glob("*.jpg"):
            name = f"{copy}_{path.stem}"
            with PIL.Image.open(path) as image:
                image.paste((25 * copy,) * 3, (0, 0, 16, 16))
                image.save(images / f"{name}.jpg")
            shutil.copyfile(source / labels.name / f"{path.stem}.txt", labels / f"{name}.txt")
        if copy in (0, 9):
            scenes, settings = 650 * (copy + 1), ("data=nwpu", f"data.root={scratch}")
            row(f"load, {scenes:,} scenes", LOAD, "images", *settings)
            row(f"audit, {scenes:,} scenes", AUDIT, "audit", *settings, f"output={scratch / 'out'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds NWPU and dior-annotations.tar.xz")
    folder = parser.parse_args().data
    print("| Job | First time | Files unchanged |\n|---|---|---|")
    for part in (dior_labels, growth):
        with tempfile.TemporaryDirectory() as temporary:
            part(folder, Path(temporary))
