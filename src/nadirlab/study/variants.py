"""What a study trains: its variants, crossed with any settings swept on the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nadirlab.errors import UserError

Settings = dict[str, Any]
# Settings that all of a study's runs share, or they could not be paired.
_SHARED = ("data", "protocol", "budget", "study", "minutes")


@dataclass(frozen=True)
class Variant:
    """What is trained. Each of its post-processors is a row of the table."""

    name: str
    switches: list[str]
    config: Settings  # with exactly this variant's modules on


def list_variants(
    points: Sequence[tuple[Settings, list[str]]], chosen: Sequence[str], overrides: Sequence[str]
) -> list[Variant]:
    """`points` are configs with the overrides that set each apart; the first is the plain one."""
    first, first_swept = points[0]
    for module in {module for on in _grid(first).values() for module in on}:
        if any(word.startswith(f"model.modules.{module}.enabled=") for word in overrides):
            raise UserError(f"study.variants switches {module}; choose among them with variant=.")
    variants = []
    for config, swept in points:
        for key in _SHARED:
            if _unnamed(config[key]) != _unnamed(first[key]):
                raise UserError(
                    f"{' '.join(swept)} changes `{key}`, and runs that differ in it cannot be "
                    "paired. Run one command for each value."
                )
        changes = [word.lstrip("+") for word in swept if word not in first_swept]
        for name, variant in _switched(config, chosen).items():
            label = "+".join([name] * (name != "baseline" or not changes) + changes)
            on = [key for key, spec in variant["model"]["modules"].items() if spec["enabled"]]
            variants.append(Variant(label, on + changes, variant))
    if first["minutes"] is not None and len(variants) > 1:
        raise UserError(
            "Variants are comparable only at equal steps, so `minutes` is for one variant. "
            "Set trainer.max_epochs or a smaller budget instead."
        )
    return variants


def _unnamed(group: Any) -> Any:
    return {**group, "name": None} if isinstance(group, dict) and "variants" in group else group


def _switched(config: Settings, chosen: Sequence[str]) -> dict[str, Settings]:
    modules = {name: {"enabled": True, **spec} for name, spec in config["model"]["modules"].items()}
    grid = _grid(config)
    studied = {module for on in grid.values() for module in on}
    if unknown := sorted(studied - modules.keys()):
        raise UserError(f"A variant names {unknown[0]}, but model.modules has {list(modules)}.")
    if unknown := [name for name in chosen if name not in grid]:
        raise UserError(f"There is no variant {unknown[0]}; study.variants has {list(grid)}.")
    plain = not any(spec["enabled"] for spec in modules.values())
    grid = grid or {"baseline" if plain else config["model"]["name"]: []}
    variants = {}
    for name, on in grid.items():
        if name in chosen or not chosen:
            flags = {key: {**modules[key], "enabled": key in on} for key in studied}
            variants[name] = {**config, "model": {**config["model"], "modules": modules | flags}}
    return variants


def _grid(config: Settings) -> dict[str, list[str]]:
    variants = config["study"]["variants"].items()
    return {str(name): [on] if isinstance(on, str) else on or [] for name, on in variants}
