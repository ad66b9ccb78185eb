"""From the words of a command line to a Hydra config."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from nadirlab.errors import UserError

_PACKAGE = Path(__file__).parents[1]
# A wheel holds conf/ inside the package; a checkout holds it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
_PATH_SETTING = re.compile(
    r"(output|checkpoint|source|detections|study|outside(?!=\[)|data\.root|data\.splits"
    r"|model\.weights)=(.+)"
)
OmegaConf.register_new_resolver("either", lambda first, second: first or second, replace=True)
OmegaConf.register_new_resolver("if", lambda given, yes, no: yes if given else no, replace=True)


def quote_path(override: str) -> str:
    """Keep a path whole: Hydra's grammar would trip on its commas, brackets or accents."""
    match = _PATH_SETTING.fullmatch(override)
    if not match or match[2] == "null" or match[2][0] in "'\"":
        return override
    path = str(Path(match[2]).expanduser()) if match[2].startswith("~") else match[2]
    return f"{match[1]}={QuotedString(path, Quote.single).with_quotes()}"


@contextmanager
def hydra_session(command: str) -> Iterator[None]:
    """Hydra, set up on our config folder, with its complaints turned into plain messages."""
    try:
        with hydra.initialize_config_dir(str(CONF), job_name=command, version_base="1.3"):
            yield
    except HydraException as error:
        cause = str(error).split("Config search path")[0].split("To append")[0].strip()
        raise UserError(f"{cause}\nSee `nadirlab {command} --help` for the settings.") from error


def compose(command: str, overrides: Sequence[str]) -> DictConfig:
    with hydra_session(command):
        config = hydra.compose(command, [quote_path(override) for override in overrides])
    if missing := sorted(OmegaConf.missing_keys(config)):
        wanted = " ".join(f"{key}=..." for key in missing)
        raise UserError(f"Add {wanted} to the command. See `nadirlab {command} --help`.")
    return config


def plain(config: DictConfig) -> dict[str, Any]:
    """A resolved copy in plain types, for the layers that know nothing of Hydra."""
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
