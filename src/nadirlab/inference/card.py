"""What a model knows about itself besides its weights. Exported files carry it as JSON."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from nadirlab.data.windows import Tiling
from nadirlab.errors import UserError

KEY, VERSION = "nadirlab", 1  # KEY names the entry in an exported file's metadata


@dataclass(frozen=True)
class Card:
    classes: list[str]
    tiling: Tiling
    postprocess: dict[str, Any]
    step: int
    info: dict[str, Any]  # the checkpoint's
    weights_digest: str = ""  # of OpenVINO's .bin, which is a file of its own

    def dumps(self) -> str:
        return json.dumps({"version": VERSION, **asdict(self)})

    @classmethod
    def loads(cls, text: str, path: Path) -> Self:
        try:
            content = json.loads(text)
            if (version := content.pop("version")) != VERSION:
                raise UserError(
                    f"{path} has export format {version}, and this nadirlab reads format "
                    f"{VERSION}. Export the checkpoint again."
                )
            return cls(**content | {"tiling": Tiling(**content["tiling"])})
        except (ValueError, TypeError, KeyError, AttributeError):
            raise UserError(
                f"{path} does not hold the classes and settings that `nadirlab export` writes. "
                "Give a model that it made, or a best.ckpt."
            ) from None
