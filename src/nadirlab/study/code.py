"""Digests of the source files that a variant's result depends on."""

import ast
import hashlib
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from nadirlab.errors import UserError

_SOURCE = Path(__file__).parents[2]
# It lists every optional block, and a block counts only for the variants that use it.
_CATALOGUE = "nadirlab.models.blocks"


def code_behind(model: Mapping[str, Any]) -> dict[str, str]:
    """Module name to digest, for training, scoring and each slot's module with what it imports.

    Comments, docstrings and layout play no part. Libraries are recorded by version instead.
    """
    digests: dict[str, str] = {}
    _follow("nadirlab.training.fit", _SOURCE, digests)
    for name, spec in model["modules"].items():
        try:
            module = sys.modules[pkgutil.resolve_name(spec["_target_"]).__module__]
        except (ImportError, AttributeError, KeyError, ValueError, SyntaxError) as error:
            raise UserError(
                f"Cannot import the `_target_` of model.modules.{name}: {error}. Write it as "
                "file.Class, with the file in the working folder or beside the study's YAML."
            ) from error
        if not module.__name__.startswith("torch.") and module.__file__:
            depth = module.__name__.count(".") + (Path(module.__file__).stem == "__init__")
            _follow(module.__name__, Path(module.__file__).parents[depth], digests)
    return digests


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))


def _follow(name: str, root: Path, digests: dict[str, str]) -> None:
    base = root.joinpath(*name.split("."))
    files = [file for file in (base.with_suffix(".py"), base / "__init__.py") if file.is_file()]
    if name in digests or name == _CATALOGUE or not files:
        return
    tree = ast.parse(files[0].read_bytes())
    for node in ast.walk(tree):
        documentable = ast.Module | ast.ClassDef | ast.FunctionDef
        if isinstance(node, documentable) and ast.get_docstring(node) is not None:
            del node.body[0]
    digests[name] = hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:12]
    package = name if files[0].stem == "__init__" else name.rpartition(".")[0]
    among_libraries = name.startswith("nadirlab") or root.name.endswith("-packages")
    for imported in _imports(tree, package):
        if not among_libraries or imported.split(".")[0] == name.split(".")[0]:
            _follow(imported, root, digests)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package.rsplit(".", node.level - 1)[0] if node.level else ""
            module = ".".join(filter(None, [parent, node.module]))
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
