"""The one W&B run that holds a study's tables and plots."""

import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import PIL.Image

from nadirlab.study.analysis import Analysis
from nadirlab.study.report import tables, wording
from nadirlab.study.report.plots import draw_plots
from nadirlab.study.report.sheets import Sheet, all_sheets
from nadirlab.study.tracking import shielded, start_run


def log_summary(study: Path, settings: Mapping[str, Any]) -> None:
    """Mirror the report on W&B. `settings` holds project, entity and mode."""
    analysis = Analysis.load(study)
    results, manifest = analysis.results, analysis.results.manifest
    details = {
        # Always the same id, so that more seeds update the one run.
        "id": hashlib.sha256(f"{manifest.name} {study.resolve()}".encode()).hexdigest()[:16],
        "name": "summary",
        "group": manifest.name,
        "job_type": "summary",
        "notes": " ".join([*wording.warnings(results), wording.caption(results)]),
        "config": {"study": manifest.name, "dataset": manifest.dataset},
    }
    with shielded(), start_run(settings, study, **details) as run:
        if run is not None:
            run.log(_media(analysis))


def _media(analysis: Analysis) -> dict[str, Any]:
    import wandb  # only now, since `start_run` first switches off its error reports

    media: dict[str, Any] = {
        f"tables/{name}": wandb.Table(list(columns), [list(row) for row in rows])
        for name, (columns, rows) in _sheets(analysis).items()
        if rows
    }
    for name, file in draw_plots(analysis, "png").items():
        media[f"plots/{name}"] = wandb.Image(PIL.Image.open(io.BytesIO(file)))
    return media


def _sheets(analysis: Analysis) -> dict[str, Sheet]:
    results = analysis.results
    scores = tables.scores_table(results).beside(tables.costs_table(results))
    verdicts = [[wording.verdict_lead(f), wording.verdict(analysis, f)] for f in analysis.headline]
    sheets = {"verdicts": Sheet(["Verdict", "Evidence"], verdicts)}
    for name, table in (("scores", scores), ("classes", tables.classes_table(analysis))):
        sheets[name] = Sheet(table.header, table.rows)
    return sheets | all_sheets(analysis)
