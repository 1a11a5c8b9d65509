"""labelme's JSON, one file for each image."""

import math
from pathlib import Path, PureWindowsPath
from typing import Any

from cystviewer.core import Box
from cystviewer.formats.boxes.sets import BoxedImage, coordinate, size_of
from cystviewer.formats.texts import label_of

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def from_json(data: Any, path: Path) -> BoxedImage:
    """A polygon, circle or mask becomes the box around it."""
    name = PureWindowsPath(data.get("imagepath") or path.stem).name
    size = size_of(data.get("imagewidth"), data.get("imageheight"))
    image = BoxedImage((path.parent / name).as_posix(), size=size, other_name=path.with_suffix("").as_posix())
    for shape in data["shapes"]:
        if (kind := str(shape.get("shape_type")).lower()) in _WITHOUT_AREA:
            raise ValueError(f"'{shape['label']}' is marked by a {kind}, which gives no box")
        points = [(coordinate(x), coordinate(y)) for x, y in shape["points"]]
        if kind == "circle":
            (x, y), radius = points[0], math.dist(*points)
            points = [(x - radius, y - radius), (x + radius, y + radius)]
        image.boxes.append(Box.around(points, label=label_of(shape["label"])))
    return image
