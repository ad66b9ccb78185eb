"""The report's sentences: warnings, captions and verdicts."""

from collections.abc import Mapping, Sequence

from nadirlab.study.analysis import Analysis, Finding
from nadirlab.study.report import numbers
from nadirlab.study.report.numbers import counted, points, size
from nadirlab.study.results import Outcome, Results
from nadirlab.study.statistics.contrasts import Contrast
from nadirlab.study.statistics.paired import MOST_SEEDS, PairedTest
from nadirlab.types import METRICS


def warnings(results: Results) -> list[str]:
    """What a reader must know before reading any number."""
    manifest, notes = results.manifest, []
    if manifest.dataset == "generated":
        notes.append(
            "Generated data: these scenes are synthetic, and the scores say nothing about real "
            "imagery."
        )
    if results.missing:
        notes.append(
            f"Incomplete: {len(results.missing)} of {counted(len(results.outcomes), 'result')} "
            f"on the {results.split} split missing. Any verdict is provisional."
        )
    if results.lacks_test:
        notes.append("The runs have no test scores, so validation scores are shown.")
    if results.split == "val":
        notes.append("Validation scores are optimistic: the checkpoints were chosen on them.")
    if manifest.leaks:
        notes.append(f"{_leak(results)}.")
    if len({cell.conditions for cell in manifest.cells}) > 1:
        notes.append(
            "The runs differ in data, splits, protocol or budget. Only runs under the same "
            "conditions are paired, and the means are not comparable."
        )
    return notes + manifest.notes


def caption(results: Results) -> str:
    manifest = results.manifest
    setup = dict(manifest.setup)
    weights = setup.pop("weights", None)
    uses = {"train": "trained on", "val": "checkpoint chosen on", "test": "tested on"}
    splits = [
        f"{use} {manifest.origins[split]}"
        for split, use in uses.items()
        if split in manifest.origins and (split != "test" or results.split == "test")
    ]
    sentences = [
        f"scores on {manifest.dataset} data, {results.split} split, {manifest.protocol} protocol",
        "; ".join(splits),
        listed(setup),
        f"pretrained weights: {weights}" if weights else "no pretraining",
        _leak(results) if manifest.leaks else "",
    ]
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in sentences if text)


def listed(setup: Mapping[str, object]) -> str:
    return ", ".join(f"{k.replace('_', ' ')} {v}" for k, v in setup.items() if v is not None)


def family(findings: Sequence[Finding], noun: str) -> str:
    """States the tests and their family, or why there are none."""
    tests = [finding.test for finding in findings]
    reasons = sorted({why_untestable(test) for test in tests if test.p is None})
    untestable = f"Not testable: {'; '.join(reasons)}." if reasons else ""
    if all(test.p is None for test in tests):
        return untestable
    return (
        "Two-sided t-tests, paired by seed. Holm p is corrected over "
        f"{counted(tests[0].family, noun)}; intervals are not. {untestable}"
    ).strip()


def why_untestable(test: PairedTest) -> str:
    if test.n == 0:
        return "no seed can be paired"
    return (
        "a test needs two seeds or more" if test.n == 1 else "every seed gave the same difference"
    )


def verdict(analysis: Analysis, finding: Finding) -> str:
    """What follows a module's name and its verdict."""
    contrast, test, images = finding
    if test.mean is None:
        return f"not testable, since {why_untestable(test)}."
    basis = {
        "main effect": "averaged over the other modules",
        "step": f"when added to {contrast.against}",
    }.get(contrast.kind, f"against {contrast.against}")
    change = f"{points(test.mean)} points of {METRICS[analysis.metric]} {basis}"
    if test.interval is None:
        return f"{change}; not testable, since {why_untestable(test)}."
    low, high = map(points, test.interval)
    evidence = f"95% CI {low} to {high}, Holm p {numbers.p_value(test.p_holm)}"
    if test.verdict != "inconclusive":
        doubt = ""
        if images and images[0] <= 0 <= images[1]:
            doubt = (
                f", but resampling the images gives {points(images[0])} to {points(images[1])}, "
                "so it may not hold on others"
            )
        return f"{change} ({evidence}, {test.n} seeds){doubt}."
    needed = f"{MOST_SEEDS} or more" if test.seeds_needed == MOST_SEEDS else test.seeds_needed
    possible = test.detectable is not None and test.detectable < 1
    reach = f"can detect {size(test.detectable)} points" if possible else "are too few to tell"
    return (
        f"{change} ({evidence}); {test.n} seeds {reach}, and a difference of this size would "
        f"need {needed} seeds."
    )


def subject(contrast: Contrast) -> str:
    """A module and a variant may share a name, so say which is meant."""
    if contrast.kind == "variant":
        return f"{contrast.name} against {contrast.against}"
    return f"{contrast.name} ({contrast.kind})"


def verdict_lead(finding: Finding) -> str:
    outcome = finding.test.verdict
    return f"{finding.contrast.name} {'is inconclusive' if outcome == 'inconclusive' else outcome}"


def why_missing(outcome: Outcome, split: str) -> str:
    state = outcome.run.state([outcome.cell.scoring])
    if state == "failed":
        cause = outcome.run.failure.read_text(encoding="utf-8").partition("\n")[0]
        return f"failed: {cause}"
    return f"no {split} scores" if state == "finished" else state


def _leak(results: Results) -> str:
    images = counted(len(results.manifest.leaks), "image")
    return f"Leak: {images} in more than one split, so scores may be too high"
