"""From a plain description to a detector with its slots filled."""

import hashlib
import pkgutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from nadirlab.errors import UserError
from nadirlab.models.blocks.block import Block
from nadirlab.models.detector import Detector
from nadirlab.models.slots import Socket, check_places, places
from nadirlab.models.yolov5 import network as yolov5
from nadirlab.models.yolov10 import network as yolov10

Module = TypeVar("Module", bound=nn.Module)

FAMILIES: dict[str, tuple[type[Detector], Collection[str]]] = {
    "yolov5": (yolov5.YOLOv5, yolov5.SCALES),
    "yolov10": (yolov10.YOLOv10, yolov10.SCALES),
}


class ModuleSpec(NamedTuple):
    name: str
    target: str
    at: list[str]
    arguments: dict[str, Any]


class Filling(NamedTuple):
    """One copy of a module, in its socket."""

    name: str
    place: str
    socket: Socket
    module: nn.Module


def build_detector(spec: Mapping[str, Any], num_classes: int, seed: int = 0) -> Detector:
    """A fresh detector from `{family, scale, modules}`, in the channels-last layout.

    At one seed, variants share the weights of their common layers. A module's own weights
    depend on the seed, its name and its place alone. The global generator is left as it was.
    """
    detector = build_plain(spec, num_classes, seed)
    fill_slots(detector, spec, seed)
    return detector


def build_plain(spec: Mapping[str, Any], num_classes: int, seed: int = 0) -> Detector:
    """The detector of `spec` with every slot empty."""
    family, scale = str(spec.get("family")), str(spec.get("scale"))
    if family not in FAMILIES:
        raise UserError(f"model.family is '{family}'; use one of {', '.join(FAMILIES)}.")
    network, scales = FAMILIES[family]
    if scale not in scales:
        raise UserError(f"{family} has no scale '{scale}'; use one of {', '.join(scales)}.")
    if num_classes < 1:
        raise UserError("A detector needs at least one class; check the dataset's labels.")
    with seeded(seed):
        return _channels_last(network(scale, num_classes))


def fill_slots(detector: Detector, spec: Mapping[str, Any], seed: int = 0) -> list[Filling]:
    """Put the enabled modules of `spec` into a plain detector, in the order listed."""
    modules, sockets = enabled_modules(spec), places(detector)
    check_places([(module.name, place) for module in modules for place in module.at], list(sockets))
    fillings = []
    for module in modules:
        for place in module.at:
            with seeded(seed, module.name, place):
                for socket in sockets[place]:
                    built = _instantiate(module, socket.channels)
                    socket.parent.add_module(socket.child or module.name, built)
                    fillings.append(Filling(module.name, place, socket, built))
    paths = {layer: path for path, layer in detector.named_modules()}
    detector.filled = {paths[each.module]: f"{each.name} at {each.place}" for each in fillings}
    return fillings


def enabled_modules(spec: Mapping[str, Any]) -> list[ModuleSpec]:
    example = "{_target_: nadirlab.models.blocks.CBAM, at: [p5.after]}"
    listed = spec.get("modules") or {}
    if not isinstance(listed, Mapping):
        raise UserError(f"model.modules must map names to modules, as in {{cbam: {example}}}.")
    modules = []
    for name, entry in listed.items():
        if entry is None:
            continue
        if not isinstance(entry, Mapping):
            raise UserError(
                f"Module '{name}' is {entry!r}. Describe it as in {example}, "
                f"or switch it with model.modules.{name}.enabled=true or false."
            )
        arguments = dict(entry)
        enabled = arguments.pop("enabled", True)
        if enabled not in (True, False):
            raise UserError(f"model.modules.{name}.enabled is {enabled!r}; use true or false.")
        if not enabled:
            continue
        target, at = arguments.pop("_target_", None), arguments.pop("at", None)
        at = [at] if isinstance(at, str) else at
        if not isinstance(target, str) or not isinstance(at, list | tuple) or not at:
            raise UserError(f"Module '{name}' needs a _target_ and a place, as in {example}.")
        if not isinstance(name, str) or "." in name or hasattr(nn.Sequential(), name or "to"):
            raise UserError(f"PyTorch cannot name a layer '{name}'; give the module another name.")
        modules.append(ModuleSpec(name, target, [str(place) for place in at], arguments))
    return modules


@contextmanager
def seeded(*key: object) -> Iterator[None]:
    """Seed PyTorch's CPU generator from `key`, and put its state back afterwards."""
    digest = hashlib.sha256("/".join(map(str, key)).encode()).digest()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int.from_bytes(digest[:8]))
        yield


def _instantiate(spec: ModuleSpec, channels: int) -> nn.Module:
    try:
        factory = pkgutil.resolve_name(spec.target)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise UserError(
            f"Module '{spec.name}': cannot import {spec.target} ({type(error).__name__}: {error}). "
            "Give the full dotted path of a class that is installed or on PYTHONPATH."
        ) from error
    try:
        module = factory(channels, **spec.arguments)
    except Exception as error:
        raise UserError(
            f"Module '{spec.name}': {spec.target} cannot be built from {channels} channels and "
            f"{spec.arguments} ({type(error).__name__}: {error}). Its first argument must be the "
            f"channel count; the others come from model.modules.{spec.name}."
        ) from error
    if not isinstance(module, nn.Module):
        raise UserError(
            f"Module '{spec.name}': {spec.target} gives a {type(module).__name__}; "
            "a slot takes a torch.nn.Module."
        )
    if isinstance(module, Block):
        return _channels_last(module)
    # Published modules often call .view(), which fails on channels-last maps.
    module.register_forward_pre_hook(_to_default_layout)
    module.register_forward_hook(_to_channels_last)
    return module


def _channels_last(module: Module) -> Module:
    for weight in module.parameters():
        if weight.ndim == 4:
            weight.data = weight.data.contiguous(memory_format=torch.channels_last)
    return module


def _to_default_layout(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    # A copy, so that a module that works in place cannot spoil a residual or a bypass.
    return tuple(x.clone(memory_format=torch.contiguous_format) for x in inputs)


def _to_channels_last(_: nn.Module, __: object, output: object) -> object:
    if isinstance(output, Tensor) and output.ndim == 4:
        return output.contiguous(memory_format=torch.channels_last)
    return output
