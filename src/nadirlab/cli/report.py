"""`nadirlab report`: rebuild a study's tables and report."""

from pathlib import Path

from omegaconf import DictConfig

from nadirlab.study.report import write_report


def run(config: DictConfig) -> None:
    study, output = Path(config.study), Path(config.output)
    reference = None if config.reference is None else str(config.reference)
    listed = [config.outside] if isinstance(config.outside, str | int) else config.outside or []
    outside = [Path(str(path)).expanduser() for path in listed]
    write_report(study, output, config.split, reference, config.metric, outside)
