"""Pascal VOC XML, whose pixels count from 1 and whose boxes include their last pixel."""

from pathlib import Path, PurePosixPath, PureWindowsPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from defusedxml.ElementTree import fromstring

from cystviewer.core import Box
from cystviewer.formats.boxes.sets import BoxedImage, coordinate, size_of
from cystviewer.formats.limits import annotation_bytes
from cystviewer.formats.texts import label_of

_SIDES = ("xmin", "ymin", "xmax", "ymax")


def read(path: Path) -> BoxedImage:
    """The XML file's own name says which image it is for: `filename` goes stale when a set is renamed."""
    root = fromstring(annotation_bytes(path))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise ValueError(f"it starts with <{root.tag}>, not <annotation>")
    size = size_of(*((root.findtext(f"size/{side}") or "").strip() for side in ("width", "height")))
    stated = PureWindowsPath((root.findtext("filename") or "").strip())
    name = stated.name if stated.stem.casefold() == path.stem.casefold() else path.stem
    folder = (root.findtext("folder") or "").strip() or path.parent.as_posix()
    image = BoxedImage((path.parent / name).as_posix(), size=size, other_name=f"{folder}/{stated.name or name}")
    for thing in root.iterfind("object"):
        left, top, right, bottom = (coordinate(_text(thing, f"bndbox/{side}")) for side in _SIDES)
        box = Box(left, top, right, bottom)
        image.boxes.append(Box(box.x0 - 1, box.y0 - 1, box.x1, box.y1, label=label_of(_text(thing, "name"))))
    return image


def _text(element: Element, path: str) -> str:
    if not (text := (element.findtext(path) or "").strip()):
        raise ValueError(f"an object has no {path}")
    return text


def files(image: BoxedImage, picture: bytes, depth: int) -> dict[str, bytes]:
    """The image's two files, by their paths in the set."""
    assert image.size
    name, (width, height) = PurePosixPath(image.name), image.size
    root = Element("annotation")
    _add(root, folder="JPEGImages", filename=image.name)
    _add(SubElement(root, "size"), width=width, height=height, depth=depth)
    for box in image.boxes:
        thing = SubElement(root, "object")
        _add(thing, name=box.label, pose="Unspecified", truncated=0, difficult=0)
        xmin, ymin = min(round(box.x0) + 1, width), min(round(box.y0) + 1, height)
        xmax, ymax = max(round(box.x1), xmin), max(round(box.y1), ymin)
        _add(SubElement(thing, "bndbox"), xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax)
    indent(root)
    return {f"JPEGImages/{name}": picture, f"Annotations/{name.with_suffix('.xml')}": tostring(root, "utf-8")}


def index_files(names: list[str], labels: list[str]) -> dict[str, bytes]:
    stems = "".join(f"{PurePosixPath(name).with_suffix('')}\n" for name in names)
    return {"ImageSets/Main/default.txt": stems.encode(), "labels.txt": "\n".join([*labels, ""]).encode()}


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
