"""Studies run as users run them, at the smallest size that still trains."""

import errno
import json
import os
import signal
import subprocess
import sys
import time

import pytest
import yaml
from lightning import Trainer
from tests.commands import TRAIN, only_run, rows, same_weights, train

from nadirlab.cli.main import main
from nadirlab.models.checkpoint import Checkpoint
from nadirlab.training import recorder

TINY = [
    "budget=smoke",
    "data=generated",
    "data.limit=32",
    "recipe.epochs=5",
    "budget.validate_every=2",
    "resources.save_every_s=0",
    "resources.threads=1",
    "trainer.accelerator=cpu",
    "logger=csv",
]
SERIAL = "hydra/launcher=basic"
GATE = """\
from torch import nn


class Gate(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv, self.drop = nn.Conv2d(channels, channels, 1), nn.Dropout(0.1)

    def forward(self, x):
        return x * self.drop(self.conv(x)).sigmoid()
"""
STUDY = """\
model:
  modules:
    gate: {_target_: gate.Gate, at: p4.after}
study:
  variants:
    baseline: []
    gated: [gate]
"""


def here(output, *overrides):
    """Train in this process, which spares the imports."""
    main(["train", *TINY, SERIAL, f"output={output}", *map(str, overrides)])


def stops(output, *overrides):
    with pytest.raises(SystemExit) as stop:
        here(output, *overrides)
    return stop.value.code


def starts(study):
    records = study.glob("runs/*/run.json")
    return sorted(len(json.loads(record.read_text())["starts"]) for record in records)


def wait_for(study, pattern, process):
    while not list(study.glob(pattern)):
        assert process.poll() is None
        time.sleep(0.02)


@pytest.fixture
def own_study(tmp_path):
    (tmp_path / "gate.py").write_text(GATE)
    (tmp_path / "gates.yaml").write_text(STUDY)
    sys.modules.pop("gate", None)
    paths = sys.path.copy()
    yield f"+experiment={tmp_path / 'gates.yaml'}"
    sys.path[:] = paths


def test_an_outside_module_gets_its_table_in_25_lines(own_study, tmp_path):
    assert len((GATE + STUDY).splitlines()) <= 25
    study, command = tmp_path / "out", [own_study, "-m", "seed=0,1"]
    printed = train(*TINY, *command, f"output={study}").stdout
    compared = [row for row in rows(study / "comparisons.csv") if row["metric"] == "map50"]
    assert [(row["variant"], row["n"]) for row in compared] == [("gated", "2")]
    assert 0 < float(compared[0]["p"]) <= 1 and "gated" in printed

    here(tmp_path / "serial", *command)
    assert rows(tmp_path / "serial" / "results.csv") == rows(study / "results.csv")


def test_a_module_of_the_wrong_shape_stops_the_study_before_it_starts(own_study, tmp_path):
    (tmp_path / "gate.py").write_text(
        GATE.replace(".sigmoid()", ".sigmoid().sum(1, True)[:1].mT[None]")
    )
    assert "same shape" in stops(tmp_path / "out", own_study, "-m")
    assert not (tmp_path / "out" / "runs").exists()


def test_only_what_is_new_is_trained(tmp_path, capsys):
    study = ["+experiment=ablation_kcbst", "-m", "recipe.epochs=1"]
    here(tmp_path, *study, "seed=0", "variant=baseline")
    (first,) = tmp_path.glob("runs/*/best.ckpt")
    written = first.stat().st_mtime_ns
    here(tmp_path, *study, "seed=0,1", "variant=baseline,cbam")
    assert starts(tmp_path) == [1, 1, 1, 1]
    assert f"Runs to do: 3 of 4, in {tmp_path}" in capsys.readouterr().err
    here(tmp_path, *study, "seed=0", "variant=baseline", "study.postprocessors.kdetector.k_max=1")
    assert first.stat().st_mtime_ns == written
    assert len(list(first.parent.glob("scores/*.json"))) == 3
    assert not list(tmp_path.glob("runs/*/resume.ckpt"))


def test_changed_code_is_never_served_silently_or_deleted(own_study, tmp_path):
    study, command = tmp_path / "out", [own_study, "-m", "seed=0", "recipe.epochs=1"]
    here(study, *command)
    (tmp_path / "gate.py").write_text(GATE.replace("sigmoid", "tanh"))
    message = stops(study, *command)
    assert all(word in message for word in ("gate changed", "=reuse", "=retrain"))
    assert "baseline" not in message
    here(study, *command, "changed_code=reuse")
    assert "Reused although gate changed" in (study / "table.md").read_text()
    here(study, *command, "changed_code=retrain")
    assert len(list(study.glob("superseded/gated*/best.ckpt"))) == 1
    assert starts(study) == [1, 1] and "Reused" not in (study / "table.md").read_text()


def test_a_diverged_run_fails_and_the_others_go_on(tmp_path):
    message = stops(tmp_path, "-m", "recipe.lr=1e30,0.004", "recipe.epochs=2")
    assert "1 of 2 trainings failed" in message and "diverged" in message
    assert {row["variant"] for row in rows(tmp_path / "results.csv")} == {"recipe.lr=0.004"}
    assert "failed" in (tmp_path / "table.md").read_text()


def test_a_crashed_worker_fails_its_run_and_the_others_go_on(own_study, tmp_path):
    crash = GATE.replace("return", "len(x) == 8 and os.kill(os.getpid(), 9); return")
    (tmp_path / "gate.py").write_text(f"import os\n{crash}")
    pool = ["hydra.launcher.n_jobs=2", "resources.workers=1"]  # as on a machine with two GPUs
    settings = [*TINY, own_study, "-m", "seed=0", "recipe.epochs=1", *pool]
    result = train(*settings, f"output={tmp_path / 'out'}", check=False)
    assert result.returncode == 1 and "1 of 2 trainings failed" in result.stderr
    assert "gated, seed 0 failed: Its process was killed" in result.stderr
    assert {row["variant"] for row in rows(tmp_path / "out" / "results.csv")} == {"baseline"}


def test_a_typed_budget_beats_a_study_file(tmp_path, capsys):
    (tmp_path / "long.yaml").write_text("recipe: {epochs: 300, lr: 0.5}")
    main(["train", "budget=smoke", f"+experiment={tmp_path / 'long.yaml'}", "--cfg"])
    recipe = yaml.safe_load(capsys.readouterr().out)["recipe"]
    assert (recipe["epochs"], recipe["lr"]) == (6, 0.5)


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ("trainer.accelerator=gpu trainer.devices=[63]", "need 64 GPU(s)"),
        ("trainer.accelerator=cude", "use one of auto"),
        ("trainer.devices=2 minutes=1", "drop minutes="),
    ],
)
def test_a_hardware_mistake_stops_the_study_once(tmp_path, settings, advice):
    assert advice in stops(tmp_path, *settings.split())
    assert not (tmp_path / "runs").exists()


def test_a_full_disk_stops_the_study_and_keeps_the_resume_point(tmp_path, monkeypatch):
    def write_text(path, text):
        if text.count("\n") > 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(recorder, "write_text", write_text)
    assert "disk is full" in stops(tmp_path, "-m", "seed=0,1")
    assert (only_run(tmp_path) / "resume.ckpt").exists()


@pytest.mark.parametrize(
    ("cut", "settings"),
    [
        (signal.SIGKILL, ["variant=gated"]),
        (
            signal.SIGTERM,
            ["variant=baseline", "model=yolov10", "recipe=paper", "recipe.accumulate_to=24"],
        ),
    ],
    ids=["killed", "terminated"],
)
def test_a_cut_run_resumes_to_the_same_weights(own_study, tmp_path, cut, settings):
    settings = [own_study, "seed=0", *settings]
    here(tmp_path / "whole", *settings)
    process = subprocess.Popen([*TRAIN, *TINY, *settings, f"output={tmp_path / 'cut'}"])
    wait_for(tmp_path / "cut", "runs/*/resume.ckpt", process)
    process.send_signal(cut)
    assert process.wait() != 0
    here(tmp_path / "cut", *settings, "resources.workers=2")

    whole, resumed = only_run(tmp_path / "whole"), only_run(tmp_path / "cut")
    assert starts(tmp_path / "cut") == [2] and same_weights(whole, resumed)
    curves = (
        [{**row, "seconds": 0} for row in rows(run / "curve.csv")] for run in (whole, resumed)
    )
    assert next(curves) == next(curves)


def test_a_laptop_with_spawned_workers_and_no_compiler_gets_the_same_weights(own_study, tmp_path):
    settings = [own_study, "seed=0", "variant=gated", "model=krm", "recipe.epochs=1"]
    here(tmp_path / "here", *settings)
    spawning = "import multiprocessing as m, nadirlab.cli.main as c; m.set_start_method('spawn')"
    command = [sys.executable, "-c", f"{spawning}; c.main()", "train", *TINY, *settings]
    command += ["trainer.accelerator=auto", "resources.workers=2", f"output={tmp_path / 'laptop'}"]
    bare = os.environ | {"PATH": "", "CC": "absent", "CXX": "absent", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(command, env=bare, check=True)
    assert same_weights(only_run(tmp_path / "here"), only_run(tmp_path / "laptop"))


def test_two_commands_on_one_study_train_each_run_once(tmp_path):
    command = [*TRAIN, *TINY, SERIAL, "-m", "seed=0,1,2", "recipe.epochs=1", f"output={tmp_path}"]
    processes = [subprocess.Popen(command) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert starts(tmp_path) == [1, 1, 1]


@pytest.mark.parametrize("devices", [1, 2])
def test_a_reloaded_checkpoint_gives_its_logged_score(tmp_path, devices):
    train(*TINY, f"trainer.devices={devices}", f"output={tmp_path}", "model=kcbst")
    checkpoint = Checkpoint.load(only_run(tmp_path) / "best.ckpt")
    scored = {row["metric"]: row for row in rows(tmp_path / "results.csv") if row["split"] == "val"}
    assert starts(tmp_path) == [1] and checkpoint.info["val/map50"] > 0
    assert float(scored["map50"]["value"]) == pytest.approx(checkpoint.info["val/map50"], abs=1e-9)


def test_batch_norms_start_from_the_data(tmp_path):
    here(tmp_path, "trainer.max_steps=1", "recipe.norm_momentum=0.03")
    state = Checkpoint.load(only_run(tmp_path) / "best.ckpt").state
    assert state["backbone.stem.bn.running_var"].max() < 0.1


def test_max_steps_ends_the_run_with_a_validation(tmp_path):
    here(tmp_path, "trainer.max_steps=9")
    last = rows(only_run(tmp_path) / "curve.csv")[-1]
    assert (last["epoch"], last["step"]) == ("3", "9") and last["val/map50"]


def test_a_timed_run_ends_with_its_schedule(tmp_path, monkeypatch):
    def clock():  # a second for each step
        return began + sum(trainer.global_step for trainer in trainers)

    def fit(trainer, *arguments, real=Trainer.fit, **options):
        trainers.append(trainer)
        real(trainer, *arguments, **options)

    began, trainers = time.time(), []
    monkeypatch.setattr(Trainer, "fit", fit)
    fake = type("time", (), {"time": clock, "monotonic": clock})
    for module in ("training.clock", "training.recorder"):
        monkeypatch.setattr(f"nadirlab.{module}.time", fake)
    here(tmp_path, "-m", "seed=0,1", "minutes=0.7", "data.limit=8", "recipe.batch_size=2")
    last = rows(next(tmp_path.glob("runs/*seed0*/curve.csv")))[-1]
    assert 25 <= int(last["step"]) <= 32 and float(last["lr"]) < 0.0003


def test_wandb_gets_one_offline_run_for_each_variant_and_seed(tmp_path):
    home = {
        "HOME": str(tmp_path),
        "NETRC": str(tmp_path / "none"),
        "WANDB_ERROR_REPORTING": "false",
    }
    logged_out = {k: v for k, v in os.environ.items() if not k.startswith("WANDB")} | home
    study = ["+experiment=ablation_kcbst", "-m", "seed=0,1", "variant=cbam", SERIAL]
    settings = [*TINY, *study, "recipe.epochs=2", "logger=wandb", "logger.log_model=true"]
    result = train(*settings, f"output={tmp_path}", env=logged_out, stdin=subprocess.DEVNULL)
    assert "W&B failed" not in result.stderr

    names = []
    for file in tmp_path.glob("wandb/offline-run-*/*.wandb"):
        inspect = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", file]
        text = subprocess.run(inspect, env=logged_out, capture_output=True, text=True).stdout
        if '"train"' in text:
            names += [n for n in ("cbam", "cbam+kdetector") if f'"{n}-seed' in text]
            wanted = ["switch/cbam", "train/loss", "test/map50", "test/per_class", "val/examples"]
            assert all(key in text for key in [*wanted, "ablation_kcbst"])
    assert sorted(names) == ["cbam", "cbam", "cbam+kdetector", "cbam+kdetector"]
