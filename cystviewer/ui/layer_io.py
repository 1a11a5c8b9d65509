"""napari's reader, writer and sample data."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari
import numpy as np

from cystviewer.analysis.resampling import upright
from cystviewer.core import CystViewerError, FileError, Image, Segment, UsageError
from cystviewer.formats.atomic import write_atomically
from cystviewer.formats.boxes import coco, table
from cystviewer.formats.boxes.sets import BoxedImage, BoxSet
from cystviewer.formats.masks.reading import open_segments
from cystviewer.formats.references import SUFFIXES, is_dicom
from cystviewer.formats.walking import files_below, warn
from cystviewer.models.registry import list_models
from cystviewer.study.study import Study
from cystviewer.ui.layer_data import ABOUT, box_around, boxes_layer, image_layer, label_array, placement
from cystviewer.workflows.matching import Matcher

MAX_LAYERS = 12
LayerData = tuple[Any, ...]


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    """A folder is only listed here, as reading its headers can take a while."""
    paths = [Path(one) for one in ([path] if isinstance(path, str) else path)]
    ours = all(any(map(_is_image, files_below(one))) if one.is_dir() else _is_image(one) for one in paths)
    return _read if ours else None


def _is_image(path: Path) -> bool:
    with suppress(FileError):
        return path.name.lower().endswith(SUFFIXES) or is_dicom(path)
    return False


def _read(path: str | list[str]) -> list[LayerData]:
    """A layer for each image, and hidden ones for its segmentations. Many images open as a study, one at a time."""
    paths = [Path(one) for one in ([path] if isinstance(path, str) else path)]
    study = Study(paths[0], beside=[one for one in paths[1:] if one.parent == paths[0].parent], neighbours=True)
    if len(paths) == 1 and len(study.entries) > MAX_LAYERS:
        if not (viewer := napari.current_viewer()):
            raise CystViewerError(f"{path} holds over {MAX_LAYERS} images, which open as a study in a window.")
        _, panel = viewer.window.add_plugin_dock_widget("cystviewer", "Review a study")
        panel.workspace.commands.open(paths[0])
        return [(None,)]
    if not study.entries:
        raise study.found.nothing_found(paths[0])
    offered, layers, errors = Matcher(study).offered(), [], []
    for entry in study.entries.values():
        try:
            layers.append(_layer(image := upright(entry.ref.open())))
            for file in offered.get(entry, []):
                layers += (_labels(one, image, file) for one in open_segments(file, image))
        except FileError as error:
            errors.append(error)
    if errors and not layers:
        raise errors[0]
    for failure in errors:
        warn(failure)
    return layers + [layer for one in paths[1:] if one.parent != paths[0].parent for layer in _read(str(one))]


def _layer(image: Image) -> LayerData:
    data, properties = image_layer(image, [image.pixels])
    about = {"modality": image.modality, "unit": image.unit, "window": image.window}
    return data, properties | {"name": image.name, "metadata": {ABOUT: about}}, "image"


def _labels(segment: Segment, image: Image, file: Path) -> LayerData:
    ndim = 2 + (image.shape[0] > 1)
    name = f"{segment.label} ({file.name})"
    return label_array([segment], ndim), placement(image, ndim) | {"name": name, "visible": False}, "labels"


def sample() -> list[LayerData]:
    """The first demo case of the installed models that find boxes."""
    for listing in (one for one in list_models() if one.model and one.model.model.finds == "boxes"):
        for case in listing.model.model.demo_cases() if listing.model else ():
            data, properties = boxes_layer(case.truth.boxes, stacked=False)
            picture = _layer(replace(case.image, name="synthetic sample"))
            return [picture, (data, properties | placement(case.image) | {"name": "synthetic truth"}, "shapes")]
    raise CystViewerError("No installed model draws a sample.")


def write_boxes(path: str, layers: Sequence[LayerData]) -> list[str]:
    """The box around each shape, in pixels of the image layer if one is saved with it. Suggestions are left out."""
    writers = {".json": coco.to_bytes, ".csv": table.to_bytes}
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise UsageError(f"{path}: boxes are saved as .json (COCO) or .csv.")
    by_kind = {kind: (data, properties) for data, properties, kind in layers}
    shapes, properties = by_kind["shapes"]
    about = properties["metadata"].get("cystviewer", {})
    image = BoxedImage(about.get("image", properties["name"]), size=about.get("size"))
    if "image" in by_kind and not about:
        pixels, target = by_kind["image"]
        rows, cols = (pixels[0] if target["multiscale"] else pixels).shape[: -1 if target["rgb"] else None][-2:]
        image = BoxedImage(target["name"], size=(cols, rows))
        shapes = [_regridded(vertices, properties, target) for vertices in shapes]
    for vertices, row in zip(
        shapes, properties["features"].reindex(range(len(shapes))).reset_index().to_dict("records"), strict=True
    ):
        score = float(row.get("score", np.nan))
        vertices = about["to_frame"](vertices) if "to_frame" in about else vertices
        box = box_around(
            vertices, str(row.get("label", "object")), about.get("frame", 0), None if np.isnan(score) else score
        )
        if not row.get("suggested") and (inside := box.clipped(*(image.size or (np.inf, np.inf)))):
            image.boxes.append(inside)
    write_atomically(Path(path), writers[suffix](BoxSet([image])))
    return [path]


def _regridded(vertices: np.ndarray, source: dict[str, Any], target: dict[str, Any]) -> np.ndarray:
    world = vertices[:, -2:] * source["scale"][-2:] + source["translate"][-2:]
    return np.hstack([vertices[:, :-2], (world - target["translate"][-2:]) / target["scale"][-2:]])
