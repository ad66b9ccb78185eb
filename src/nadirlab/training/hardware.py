"""What the machine at hand can do."""

import ctypes
import platform
from functools import cache

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 runs natively; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_accelerator(wanted: str) -> str:
    if wanted == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    return "cuda" if wanted == "gpu" else wanted


def choose_precision(wanted: str | int, accelerator: str) -> str | int:
    if wanted != "auto":
        return wanted
    if has_bfloat16(torch.device(accelerator)):
        return "bf16-mixed"
    return "16-mixed" if accelerator == "cuda" else "32-true"


def keep_freed_memory() -> None:
    """glibc hands a step's activations back to the system, and the next step faults them in."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
