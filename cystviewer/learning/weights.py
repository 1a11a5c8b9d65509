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


def save_weights(network: nn.Module, path: Path) -> None:
    """Filters are stored in half precision; the small vectors of the norms need full precision."""
    state = {key: value.half() if value.ndim > 1 else value for key, value in network.state_dict().items()}
    write_atomically(path, save({key: value.cpu().contiguous() for key, value in state.items()}))


def load_weights(network: nn.Module, path: Path) -> None:
    with blaming(path, "the weights cannot be loaded"):
        network.load_state_dict(load_file(path))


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
