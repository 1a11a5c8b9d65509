"""CystViewer's Python interface. Each name loads its module on first use, so importing this is quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cystviewer.core import Box as Box
    from cystviewer.core import Click as Click
    from cystviewer.core import CystViewerError as CystViewerError
    from cystviewer.core import Finding as Finding
    from cystviewer.core import Image as Image
    from cystviewer.core import Result as Result
    from cystviewer.core import Segment as Segment
    from cystviewer.core import WrongImageError as WrongImageError
    from cystviewer.formats.images import open_image as open_image
    from cystviewer.formats.images import open_images as open_images
    from cystviewer.formats.masks.reading import open_segments as open_segments
    from cystviewer.models.registry import load_model as load_model

_HOMES = dict.fromkeys(
    ("Box", "Click", "CystViewerError", "Finding", "Image", "Result", "Segment", "WrongImageError"), "core"
) | {
    "open_image": "formats.images",
    "open_images": "formats.images",
    "open_segments": "formats.masks.reading",
    "load_model": "models.registry",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cystviewer' has no attribute '{name}'")
    return getattr(import_module(f"cystviewer.{_HOMES[name]}"), name)
