"""timm's networks as feature extractors."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from cystviewer.core import UsageError
from cystviewer.learning.weights import pretrained_file
from cystviewer.models import Context


def check_backbone(name: str) -> None:
    """timm would also take a web address or a folder, and a model folder must fetch nothing by itself."""
    import timm

    if set(name) & set(":/\\") or not timm.is_model(name):
        raise UsageError(f"timm has no backbone '{name}'.")


def timm_trunk(name: str, side: int, context: Context | None) -> tuple[nn.Module, Sequence[float], Sequence[float]]:
    """The network without its classifier, and its input's mean and SD. With a context it gets its published weights."""
    import timm

    check_backbone(name)
    try:
        published = timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise UsageError(f"timm has no backbone '{name}' ({error})") from error
    options: dict[str, Any] = {"img_size": side} if published.fixed_input_size else {}
    if context:
        if not published.hf_hub_id:
            raise UsageError(f"timm has no pretrained weights for '{name}'.")
        file = pretrained_file(published.hf_hub_id, context)
        options |= {"pretrained": True, "pretrained_cfg_overlay": {"file": file, "custom_load": False}}
    network = timm.create_model(name, num_classes=0, **options)
    if name.startswith("vgg"):  # the papers pool the last convolution, and drop VGG's 120 million dense weights
        network.pre_logits = nn.Identity()
    return network, published.mean, published.std
