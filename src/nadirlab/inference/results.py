"""The files that `nadirlab predict` leaves."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nadirlab.inference.formats.coco import write_coco
from nadirlab.inference.formats.table import write_csv
from nadirlab.inference.formats.vectors import write_geojson, write_geopackage
from nadirlab.inference.inputs import PICTURE
from nadirlab.inference.predictor import Prediction

LAYERS = "detections.geojson", "detections.gpkg"


class Results:
    """Pictures are written as scenes are added, and the other files at the end."""

    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.classes = folder, classes
        self.scenes: list[Prediction] = []
        self.problems: list[str] = []
        self._pictures: set[Path] = set()

    def add(self, prediction: Prediction) -> None:
        if prediction.problem:
            self.problems.append(prediction.problem)
            return
        self.scenes.append(replace(prediction, preview=None))
        if prediction.preview:
            path = self.folder / "pictures" / f"{prediction.name}{PICTURE}"
            try:
                path.unlink(missing_ok=True)  # so that the new file has this spelling
                prediction.preview.save(path, prediction.found, self.classes)
                self._pictures.add(path)
            except OSError as error:
                self.problems.append(f"The picture of {prediction.name} was not written: {error}")

    def write(self) -> list[str]:
        """Returns the names of the files. What an earlier run left is replaced or removed."""
        found = {scene.name: scene.found for scene in self.scenes}
        write_csv(self.folder / "detections.csv", found.items(), self.classes)
        write_coco(self.folder / "detections.json", found, self.classes)
        names = ["detections.csv", "detections.json", *self._write_layers()]
        stale = set((self.folder / "pictures").rglob(f"*{PICTURE}")) - self._pictures
        for path in stale | {self.folder / name for name in LAYERS if name not in names}:
            path.unlink(missing_ok=True)
        return names + ["pictures/"] * bool(self._pictures)

    def _write_layers(self) -> list[str]:
        placed = [(scene.name, scene.found, scene.place) for scene in self.scenes if scene.place]
        on_earth = [
            (scene.name, scene.found, scene.place)
            for scene in self.scenes
            if scene.place and scene.place.metres(scene.width / 2, scene.height / 2) is not None
        ]
        if on_earth:
            self.problems += [
                f"{name} reaches beyond its coordinate system, so it is not in the GeoJSON."
                for name in write_geojson(self.folder / LAYERS[0], on_earth, self.classes)
            ]
        if placed:
            write_geopackage(self.folder / LAYERS[1], placed, self.classes)
        return [name for name, scenes in zip(LAYERS, (on_earth, placed), strict=True) if scenes]
