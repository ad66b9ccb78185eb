"""Seeded choices of scenes. They depend on names and labels, never on the training seed."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence, Set

from nadirlab.data.images import file_digest
from nadirlab.data.listing import Entry, Labels
from nadirlab.data.memo import remembered
from nadirlab.errors import UserError


def divide(entries: Sequence[Entry], shares: Sequence[float], seed: int) -> list[list[Entry]]:
    """The rest, then one part for each share. No part is empty, and copies stay together.

    An image's stratum is its rarest class. Each stratum gives each part its share, and one image
    at least where it has enough to go round, so that rare classes are scored too.
    """
    groups = _copies(_shuffled(entries, f"split {seed}"))
    if len(groups) <= len(shares):
        raise UserError(
            f"{len(groups)} different labelled image(s) are too few to hold any out of training. "
            "Add images, or give train.txt, val.txt and test.txt with data.splits=DIR."
        )
    contents = [set().union(*map(_classes, group)) for group in groups]
    counts = Counter(name for names in contents for name in names)
    strata = defaultdict(list)
    for group, names in zip(groups, contents, strict=True):
        strata[min(names, key=lambda name: (counts[name], name), default="")].append(group)

    rest: list[list[Entry]] = []
    parts: list[list[list[Entry]]] = [[] for _ in shares]
    for _, stratum in sorted(strata.items(), key=lambda item: (len(item[1]), item[0])):
        size = len(stratum)
        for part, share in zip(parts, shares, strict=True):
            wanted = max(round(size * share), int(size >= max(len(shares) + 1, 0.25 / share)))
            part += [stratum.pop() for _ in range(min(wanted, len(stratum) - 1))]
        rest += stratum
    for part in parts:
        if not part:
            part.append((rest if len(rest) > 1 else max(parts, key=len)).pop())
    members = [{entry for group in part for entry in group} for part in (rest, *parts)]
    return [[entry for entry in entries if entry in part] for part in members]


def subset(entries: Sequence[Entry], size: int, seed: int) -> list[Entry]:
    """At most `size` entries, which between them show as many classes as they can."""
    order = _shuffled(entries, f"subset {seed}")
    kept = {order[i] for i in covering([_classes(entry) for entry in order], size)}
    return [entry for entry in entries if entry in kept]


def covering(contents: Sequence[Set[Hashable]], size: int) -> list[int]:
    """Up to `size` positions: those that add the most unseen classes, then the earliest."""
    left = dict(enumerate(contents))
    unseen = set().union(*contents)
    chosen: list[int] = []
    while unseen and len(chosen) < size:
        chosen.append(max(left, key=lambda i: len(unseen.intersection(left[i]))))
        unseen -= left.pop(chosen[-1])
    return chosen + list(left)[: size - len(chosen)]


def _classes(entry: Entry) -> set[str]:
    names = entry.labels.names if isinstance(entry.labels, Labels) else ()
    return {name.casefold() for name in names}


def _shuffled(entries: Sequence[Entry], salt: str) -> list[Entry]:
    """By a hash of the name, so that adding an image hardly moves the others."""
    return sorted(entries, key=lambda entry: hashlib.sha256((salt + entry.name).encode()).digest())


def _copies(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Groups of entries with the same bytes. Only files of equal size need to be read."""
    paths = [entry.image for entry in entries if entry.image and entry.image.is_file()]
    sizes = {path: path.stat().st_size for path in paths}
    counts = Counter(sizes[path] for path in paths)
    alike = [path for path in sizes if counts[sizes[path]] > 1]
    digests: dict[object, object] = dict(
        zip(alike, remembered(file_digest, alike, str), strict=True)
    )
    groups = defaultdict(list)
    for entry in entries:
        groups[digests.get(entry.image, entry)].append(entry)
    return list(groups.values())
