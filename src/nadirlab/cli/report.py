"""`nadirlab report`: rebuild a study's tables and report."""

from pathlib import Path

from omegaconf import DictConfig

from nadirlab.study.report import write_report


def run(config: DictConfig) -> None:
    study, output = Path(config.study), Path(config.output)
    write_report(study, output, config.split, config.reference, config.metric)
