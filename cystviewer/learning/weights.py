"""Weight files. They are safetensors, so loading one runs no code."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import nn

from cystviewer.core import FileError
from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically
from cystviewer.models.downloads import WEIGHTS, downloaded

_STEPS = " steps"


def save_weights(network: nn.Module, path: Path, compact: bool = False) -> None:
    """Filters are stored in half precision; the small vectors of the norms need full precision.

    `compact` keeps each large matrix in 8 bits, with a step size for each row.
    """
    state = {}
    for key, value in network.state_dict().items():
        if compact and value.ndim == 2 and value.numel() > 100_000:
            state[key + _STEPS] = steps = value.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
            state[key] = (value / steps).round().to(torch.int8)
        else:
            state[key] = value.half() if value.ndim > 1 else value
    write_atomically(path, save({key: value.cpu().contiguous() for key, value in state.items()}))


def load_weights(network: nn.Module, path: Path, prefix: str = "") -> None:
    """With a prefix, the network is a part of the one that was saved."""
    with blaming(path, "the weights cannot be loaded"):
        stored, names = load_file(path), {key: prefix + key for key in network.state_dict()}
        steps = {key: stored.get(name + _STEPS, 1) for key, name in names.items()}
        network.load_state_dict({key: stored[name] * steps[key] for key, name in names.items()})


def pretrained_weights(
    name: str, megabytes: int, say: Callable[[str], None], may_download: bool = True
) -> dict[str, torch.Tensor]:
    """A model's weights from Hugging Face. A download is announced with its size."""
    from huggingface_hub import hf_hub_download

    with blaming(name, "the pretrained model cannot be downloaded"):
        if not (path := downloaded(name)):
            if not may_download:
                raise FileError(name, "was not downloaded, as you chose")
            say(f"Downloading {name} ({megabytes} MB) from huggingface.co")
            path = hf_hub_download(name, WEIGHTS)
        return load_file(path)
