"""What the machine at hand can do."""

from functools import cache

import torch

from nadirlab.errors import UserError


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 runs natively; emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_accelerator(wanted: str) -> str:
    if wanted == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    return "cuda" if wanted == "gpu" else wanted


def require_gpus(wanted: str, devices: int | list[int]) -> None:
    needed = max(devices) + 1 if isinstance(devices, list) else devices
    if choose_accelerator(wanted) == "cuda" and (found := torch.cuda.device_count()) < needed:
        raise UserError(
            f"These settings need {needed} GPU(s), and PyTorch sees {found}. "
            "Change trainer.devices, or set trainer.accelerator=cpu."
        )


def choose_precision(wanted: str | int, accelerator: str) -> str | int:
    if wanted != "auto":
        return wanted
    if has_bfloat16(torch.device(accelerator)):
        return "bf16-mixed"
    return "16-mixed" if accelerator == "cuda" else "32-true"
