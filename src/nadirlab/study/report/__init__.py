"""A study's report: printed, and written as CSV, Markdown, LaTeX and HTML."""

from pathlib import Path

from nadirlab.study.analysis import Analysis
from nadirlab.study.report import sheets, tables
from nadirlab.study.report.terminal import print_report


def write_report(
    study: Path,
    output: Path,
    split: str = "test",
    reference: str | None = None,
    metric: str | None = None,
) -> None:
    """Write the report files from the runs that have finished so far, and print the tables."""
    analysis = Analysis.load(study, split, reference, metric)
    results = analysis.results
    sheets.results_sheet(results).save(output / "results.csv")
    sheets.comparisons_sheet(analysis).save(output / "comparisons.csv")
    sheets.effects_sheet(analysis).save(output / "effects.csv")
    shown = [
        tables.scores_table(results),
        tables.comparisons_table(analysis),
        tables.effects_table(analysis),
        tables.missing_table(results),
    ]
    print_report(analysis, shown)
