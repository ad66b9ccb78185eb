"""A run's folder: everything one training leaves on disk."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock, Timeout

from nadirlab.errors import UserError
from nadirlab.files import atomic, write_json
from nadirlab.types import Detections, Objects, Scene, Scores

FORMAT = 1
State = Literal["waiting", "running", "interrupted", "failed", "finished"]


def read_versioned(path: Path) -> dict[str, Any]:
    record: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    if record["format"] > FORMAT:
        raise UserError(f"{path} was written by a newer nadirlab; upgrade to read it.")
    return record


@dataclass(frozen=True)
class Run:
    """One training. A *scoring* names a post-processor with its settings, as in `nms-1a2b3c4d`."""

    folder: Path

    @property
    def record(self) -> Path:
        """Settings, split, data fingerprint, code and library versions, hardware."""
        return self.folder / "run.json"

    @property
    def curve(self) -> Path:
        """A row an epoch: epoch, step, seconds, lr, train/loss, val/map50 and so on."""
        return self.folder / "curve.csv"

    @property
    def best(self) -> Path:
        return self.folder / "best.ckpt"

    @property
    def resume_point(self) -> Path:
        return self.folder / "resume.ckpt"

    @property
    def cost(self) -> Path:
        """Written when training is over: parameters, gflops, train_seconds."""
        return self.folder / "cost.json"

    @property
    def failure(self) -> Path:
        """Its first line is the cause."""
        return self.folder / "failure.txt"

    @property
    def pictures(self) -> Path:
        return self.folder / "pictures"

    def lock(self) -> FileLock:
        """Held while the run is worked on. The system frees it when its holder dies."""
        return FileLock(self.folder / ".lock")

    def scored(self, scoring: str) -> bool:
        return self._scores(scoring).exists()

    def state(self, scorings: Sequence[str]) -> State:
        if all(map(self.scored, scorings)):
            return "finished"
        if not self.record.exists():
            return "waiting"
        try:
            with self.lock().acquire(timeout=0):
                return "failed" if self.failure.exists() else "interrupted"
        except Timeout:
            return "running"

    def save_scores(self, scoring: str, splits: Mapping[str, Scores], latency_ms: float) -> None:
        """Call it last: this file is what marks a scoring as done."""
        scores = {split: asdict(values) for split, values in splits.items()}
        record = {"format": FORMAT, "latency_ms": latency_ms, "splits": scores}
        write_json(self._scores(scoring), record)

    def scores(self, scoring: str, split: str) -> Scores | None:
        if not self.scored(scoring):
            return None
        values = read_versioned(self._scores(scoring))["splits"].get(split)
        return None if values is None else Scores(**values)

    def latency_ms(self, scoring: str) -> float:
        """Network and post-processor, for one window."""
        return float(read_versioned(self._scores(scoring))["latency_ms"])

    def save_detections(self, scoring: str, split: str, found: Sequence[Detections]) -> None:
        """One entry a scene, in the order of `truth`."""
        joined = Detections.join(found)
        self._save(f"{scoring}.{split}", counts=[len(part) for part in found], **vars(joined))

    def detections(self, scoring: str, split: str) -> list[Detections]:
        arrays, parts = self._load(f"{scoring}.{split}")
        joined = Detections(**arrays)
        return [joined[part] for part in parts]

    def save_truth(self, split: str, scenes: Sequence[Scene]) -> None:
        """Keep the labels, so that a report needs no dataset."""
        objects = [scene.objects for scene in scenes]
        columns = {
            name: np.concatenate([getattr(part, name) for part in objects])
            for name in ("boxes", "labels", "ignored", "crowd")
        }
        polygons = [part.polygons for part in objects if part.polygons is not None]
        if polygons:
            columns["polygons"] = np.concatenate(polygons)
        self._save(f"truth.{split}", counts=[len(part) for part in objects], **columns)

    def truth(self, split: str) -> list[Objects]:
        arrays, parts = self._load(f"truth.{split}")
        joined = Objects(**arrays)
        return [joined[part] for part in parts]

    def _scores(self, scoring: str) -> Path:
        return self.folder / "scores" / f"{scoring}.json"

    def _save(self, name: str, **arrays: Any) -> None:
        with atomic(self.folder / "scores" / f"{name}.npz") as scratch:
            np.savez_compressed(scratch, **arrays)

    def _load(self, name: str) -> tuple[dict[str, Any], list[slice]]:
        with np.load(self.folder / "scores" / f"{name}.npz") as file:
            arrays = dict(file)
        counts = arrays.pop("counts")
        ends = np.cumsum(counts)
        return arrays, [slice(end - n, end) for end, n in zip(ends, counts, strict=True)]
