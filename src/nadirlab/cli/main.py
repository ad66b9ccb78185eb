"""The `nadirlab` command. It imports a command's code only once its settings have been read."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from omegaconf.errors import OmegaConfBaseException

from nadirlab.cli.settings import CONF, compose
from nadirlab.errors import UserError

COMMANDS = {
    "train": "train one model, or with +experiment=NAME -m run a study",
    "report": "rebuild a study's tables and report",
    "audit": "check a dataset",
    "evaluate": "score a checkpoint",
    "score": "score anyone's detections",
    "predict": "detect objects in images, folders and large scenes",
    "export": "write a model for ONNX Runtime or OpenVINO",
    "dashboard": "build a study's W&B workspace",
}


def main(arguments: Sequence[str] | None = None) -> None:
    command, *overrides = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has every letter
    sys.path.append(str(Path.cwd()))  # where a user's own modules are looked for
    try:
        if command in ("-h", "--help"):
            print(_overview())
        elif command not in COMMANDS:
            raise UserError(f"There is no command {command!r}.\n\n{_overview()}")
        elif {"-h", "--help"} & set(overrides):
            print(_help(command))
        else:
            # A study is many configs, so `train` reads its own overrides.
            settings = overrides if command == "train" else compose(command, overrides)
            import_module(f"nadirlab.cli.{command}").run(settings)
    except (UserError, OmegaConfBaseException, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _overview() -> str:
    rows = "\n".join(f"  {name:10} {purpose}" for name, purpose in COMMANDS.items())
    return f"Usage: nadirlab COMMAND [SETTING=VALUE ...] [--help]\n\n{rows}"


def _help(command: str) -> str:
    """The command's config file, whose comments are its manual, and its groups' options."""
    text = (CONF / f"{command}.yaml").read_text(encoding="utf-8")
    groups = [
        f"  {group.name}: {', '.join(sorted(file.stem for file in group.glob('[!_]*.yaml')))}"
        for group in sorted(CONF.iterdir())
        if group.is_dir() and (f"- {group.name}:" in text or f"+{group.name}=" in text)
    ]
    usage = f"Usage: nadirlab {command} [SETTING=VALUE ...]\n\n{text}"
    return "\n".join([usage, "Options:", *groups]) if groups else usage
