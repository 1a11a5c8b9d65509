"""COCO JSON with boxes and masks, and its lists of results."""

import json
from pathlib import Path
from typing import Any

from cystviewer.core import Box, FileError
from cystviewer.core.numbers import number
from cystviewer.formats.boxes.sets import BoxedImage, BoxSet, FlatMask, coordinate, size_of
from cystviewer.formats.masks import rle
from cystviewer.formats.texts import label_of


def from_json(data: Any, path: Path, numbered_like: BoxSet | None) -> BoxSet:
    """A list of results has no names of its own, and takes them from `numbered_like`.

    An image with a bad annotation is left out whole, since a part of its boxes would pass for all of them.
    """
    if isinstance(data, list):
        if numbered_like is None or not numbered_like.image_ids:
            raise ValueError("a list of results names no images, so it can only be scored against a COCO file")
        names, labels, annotations = numbered_like.image_ids, numbered_like.label_ids, data
        images = {key: BoxedImage(name) for key, name in names.items()}
    else:
        # pycocotools breaks ties between equal scores by image number.
        listed = sorted(data["images"], key=lambda image: _key(image["id"]))
        images = {
            _key(one["id"]): BoxedImage(
                str(one.get("file_name") or one["id"]).strip(), size=size_of(one.get("width"), one.get("height"))
            )
            for one in listed
        }
        if len(images) < len(listed):
            raise ValueError("two images have the same id")
        names = {key: image.name for key, image in images.items()}
        categories = sorted(data["categories"], key=lambda category: _key(category["id"]))
        labels = {_key(one["id"]): label_of(one.get("name"), f"class {one['id']}") for one in categories}
        annotations = data["annotations"]
    problems, spoiled = [], set()
    for position, one in enumerate(annotations, 1):
        image, label = images.get(key := _key(one["image_id"])), labels.get(_key(one["category_id"]))
        if image is None or label is None:
            raise ValueError(f"annotation {position} has an image_id or category_id that is not listed")
        try:
            _add(image, label, one)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            problems.append(FileError(path, f"annotation {position}, of '{image.name}', is not valid ({cause})"))
            spoiled.add(key)
    whole = [image for key, image in images.items() if key not in spoiled]
    return BoxSet(whole, list(labels.values()), problems, names, labels)


def _add(image: BoxedImage, label: str, one: dict[str, Any]) -> None:
    outlined = rle.is_outline(one.get("segmentation"))
    boxed = bool(one.get("bbox")) or not outlined
    x, y, width, height = map(coordinate, one["bbox"] if boxed else (0, 0, 0, 0))
    score = None if one.get("score") is None else number(one["score"])
    box = Box(x, y, x + width, y + height, int(coordinate(one.get("frame") or 0)), label, score)
    if int(one.get("iscrowd") or 0):
        image.crowds.append(box)
        return
    if outlined:
        segment = None if one.get("segment") is None else int(one["segment"])
        image.masks.append(FlatMask(box, one["segmentation"], segment, segment is None or bool(one.get("drawn_bbox"))))
    if boxed:
        image.boxes.append(box)


def _key(identifier: Any) -> tuple[int, str]:
    """The same for 7 and "7", and in numerical order."""
    text = str(int(identifier) if isinstance(identifier, float) else identifier).strip()
    return len(text), text


def to_bytes(boxes: BoxSet) -> bytes:
    ids = {label: at for at, label in enumerate(boxes.all_labels(), 1)}
    placed = [
        (image_id, box, mask)
        for image_id, image in enumerate(boxes.images, 1)
        for box, mask in [*((box, None) for box in image.boxes), *((mask.box, mask) for mask in image.masks)]
    ]
    data = {
        "info": {"description": "Exported by CystViewer. Coordinates are on the upright image."},
        "licenses": [],
        "categories": [{"id": at, "name": label} for label, at in ids.items()],
        "images": [
            {"id": at, "file_name": image.name} | dict(zip(("width", "height"), image.size or (), strict=False))
            for at, image in enumerate(boxes.images, 1)
        ],
        "annotations": [
            {
                "id": at,
                "image_id": image_id,
                "category_id": ids[box.label],
                "bbox": [box.x0, box.y0, box.width, box.height],
                "area": box.width * box.height,
                "iscrowd": 0,
            }
            | ({"frame": box.frame} if box.frame else {})
            | ({} if box.score is None else {"score": box.score})
            | (
                {"segmentation": mask.segmentation, "area": rle.area(mask.segmentation), "segment": mask.segment}
                if mask
                else {}
            )
            | ({"drawn_bbox": True} if mask and mask.drawn else {})
            for at, (image_id, box, mask) in enumerate(placed, 1)
        ],
    }
    return json.dumps(data, indent=1).encode()
