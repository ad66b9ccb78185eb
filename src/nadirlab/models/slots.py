"""The places in a detector that a module can fill."""

from typing import NamedTuple

from torch import nn

from nadirlab.errors import UserError
from nadirlab.models.blocks.cib import CIB
from nadirlab.models.blocks.csp import C3, Bottleneck, C2f
from nadirlab.models.detector import Detector, Stage

KINDS = ("block", "units", "unit_conv1", "unit_conv2", "unit_after", "after")  # outermost first


class Socket(NamedTuple):
    """Where one copy of a module goes."""

    parent: nn.Module
    child: str | None  # the layer that it replaces; None where it joins the end of `parent`
    channels: int
    stride: int


def places(detector: Detector) -> dict[str, list[Socket]]:
    """Every place of a plain detector, as `<stage>.<kind>`."""
    return {
        f"{name}.{kind}": sockets
        for name, stage in detector.stages().items()
        for kind in KINDS
        if (sockets := _sockets(stage, kind))
    }


def _sockets(stage: Stage, kind: str) -> list[Socket]:
    block, stride, half = stage.block, stage.stride, stage.outputs // 2
    if kind == "after":
        return [Socket(stage.after, None, stage.outputs, stride)]
    if kind == "block" and stage.inputs == stage.outputs:
        return [Socket(stage, "block", stage.outputs, stride)]
    if kind == "block" or not isinstance(block, C3 | C2f):
        return []
    if kind == "units":
        return [Socket(block.m, str(index), half, stride) for index in range(len(block.m))]
    if kind == "unit_after":
        units = [unit for unit in block.m if isinstance(unit, Bottleneck | CIB)]
        return [Socket(unit.after, None, half, stride) for unit in units]
    child = {"unit_conv1": "cv1", "unit_conv2": "cv2"}[kind]
    return [Socket(unit, child, half, stride) for unit in block.m if isinstance(unit, Bottleneck)]


def check_places(wanted: list[tuple[str, str]], available: list[str]) -> None:
    """Refuse (module name, place) pairs that do not exist, or where one would remove another."""
    for index, (name, place) in enumerate(wanted):
        if place not in available:
            raise UserError(f"Module '{name}' cannot go at '{place}'. {_choices(place, available)}")
        for other_name, other in wanted[:index]:
            if (name, place) == (other_name, other):
                raise UserError(f"Module '{name}' lists '{place}' twice; list it once.")
            if _removes(place, other) or _removes(other, place):
                raise UserError(
                    f"Module '{name}' at '{place}' and module '{other_name}' at '{other}' need "
                    "the same layers. Move one of them, or switch it off."
                )


def _removes(place: str, other: str) -> bool:
    (stage, kind), (other_stage, other_kind) = place.split("."), other.split(".")
    if stage != other_stage or kind.endswith("after"):
        return False
    inner = {"block": KINDS[:-1], "units": KINDS[1:-1]}.get(kind, (kind,))
    return other_kind in inner


def _choices(place: str, available: list[str]) -> str:
    stage = place.split(".")[0]
    if same_stage := [other for other in available if other.startswith(f"{stage}.")]:
        return f"In this model, that stage has: {', '.join(same_stage)}."
    stages = dict.fromkeys(other.split(".")[0] for other in available)
    return (
        f"A place is <stage>.<kind>, with a stage from {', '.join(stages)} "
        f"and a kind from {', '.join(KINDS)}."
    )
