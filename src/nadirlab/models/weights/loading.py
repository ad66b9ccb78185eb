"""Copying what fits from a file into a detector, and saying what that was."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from nadirlab.errors import UserError
from nadirlab.models.build import FAMILIES, build_plain
from nadirlab.models.checkpoint import FORMAT, Checkpoint, check_archive
from nadirlab.models.detector import Detector
from nadirlab.models.weights import handover, official
from nadirlab.models.weights.official import Pretrained
from nadirlab.models.weights.pickles import Archive, entries
from nadirlab.models.weights.sources import resolve_weights
from nadirlab.models.yolov5.head import PER_CELL

State = dict[str, Tensor]

BY_CLASS = re.compile(r"head\.m\.|one_to_\w+\.cv3\.")  # shapes that depend on the class count
OUTPUT = re.compile(r"(head\.m\.\d|one_to_\w+\.cv3\.\d\.2)\.(weight|bias)")


def load_weights(detector: Detector, source: str | Path, classes: Sequence[str]) -> str:
    """Start a fresh `detector` for `classes` from `source`, and return a report of what loaded."""
    plain = build_plain({"family": detector.family, "scale": detector.scale}, len(classes))
    pretrained = _read(resolve_weights(source), plain)
    own = detector.state_dict()
    slots = {path: _under(path, own) for path in detector.filled}
    found = {
        path for path in slots if _shapes(_under(path, pretrained.state)) == _shapes(slots[path])
    }
    new = {
        path: label
        for path, label in detector.filled.items()
        if path not in found or not slots[path]
    }

    outputs, kept = _outputs(own, pretrained, classes)
    fresh = {f"{path}.{name}" for path in new for name in slots[path]}
    fitting = {
        name: value
        for name, value in _fitting(pretrained.state, own).items()
        if name not in fresh and not OUTPUT.fullmatch(name)
    }
    detector.load_state_dict(fitting | outputs, strict=False)
    plain.load_state_dict(_fitting(pretrained.state, plain.state_dict()), strict=False)
    # Replacements first, as a gate after one adjusts its batch norm.
    starts = {
        new[path]: _start(detector, path, plain, pretrained.state)
        for path in sorted(new, key=lambda path: ".after." in path)
    }

    sizes = {name: weight.numel() for name, weight in detector.named_parameters()}
    loaded = sum(size for name, size in sizes.items() if name in fitting)
    missing = [name for name in sizes if name not in fitting and name not in fresh]
    lines = [
        f"Loaded {loaded:,} of {sum(sizes.values()):,} parameters unchanged from {source}.",
        f"Class outputs: kept {', '.join(kept) or 'none'} ({len(kept)} of {len(classes)}).",
        *(f"{label}: loaded." for label in _distinct(detector.filled, found - set(new))),
        *(f"{label}: {start}." for label, start in starts.items()),
    ]
    if layers := {_layer(name): None for name in missing if not OUTPUT.fullmatch(name)}:
        lines.append(f"Left at random values, having no match in the file: {', '.join(layers)}.")
    replaced = tuple(f"{path}." for path in new)
    unused = [name for name in pretrained.state if not (name in own or name.startswith(replaced))]
    if layers := dict.fromkeys(map(_layer, unused)):
        lines.append(f"In the file but not in this model: {', '.join(layers)}.")
    return "\n".join(lines)


def _read(path: Path, plain: Detector) -> Pretrained:
    """The file's tensors under our names, unless it holds another architecture."""
    try:
        if path.suffix.lower() == ".safetensors":
            pretrained = official.from_safetensors(path)
        else:
            check_archive(path)
            archive = Archive(path)
            if entries(archive.content).get("format") == FORMAT:
                return _from_checkpoint(path, plain)
            pretrained = official.from_archive(archive)
    except UserError:
        raise
    except Exception as error:  # unpickling and safetensors raise many kinds
        raise UserError(
            f"{path} is damaged or holds no weights ({type(error).__name__}: {error}). "
            "Check the path, or download the file again."
        ) from error
    state = official.rename(pretrained.state, plain.family)
    if _body(state) != _body(plain.state_dict()):
        raise _wrong_architecture(path, plain, _identify(pretrained.state))
    return Pretrained(state, pretrained.classes)


def _from_checkpoint(path: Path, plain: Detector) -> Pretrained:
    checkpoint = Checkpoint.load(path)
    family, scale = checkpoint.model.get("family"), checkpoint.model.get("scale")
    if (family, scale) != (plain.family, plain.scale):
        raise _wrong_architecture(path, plain, f"{family} at scale {scale}")
    return Pretrained(checkpoint.state, checkpoint.classes)


def _identify(state: State) -> str:
    for family, (network, scales) in FAMILIES.items():
        body = _body(official.rename(state, family))
        for scale in scales:
            with torch.device("meta"):
                if body == _body(network(scale, 1).state_dict()):
                    return f"{family} at scale {scale}"
    return "neither an anchor-based YOLOv5 (6.0 to 7.0) nor a YOLOv10 with its batch norms"


def _wrong_architecture(path: Path, plain: Detector, held: str) -> UserError:
    return UserError(
        f"{path} holds {held}, but the model is {plain.family} at scale {plain.scale}. "
        "Set model and model.scale to match the file, or give this model's weights."
    )


def _outputs(own: State, pretrained: Pretrained, classes: Sequence[str]) -> tuple[State, list[str]]:
    """The heads' last layers with the rows that carry over, and the classes that those are for."""
    outputs, kept = {}, {}
    for name in filter(OUTPUT.fullmatch, own):
        theirs = pretrained.state.get(name)
        weight = name.replace(".bias", ".weight")
        if theirs is None or pretrained.state[weight].shape[1] != own[weight].shape[1]:
            continue
        # Before its classes, each of YOLOv5's anchors has a box and an objectness.
        groups, shared = (PER_CELL, 5) if name.startswith("head.") else (1, 0)
        ours, theirs = (rows.unflatten(0, (groups, -1)) for rows in (own[name].clone(), theirs))
        ours[:, :shared] = theirs[:, :shared]
        kept = _same_classes(classes, pretrained.classes, theirs.shape[1] - shared)
        for index, source in kept.items():
            ours[:, shared + index] = theirs[:, shared + source]
        outputs[name] = ours.flatten(0, 1)
    return outputs, [classes[index] for index in kept]


def _same_classes(ours: Sequence[str], theirs: list[str] | None, count: int) -> dict[int, int]:
    """Our index to the file's: by name, or in order where the file has as many and names none."""
    if theirs is None or len(theirs) != count:
        return {index: index for index in range(count)} if count == len(ours) else {}

    def spelling(name: str) -> str:
        return re.sub(r"[\s_-]", "", name.casefold())

    known = {spelling(name): index for index, name in enumerate(theirs)}
    return {i: known[spelling(name)] for i, name in enumerate(ours) if spelling(name) in known}


def _start(detector: Detector, path: str, plain: Detector, state: State) -> str:
    module = detector.get_submodule(path)
    owner: nn.Module | None = None
    if ".after." in path:
        owner = detector.get_submodule(path.rpartition(".after.")[0])
    elif _shapes(_under(path, state)) == _shapes(plain.get_submodule(path).state_dict()):
        parent = detector.get_submodule(path.rpartition(".")[0])
        if handover.imitate(module, plain.get_submodule(path), parent):
            return "new, set to imitate the pretrained convolution"
    if handover.pass_through(module, owner):
        return "new, set to pass its input through"
    return "new, with its own initial values"


def _under(path: str, state: State) -> State:
    prefix = f"{path}."
    return {name.removeprefix(prefix): v for name, v in state.items() if name.startswith(prefix)}


def _shapes(state: State) -> dict[str, torch.Size]:
    return {name: v.shape for name, v in state.items() if not name.endswith("num_batches_tracked")}


def _body(state: State) -> dict[str, torch.Size | None]:
    """What tells one architecture from another, whatever its classes."""
    return {name: None if BY_CLASS.match(name) else v for name, v in _shapes(state).items()}


def _fitting(state: State, own: State) -> State:
    return {name: v for name, v in state.items() if name in own and v.shape == own[name].shape}


def _distinct(labels: dict[str, str], paths: set[str]) -> list[str]:
    return list(dict.fromkeys(label for path, label in labels.items() if path in paths))


def _layer(name: str) -> str:
    """A tensor's name, cut to what a report needs."""
    if name.startswith("one_to_"):
        return "most of the class branches" if BY_CLASS.match(name) else name.split(".")[0]
    stage, kind, *rest = [*name.split(".")[1:], "", ""]
    return f"{stage}.after.{rest[0]}" if kind == "after" else f"part of {stage}"
