import base64
import csv
import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats
from tests.study.made_up import CUMULATIVE, FACTORIAL, make_study, noisy

from nadirlab.cli.main import main
from nadirlab.metrics.scoring import score
from nadirlab.study import resampling
from nadirlab.study.analysis import Analysis
from nadirlab.study.gallery import Gallery
from nadirlab.study.manifest import Manifest
from nadirlab.study.report import write_report
from nadirlab.study.runs import Run
from nadirlab.types import Detections, Objects, Scene

HOSTILE = [
    "<script>alert(1)</script>",
    "_50% $x^2$ & #1 {a} ~ \\input{b}",
    "=SUM(A1,B1)",
    '[red]*a* | "b" [x](y) :smile:',
    "飞机 Bâteau Ωж þ 🚁",
]
PAPER = {
    "source": "A paper, Table 1",
    "dataset": "nwpu",
    "setup": {"scale": "n", "budget": "cpu"},
    "scores": {"baseline": {"map50": 0.9484}},
}


class Page(HTMLParser):
    """A page's tags, its pieces of text, and the words in its plots."""

    def __init__(self, folder):
        super().__init__()
        self.tags, self.pieces, self.sources = set(), [], []
        self.feed((folder / "report.html").read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.pieces).split())
        files = [base64.b64decode(source.partition(",")[2]) for source in self.sources]
        self.plots = ["".join(ElementTree.fromstring(f).itertext()) for f in files if b"<svg" in f]
        self.pictures = [file for file in files if b"<svg" not in file]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.pieces.append(data)


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def report(tmp_path, capsys, monkeypatch):
    """Makes a study, runs the command on it, and returns what was printed, on one line."""
    monkeypatch.setenv("COLUMNS", "80")

    def run(values, *settings, **study):
        make_study(tmp_path, values, **study)
        main(["report", f"study={tmp_path}", f"output={tmp_path}", *settings])
        printed = capsys.readouterr().out
        assert all(len(line) <= 80 for line in printed.splitlines()[:-1])
        assert "…" not in printed
        return " ".join(printed.split())

    return run


def test_the_csv_files_hold_exact_scores_and_scipys_tests(report, tmp_path):
    values = noisy(FACTORIAL)
    printed = report(values, switches=FACTORIAL)
    results, comparisons = rows(tmp_path / "results.csv"), rows(tmp_path / "comparisons.csv")
    assert ",".join(results[0]) == "variant,seed,dataset,split,protocol,metric,value"
    assert ",".join(comparisons[0]).startswith(
        "variant,reference,dataset,metric,n,mean_diff,ci_low,ci_high,t,p,p_holm"
    )
    kept = [
        r for r in results if (r["variant"], r["split"], r["metric"]) == ("st", "test", "map50")
    ]
    assert [float(row["value"]) for row in kept] == values["st"]
    assert len(comparisons) == 7 * 4
    assert "st is swin; cbst is swin + cbam;" in printed
    for row in comparisons[:7]:
        expected = stats.ttest_rel(values[row["variant"]], values["baseline"])
        low, high = expected.confidence_interval()
        found = [float(row[key]) for key in ("t", "p", "ci_low", "ci_high")]
        assert found == pytest.approx([expected.statistic, expected.pvalue, low, high])
        assert f"[{100 * low:+.2f}, {100 * high:+.2f}]" in printed
    smallest = min(comparisons[:7], key=lambda row: float(row["p"]))
    assert float(smallest["p_holm"]) == pytest.approx(7 * float(smallest["p"]))
    assert (
        f"st 5 {100 * np.mean(values['st']):.2f} ± {100 * stats.tstd(values['st']):.2f}" in printed
    )


@pytest.mark.parametrize(
    ("switches", "verdicts"),
    [
        (FACTORIAL, "swin helps.*cbam hurts.*kdetector is inconclusive"),
        (CUMULATIVE, "kan helps.*rfa is inconclusive.*added to kan .*mlca hurts"),
        ({"baseline": [], "mine": ["swin"], "se": ["se"]}, "mine helps.*se is inconclusive"),
    ],
)
def test_the_page_opens_with_the_verdicts(report, tmp_path, switches, verdicts):
    report(noisy(switches), switches=switches)
    page = Page(tmp_path)
    assert re.search(verdicts, page.text.partition("Scores and cost")[0])
    assert "no effect" not in page.text
    assert "1.770 4.20 10 min 12.5" in page.text
    assert len(page.plots) == 3
    assert all(source.startswith("data:") for source in page.sources)


@pytest.mark.parametrize("values", [([0.5], [0.6]), ([0.1, 0.2, 0.7], [0.2, 0.3, 0.8])])
def test_one_seed_or_no_variance_is_not_testable(report, tmp_path, values):
    printed = report(dict(zip(("baseline", "new"), values, strict=True)))
    assert "+10.00 not testable" in printed
    row = rows(tmp_path / "comparisons.csv")[0]
    assert [row[key] for key in ("t", "p", "p_holm", "ci_low")] == [""] * 4


def test_a_detectable_difference_beyond_the_scale_is_not_quoted(report):
    assert "2 seeds are too few to tell" in report({"baseline": [0.1, 0.6], "new": [0.5, 0.4]})


def test_a_tiny_difference_does_not_read_as_zero(report):
    printed = report({"baseline": [0.5, 0.6, 0.7], "new": [0.50003, 0.600031, 0.700029]})
    assert "new helps: +0.003 points" in printed


@pytest.mark.parametrize("splits", [["val", "test"], ["test"], ["val"], []])
def test_a_single_run(report, tmp_path, splits):
    printed = report({"krm": [0.5]}, splits=splits)
    assert ("krm 1 50.00" in printed) == ("test" in splits)
    assert ("validation scores are shown" in printed) == (splits == ["val"])
    assert ("no test scores" in printed) == ("test" not in splits)
    assert rows(tmp_path / "comparisons.csv") == []


def test_a_study_in_progress_shows_what_is_missing(report, tmp_path):
    values = {"baseline": [0.5, 0.6, 0.7], "a": [0.52, "loss is NaN", 0.73], "b": [None] * 3}
    printed = report(values)
    for text in ("4 of 9 results", "a 1 failed: loss is NaN", "b 0, 1, 2 waiting", "a 2/3"):
        assert text in printed
        assert text in Page(tmp_path).text
    a, b = rows(tmp_path / "comparisons.csv")[:2]
    assert (a["n"], float(a["mean_diff"]), a["family"]) == ("2", pytest.approx(0.025), "2")
    assert (b["n"], b["mean_diff"], b["p"]) == ("0", "", "")


def test_a_study_that_has_not_started(report):
    printed = report(dict.fromkeys(FACTORIAL, (None, None)), switches=FACTORIAL)
    assert "16 of 16 results" in printed


def test_runs_under_other_conditions_are_never_paired(report, tmp_path):
    values = {"baseline": [0.5, 0.6, 0.7], "a": [0.51, 0.62, 0.99]}
    assert "Only runs under the same" in report(values, conditions={("a", 2): "other"})
    row = rows(tmp_path / "comparisons.csv")[0]
    assert (row["n"], float(row["mean_diff"])) == ("2", pytest.approx(0.015))


def test_reference_and_metric_can_be_chosen(report, tmp_path):
    report({"baseline": [0.5, 0.6], "a": [0.7, 0.9]}, "reference=a", "metric=map50_95")
    row = rows(tmp_path / "comparisons.csv")[0]
    assert (row["variant"], row["reference"], row["metric"]) == ("baseline", "a", "map50_95")
    assert float(row["mean_diff"]) == pytest.approx(-0.345)


@pytest.mark.parametrize(
    ("setting", "remedy"),
    [("reference=x", "baseline, a"), ("metric=ap", "map50, map50_95"), ("split=all", "val or")],
)
def test_a_wrong_setting_names_the_right_ones(report, setting, remedy):
    with pytest.raises(SystemExit, match=remedy):
        report({"baseline": [0.5], "a": [0.6]}, setting)


def test_every_format_states_generated_data_splits_pretraining_and_leaks(report, tmp_path):
    fields = {"dataset": "generated", "leaks": ["a", "b"], "setup": {"weights": "coco.pt"}}
    printed = report({"baseline": [0.5]}, notes=["Code changed."], **fields)
    assert printed.startswith("ablation Generated data")
    files = [(tmp_path / name).read_text("utf-8") for name in ("table.md", "table.tex")]
    for text in (printed, Page(tmp_path).text, *files):
        for fact in ("Generated data", "coco protocol", "tested on the last 20", "coco.pt"):
            assert fact in text
        assert "2 images in more than one split" in text
        assert "Code changed." in text


def test_a_report_on_val_is_the_same_whatever_the_test_scores(tmp_path, capsys):
    study, reports = make_study(tmp_path, noisy(CUMULATIVE), CUMULATIVE, published=[PAPER]), []
    for _ in range(2):
        write_report(study, tmp_path / "out", "val")
        files = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
        reports.append((files, capsys.readouterr().out))
        for path in study.glob("runs/*/scores/*.json"):
            record = json.loads(path.read_bytes())
            record["splits"].pop("test", None)
            path.write_text(json.dumps(record))
    assert reports[0] == reports[1]
    assert "94.84" not in Page(tmp_path / "out").text


@pytest.mark.parametrize(("split", "shown"), [("val", b"val"), ("test", b"test")])
def test_pictures_come_from_the_reported_split(report, tmp_path, split, shown):
    for name in ("val", "test"):
        gallery = Gallery(Run(tmp_path / "runs/0-0").pictures / name)
        gallery.save_scenes(["001"])
        for path in (gallery.labels(0), gallery.detections(0, "nms-0"), gallery.features(0)):
            path.write_text(name)
    report({"baseline": [0.5]}, f"split={split}")
    assert Page(tmp_path).pictures == [shown] * 3


@pytest.mark.parametrize(
    ("change", "marked"),
    [({}, False), ({"dataset": "dior"}, True), ({"setup": {"epochs": 9}}, True)],
)
def test_published_figures_are_marked_where_they_differ(report, tmp_path, change, marked):
    report({"baseline": [0.5]}, published=[PAPER | change])
    assert "baseline 94.84 50.00" in Page(tmp_path).text
    assert ("Not comparable" in Page(tmp_path).text) == marked


def outside_scores(folder, **changes):
    scores = {"map50": 0.4321, "map50_95": 0.2, "precision": 0.3, "recall": 0.4}
    record = {"dataset": "nwpu", "fingerprint": "of test", "protocol": "coco", **scores}
    folder.mkdir()
    (folder / "metrics.json").write_text(json.dumps(record | changes))
    return folder


def test_outside_rows_are_shown_and_kept_out_of_the_tests(report, tmp_path):
    same, other = outside_scores(tmp_path / "same"), outside_scores(tmp_path / "b", protocol="voc")
    printed = report({"baseline": [0.5], "a": [0.6]}, f"outside=[{same},{other}/metrics.json]")
    assert "same 43.21 20.00 30.00 40.00 yes b 43.21 20.00 30.00 40.00 no: voc protocol" in printed
    assert {row["variant"] for row in rows(tmp_path / "comparisons.csv")} == {"a"}
    rival = outside_scores(tmp_path / "d", name="Rival", fingerprint="of val")
    assert re.search("Rival 43.21.*no: other images", report({"a": [0.5]}, f"outside={rival}"))
    assert "40.00 yes" in report({"a": [0.5]}, "split=val", f"outside={rival}")
    with pytest.raises(SystemExit, match="may hold test scores"):
        report({"baseline": [0.5]}, "split=val", f"outside={same}")
    with pytest.raises(SystemExit, match="as fractions"):
        report({"baseline": [0.5]}, f"outside={outside_scores(tmp_path / 'c', map50=43.2)}")


@pytest.fixture
def hostile(report, tmp_path):
    values = noisy(dict.fromkeys(["baseline", *HOSTILE], ()), 3)
    values[HOSTILE[0]][2] = HOSTILE[1]
    return report(values, classes=HOSTILE, name=HOSTILE[0], leaks=HOSTILE, dataset=HOSTILE[1])


def test_names_stay_text(hostile, tmp_path):
    page = Page(tmp_path)
    assert "script" not in page.tags
    for name in HOSTILE:
        assert page.pieces.count(name) >= 4
        assert name in hostile
    assert all("$x^2$" in plot and "飞机" in plot for plot in page.plots)
    for sheet in ("results.csv", "comparisons.csv"):
        names = {row["variant"] for row in rows(tmp_path / sheet)} - {"baseline"}
        assert names == {*HOSTILE, "'=SUM(A1,B1)"} - {"=SUM(A1,B1)"}
    markdown = (tmp_path / "table.md").read_text("utf-8")
    assert "<script" not in markdown
    assert r'| [red]\*a\* \| "b" [x]\(y) :smile: |' in markdown
    latex = (tmp_path / "table.tex").read_text("utf-8")
    assert (
        r"\_50\% \$x\textasciicircum{}2\$ \& \#1 \{a\} \textasciitilde{} \textbackslash{}" in latex
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is absent")
@pytest.mark.parametrize("document", ["table", "paper"])
def test_the_latex_compiles_alone_and_in_a_paper(hostile, tmp_path, document):
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        r"\input{table}\input{table}\typeout{went on}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-draftmode", document]
    done = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done.stdout[-1000:]
    assert (b"went on" in done.stdout) == (document == "paper")


def detection_study(folder, found_by_variant, images=40):
    """One object an image; each variant finds it in the images listed for each seed."""
    box, truth = [[0, 0, 9, 9]], [Objects.of([[0, 0, 9, 9]], [0])] * images
    make_study(folder, {v: [None] * len(s) for v, s in found_by_variant.items()}, classes=["a"])
    for cell in Manifest.load(folder).cells:
        run, hits = Run(folder / cell.run), found_by_variant[cell.variant][cell.seed]
        found = [Detections.of(box, [1], [0])[: int(i in hits)] for i in range(images)]
        run.save_truth("test", [Scene("", Path(), 9, 9, objects) for objects in truth])
        run.save_detections(cell.scoring, "test", found)
        run.save_scores(cell.scoring, {"test": score(truth, found, ["a"], "voc")}, 1.0)
    return folder


def test_the_bootstrap_is_paired_and_matches_a_worked_case(tmp_path):
    found = {"baseline": [range(20)], "same": [range(20)], "more": [range(30)]}
    same, more = Analysis.load(detection_study(tmp_path, found)).comparisons
    assert same.images == (0, 0)
    gained = resampling.resamples(40)[:, 20:30].sum(1) / 40
    assert more.images == pytest.approx(np.percentile(gained, [2.5, 97.5]))
    assert more.images == pytest.approx(
        np.array(stats.binom.interval(0.95, 40, 0.25)) / 40, abs=0.03
    )


def test_the_bootstrap_is_cached_until_the_scores_change(tmp_path):
    study = detection_study(tmp_path, {"baseline": [range(20)], "more": [range(30)]})
    first = Analysis.load(study).comparisons[0].images
    for path in study.glob("runs/*/scores/*.npz"):
        path.unlink()
    assert Analysis.load(study).comparisons[0].images == first
    detection_study(tmp_path, {"baseline": [range(20)], "more": [range(10)]})
    assert Analysis.load(study).comparisons[0].images[1] < 0


def test_too_few_images_give_no_interval(tmp_path):
    study = detection_study(tmp_path, {"baseline": [range(2)], "more": [range(6)]}, images=8)
    assert Analysis.load(study).comparisons[0].images is None


def test_a_verdict_that_rests_on_a_few_images_says_so(tmp_path):
    found = {"baseline": [range(20)] * 5, "new": [range(10, 33)] * 4 + [range(10, 34)]}
    write_report(detection_study(tmp_path, found), tmp_path)
    assert re.search("new helps: .* so it may not hold on others", Page(tmp_path).text)


def test_a_report_imports_no_training_library(tmp_path):
    study = detection_study(tmp_path, {"baseline": [range(20)], "more": [range(30)]})
    script = (
        "import sys; from nadirlab.cli.main import main; main()\n"
        "sys.exit(' '.join({'torch', 'lightning', 'wandb'} & sys.modules.keys()) or None)"
    )
    command = [sys.executable, "-c", script, "report", f"study={study}", f"output={study}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_plots_are_files_too_and_none_outlives_its_report(report, tmp_path):
    report({"baseline": [0.5, 0.6], "cbam": [0.52, 0.65]})
    assert "cbam" in "".join(ElementTree.parse(tmp_path / "forest.svg").getroot().itertext())
    report({"baseline": [0.5, 0.6]})
    assert [path.name for path in tmp_path.glob("*.svg")] == ["curves.svg"]
