"""`nadirlab report`: rebuild a study's tables and report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from nadirlab.cli.settings import plain
from nadirlab.study.report import write_report


def run(config: DictConfig) -> None:
    study, output = Path(config.study), Path(config.output)
    reference = None if config.reference is None else str(config.reference)
    outside = _by_name(plain(config)["outside"])
    write_report(study, output, config.split, reference, config.metric, outside)


def _by_name(outside: Any) -> dict[str, Path]:
    """A path without a name takes its folder's, or is its own name where two would clash."""
    if isinstance(outside, Mapping):
        return {str(name): Path(str(path)).expanduser() for name, path in outside.items()}
    given = outside if isinstance(outside, list) else [outside] if outside else []
    paths = [Path(str(path)).expanduser() for path in given]
    names = [p.resolve().parent.name if p.name == "metrics.json" else p.name for p in paths]
    return {n if names.count(n) == 1 else str(p): p for n, p in zip(names, paths, strict=True)}
