"""COCO JSON with boxes and masks, and its lists of results."""

import json
from typing import Any

from cystviewer.core import Box
from cystviewer.core.numbers import number
from cystviewer.formats.boxes.sets import BoxedImage, BoxSet, FlatMask, label_of, size_of
from cystviewer.formats.masks import rle


def from_json(data: Any, numbered_like: BoxSet | None) -> BoxSet:
    """A list of results has no names of its own, and takes them from `numbered_like`."""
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
                str(one.get("file_name", one["id"])), size=size_of(one.get("width"), one.get("height"))
            )
            for one in listed
        }
        if len(images) < len(listed):
            raise ValueError("two images have the same id")
        names = {key: image.name for key, image in images.items()}
        categories = sorted(data["categories"], key=lambda category: _key(category["id"]))
        labels = {_key(one["id"]): label_of(one.get("name"), f"class {one['id']}") for one in categories}
        annotations = data["annotations"]
    for position, one in enumerate(annotations, 1):
        image, label = images.get(_key(one["image_id"])), labels.get(_key(one["category_id"]))
        if image is None or label is None:
            raise ValueError(f"annotation {position} has an image_id or category_id that is not listed")
        outlined = rle.is_outline(one.get("segmentation"))
        x, y, width, height = map(number, one.get("bbox", (0, 0, 0, 0)) if outlined else one["bbox"])
        score = None if one.get("score") is None else number(one["score"])
        box = Box(x, y, x + width, y + height, int(one.get("frame", 0)), label, score)
        if int(one.get("iscrowd") or 0):
            image.crowds.append(box)
            continue
        if outlined:
            image.masks.append(FlatMask(box, one["segmentation"], one.get("segment")))
        if "bbox" in one:
            image.boxes.append(box)
    return BoxSet(list(images.values()), list(labels.values()), image_ids=names, label_ids=labels)


def _key(identifier: Any) -> tuple[int, str]:
    """The same for 7 and "7", and in numerical order."""
    text = str(int(identifier) if isinstance(identifier, float) else identifier)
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
            for at, (image_id, box, mask) in enumerate(placed, 1)
        ],
    }
    return json.dumps(data, indent=1).encode()
