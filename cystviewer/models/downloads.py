"""Which pretrained models are on this computer. Asking loads no torch, and uses no network."""

WEIGHTS = "model.safetensors"


def downloaded(name: str) -> str | None:
    """The path of a Hugging Face model's weights."""
    from huggingface_hub import try_to_load_from_cache

    return path if isinstance(path := try_to_load_from_cache(name, WEIGHTS), str) else None
