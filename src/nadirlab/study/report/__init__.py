"""A study's report: printed, and written as CSV, Markdown, LaTeX and HTML."""

from collections.abc import Sequence
from pathlib import Path

from nadirlab.files import write_text
from nadirlab.study.analysis import Analysis
from nadirlab.study.report import context, markup, sheets, tables
from nadirlab.study.report.page import page
from nadirlab.study.report.plots import PLOTS, draw_plots
from nadirlab.study.report.terminal import print_report


def write_report(
    study: Path,
    output: Path,
    split: str = "test",
    reference: str | None = None,
    metric: str | None = None,
    outside: Sequence[Path] = (),
) -> None:
    """Write the report files from the runs that have finished so far, and print the tables.

    `outside` lists other detectors' `metrics.json` files.
    """
    analysis = Analysis.load(study, split, reference, metric)
    results = analysis.results
    others = context.outside_table(results, outside)
    published = context.published_tables(results, analysis.metric)
    costs, missing = tables.costs_table(results), tables.missing_table(results)
    main = [
        tables.scores_table(results),
        tables.comparisons_table(analysis),
        tables.effects_table(analysis),
        others,
    ]
    for name, sheet in sheets.all_sheets(analysis).items():
        sheet.save(output / f"{name}.csv")
    write_text(output / "table.md", markup.markdown(analysis, [*main, costs, missing]))
    write_text(output / "table.tex", markup.latex(analysis, [*main, costs]))
    plots = draw_plots(analysis, "svg")
    for name in PLOTS:
        if name in plots:
            write_text(output / f"{name}.svg", plots[name].decode())
        else:  # an earlier report's must not pass for this one's
            (output / f"{name}.svg").unlink(missing_ok=True)
    write_text(output / "report.html", page(analysis, others, published, plots))
    print_report(analysis, [*main, missing])
    print(f"\nThe full report is {output / 'report.html'}")
