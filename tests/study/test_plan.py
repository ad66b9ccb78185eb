"""From a command line to jobs and their identities. Nothing here trains."""

import shutil
import sys

import pytest

from nadirlab.cli.main import main
from nadirlab.cli.settings import CONF, hydra_session
from nadirlab.cli.sweep import read_sweep
from nadirlab.cli.train import plan_sweep
from nadirlab.study.code import code_behind, differences

SMOKE = ["budget=smoke", "data=generated"]


def plan(*arguments):
    with hydra_session("train"):
        return plan_sweep(read_sweep([*SMOKE, *arguments]))


def identity(*arguments):
    return plan(*arguments).jobs[0].run.folder.name.rpartition("-")[2]


def refusal(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["train", *arguments])
    return stop.value.code


def test_eight_cells_cost_four_trainings_a_seed():
    made = plan("+experiment=ablation_kcbst", "-m")
    assert (len(made.jobs), len(made.manifest.cells)) == (12, 24)
    assert [list(job.settings["model"]["modules"]) for job in made.jobs[:4]] == [
        [],
        ["swin"],
        ["cbam"],
        ["swin", "cbam"],
    ]
    assert {job.settings["postprocess"]["name"] for job in made.jobs} == {"nms"}


def test_five_seeds_at_the_full_budget():
    assert len(plan("+experiment=ablation_krm", "-m", "budget=full").jobs) == 20


def test_both_post_processors_share_threshold_floor_and_candidates():
    changes = ["postprocess.iou=0.6", "min_score=0.01", "postprocess.candidates=2500"]
    plain, smooth = plan("+experiment=ablation_kcbst", "-m", *changes).jobs[0].scorings
    assert smooth.postprocess.items() > {**plain.postprocess, "name": "smooth"}.items()
    assert (plain.postprocess["iou"], plain.postprocess["min_score"]) == (0.6, 0.01)


@pytest.mark.parametrize("place", range(4))
def test_overrides_beat_the_experiment_on_either_side_of_the_flag(place):
    words = ["seed=5,0", "+experiment=ablation_krm", "recipe=fast"]
    made = plan(*words[:place], "-m", *words[place:])
    assert {job.settings["seed"] for job in made.jobs} == {0, 5}
    assert made.manifest.setup["recipe"] == "fast"


@pytest.mark.parametrize("file", sorted((CONF / "experiment").glob("*.yaml")), ids=lambda f: f.stem)
def test_every_experiment_can_be_planned(file):
    assert plan(f"+experiment={file.stem}", "-m").manifest.setup["recipe"] == "paper"


def test_any_setting_can_be_swept():
    made = plan("-m", "recipe.lr=0.004,0.001", "seed=range(2)")
    assert [cell.variant for cell in made.manifest.cells[:2]] == ["baseline", "recipe.lr=0.001"]
    assert [job.settings["recipe"]["lr"] for job in made.jobs] == [0.004, 0.001] * 2


def test_identity_is_what_determines_the_weights(tmp_path):
    plain = identity()
    same = [
        f"output={tmp_path}/é (1), b",
        "resources.workers=3",
        "logger=csv",
        "recipe.balance=.50",
    ]
    assert identity(*same, "model.modules.cbam.at=[p3.after]") == plain
    others = ["seed=1", "recipe.lr=0.1", "data.seed=1", "model.modules.se.enabled=true"]
    assert len({plain, *map(identity, others)}) == 5


def test_identity_follows_the_labels_and_not_their_folder(real_data, tmp_path):
    copy = shutil.copytree(real_data / "DOTA", tmp_path / "DOTA", copy_function=shutil.copyfile)
    moved = identity("data=dota", f"data.root={copy}")
    assert moved == identity("data=dota", f"data.root={real_data}")
    with next(copy.glob("train/labelTxt/*")).open("a") as labels:
        labels.write("1 1 9 1 9 9 1 9 ship 0\n")
    assert identity("data=dota", f"data.root={copy}") != moved


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("+experiment=ablation_kcbst", "Add -m"),
        ("+experiment=ablation_kcbst,ablation_krm -m", "one command for each"),
        ("+experiment=ablation_kcbst -m minutes=1", "equal steps"),
        ("+experiment=ablation_kcbst -m variant=swim", "no variant swim"),
        ("+experiment=ablation_kcbst -m postprocess=smooth", "plain post-processor too"),
        ("+experiment=ablation_kcbst -m model.modules.cbam.enabled=false", "study.variants"),
        ("-m protocol=voc,coco", "cannot be paired"),
        ("-m data=nwpu data.root=nowhere seed=0,1", "make demo"),
        ("seed=-1", "whole numbers"),
        ("recipe.rl=1", "recipe.rl"),
        ("--epochs 3", "name=value"),
        ("model.scale=huge", "huge"),
        ("protocol=pascal", "pascal"),
        ("trainer.precision=8", "precision"),
        ("+trainer.epochs=3", "no option epochs"),
        ("+trainer.accumulate_grad_batches=2", "recipe.accumulate_to"),
        ("resources.threads=many", "resources.threads"),
        ("+model.modules.mine._target_=nowhere.Block", "Cannot import"),
    ],
)
def test_a_mistake_stops_everything_once(tmp_path, arguments, advice):
    assert advice in refusal(*SMOKE, f"output={tmp_path}", *arguments.split())
    assert not (tmp_path / "runs").exists()


def test_a_dry_run_lists_the_jobs_and_writes_nothing(tmp_path, capsys):
    main(["train", "+experiment=ablation_krm", "-m", *SMOKE, "dry_run=true", f"output={tmp_path}"])
    printed = capsys.readouterr().out
    assert printed.count("waiting") == 12 and "GB to keep" in printed
    assert not list(tmp_path.iterdir())


def test_code_counts_with_its_imports_but_not_its_comments(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "gate_file", raising=False)
    (tmp_path / "gate_file.py").write_text("from gate_size import K\nclass Gate: pass\n")
    (tmp_path / "gate_size.py").write_text("K = 3\n")
    model = {"modules": {"gate": {"_target_": "gate_file.Gate"}}}
    before = code_behind(model)
    (tmp_path / "gate_size.py").write_text('"""Sizes."""\nK = 3  # odd\n')
    assert differences(before, code_behind(model)) == []
    (tmp_path / "gate_size.py").write_text("K = 5\n")
    assert differences(before, code_behind(model)) == ["gate_size"]


def test_a_block_is_code_of_only_the_variants_that_use_it():
    baseline, _, cbam, _ = (job.code for job in plan("+experiment=ablation_kcbst", "-m").jobs[:4])
    assert differences(baseline, cbam) == ["nadirlab.models.blocks.cbam"]
    assert {"nadirlab.models.yolov5.loss", "nadirlab.data.augment"} < baseline.keys()
