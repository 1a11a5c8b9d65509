"""labelme's JSON, one file for each image."""

import math
from pathlib import Path, PureWindowsPath
from typing import Any

from cystviewer.core import Box
from cystviewer.core.numbers import number
from cystviewer.formats.boxes.sets import BoxedImage, label_of, size_of

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def from_json(data: Any, path: Path) -> BoxedImage:
    """A polygon, circle or mask becomes the box around it."""
    name = PureWindowsPath(data.get("imagepath") or path.stem).name
    image = BoxedImage((path.parent / name).as_posix(), size=size_of(data.get("imagewidth"), data.get("imageheight")))
    for shape in data["shapes"]:
        if (kind := shape.get("shape_type")) in _WITHOUT_AREA:
            raise ValueError(f"'{shape['label']}' is marked by a {kind}, which gives no box")
        points = [(number(x), number(y)) for x, y in shape["points"]]
        if kind == "circle":
            (x, y), radius = points[0], math.dist(*points)
            points = [(x - radius, y - radius), (x + radius, y + radius)]
        image.boxes.append(Box.around(points, label=label_of(shape["label"])))
    return image
