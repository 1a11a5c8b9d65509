"""The image layers that belong to the study on screen."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

OURS = "cystviewer review"
"""In the metadata of each layer that belongs to the study on screen."""
SOURCE = "image"
"""The name of the image's own layer. A model's pictures lie just above it."""


class StudyLayers:
    """Layers are kept and their data swapped, which is several times faster than adding them anew."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._list = viewer.layers
        self._layers: dict[str, ImageLayer] = {}

    def get(self, key: str) -> ImageLayer | None:
        """None also once the user has deleted it."""
        return layer if (layer := self._layers.get(key)) in self._list else None

    @property
    def pictures(self) -> dict[str, ImageLayer]:
        return {key: layer for key, layer in self._layers.items() if key != SOURCE and layer in self._list}

    def put(self, key: str, data: Any, properties: dict[str, Any]) -> ImageLayer:
        fixed = {name: properties[name] for name in ("rgb", "multiscale")} | {"ndim": len(properties["scale"])}
        if (layer := self.get(key)) and all(getattr(layer, name) == value for name, value in fixed.items()):
            _swap(layer, data)
            assign(layer, properties | {"visible": True})
            return layer
        if key == SOURCE:
            place = next((at for at, one in enumerate(self._list) if OURS in one.metadata), len(self._list))
        else:
            place = self._list.index(self.get(SOURCE)) + 1
        self.remove(key)
        selection = self._list.selection.active
        self._layers[key] = layer = ImageLayer(data, **properties, metadata={OURS: True})
        layer.editable = False
        self._list.append(layer)  # on an insert below other layers, napari gives Qt's list rows that it has not got yet
        self._list.move(len(self._list) - 1, place)
        if selection:
            self._list.selection.active = selection
        return layer

    def remove(self, key: str) -> None:
        if layer := self.get(key):
            self._list.remove(layer)


def _swap(layer: ImageLayer, data: Any) -> None:
    """On the `data` event napari works out all extents anew. A picture of the same size needs none of that."""
    if layer.data.shape == (data[0] if layer.multiscale else data).shape:
        with layer.events.data.blocker():
            layer.data = data
    else:
        layer.data = data


def assign(layer: Any, properties: dict[str, Any]) -> None:
    """Set only those that differ, since each setter of a layer or overlay redraws it."""
    for name, value in properties.items():
        now = getattr(layer, name)
        if name == "units":
            differs = list(map(str, now)) != list(map(str, value))
        elif name == "colormap":
            differs = now.name != getattr(value, "name", value)
        elif name == "affine":
            differs = not np.array_equal(now.affine_matrix, value.affine_matrix)
        else:
            differs = not np.array_equal(now, value)
        if differs:
            setattr(layer, name, value)
