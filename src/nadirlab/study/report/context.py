"""Scores from elsewhere, shown beside the study's and kept out of its tests."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nadirlab.data.text import read_json
from nadirlab.errors import UserError
from nadirlab.study.report import numbers, wording
from nadirlab.study.report.tables import Table
from nadirlab.study.results import Results
from nadirlab.types import METRICS


def outside_table(results: Results, outside: Sequence[Path]) -> Table:
    """A row for each `metrics.json`, or folder with one, that `score` or `evaluate` wrote."""
    manifest, rows = results.manifest, []
    files = [path / "metrics.json" if path.is_dir() else path for path in outside]
    records = [_read_metrics(file) for file in files]
    names = [record.get("name") for record in records]
    for file, record, name in zip(files, records, names, strict=True):
        faults = []
        if record.get("fingerprint", "") != manifest.fingerprints.get(results.split):
            if results.split == "val":
                raise UserError(
                    f"{file} was not scored on this study's validation scenes, so it may hold test "
                    "scores. Score the detector with split=holdout, or leave it out."
                )
            faults.append("other images or labels")
        if record.get("protocol") != manifest.protocol:
            faults.append(f"{record.get('protocol', 'unknown')} protocol")
        telling = name not in (None, "", "detections") and names.count(name) == 1
        label = name if telling else file.resolve().parent.name
        scores = [numbers.percent(record[metric]) for metric in METRICS]
        rows.append([str(label), *scores, f"no: {', '.join(faults)}" if faults else "yes"])
    note = "Percent. Single results, which take no part in the tests."
    header = ["Detector", *METRICS.values(), "Scored alike"]
    return Table("Outside detectors", header, rows, note, words=(0, len(header) - 1))


def published_tables(results: Results, metric: str) -> list[Table]:
    """They are test scores, so a report on `val` has none."""
    papers = results.manifest.published if results.split == "test" else []
    nearest = [paper for paper in papers if paper["dataset"] == results.manifest.dataset]
    return [_published_table(results, paper, metric) for paper in nearest or papers]


def _published_table(results: Results, paper: Mapping[str, Any], metric: str) -> Table:
    scores: Mapping[str, Mapping[str, float]] = paper["scores"]
    given = [name for name in METRICS if any(name in row for row in scores.values())]
    rows = [
        [variant]
        + [numbers.percent(row.get(name)) for name in given]
        + [numbers.mean_and_sd(results.values(variant, metric))]
        for variant, row in scores.items()
    ]
    header = ["Variant", *(f"Paper's {METRICS[m]}" for m in given), f"Our {METRICS[metric]}"]
    ours = {"dataset": results.manifest.dataset, **results.manifest.setup}
    theirs = {"dataset": paper["dataset"], **paper.get("setup", {})}
    differing = {key: ours.get(key) for key in theirs if ours.get(key) != theirs[key]}
    note = f"Percent. The paper has {wording.listed(theirs)}. "
    if differing:
        note += f"This study has {wording.listed(differing) or 'other settings'}."
        return Table(f"Not comparable: {paper['source']}", header, rows, note)
    note += "So has this study, though its split and protocol may differ."
    return Table(paper["source"], header, rows, note)


def _read_metrics(path: Path) -> dict[str, Any]:
    record = read_json(path)
    try:
        fractions = all(0 <= record[metric] <= 1 for metric in METRICS)
    except (KeyError, TypeError):
        fractions = False
    if not fractions:
        raise UserError(
            f"{path} does not hold {', '.join(METRICS)} as fractions. Give the "
            "metrics.json that `nadirlab score` or `nadirlab evaluate` wrote."
        )
    return dict(record)
