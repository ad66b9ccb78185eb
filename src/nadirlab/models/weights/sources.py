"""Finding the file that `model.weights` names."""

import re
from pathlib import Path

from nadirlab.errors import UserError

HUB_FILE = "model.safetensors"
HUB_NAME = re.compile(r"(?P<repository>(?P<owner>\w[\w-]*)/\w[\w.-]*)(:(?P<file>[\w./-]+))?")
SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors")


def resolve_weights(source: str | Path) -> Path:
    """A file, a downloaded Hugging Face folder, or a Hugging Face `owner/name[:file]`."""
    path = Path(source).expanduser()
    for candidate in (path, path / HUB_FILE):
        if candidate.is_file():
            return candidate
    name = HUB_NAME.fullmatch(str(source))
    # A mistyped path must not become a request to a stranger's repository.
    if not name or name["repository"].endswith(SUFFIXES) or Path(name["owner"]).exists():
        raise UserError(
            f"model.weights: there is no file at {path.absolute()}. Give a .ckpt, .pt or "
            ".safetensors file, or a Hugging Face name as owner/name or owner/name:file.pt."
        )
    return _download(name["repository"], name["file"] or HUB_FILE)


def _download(repository: str, file: str) -> Path:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise UserError("Hugging Face names need: pip install 'nadirlab[hub]'") from error
    try:
        return Path(hf_hub_download(repository, file))
    except Exception as error:  # the client passes on its HTTP library's errors too
        raise UserError(
            f"model.weights: cannot fetch {file} from Hugging Face's {repository} "
            f"({type(error).__name__}). Check the name and the connection, name another file as "
            f"{repository}:FILE, or download it and give its path."
        ) from error
