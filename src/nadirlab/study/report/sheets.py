"""The report's numbers at full precision, as rows for CSV files and W&B tables."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nadirlab.files import write_text
from nadirlab.inference.formats.table import as_text
from nadirlab.study.analysis import Analysis, Finding
from nadirlab.study.results import Results
from nadirlab.types import METRICS

Entry = str | float | None
_TEST_COLUMNS = (
    *("n", "mean_diff", "ci_low", "ci_high", "t", "p", "p_holm"),
    *("family", "verdict", "detectable_diff", "seeds_needed"),
    *("images_ci_low", "images_ci_high", "split", "protocol"),
)


class Sheet(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Entry]]

    def save(self, path: Path) -> None:
        text = io.StringIO()
        rows = ([as_text(e) if isinstance(e, str) else e for e in row] for row in self.rows)
        csv.writer(text, lineterminator="\n").writerows([self.columns, *rows])
        write_text(path, text.getvalue())


def all_sheets(analysis: Analysis) -> dict[str, Sheet]:
    return {
        "results": _results(analysis.results),
        "comparisons": _comparisons(analysis),
        "effects": _effects(analysis),
    }


def _results(results: Results) -> Sheet:
    dataset = results.manifest.dataset
    rows: list[list[Entry]] = [
        [o.cell.variant, o.cell.seed, dataset, split, scores.protocol, m, getattr(scores, m)]
        for o in results.outcomes
        for split, scores in o.splits.items()
        for m in METRICS
    ]
    return Sheet(("variant", "seed", "dataset", "split", "protocol", "metric", "value"), rows)


def _comparisons(analysis: Analysis) -> Sheet:
    rows = [
        [finding.contrast.name, analysis.reference, *_test_entries(analysis, finding, metric)]
        for metric in dict.fromkeys([analysis.metric, *METRICS])
        for finding in analysis.comparisons_on(metric)
    ]
    return Sheet(("variant", "reference", "dataset", "metric", *_TEST_COLUMNS), rows)


def _effects(analysis: Analysis) -> Sheet:
    rows = [
        [f.contrast.name, f.contrast.kind, *_test_entries(analysis, f, analysis.metric)]
        for f in analysis.effects
    ]
    return Sheet(("effect", "kind", "dataset", "metric", *_TEST_COLUMNS), rows)


def _test_entries(analysis: Analysis, finding: Finding, metric: str) -> list[Entry]:
    test, manifest = finding.test, analysis.results.manifest
    low, high = test.interval or (None, None)
    judged = metric == analysis.metric and finding.contrast.kind != "interaction"
    return [
        *(manifest.dataset, metric, test.n, test.mean, low, high, test.t, test.p, test.p_holm),
        *(test.family, test.verdict if judged else None, test.detectable, test.seeds_needed),
        *(finding.images or (None, None)),
        *(analysis.results.split, manifest.protocol),
    ]
