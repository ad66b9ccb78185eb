"""From `train`'s command line to one config for each combination of swept settings."""

import itertools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from nadirlab.cli.settings import CONF, quote_path
from nadirlab.errors import UserError

MULTIRUN = {"-m", "--multirun"}


@dataclass(frozen=True)
class Point:
    """One combination. `swept` holds its overrides that the other points do not share."""

    overrides: list[str]
    swept: list[str]
    config: DictConfig


@dataclass(frozen=True)
class Sweep:
    points: list[Point]
    seeds: list[int]
    variants: list[str]  # those asked for; none means all
    multirun: bool

    @property
    def config(self) -> DictConfig:
        return self.points[0].config


def read_sweep(arguments: Sequence[str]) -> Sweep:
    """Call inside a Hydra session. Seeds and variants need no config of their own."""
    typed = [quote_path(word) for word in arguments if word not in MULTIRUN]
    words = [_own_experiment(word, typed) for word in typed]
    if flags := [word for word in words if word.startswith("-")]:
        raise UserError(f"There is no flag {flags[0]}. Settings are written as name=value.")
    choices: dict[str, list[str]] = {}
    for word, override in zip(words, OverridesParser.create().parse_overrides(words), strict=True):
        key = override.get_key_element()
        if not override.is_sweep_override():
            choices[key] = [word]
        elif override.is_discrete_sweep() and key != "+experiment":
            values = dict.fromkeys(override.sweep_string_iterator())
            choices[key] = [f"{key}={value}" for value in values]
        else:
            raise UserError(f"{word} cannot be swept; run one command for each value.")
    seeds, variants = (
        [word.split("=", 1)[1].strip("'\"") for word in choices.pop(key, [])]
        for key in ("seed", "variant")
    )
    points = []
    for overrides in itertools.product(*choices.values()):
        swept = [word for word, of in zip(overrides, choices.values(), strict=True) if len(of) > 1]
        config = hydra.compose("train", list(overrides), return_hydra_config=True)
        points.append(Point(list(overrides), swept, config))
    chosen = variants or _listed(points[0].config.variant)
    multirun = bool(MULTIRUN & set(arguments))
    return Sweep(points, _seeds(seeds, points[0].config), chosen, multirun)


def _seeds(given: list[str], config: DictConfig) -> list[int]:
    seeds = given or _listed(config.seed)
    if not all(seed.isdecimal() and int(seed) < 2**32 for seed in seeds):
        raise UserError("Seeds are whole numbers from 0, as in seed=0 or seed=0,1,2.")
    default = range(config.budget.seeds if config.study.variants else 1)
    return [int(seed) for seed in seeds] or list(default)


def _listed(value: object) -> list[str]:
    values = value if OmegaConf.is_list(value) else [] if value is None else [value]
    return [str(item) for item in values]  # type: ignore[attr-defined]


def _own_experiment(word: str, typed: Sequence[str]) -> str:
    """Make `+experiment=path/to/file.yaml` known to Hydra, and the modules beside it to Python."""
    key, _, value = word.partition("=")
    if key not in ("+experiment", "experiment"):
        return word
    path = Path(value).expanduser()
    if path.suffix not in (".yaml", ".yml"):
        return f"+experiment={value}"
    try:
        node = OmegaConf.create(path.read_text(encoding="utf-8-sig"))
    except (yaml.YAMLError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not valid UTF-8 YAML: {error}") from error
    if not isinstance(node, DictConfig):
        raise UserError(f"{path} must hold settings, as in `study: {{variants: ...}}`.")
    node = OmegaConf.merge({"study": {"name": path.stem}}, node)
    for budget in CONF.glob("budget/*.yaml"):
        if f"budget={budget.stem}" in typed:  # Hydra would put the file's settings over it
            node.merge_with(OmegaConf.load(budget))
    if "defaults" in node and "_self_" not in node.defaults:
        node.defaults.insert(0, "_self_")
    ConfigStore.instance().store("own", node, group="experiment", package="_global_")
    sys.path.append(str(path.resolve().parent))
    return "+experiment=own"
