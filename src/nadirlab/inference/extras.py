"""Importing the libraries that only an extra installs."""

import os
from importlib import import_module
from typing import Any

from nadirlab.errors import UserError

# Each of these libraries reports to its maker as it is imported, unless it is told not to.
NO_TELEMETRY = {"OPENVINO_TELEMETRY_OPTOUT": "1", "NNCF_CI": "1", "ORT_DISABLE_TELEMETRY": "1"}


def require(module: str, extra: str, purpose: str) -> Any:
    os.environ.update(NO_TELEMETRY)
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(
            f"{purpose} needs the {extra} extra ({error}). Run: pip install 'nadirlab[{extra}]'"
        ) from None
