"""The studies and experiments, whole, at the smallest budget."""

import json

import pytest
from tests.commands import only_run, rows, train

from nadirlab.cli.main import main

pytestmark = pytest.mark.smoke
CELLS = {"ablation_kcbst": 8, "ablation_krm": 4}


def map50(study):
    wanted = {"split": "test", "metric": "map50"}.items()
    return [row for row in rows(study / "results.csv") if row.items() >= wanted]


@pytest.mark.parametrize("name", CELLS)
def test_a_study_on_generated_scenes_learns(name, tmp_path):
    result = train(
        f"+experiment={name}", "-m", "budget=smoke", "data=generated", f"output={tmp_path}"
    )
    print(result.stdout)
    scores = map50(tmp_path)
    assert len(scores) == 3 * CELLS[name] and all(float(row["value"]) > 0 for row in scores)
    assert len({row["value"] for row in scores if row["variant"] == "baseline"}) == 3
    tested = [row for row in rows(tmp_path / "comparisons.csv") if row["metric"] == "map50"]
    assert len(tested) == CELLS[name] - 1
    assert all(0 < float(row["p"]) <= float(row["p_holm"]) <= 1 for row in tested)
    assert "Generated data" in result.stdout


@pytest.mark.parametrize("name", CELLS)
def test_a_study_on_real_nwpu(name, real_data, tmp_path):
    data = ["data=nwpu", f"data.root={real_data}", "data.limit=32"]
    train(f"+experiment={name}", "-m", "budget=smoke", *data, "seed=0,1", f"output={tmp_path}")
    assert len(map50(tmp_path)) == 2 * CELLS[name]


@pytest.mark.parametrize("data", ["dior", "dota", "rsod", "nwpu"])
@pytest.mark.parametrize("model", ["kcbst", "krm"])
def test_each_detector_trains_and_evaluates_on_each_dataset(model, data, real_data, tmp_path):
    where = [f"data={data}", f"data.root={real_data}", "data.limit=16"]
    short = ["recipe=paper", "budget=smoke", "recipe.epochs=2", "logger=csv"]
    main(["train", f"model={model}", *where, *short, f"output={tmp_path}"])
    checkpoint = only_run(tmp_path) / "best.ckpt"
    main(["evaluate", f"checkpoint={checkpoint}", *where, "split=report", f"output={tmp_path}"])
    metrics, (logged,) = json.loads((tmp_path / "metrics.json").read_text()), map50(tmp_path)
    assert metrics["protocol"] == logged["protocol"]
    assert metrics["map50"] == pytest.approx(float(logged["value"]), abs=1e-6)
