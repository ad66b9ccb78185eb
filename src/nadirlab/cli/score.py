"""`nadirlab score`: score anyone's detections."""

from pathlib import Path

from omegaconf import DictConfig

from nadirlab.cli.settings import plain
from nadirlab.data.loading import load_split
from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError
from nadirlab.inference.outside import read_detections
from nadirlab.metrics.protocols import find_protocol
from nadirlab.metrics.scoring import score
from nadirlab.metrics.summary import print_scores, require_objects, write_metrics


def run(config: DictConfig) -> None:
    protocol, path = find_protocol(config.protocol), Path(config.detections)
    split = load_split(plain(config.data), config.split, images=False)
    if not split.labelled:
        raise UserError(f"split={config.split} is {split.origin}. Score split=val instead.")
    require_objects(split)
    tiling = Tiling.unscaled(config.data.window, config.data.overlap)
    found = read_detections(path, split, tiling, config.first_category)
    scores = score([scene.objects for scene in split.scenes], found, split.classes, protocol.name)
    about = {"name": str(config.name or path.stem), "detections": str(path)}
    about |= {"dataset": config.data.name, "split": config.split}
    write_metrics(Path(config.output) / "metrics.json", scores, split, about)
    print_scores(scores, split, found)
    print(f"Wrote {Path(config.output) / 'metrics.json'}")
