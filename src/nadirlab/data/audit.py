"""Everything that can be said of a dataset before training on it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from nadirlab.data.checks import FAULTS, check, copies, empty_splits, without_copies
from nadirlab.data.listing import Labels
from nadirlab.data.memo import collector_paused
from nadirlab.data.source import read_listing, splitter_for
from nadirlab.data.splits import Part
from nadirlab.data.text import printable
from nadirlab.errors import UserError
from nadirlab.types import Problem, Scene


@dataclass(frozen=True, eq=False)
class Audit:
    name: str
    classes: tuple[str, ...]
    found: dict[str, int]  # counts of files and objects, before any repair
    splits: dict[str, Part]  # under the names that `split=` knows
    scenes: dict[str, list[Scene]]  # those of `splits` that could be read, repaired
    training: dict[str, Part]
    problems: list[Problem]  # faults first

    def counts(self) -> dict[str, dict[str, int]]:
        """Objects by split, then class."""
        table = {}
        for split, scenes in self.scenes.items():
            labels = Counter(label for scene in scenes for label in scene.objects.labels.tolist())
            table[split] = {name: labels[i] for i, name in enumerate(self.classes)}
        return table

    def as_json(self) -> dict[str, Any]:
        def names(part: Part) -> list[str]:
            return [entry.name for entry in part.entries]

        return {
            "dataset": self.name,
            **self.found,
            "classes": list(self.classes),
            "counts": self.counts(),
            "origins": {name: part.origin for name, part in self.splits.items()},
            "problems": [asdict(problem) for problem in self.problems],
            "splits": {name: names(part) for name, part in self.splits.items()},
            "training": {
                role: {"origin": part.origin, "images": names(part)}
                for role, part in self.training.items()
            },
        }


@collector_paused()
def audit(settings: Mapping[str, Any]) -> Audit:
    """Make training's checks, on unused images too, and list the faults rather than stop at one."""
    listing = read_listing(settings)
    splitter = splitter_for(listing, settings)
    problems = list(splitter.listing.problems)
    try:
        training = splitter.roles()
    except UserError as error:
        training = {}
        problems.append(Problem("empty split", str(settings.get("root")), str(error)))
    try:
        names = splitter.names()
    except UserError:
        names = ["all"]
    splits = {name: splitter.named(name) for name in names}

    used = {entry: None for part in splits.values() for entry in part.entries}
    unused = [e for e in listing.entries if e.image and e not in used and splitter.limit is None]
    checked = check([*used, *unused], listing.classes, images=True)
    training, withheld = without_copies(training, checked)
    splits, _ = without_copies(splits, checked)
    problems += [*checked.problems, *withheld, *copies(splits, checked, unused)]
    problems += empty_splits(training, checked)

    labelled = [entry for entry in listing.entries if isinstance(entry.labels, Labels)]
    written = [entry.labels for entry in labelled if isinstance(entry.labels, Labels)]
    images = {entry for entry in (*listing.entries, *listing.private) if entry.image}
    images |= {entry for entry in labelled if entry in used}  # their files may not be unpacked
    found = {
        "images": len(images),
        "labelled_images": len(images.intersection(labelled)),
        "background_images": sum(not one.names for one in written),
        "objects": sum(len(one.names) for one in written),
        "difficult_objects": sum(sum(one.difficult) for one in written),
        "crowd_objects": sum(sum(one.crowd) for one in written),
    }
    scenes = {
        name: [checked.scenes[entry] for entry in part.entries if entry in checked.scenes]
        for name, part in splits.items()
    }
    problems = [Problem(p.kind, printable(p.file), printable(p.message)) for p in problems]
    problems.sort(key=lambda problem: (problem.kind not in (*FAULTS, "leak"), problem.kind))
    classes = tuple(listing.classes)
    return Audit(str(settings["name"]), classes, found, splits, scenes, training, problems)
