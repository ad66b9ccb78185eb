"""Run one small study in hostile ways, and compare each result with an undisturbed one's."""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import torch

STUDY = [
    *(sys.executable, Path(__file__).parents[2] / "src" / "train.py"),
    *("+experiment=ablation_kcbst", "-m", "variant=baseline,cbst", "budget=smoke"),
    *("data=generated", "logger=csv", "resources.save_every_s=0", "trainer.accelerator=cpu"),
]


def start(output, *overrides):
    command = [*STUDY, f"output={output}", *overrides]
    with output.with_suffix(".log").open("a") as log:
        return subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)


def finish(output, *overrides):
    if start(output, *overrides).wait():
        sys.exit(f"The study failed; see {output.with_suffix('.log')}")


def starts(study):
    records = sorted(study.glob("runs/*/run.json"))
    return [len(json.loads(record.read_text())["starts"]) for record in records]


def killed(output, kills=10):
    rng = random.Random(0)
    for turn in range(kills):
        before, process = starts(output), start(output)
        while turn and starts(output) == before and process.poll() is None:
            time.sleep(0.1)  # only the first kill falls in the start-up
        time.sleep(rng.uniform(0, 6))
        assert process.poll() is None, "the study ended before it could be killed"
        # In turn the whole process group, and the command alone, which orphans its workers.
        (os.kill if turn % 2 else os.killpg)(process.pid, signal.SIGKILL)
        process.wait()
    finish(output)


def serial(output):
    finish(output, "hydra/launcher=basic")


def crowd(output, commands=12):
    os.environ["NADIRLAB_CACHE"] = f"{output}-cache"  # cold
    processes = [start(output, "hydra/launcher=basic") for _ in range(commands)]
    assert not any(process.wait() for process in processes)


def slurm(output):
    finish(output, "hydra/launcher=submitit_slurm", "hydra.launcher.cpus_per_task=1")


def weights(study):
    files = sorted(study.glob("runs/*/best.ckpt"))
    return [tensor for file in files for tensor in torch.load(file)["state"].values()]


def main():
    ways = {way.__name__: way for way in (killed, serial, slurm, crowd)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a new folder")
    parser.add_argument("ways", nargs="+", choices=ways)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    plain = arguments.output / "joblib"
    finish(plain)
    for name in arguments.ways:
        study = arguments.output / name
        ways[name](study)
        tables = {(folder / "results.csv").read_bytes() for folder in (plain, study)}
        same = all(torch.equal(*pair) for pair in zip(weights(plain), weights(study), strict=True))
        print(f"{name}: same scores {len(tables) == 1}, weights {same}, starts {starts(study)}")


if __name__ == "__main__":
    main()
