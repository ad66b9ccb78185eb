"""Scores from elsewhere, shown beside the study's and kept out of its tests."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nadirlab.errors import UserError
from nadirlab.study.report import numbers, wording
from nadirlab.study.report.tables import Table
from nadirlab.study.results import METRICS, Results


def outside_table(results: Results, outside: Mapping[str, Path]) -> Table:
    """A row for each detector's name and the `metrics.json` that `score` wrote for it."""
    manifest, rows = results.manifest, []
    ours = {
        "dataset": manifest.dataset,
        "origin": manifest.origins.get(results.split),
        "protocol": manifest.protocol,
    }
    for name, path in outside.items():
        record = _read_metrics(path / "metrics.json" if path.is_dir() else path)
        differing = [key for key, value in ours.items() if record.get(key) != value]
        if results.split == "val" and "origin" in differing:
            raise UserError(
                f"{path} may hold test scores, which a report on val never shows. Score the "
                "detector with split=holdout, or leave it out."
            )
        remarks = [
            f"{key.replace('origin', 'split')} {record.get(key, 'unknown')}" for key in differing
        ]
        scores = [numbers.percent(record[metric]) for metric in METRICS]
        rows.append([name, *scores, f"no: {', '.join(remarks)}" if remarks else "yes"])
    note = "Percent. Single results, which take no part in the tests."
    header = ["Detector", *METRICS.values(), "Comparable"]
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
    try:
        record = json.loads(path.read_bytes())
        fractions = all(0 <= record[metric] <= 1 for metric in METRICS)
    except (ValueError, KeyError, TypeError):
        fractions = False
    if not fractions:
        raise UserError(
            f"{path} does not hold {', '.join(METRICS)} as fractions in JSON. Give the "
            "metrics.json that `nadirlab score` or `nadirlab evaluate` wrote."
        )
    return dict(record)
