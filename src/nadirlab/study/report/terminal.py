"""The report as it is printed."""

from collections.abc import Sequence

import rich.box
import rich.table
from rich.console import Console

from nadirlab.study.analysis import Analysis
from nadirlab.study.report import wording
from nadirlab.study.report.tables import Table


def print_report(analysis: Analysis, tables: Sequence[Table]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = max(console.width, 80)  # any narrower, and digits would be cut off
    console.print(f"\n{analysis.results.manifest.name}", style="bold")
    for warning in wording.warnings(analysis.results):
        console.print(warning, style="yellow")
    console.print(wording.caption(analysis.results))
    for table in filter(None, tables):
        console.print(f"\n{table.title}", style="bold")
        console.print(_laid_out(table))
        if table.note:
            console.print(table.note, style="dim")
    if analysis.headline:
        console.print("\nVerdicts", style="bold")
    for finding in analysis.headline:
        console.print(f"{wording.verdict_lead(finding)}: {wording.verdict(analysis, finding)}")


def _laid_out(table: Table) -> rich.table.Table:
    """Where room is short, names fold onto further lines and numbers stay whole."""
    grid = rich.table.Table(
        box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for i, heading in enumerate(table.header):
        words = i in table.words
        grid.add_column(
            heading, justify="left" if words else "right", overflow="fold", no_wrap=not words
        )
    for row in table.rows:
        grid.add_row(*row)
    return grid
