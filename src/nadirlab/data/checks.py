"""Turning a reader's entries into checked scenes, and noting everything wrong with them."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from nadirlab.data.images import Facts, check_image, measure_image
from nadirlab.data.listing import Entry, Labels
from nadirlab.data.memo import remembered
from nadirlab.data.repairs import repair
from nadirlab.data.splits import Part
from nadirlab.data.text import place
from nadirlab.errors import UserError
from nadirlab.types import Problem, Scene

# Problems that have no safe repair. They stop every command but `audit`.
FAULTS = ("broken", "unknown class", "unreadable", "missing image", "empty split")


@dataclass
class Checked:
    scenes: dict[Entry, Scene] = field(default_factory=dict)
    looks: dict[Entry, str] = field(default_factory=dict)  # equal for identical images
    problems: list[Problem] = field(default_factory=list)


def check(entries: Iterable[Entry], classes: Sequence[str], images: bool) -> Checked:
    """Without `images`, only headers are read, and labels give a missing file's size."""
    entries = list(dict.fromkeys(entries))
    paths = [entry.image for entry in entries if entry.image]
    read, threads = (check_image, min(os.cpu_count() or 1, 8)) if images else (measure_image, 1)
    found = dict(zip(paths, remembered(read, paths, Facts._make, threads), strict=True))
    index = _class_index(entries, classes)

    checked, sound = Checked(problems=label_faults(entries, classes)), []
    for entry in entries:
        labels, file = entry.labels or Labels(), str(entry.label_file or entry.file)
        facts = found[entry.image] if entry.image else None
        if isinstance(facts, UserError):
            checked.problems.append(Problem("unreadable", entry.file, str(facts)))
        if isinstance(labels, UserError):
            continue
        if facts is None and (images or labels.relative):
            message = f"{file} labels an image, {entry.name}, that is missing. Restore the image "
            message += "(is every archive unpacked?), or take it out of the split."
            checked.problems.append(Problem("missing image", file, message))
        if facts is None and not labels.relative:
            width, height = labels.size or (max(labels.boxes[i::2], default=1) for i in (0, 1))
            facts = Facts(math.ceil(width), math.ceil(height))
        if isinstance(facts, Facts) and index.keys() >= set(labels.names):
            sound.append((entry, labels, facts, file))

    _, written, sizes, files = zip(*sound, strict=True) if sound else ((), (), (), ())
    repaired, repairs = repair(written, sizes, files, index)
    checked.problems += repairs
    for (entry, _, facts, _), objects in zip(sound, repaired, strict=True):
        path = entry.image or Path(entry.name)
        checked.scenes[entry] = Scene(entry.name, path, *facts[:2], objects, facts.digest)
        checked.looks[entry] = facts.look or entry.file
    return checked


def label_faults(entries: Sequence[Entry], classes: Sequence[str]) -> list[Problem]:
    """Label files that are broken or name an unknown class. No image is opened."""
    index, problems = _class_index(entries, classes), []
    for entry in entries:
        if isinstance(entry.labels, UserError):
            problems.append(Problem("broken", str(entry.label_file), str(entry.labels)))
        elif entry.labels and not index.keys() >= set(entry.labels.names):
            problems.append(_unknown_class(entry, entry.labels, index, classes))
    return problems


def copies(
    parts: Mapping[str, Part], checked: Checked, unused: Sequence[Entry] = ()
) -> list[Problem]:
    """A leak for each image that is in two splits, and a duplicate for any other repeat."""
    groups = defaultdict(list)
    for split, part in (*parts.items(), ("unused", Part(list(unused), ""))):
        for entry in part.entries:
            if entry in checked.looks:
                groups[checked.looks[entry]].append((split, entry))
    problems = []
    for group in groups.values():
        if len(group) > 1:
            members = [f"{entry.name} ({split})" for split, entry in group]
            message = f"{', '.join(members[:-1])} and {members[-1]} are the same image"
            objects = [checked.scenes[entry].objects for _, entry in group]
            if len({(one.boxes.tobytes(), one.labels.tobytes()) for one in objects}) > 1:
                message += ", with different labels"
            kind = "leak" if len({split for split, _ in group} & set(parts)) > 1 else "duplicate"
            problems.append(Problem(kind, group[0][1].file, message))
    return problems


def without_copies(
    parts: Mapping[str, Part], checked: Checked
) -> tuple[dict[str, Part], list[Problem]]:
    """Leave out each image whose pixels match those of a scene that we held out of its split.

    Copies with equal bytes were kept together when the split was drawn. The few that differ in
    metadata alone are known only now that they have been decoded. The later split keeps its copy.
    """
    held: dict[str, Entry] = {}
    kept, problems = {}, []
    for name, part in reversed(list(parts.items())):
        looks = {entry: checked.looks[entry] for entry in part.entries if entry in checked.looks}
        twins = {entry: held[look] for entry, look in looks.items() if look in held}
        for entry, twin in twins.items():
            message = f"has the pixels of {twin.name}, which is held out; left out of {name}"
            problems.append(Problem("duplicate", entry.file, message))
        kept[name] = replace(part, entries=[e for e in part.entries if e not in twins])
        held |= {look: entry for entry, look in looks.items() if part.drawn}
    return {name: kept[name] for name in parts}, problems


def empty_splits(parts: Mapping[str, Part], checked: Checked) -> list[Problem]:
    """A fault for each split that has nothing to learn from or to score."""
    problems = []
    for name, part in parts.items():
        scenes = [checked.scenes[entry] for entry in part.entries if entry in checked.scenes]
        if scenes and all(scene.objects.ignored.all() for scene in scenes):
            message = (
                f"The {name} split ({part.origin}) holds no object. Check the labels of "
                f"{scenes[0].path} and the others, or give other lists with data.splits=DIR."
            )
            problems.append(Problem("empty split", str(scenes[0].path.parent), message))
    return problems


def refuse_faults(problems: Sequence[Problem]) -> None:
    if faults := [problem for problem in problems if problem.kind in FAULTS]:
        more = f"\n`nadirlab audit` lists all {len(faults):,} faults." * (len(faults) > 1)
        raise UserError(faults[0].message + more)


def _class_index(entries: Sequence[Entry], classes: Sequence[str]) -> dict[str, int]:
    """The class of each spelling in use; case does not matter."""
    exact = {name: i for i, name in enumerate(classes)}
    folded = {name.casefold(): i for name, i in exact.items()}
    used = set().union(*(e.labels.names for e in entries if isinstance(e.labels, Labels)))
    return {name: folded[name.casefold()] for name in used if name.casefold() in folded} | exact


def _unknown_class(
    entry: Entry, labels: Labels, index: Mapping[str, int], classes: Sequence[str]
) -> Problem:
    name, line = next(p for p in zip(labels.names, labels.lines, strict=True) if p[0] not in index)
    known = ", ".join(classes[:30]) + ", ..." * (len(classes) > 30)
    message = (
        f"{place(entry.label_file, line)}: unknown class {name!r}. The {len(classes)} classes are "
        f"{known}. Correct the label, or list every class in 'data.classes=[a,b,...]'."
    )
    return Problem("unknown class", str(entry.label_file), message)
