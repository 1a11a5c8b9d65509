"""Weight files. They are safetensors, so loading one runs no code."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load, load_file, save
from torch import nn

from cystviewer.core.errors import blaming
from cystviewer.formats.atomic import write_atomically
from cystviewer.models import Context
from cystviewer.models.downloads import WEIGHTS, NotDownloaded, downloaded

_STEPS = " steps"


def save_weights(network: nn.Module, path: Path, compact: bool = False) -> str:
    """Returns their version. Filters are stored in half precision; the norms' small vectors need full precision.

    `compact` keeps each large matrix in 8 bits, with a step size for each row.
    """
    state = {}
    for key, value in network.state_dict().items():
        if compact and value.ndim == 2 and value.numel() > 100_000:
            state[key + _STEPS] = steps = value.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
            state[key] = (value / steps).round().to(torch.int8)
        else:
            state[key] = value.half() if value.ndim > 1 else value
    write_atomically(path, content := save({key: value.cpu().contiguous() for key, value in state.items()}))
    return hashlib.sha256(content).hexdigest()[:8]


def load_weights(network: nn.Module, path: Path, prefix: str = "") -> None:
    """With a prefix, the network is a part of the one that was saved."""
    with blaming(path, "the weights cannot be loaded"):
        stored, names = load(path.read_bytes()), {key: prefix + key for key in network.state_dict()}
        steps = {key: stored.get(name + _STEPS, 1) for key, name in names.items()}
        network.load_state_dict({key: stored[name] * steps[key] for key, name in names.items()})


def inherit(
    network: nn.Module, earlier: dict[str, torch.Tensor], head: str, rows: Sequence[str], earlier_rows: Sequence[str]
) -> None:
    """Take on an earlier network's state. In the layer `head`, each named row keeps what it knew, or starts anew."""
    own, state = network.state_dict(), dict(earlier)
    for key in (key for key in own if key.startswith(head) and key in state):
        for at in (at for at, name in enumerate(rows) if name in earlier_rows):
            own[key][at] = state[key][earlier_rows.index(rows[at])]
        del state[key]
    network.load_state_dict({key: state.get(key, value) for key, value in own.items()})


def pretrained_file(name: str, context: Context) -> str:
    """The path of a model's weights from Hugging Face. A download is announced with its size."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    with blaming(name, "the pretrained model cannot be downloaded"):
        if path := downloaded(name):
            return path
        if not context.may_download:
            raise NotDownloaded(name, "is not downloaded")
        # Without a network this fails at once, where the download would try five times.
        megabytes = round((get_hf_file_metadata(hf_hub_url(name, WEIGHTS)).size or 0) / 1e6)
        context.note(f"Downloading {name} ({megabytes} MB) from huggingface.co")
        return hf_hub_download(name, WEIGHTS)


def pretrained_weights(name: str, context: Context) -> dict[str, torch.Tensor]:
    with blaming(name, "the pretrained model cannot be read"):
        return load_file(pretrained_file(name, context))
