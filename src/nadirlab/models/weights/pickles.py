"""Reading a PyTorch file of pickled objects without importing or calling anything it names."""

import pickle
import zipfile
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

STORAGES = {
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "LongStorage": torch.int64,
}


class Inert:
    """Stands in for every class and function, and only notes what the pickle hands it."""

    arguments: tuple[Any, ...]
    entries: dict[Any, Any]
    state: Any

    def __new__(cls, *arguments: Any, **_: Any) -> Self:
        self = super().__new__(cls)
        self.arguments, self.entries, self.state = arguments, {}, {}
        return self

    def __call__(self, *arguments: Any) -> "Inert":
        return Inert(*arguments)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def extend(self, _: Any) -> None:
        """Subclasses of list hold nothing that is needed."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type(name, (Inert,), {})

    def persistent_load(self, identity: Any) -> Any:
        return identity


def entries(value: Any) -> dict[Any, Any]:
    """The items of a dict, or of what was an OrderedDict."""
    if isinstance(value, Inert):
        return value.entries
    return value if isinstance(value, dict) else {}


class Archive:
    """`content` is the saved object: plain data, with an `Inert` for everything else."""

    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            (index,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            with archive.open(index) as file:
                self.content = _Unpickler(file).load()
        self._path, self._folder = path, index.removesuffix("data.pkl")

    def tensors(self, source: Any) -> dict[str, Tensor]:
        """The state dict of a pickled module, or a pickled state dict itself."""
        with zipfile.ZipFile(self._path) as archive:
            return {name: self._tensor(archive, value) for name, value in _named(source).items()}

    def _tensor(self, archive: zipfile.ZipFile, value: Inert) -> Tensor:
        (_, storage, key, *_), offset, shape, strides = value.arguments[:4]
        data = bytearray(archive.read(f"{self._folder}data/{key}"))
        flat = torch.frombuffer(data, dtype=STORAGES[storage.__name__])
        return flat.as_strided(shape, strides, offset)


def _named(value: Any, path: tuple[str, ...] = ()) -> dict[str, Inert]:
    kind = type(value).__name__
    if kind.startswith("_rebuild_parameter"):
        return _named(value.arguments[0], path)
    if kind == "_rebuild_tensor_v2":
        return {".".join(path): value}
    attributes = entries(getattr(value, "state", None))
    groups = [value, *(attributes.get(name) for name in ("_parameters", "_buffers", "_modules"))]
    return {
        name: tensor
        for group in groups
        for key, child in entries(group).items()
        for name, tensor in _named(child, (*path, str(key))).items()
    }
