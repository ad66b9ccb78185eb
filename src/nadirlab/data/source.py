"""From the `data` settings to a listing whose lists are ready to be split."""

import inspect
import os
import pkgutil
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from nadirlab.data.layout import composed
from nadirlab.data.listing import Entry, Listing
from nadirlab.data.lists import SPLITS, read_lists
from nadirlab.data.splits import Splitter
from nadirlab.errors import UserError
from nadirlab.types import Problem


def read_listing(settings: Mapping[str, Any]) -> Listing:
    """Call the reader that `_target_` names, with each setting that it has a parameter for."""
    reader = _reader(settings["_target_"])
    given = {**settings, "root": _path(settings.get("root") or "data")}
    if (classes := given.get("classes")) is not None:
        given["classes"] = _class_names(classes)
    wanted = inspect.signature(reader).parameters
    listing = reader(**{name: value for name, value in given.items() if name in wanted})
    if classes is not None and "classes" not in wanted:
        listing.classes = given["classes"]
    if settings.get("splits") is not None:
        lists = _own_lists(_path(settings["splits"]), listing.entries)
        listing = replace(listing, lists=lists, lists_name="the supplied", trains_on_val=False)
        listing.private = [] if "test" in lists else listing.private
    return listing


def splitter_for(listing: Listing, settings: Mapping[str, Any]) -> Splitter:
    options = {f.name: settings[f.name] for f in fields(Splitter) if f.name in settings}
    return Splitter(_usable(listing), **options)


def make_names_unique(entries: Sequence[Entry]) -> None:
    """Where stems repeat, lead with the folders that tell them apart, or end with the suffix."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.name].append(entry)
    for group in groups.values():
        if len(group) > 1:
            paths = [Path(entry.file).absolute() for entry in group]
            common = os.path.commonpath([path.parent for path in paths])
            apart = len({path.with_suffix("") for path in paths}) == len(paths)
            for entry, path in zip(group, paths, strict=True):
                last = path.stem if apart else path.name.replace(".", "_")
                entry.name = composed("_".join([*path.parent.relative_to(common).parts, last]))


def _reader(target: str) -> Callable[..., Listing]:
    try:
        reader: Callable[..., Listing] = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"The reader {target} cannot be imported ({error}). Set data._target_ to a function "
            "in a module that is installed or on PYTHONPATH."
        ) from error
    return reader


def _path(setting: object) -> Path:
    return Path(str(setting)).expanduser().absolute()


def _class_names(setting: object) -> list[str]:
    names = [str(name) for name in setting] if isinstance(setting, list | tuple) else []
    if not names or len(set(names)) < len(names):
        raise UserError(f"data.classes is {setting}; give different names: 'data.classes=[a,b]'.")
    return names


def _own_lists(folder: Path, entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    lists = read_lists(folder, entries)
    if not lists:
        raise UserError(
            f"{folder} holds no train.txt, val.txt or test.txt. Set data.splits= to a folder "
            "of such lists, which name one image a line."
        )
    for name, members in lists.items():
        if not members:
            raise UserError(
                f"The {name} split is empty: {folder / name}.txt names no image. "
                "Add one image a line, or delete the file."
            )
    return lists


def _usable(listing: Listing) -> Listing:
    """Less what cannot be trained on or scored, each with its note."""
    problems = list(listing.problems)
    listed = {entry for entries in listing.lists.values() for entry in entries}
    labels_only = not any(entry.image for entry in listing.entries)
    usable = []
    for entry in listing.entries:
        if entry.labels is None:
            problems.append(Problem("unlabelled", entry.file, "has no label file; left out"))
        elif entry.image is None and entry not in listed and not labels_only:
            problems.append(Problem("orphan labels", entry.file, "has no image; left out"))
        elif listed and entry not in listed:
            problems.append(Problem("unlisted", entry.file, "is in no split's list; left out"))
        else:
            usable.append(entry)
    known = set(listing.entries)
    usable += [e for entries in listing.lists.values() for e in entries if e not in known]
    if not usable and not listed and not listing.private:
        where = f", such as {listing.entries[0].file}," if listing.entries else ""
        raise UserError(
            f"No image{where} has a label file. Check that data.root= is the right folder, "
            "and that the labels are unpacked there too."
        )

    lists = {}
    for name in filter(listing.lists.__contains__, SPLITS):
        if members := [entry for entry in listing.lists[name] if entry.labels is not None]:
            lists[name] = members
        elif listing.lists[name] or name == "train":
            cause = "no image in it has a label file" if listing.lists[name] else "it has no image"
            where = str(Path((listing.lists[name] or listing.entries)[0].file).parent)
            raise UserError(
                f"The {name} split is empty: {cause} (see {where}). Add labelled images to it, "
                "or give lists with data.splits=DIR."
            )
        else:
            problems.append(Problem("empty list", name, "names no image, so it is not used"))
    for entries in (*(lists.values() or [usable]), listing.private):
        make_names_unique(entries)
    return replace(listing, entries=usable, lists=lists, problems=problems)
