"""Which pretrained models are on this computer. Asking loads no torch, and uses no network."""

from cystviewer.core import FileError

WEIGHTS = "model.safetensors"


class NotDownloaded(FileError):
    """A pretrained model is needed, and the user has not agreed to fetch it."""


def downloaded(name: str) -> str | None:
    """The path of a Hugging Face model's weights."""
    from huggingface_hub import try_to_load_from_cache

    return path if isinstance(path := try_to_load_from_cache(name, WEIGHTS), str) else None
