"""Recognising a dataset's image and class names as other programs spell them."""

import re
from collections import defaultdict
from collections.abc import Sequence

from nadirlab.data.layout import composed
from nadirlab.errors import UserError


class Names:
    """The exact name wins. Then case, separators and a number's leading zeros play no part."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {composed(name): i for i, name in enumerate(names)}
        self._alike = defaultdict(list)
        for i, name in enumerate(names):
            self._alike[_loose(name)].append(i)

    def find(self, name: str, where: str) -> int | None:
        if (index := self._exact.get(composed(name))) is not None:
            return index
        alike = self._alike.get(_loose(name), [])
        if len(alike) > 1:
            first, second = (self._names[i] for i in alike[:2])
            raise UserError(
                f"{where}: {name!r} could be {first!r} or {second!r}. Write it exactly."
            )
        return alike[0] if alike else None


def _loose(name: str) -> str:
    name = composed(name).strip().casefold()
    if number := re.fullmatch(r"0*([0-9]+)(?:[.,]0{1,2})?", name):
        return number[1]
    # Between digits a separator has a meaning: 1_23 is not 12_3.
    return re.sub(r"(?<![0-9])[\s_-]+|[\s_-]+(?![0-9])", "", name)
