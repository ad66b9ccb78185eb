"""The report's tables as plain text, which each format then lays out and escapes."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean, median

from nadirlab.study.analysis import Analysis
from nadirlab.study.report import numbers, wording
from nadirlab.study.report.numbers import ABSENT
from nadirlab.study.resampling import FEWEST_IMAGES
from nadirlab.study.results import Outcome, Results
from nadirlab.study.statistics.paired import POWER, PairedTest
from nadirlab.types import METRICS

_TEST_HEADER = ["Diff.", "95% CI", "p", "Holm p"]


@dataclass(frozen=True)
class Table:
    """A table without rows is left out of the report."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    words: tuple[int, ...] = (0,)  # the columns that hold words; the others hold numbers
    shades: dict[tuple[int, int], float] = field(default_factory=dict)  # -1 to 1, by row and column

    def __bool__(self) -> bool:
        return bool(self.rows)

    def beside(self, other: "Table") -> "Table":
        """With the numbers of a table that has the same first column."""
        header, *rows = (
            ours + theirs[1:]
            for ours, theirs in zip(
                [self.header, *self.rows], [other.header, *other.rows], strict=True
            )
        )
        return replace(self, header=header, rows=rows, note=f"{self.note} {other.note}")


def scores_table(results: Results) -> Table:
    rows = [
        [variant, _seeds(results, variant)]
        + [numbers.mean_and_sd(results.values(variant, metric)) for metric in METRICS]
        for variant in results.variants
    ]
    several = any(len(results.finished(variant)) > 1 for variant in results.variants)
    note = "Percent, mean ± sd over seeds." if several else "Percent."
    unclear = [
        f"{variant} is {' + '.join(on)}"
        for variant, on in results.switches.items()
        if on and sorted(variant.split("+")) != sorted(on)
    ]
    if unclear:
        note += f" In modules, {'; '.join(unclear)}."
    return Table("Scores", ["Variant", "Seeds", *METRICS.values()], rows, note)


def costs_table(results: Results) -> Table:
    rows = [[variant, *_costs(results.finished(variant))] for variant in results.variants]
    header = ["Variant", "Params (M)", "GFLOPs", "Training", "Latency (ms)"]
    note = (
        "Latency is for one window, with post-processing. Times are medians over seeds, taken "
        "while other jobs may have shared the machine."
    )
    return Table("Cost", header, rows, note)


def comparisons_table(analysis: Analysis) -> Table:
    tests = {finding.contrast.name: finding.test for finding in analysis.comparisons}
    rows = []
    for variant in analysis.results.variants if tests else []:
        mean = numbers.mean_and_sd(analysis.results.values(variant, analysis.metric))
        if variant in tests:
            rows.append([variant, mean, str(tests[variant].n), *_test_cells(tests[variant])])
        else:
            rows.append([variant, mean, "", "", "reference", "", ""])
    label = METRICS[analysis.metric]
    return Table(
        f"{label} against {analysis.reference}",
        ["Variant", label, "n", *_TEST_HEADER],
        rows,
        "Differences in points, over n seeds. "
        + wording.family(analysis.comparisons, "comparison"),
    )


def effects_table(analysis: Analysis) -> Table:
    label, findings = METRICS[analysis.metric], analysis.effects
    rows = [[contrast.name, str(test.n), *_test_cells(test)] for contrast, test, _ in findings]
    if all(finding.contrast.kind == "step" for finding in findings):
        note = f"Each module against the variant before it. {wording.family(findings, 'step')}"
        return Table(f"Each step's gain in {label}", ["Added", "n", *_TEST_HEADER], rows, note)
    note = (
        "A main effect is on minus off, averaged over the other modules; a × b is how much a's "
        f"effect grows when b is on. {wording.family(findings, 'effect')}"
    )
    title = f"Main effects and interactions in {label}"
    return Table(title, ["Effect", "n", *_TEST_HEADER], rows, note)


def sensitivity_table(analysis: Analysis) -> Table:
    findings = [
        f for f in analysis.effects + analysis.comparisons if f.contrast.kind != "interaction"
    ]
    rows = [
        [
            wording.subject(contrast),
            numbers.points(test.mean),
            numbers.interval(test.interval),
            numbers.interval(images),
            numbers.size(test.detectable),
            numbers.seeds(test.seeds_needed),
        ]
        for contrast, test, images in findings
        if test.interval or images
    ]
    header = ["", "Diff.", "95% CI over seeds", "95% CI over images", "Detectable", "Seeds needed"]
    note = (
        "The interval over images is a paired bootstrap with the trained models held fixed; it "
        f"needs {FEWEST_IMAGES} images or more. Detectable is the "
        f"smallest true difference that this study would find {POWER:.0%} of the time, after "
        "correction; seeds needed is how many would find the observed one as often. Both rest on "
        "a spread measured from few seeds, so they are rough."
    )
    return Table("What the study can detect", header, rows, note)


def classes_table(analysis: Analysis) -> Table:
    """The reference's score on each class that has objects, and each variant's difference."""
    results, metric = analysis.results, analysis.metric

    def score(name: str, outcome: Outcome) -> float:
        return outcome.splits[results.split].per_class.get(name, {}).get(metric, float("nan"))

    references = results.finished(analysis.reference)
    contrasts = [finding.contrast for finding in analysis.comparisons if finding.test.n]
    names = references[0].splits[results.split].per_class if references else {}
    if not contrasts:
        return _classes_alone(analysis.reference, references, results.split)
    rows, means = [], {}
    for r, name in enumerate(names):
        row = [name, numbers.percent(fmean(score(name, outcome) for outcome in references))]
        for contrast in contrasts:
            mean = means[r, len(row)] = fmean(analysis.differences(contrast, partial(score, name)))
            row.append(numbers.points(mean))
        rows.append(row)
    means = {place: mean for place, mean in means.items() if not math.isnan(mean)}
    largest = max([0.02, *map(abs, means.values())])  # so that trifles stay pale
    note = (
        f"The score of {analysis.reference} in percent, then each variant's mean paired difference "
        "from it in points. These are not tested: among so many, some are large by chance."
    )
    return Table(
        f"{METRICS[metric]} by class",
        ["Class", analysis.reference, *(contrast.name for contrast in contrasts)],
        rows,
        note,
        shades={place: mean / largest for place, mean in means.items()},
    )


def missing_table(results: Results) -> Table:
    seeds = defaultdict(list)
    for outcome in results.missing:
        reason = wording.why_missing(outcome, results.split)
        seeds[outcome.cell.variant, reason].append(str(outcome.cell.seed))
    rows = [[variant, ", ".join(some), reason] for (variant, reason), some in seeds.items()]
    return Table("Missing results", ["Variant", "Seeds", "State"], rows, words=(0, 1, 2))


def _classes_alone(variant: str, outcomes: list[Outcome], split: str) -> Table:
    seeds = [outcome.splits[split].per_class for outcome in outcomes]
    rows = [
        [name, *(numbers.mean_and_sd([s[name][m] for s in seeds if name in s]) for m in METRICS)]
        for name in (seeds[0] if seeds else [])
    ]
    return Table(f"{variant} by class", ["Class", *METRICS.values()], rows, "Percent.")


def _costs(outcomes: list[Outcome]) -> list[str]:
    costs = [json.loads(o.run.cost.read_bytes()) for o in outcomes if o.run.cost.exists()]
    if not costs:
        return [ABSENT] * 4
    return [
        f"{costs[0]['parameters'] / 1e6:.3f}",
        f"{costs[0]['gflops']:.2f}",
        numbers.duration(median(cost["train_seconds"] for cost in costs)),
        f"{median(o.run.latency_ms(o.cell.scoring) for o in outcomes):.1f}",
    ]


def _seeds(results: Results, variant: str) -> str:
    planned = sum(cell.variant == variant for cell in results.manifest.cells)
    done = len(results.finished(variant))
    return str(done) if done == planned else f"{done}/{planned}"


def _test_cells(test: PairedTest) -> list[str]:
    if test.p is None:
        return [numbers.points(test.mean), "not testable", ABSENT, ABSENT]
    p_values = map(numbers.p_value, (test.p, test.p_holm))
    return [numbers.points(test.mean), numbers.interval(test.interval), *p_values]
