"""Where a run keeps its example pictures, for the code that draws them and the report."""

import json
from dataclasses import dataclass
from pathlib import Path

from nadirlab.files import write_json

MIN_SCORE = 0.25  # weaker detections are not drawn


@dataclass(frozen=True)
class Gallery:
    """One run's pictures of one split. Scenes go by their place in `scenes()`."""

    folder: Path

    def labels(self, scene: int) -> Path:
        return self.folder / f"{scene}.labels.jpg"

    def features(self, scene: int) -> Path:
        return self.folder / f"{scene}.features.jpg"

    def detections(self, scene: int, scoring: str) -> Path:
        return self.folder / f"{scene}.{scoring}.jpg"

    def regions(self, scene: int, scoring: str) -> Path:
        return self.folder / f"{scene}.{scoring}.regions.jpg"

    def save_scenes(self, names: list[str]) -> None:
        write_json(self.folder / "scenes.json", names)

    def scenes(self) -> list[str]:
        path = self.folder / "scenes.json"
        return list(json.loads(path.read_text(encoding="utf-8"))) if path.exists() else []
