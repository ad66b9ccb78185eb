"""`nadirlab dashboard`: build a study's saved workspace in W&B."""

from pathlib import Path

from omegaconf import DictConfig

from nadirlab.files import write_text
from nadirlab.study.dashboard import save_workspace
from nadirlab.study.manifest import Manifest


def run(config: DictConfig) -> None:
    address = save_workspace(Manifest.load(Path(config.study)), config.project, config.entity)
    write_text(Path(config.output) / "workspace.txt", f"{address}\n")
    print(f"The workspace is at {address}")
