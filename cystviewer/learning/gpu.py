"""How networks use a GPU: in batches, with their inputs prepared ahead, and on CUDA in half precision."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

import numpy as np
import torch

from cystviewer.core.ahead import SPARE_THREADS, ahead
from cystviewer.models import Context

T = TypeVar("T")
R = TypeVar("R")


@contextmanager
def inferring(device: str) -> Iterator[None]:
    """Tensors that are made in here can be 16-bit. `to_host` widens them."""
    with torch.no_grad(), torch.autocast("cuda", torch.float16, device.startswith("cuda")):
        yield


def training_precision(device: str) -> torch.autocast:
    """bfloat16 has the range that gradients need. GPUs from before 2020 lack it, and train in 32 bits."""
    has_it = device.startswith("cuda") and torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.autocast("cuda", torch.bfloat16 if has_it else torch.float16, has_it)


def to_host(values: torch.Tensor) -> np.ndarray:
    return values.detach().float().cpu().numpy()


def spare_threads(device: str, items: int) -> int:
    """A network on the CPU keeps the cores busy itself, and a lone item has nothing to overlap with."""
    return 0 if device == "cpu" or items < 2 else SPARE_THREADS


def batch_size(context: Context, on_cpu: int, on_gpu: int) -> int:
    return max(1, round((on_cpu if context.device == "cpu" else on_gpu) * context.memory_share))


def batches(prepare: Callable[[T], R], items: Sequence[T], size: int, context: Context) -> Iterator[list[R]]:
    """The prepared items, that many at a time, with progress."""
    ready = ahead(prepare, items, spare_threads(context.device, len(items)))
    for start in range(0, len(items), size):
        context.progress(start / len(items))
        yield list(islice(ready, size))
