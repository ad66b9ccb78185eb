"""The report's plots, as image files in memory."""

import csv
import io
import math
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from nadirlab.study.analysis import Analysis, Finding
from nadirlab.study.report.numbers import interval, points
from nadirlab.study.results import Results
from nadirlab.study.runs import Run
from nadirlab.types import METRICS

_WIDTH = 10  # inches
_GREY = "#59636e"
_VERDICT_COLOURS = {"helps": "#0b6bb5", "hurts": "#c8500f", "inconclusive": _GREY}
_SERIES_COLOURS = ["#222222", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]
_STYLE = {
    "text.parse_math": False,  # names may hold dollar signs
    "svg.fonttype": "none",  # the browser has fonts for scripts that Matplotlib lacks
    "svg.hashsalt": "nadirlab",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#aab1b9",
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebee",
    "legend.frameon": False,
}


def draw_plots(analysis: Analysis, kind: Literal["svg", "png"]) -> dict[str, bytes]:
    """By name; a plot that would be empty is left out."""
    files = {}
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, draw in PLOTS.items():
            if figure := draw(analysis):
                file = io.BytesIO()
                figure.savefig(file, format=kind, dpi=130, metadata={"Date": None})
                files[name] = file.getvalue()
    return files


def _forest(analysis: Analysis) -> Figure | None:
    groups = {
        "Modules": analysis.effects,
        _wrapped(f"Variants against {analysis.reference}", 70): analysis.comparisons,
    }
    groups = {title: g for title, g in groups.items() if any(f.test.n for f in g)}
    if not groups:
        return None
    heights = [len(group) for group in groups.values()]
    figure = _figure(0.32 * sum(heights) + 0.4 * len(groups) + 0.9)
    panels = figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, findings) in zip(panels, groups.items(), strict=True):
        _forest_panel(axes, findings)
        axes.set_title(title, loc="left", fontweight="bold")
    panels[-1].set_xlabel(f"Difference in {METRICS[analysis.metric]} (points)")
    findings = [finding for group in groups.values() for finding in group]
    keys = {v: Line2D([], [], color=c, marker="o", ls="") for v, c in _VERDICT_COLOURS.items()}
    if any(finding.test.interval for finding in findings):
        keys["95% CI over seeds"] = Line2D([], [], color=_GREY, lw=1.8)
    if any(finding.images for finding in findings):
        keys["95% CI over images"] = Line2D([], [], color=_GREY, lw=9, alpha=0.22)
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=len(keys))
    return figure


def _forest_panel(axes: Axes, findings: Sequence[Finding]) -> None:
    axes.axvline(0, color="#222222", lw=0.8)
    for row, (contrast, test, images) in enumerate(findings):
        # An interaction neither helps nor hurts by itself.
        colour = _GREY if contrast.kind == "interaction" else _VERDICT_COLOURS[test.verdict]
        for ends, width, alpha in ((images, 9, 0.22), (test.interval, 1.8, 1)):
            if ends:
                axes.hlines(row, 100 * ends[0], 100 * ends[1], colour, lw=width, alpha=alpha)
        if test.mean is not None:
            axes.plot(100 * test.mean, row, "o", color=colour, ms=6)
    axes.set_yticks(range(len(findings)), [_wrapped(f.contrast.name, 32) for f in findings])
    axes.set_ylim(len(findings) - 0.4, -0.6)
    # In figures too, since a post-processor's interval can be narrower than its dot.
    figures = [
        f"{points(test.mean)}  {interval(test.interval) if test.interval else 'not testable'}"
        for _, test, _ in findings
    ]
    right = axes.secondary_yaxis("right")
    right.set_yticks(range(len(findings)), figures, color=_GREY)
    for side, holder in (("left", axes), ("right", right)):
        holder.tick_params(axis="y", length=0)
        holder.spines[side].set_visible(False)
    axes.grid(axis="x")
    axes.set_axisbelow(True)


def _paired_lines(analysis: Analysis) -> Figure | None:
    """One axes for all variants, which is several times quicker to draw than a panel each."""
    results = analysis.results
    contrasts = [finding.contrast for finding in analysis.comparisons if finding.test.n]
    if not contrasts:
        return None
    figure = _figure(3.6)
    axes, keys = figure.subplots(), {}
    seeds = sorted({cell.seed for cell in results.manifest.cells})
    for column, contrast in enumerate(contrasts):
        for block in results.blocks(contrast.weights):
            pair = block[contrast.against], block[contrast.name]
            scores = [100 * results.value(outcome, analysis.metric) for outcome in pair]
            seed = pair[0].cell.seed
            colour = f"C{seeds.index(seed)}"
            axes.plot([column - 0.28, column + 0.28], scores, "-o", color=colour, mfc="w", ms=5)
            (keys[seed],) = axes.plot(column + 0.28, scores[1], "-o", color=colour, ms=5)
        if column % 2 == 0 and len(contrasts) > 1:
            axes.axvspan(column - 0.5, column + 0.5, color="#f3f5f7", lw=0, zorder=0)
    names = [_wrapped(contrast.name, max(110 // len(contrasts), 6)) for contrast in contrasts]
    axes.set_xticks(range(len(contrasts)), names)
    axes.set_xlim(-0.5, len(contrasts) - 0.5)
    axes.set_ylabel(f"{METRICS[analysis.metric]} (%)")
    if len(seeds) <= 10:  # beyond that, colours repeat
        handles, labels = [keys[s] for s in sorted(keys)], [f"seed {s}" for s in sorted(keys)]
        figure.legend(handles, labels, loc="outside lower center", ncols=min(len(keys), 7))
    return figure


def _curves(analysis: Analysis) -> Figure | None:
    trainings = _trainings(analysis.results)
    if not trainings:
        return None
    metric = analysis.metric if analysis.metric == "map50_95" else "map50"
    panels = {"train/loss": ("Training loss", 1)}
    panels[f"val/{metric}"] = f"Validation {METRICS[metric]} (%)", 100
    figure, keys = _figure(3.4 + 0.22 * math.ceil(len(trainings) / 4)), {}
    _, validation = both = figure.subplots(1, 2, sharex=True)
    for axes, (column, (label, scale)) in zip(both, panels.items(), strict=True):
        for i, (variant, runs) in enumerate(trainings.items()):
            if not (by_epoch := _by_epoch(runs, column)):
                continue
            epochs = sorted(by_epoch)
            mean, low, high = (
                [scale * summary(by_epoch[epoch]) for epoch in epochs]
                for summary in (np.mean, min, max)
            )
            lap, shade = divmod(i, len(_SERIES_COLOURS))
            colour, line = _SERIES_COLOURS[shade], ("-", "--", ":")[lap % 3]
            marker = "." if len(epochs) < 12 else ""
            axes.fill_between(epochs, low, high, color=colour, alpha=0.12, lw=0)
            (keys[variant],) = axes.plot(epochs, mean, color=colour, ls=line, marker=marker)
        axes.set(xlabel="Epoch", ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        axes.grid()
        axes.set_axisbelow(True)
    low, high = validation.get_ylim()
    validation.set_ylim(max(low, -0.02 * max(high, 1)), max(high, 1))
    labels = [_wrapped(variant, 26) for variant in keys]
    figure.legend(keys.values(), labels, loc="outside lower center", ncols=4)
    return figure if keys else None


def _trainings(results: Results) -> dict[str, list[Run]]:
    """Runs by the first variant that uses them. Those under way show until one has finished."""
    owners: dict[Run, str] = {}
    for outcome in results.outcomes:
        counts = outcome.splits or not results.finished(outcome.cell.variant)
        if counts and outcome.run.curve.exists():
            owners.setdefault(outcome.run, outcome.cell.variant)
    trainings = defaultdict(list)
    for run, variant in owners.items():
        trainings[variant].append(run)
    return trainings


def _by_epoch(runs: Sequence[Run], column: str) -> dict[float, list[float]]:
    values = defaultdict(list)
    for run in runs:
        for row in csv.DictReader(run.curve.read_text(encoding="utf-8").splitlines()):
            if row.get(column) and math.isfinite(value := float(row[column])):
                values[float(row["epoch"])].append(value)
    return values


def _figure(height: float) -> Figure:
    return Figure((_WIDTH, height), layout="constrained")


def _wrapped(name: str, width: int) -> str:
    return textwrap.fill(name, width, max_lines=3, placeholder="…")


PLOTS = {"forest": _forest, "seeds": _paired_lines, "curves": _curves}
