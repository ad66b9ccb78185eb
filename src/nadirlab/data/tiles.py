"""The names of exported tiles, which say where each was cut from."""

import re

from nadirlab.types import Window


def tile_name(scene: str, window: Window) -> str:
    return f"{scene}__{window.x}__{window.y}"


def tile_origin(name: str) -> tuple[str, int, int] | None:
    """The scene, and the tile's top left corner in it; None if this is not a tile's name."""
    match = re.fullmatch(r"(.+)__([0-9]+)__([0-9]+)", name)
    return (match[1], int(match[2]), int(match[3])) if match else None
