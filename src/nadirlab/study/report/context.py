"""Scores from elsewhere, shown beside the study's and kept out of its tests."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nadirlab.errors import UserError
from nadirlab.study.report import numbers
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
    return [_published_table(results, paper, metric) for paper in papers]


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
    setup, differences = results.manifest.setup, []
    if str(paper["dataset"]).casefold() != results.manifest.dataset.casefold():
        differences.append(f"{results.manifest.dataset} data")
    for key, papers_own in (("budget", "full"), ("recipe", "paper")):
        if setup.get(key, papers_own) != papers_own:
            differences.append(f"the {setup[key]} {key}")
    title = f"{paper['source']}, on {paper['dataset']}"
    note = f"The paper's setup: {paper['setup']}. "
    if differences:
        note += f"This study uses {', '.join(differences)}."
        return Table(f"{title}: not comparable", header, rows, note)
    return Table(title, header, rows, f"{note}Its split and protocol may differ from this study's.")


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
