"""Between our images and boxes and napari's layers. Ours count pixel edges and napari's pixel centres."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Shapes
from napari.utils import Colormap

from cystviewer.analysis.display import display_range, to_uint8, value_range
from cystviewer.core import Box, CystViewerError, Image, Segment

MINE, SUGGESTED = "#008a3c", "#6a1bff"
"""Both stand out on grey glass and on pink, yellow or iodine-brown fields."""
ABOUT = "cystviewer image"
"""In a layer's metadata: what its pixels do not say."""
HEAT = Colormap([(1, 0.2, 0.6, 0), (1, 0.2, 0.3, 0.35), (1, 0.9, 0, 0.75)], name="cystviewer heat")


def rectangle(box: Box) -> np.ndarray:
    """Its four corners as (row, col)."""
    return np.array([(box.y0, box.x0), (box.y1, box.x0), (box.y1, box.x1), (box.y0, box.x1)]) - 0.5


def box_around(vertices: np.ndarray, label: str, frame: int = 0, score: float | None = None) -> Box:
    """Of any shape's vertices. If they have a third axis, that is the frame."""
    frame = round(float(vertices[0, -3])) if vertices.shape[1] > 2 else frame
    return Box.around((vertices[:, :-3:-1].astype(float) + 0.5).round(2), frame, label, score)


def placement(image: Image, ndim: int = 2) -> dict[str, Any]:
    """The scale and units of a layer on the image's grid. Channels, and frames that are no volume, count in ones."""
    frame_mm, row_mm, col_mm = image.spacing_mm
    factor, unit = (1, "millimeter") if image.is_scan else (1000, "micrometer")
    sizes = [
        None,
        frame_mm if image.geometry and image.shape[3] in (1, 3) else None,
        row_mm and col_mm and row_mm,
        row_mm and col_mm,
    ]
    return {
        "scale": tuple(size * factor if size else 1.0 for size in sizes[-ndim:]),
        "units": tuple(unit if size else "pixel" for size in sizes[-ndim:]),
    }


def image_layer(
    image: Image, levels: Sequence[np.ndarray], limits: tuple[float, float] | None = None
) -> tuple[Any, dict[str, Any]]:
    """A layer's data and properties, from the pixels at one or more sizes. Channels that are not RGB get a slider."""
    frames, rows, cols, channels = levels[0].shape
    limits = limits or (
        display_range(image, levels[0][frames // 2]) if image.is_scan or image.window else value_range(levels[0])
    )
    if image.rgb:  # napari applies no contrast limits to colour
        data = [to_uint8(pixels, limits=limits) for pixels in levels]
        properties: dict[str, Any] = {"contrast_limits": (0, 255)}
    else:
        data = [np.moveaxis(pixels, 3, 0) if channels > 1 else pixels[..., 0] for pixels in levels]
        properties = {"contrast_limits": limits, "colormap": "gray_r" if image.inverted else "gray"}
    if frames == 1 and (image.rgb or channels == 1):
        data = [pixels[0] for pixels in data]
    ndim = data[0].ndim - image.rgb
    place, step = placement(image, ndim), np.array([1, 1, image.shape[1] / rows, image.shape[2] / cols])[-ndim:]
    on_grid = {"scale": tuple(step * place["scale"]), "translate": tuple((step - 1) / 2 * place["scale"])}
    kind = {"rgb": image.rgb, "multiscale": len(data) > 1}
    return data if len(data) > 1 else data[0], properties | place | on_grid | kind


def grid_of(layer: ImageLayer) -> dict[str, Any]:
    """The properties that put another layer on this one's pixels."""
    return {key: getattr(layer, key) for key in ("scale", "translate", "rotate", "shear", "affine", "units")}


def result_layer(result: Image, source: ImageLayer) -> tuple[np.ndarray, dict[str, Any]]:
    """A model's picture, in its place on the layer of the image that it came from."""
    data, properties = image_layer(result, [result.pixels])
    data = data.reshape((1,) * (source.ndim + result.rgb - data.ndim) + data.shape)
    first_centre = np.add(result.offset, np.divide(result.scale, 2)) - 0.5
    ahead = source.ndim - 2
    properties |= grid_of(source) | {
        "scale": tuple(source.scale * (*[1] * ahead, *result.scale)),
        "translate": tuple(source.affine.inverse(source.data_to_world((*[0] * ahead, *first_centre)))),
    }
    if result.name == "heatmap":
        properties |= {"colormap": HEAT, "contrast_limits": (0, 1), "interpolation2d": "linear"}
    return data, properties | colour_scale(result)


def colour_scale(result: Image) -> dict[str, Any]:
    """For a map, which is NaN where it has no value. It is empty for any other picture."""
    if result.pixels.dtype.kind != "f" or result.name == "heatmap" or not (gaps := np.isnan(result.pixels)).any():
        return {}
    low, high = (0, 1) if gaps.all() else np.percentile(result.pixels[~gaps], (2, 98)).tolist()
    return {"colormap": "viridis", "contrast_limits": (low, high if high > low else low + max(1, abs(low)))}


def label_array(segments: Sequence[Segment], ndim: int) -> np.ndarray:
    """Where segments overlap, the later one shows."""
    labels = np.zeros(segments[0].shape, np.min_scalar_type(len(segments)))
    for number, segment in enumerate(segments, 1):
        labels[segment.extent][segment.crop] = number
    return labels.reshape((1, *labels.shape)[-ndim:])


def labels_on(layer: Labels, image: Image) -> np.ndarray:
    """A copy, as (frames, rows, cols), since the user may go on painting."""
    labels = np.array(layer.data[0] if layer.multiscale else layer.data, ndmin=3)
    if labels.shape != image.shape[:3]:
        raise CystViewerError(f"The layer '{layer.name}' does not have the shape of {image.name}.")
    return labels


def segments_of(labels: np.ndarray) -> list[Segment]:
    return [Segment.from_mask(f"label {number}", labels == number) for number in np.unique(labels) if number]


def boxes_on(shapes: Shapes | None, source: ImageLayer, frame: int) -> list[Box]:
    """Around each shape, in pixels of that image. Flat shapes over a stack lie on `frame`."""
    if not (shapes and shapes.data):
        raise CystViewerError("Add a Shapes layer, and draw a rectangle round each object.")
    boxes, axes = [], min(shapes.ndim, source.ndim)
    for vertices in shapes.data:
        world = [[*[0] * (source.ndim - axes), *shapes.data_to_world(one)[-axes:]] for one in vertices]
        boxes.append(box_around(np.array([source.world_to_data(one)[-axes:] for one in world]), "object", frame))
    return boxes


def boxes_layer(boxes: Sequence[Box], stacked: bool) -> tuple[list[np.ndarray], dict[str, Any]]:
    """A Shapes layer's data and properties, for boxes that belong to no study."""
    data = [np.insert(rectangle(box), 0, box.frame, axis=1) if stacked else rectangle(box) for box in boxes]
    scores = [np.nan if box.score is None else box.score for box in boxes]
    return data, {
        "ndim": 2 + stacked,
        "features": {"label": [box.label for box in boxes], "score": np.array(scores, float)},
        "face_color": "transparent",
        "edge_color": MINE if all(box.score is None for box in boxes) else SUGGESTED,
        "edge_width": max(1.0, max((box.width for box in boxes), default=0) / 60),
    }


def image_of(layer: ImageLayer) -> Image:
    """Any image layer as an image, calibrated if its units are a length."""
    if layer.ndim > 3:
        raise CystViewerError(f"The layer '{layer.name}' has {layer.ndim} axes; models take an image or one stack.")
    sizes = [
        abs(float((size * unit).m_as("mm"))) if (1 * unit).check("[length]") else None
        for size, unit in zip(layer.scale.tolist(), layer.units, strict=True)
    ]
    return Image.from_array(
        layer.data[0] if layer.multiscale else layer.data,
        rgb=layer.rgb,
        name=layer.name,
        spacing_mm=(None, *sizes)[-3:],
        inverted=layer.colormap.name == "gray_r",
        **{key: value for key, value in layer.metadata.get(ABOUT, {}).items() if key in ("modality", "unit", "window")},
    )
