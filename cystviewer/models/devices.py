"""Choosing where a model runs, and recovering its memory."""

import functools
import gc
import re
import sys

from cystviewer.core import UsageError

_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|ALLOC_FAILED", re.IGNORECASE)


def check_device_name(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UsageError(f"There is no device '{name}'; use auto, cpu, cuda, cuda:N or mps.")


def resolve_device(name: str) -> str:
    """`auto` is CUDA, then Apple's MPS, then the CPU."""
    check_device_name(name)
    if name == "cpu":
        return name
    import torch

    present = [f"cuda:{at}" for at in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    present += ["mps"] if torch.backends.mps.is_available() else []
    if name == "auto":
        return (*present, "cpu")[0]
    if (name := "cuda:0" if name == "cuda" else name) not in present:
        raise UsageError(f"This computer has no device '{name}'; it has {', '.join([*present, 'cpu'])}.")
    return name


@functools.cache
def device_title(device: str) -> str:
    if device.startswith("cuda"):
        import torch

        return torch.cuda.get_device_name(device)
    return {"mps": "Apple GPU", "cpu": "CPU"}[device]


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has a type of its own for it; MPS, cuDNN and the CPU raise a plain RuntimeError."""
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and bool(_OUT_OF_MEMORY.search(str(error)))
    )


def free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
        if torch.backends.mps.is_available():
            torch.mps.empty_cache()
