"""The report's tables as plain text, which each format then lays out and escapes."""

from collections import defaultdict
from dataclasses import dataclass

from nadirlab.study.analysis import Analysis
from nadirlab.study.report import numbers, wording
from nadirlab.study.report.numbers import ABSENT
from nadirlab.study.results import METRICS, Results
from nadirlab.study.statistics.paired import PairedTest

_TEST_HEADER = ["Diff.", "95% CI", "p", "Holm p"]


@dataclass(frozen=True)
class Table:
    """A table without rows is left out of the report."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    words: tuple[int, ...] = (0,)  # the columns that hold words; the others hold numbers

    def __bool__(self) -> bool:
        return bool(self.rows)


def scores_table(results: Results) -> Table:
    rows = [
        [variant, _seeds(results, variant)]
        + [numbers.mean_and_sd(results.values(variant, metric)) for metric in METRICS]
        for variant in results.variants
    ]
    several = any(len(results.finished(variant)) > 1 for variant in results.variants)
    note = "Percent, mean ± sd over seeds." if several else "Percent."
    return Table("Scores", ["Variant", "Seeds", *METRICS.values()], rows, note)


def comparisons_table(analysis: Analysis) -> Table:
    tests = {contrast.name: test for contrast, test in analysis.comparisons}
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
        f"Differences in points, over n seeds. {wording.family(analysis.comparisons, 'comparison')}",
    )


def effects_table(analysis: Analysis) -> Table:
    label, findings = METRICS[analysis.metric], analysis.effects
    rows = [[contrast.name, str(test.n), *_test_cells(test)] for contrast, test in findings]
    if all(finding.contrast.kind == "step" for finding in findings):
        note = f"Each module against the variant before it. {wording.family(findings, 'step')}"
        return Table(f"Each step's gain in {label}", ["Added", "n", *_TEST_HEADER], rows, note)
    note = (
        "A main effect is on minus off, averaged over the other modules; a × b is how much a's "
        f"effect grows when b is on. {wording.family(findings, 'effect')}"
    )
    title = f"Main effects and interactions in {label}"
    return Table(title, ["Effect", "n", *_TEST_HEADER], rows, note)


def missing_table(results: Results) -> Table:
    seeds = defaultdict(list)
    for outcome in results.missing:
        reason = wording.why_missing(outcome, results.split)
        seeds[outcome.cell.variant, reason].append(str(outcome.cell.seed))
    rows = [[variant, ", ".join(some), reason] for (variant, reason), some in seeds.items()]
    return Table("Missing results", ["Variant", "Seeds", "State"], rows, words=(0, 1, 2))


def _seeds(results: Results, variant: str) -> str:
    planned = sum(cell.variant == variant for cell in results.manifest.cells)
    done = len(results.finished(variant))
    return str(done) if done == planned else f"{done}/{planned}"


def _test_cells(test: PairedTest) -> list[str]:
    if test.p is None:
        return [numbers.points(test.mean), "not testable", ABSENT, ABSENT]
    p_values = map(numbers.p_value, (test.p, test.p_holm))
    return [numbers.points(test.mean), numbers.interval(test.interval), *p_values]
