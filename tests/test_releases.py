"""What a release stored opens, whole, in this code."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tests.commands import only_run, rows

from nadirlab.cli.main import main

ROOT = Path(__file__).parents[1]
RELEASES = {"format 1": "2558ea82cb7cb0d110c8ad9f1eeb9c7366b817af"}
DATA = ["data=generated", "data.limit=32"]
BRIEFLY = ["budget=smoke", "resources.threads=1", "logger=csv"]

pytestmark = pytest.mark.smoke


@pytest.fixture(params=RELEASES)
def release(request, tmp_path):
    archive = tmp_path / "release.zip"
    command = ["git", "archive", "-o", archive, RELEASES[request.param], "src", "conf"]
    if not shutil.which("git") or subprocess.run(command, cwd=ROOT).returncode:
        pytest.skip("this copy has no git history")
    shutil.unpack_archive(archive, tmp_path / "release")
    return tmp_path / "release" / "src"


@pytest.mark.parametrize("model", ["kcbst", "krm"])
def test_a_released_run_keeps_its_report_and_its_score(release, model, tmp_path):
    stored, opened = tmp_path / "stored", tmp_path / "opened"
    settings = [f"model={model}", *DATA, *BRIEFLY, f"output={stored}"]
    environment = os.environ | {"PYTHONPATH": str(release)}
    subprocess.run([sys.executable, release / "train.py", *settings], env=environment, check=True)

    main(["report", f"study={stored}", f"output={opened}"])
    results = rows(stored / "results.csv")
    assert rows(opened / "results.csv") == results

    main(["evaluate", f"checkpoint={only_run(stored)}", *DATA, "split=report", f"output={opened}"])
    metrics = json.loads((opened / "metrics.json").read_text())
    logged = {row["metric"]: float(row["value"]) for row in results if row["split"] == "test"}
    assert logged["map50"] > 0
    assert metrics["map50"] == pytest.approx(logged["map50"], abs=1e-6)
