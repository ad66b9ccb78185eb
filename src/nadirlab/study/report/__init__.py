"""A study's report: printed, and written as CSV, Markdown, LaTeX and HTML."""

from collections.abc import Mapping
from pathlib import Path

from nadirlab.files import write_text
from nadirlab.study.analysis import Analysis
from nadirlab.study.report import context, markup, sheets, tables
from nadirlab.study.report.page import page
from nadirlab.study.report.terminal import print_report


def write_report(
    study: Path,
    output: Path,
    split: str = "test",
    reference: str | None = None,
    metric: str | None = None,
    outside: Mapping[str, Path] | None = None,
) -> None:
    """Write the report files from the runs that have finished so far, and print the tables.

    `outside` maps other detectors' names to their `metrics.json` files.
    """
    analysis = Analysis.load(study, split, reference, metric)
    results = analysis.results
    others = context.outside_table(results, outside or {})
    published = context.published_tables(results, analysis.metric)
    shown = [
        tables.scores_table(results),
        tables.comparisons_table(analysis),
        tables.effects_table(analysis),
        others,
        tables.missing_table(results),
    ]
    written = [*shown, tables.costs_table(results)]
    for name, sheet in sheets.all_sheets(analysis).items():
        sheet.save(output / f"{name}.csv")
    write_text(output / "table.md", markup.markdown(analysis, written))
    write_text(output / "table.tex", markup.latex(analysis, written))
    write_text(output / "report.html", page(analysis, others, published))
    print_report(analysis, shown)
    print(f"\nThe full report is {output / 'report.html'}")
