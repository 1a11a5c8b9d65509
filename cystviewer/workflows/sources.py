"""The two sides of a comparison, each a reader, a model or an annotation file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from cystviewer.core import FileError, Finding, Segment, UsageError
from cystviewer.core.errors import blaming
from cystviewer.formats.boxes.names import NameIndex
from cystviewer.formats.boxes.reading import read_boxes
from cystviewer.formats.boxes.sets import BoxedImage, BoxSet
from cystviewer.formats.limits import check_read
from cystviewer.formats.masks import rle
from cystviewer.models.card import MANIFEST
from cystviewer.models.registry import load_model
from cystviewer.study.entry import author_key
from cystviewer.study.outlining import Outlining
from cystviewer.study.review import Review
from cystviewer.study.study import Study
from cystviewer.study.suggestions import latest_run, stored_segments
from cystviewer.workflows.mask_sets import mask_files, matched_masks
from cystviewer.workflows.placing import place
from cystviewer.workflows.tally import Tally


@dataclass
class Source:
    kind: Literal["reader", "model", "file"]
    name: str
    images: dict[str, BoxedImage]
    """Those it has an answer for, by the study's keys if there is a study."""
    boxes: BoxSet = field(default_factory=BoxSet)
    thresholds: dict[str, float] = field(default_factory=dict)
    segments: dict[str, Callable[[], list[Segment]]] = field(default_factory=dict)
    """For the images that may have any. They are read one image at a time."""
    findings: dict[str, Mapping[str, Finding]] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)
    """The names of its findings that are free text."""

    @property
    def labels(self) -> list[str]:
        return BoxSet(list(self.images.values()), self.boxes.labels).all_labels()


def open_source(study: Study | None, name: str, numbered_like: BoxSet | None) -> Source:
    if study and (Path(name) / MANIFEST).is_file():
        name = f"model:{load_model(Path(name)).name}"
    authors = {"reader": study.readers, "model": study.models} if study else {}
    fits = [
        (kind, author)
        for kind, names in authors.items()
        for author in names
        if author_key(name) in (author_key(author), author_key(f"{kind}:{author}"))
    ]
    if len(fits) > 1:
        raise UsageError(f"'{name}' is a reader and a model; write reader:{name} or model:{name}.")
    if study and fits:
        return (_from_reader if fits[0][0] == "reader" else _from_model)(study, fits[0][1])
    path = Path(name)
    if not path.suffix and not path.exists():
        known = "; ".join(f"{kind}s: {', '.join(names) or 'none'}" for kind, names in authors.items())
        raise UsageError(
            f"'{name}' is no file, and " + (f"is not in this study ({known})." if study else "no study is named.")
        )
    return _from_file(study, path, numbered_like)


def _from_file(study: Study | None, path: Path, numbered_like: BoxSet | None) -> Source:
    if files := mask_files(path, study):
        if not study:
            raise UsageError(f"{path} holds masks, so name the study or the image that they are for.")
        only = next(iter(study.entries)) if len(study.entries) == len(files) == 1 else None
        tally = Tally()
        readers = {entry.key: read for entry, read in matched_masks(study, files, only, tally).items()}
        images = {key: BoxedImage(key) for key in readers}
        return Source("file", str(path), images, BoxSet(problems=tally.problems), segments=readers)
    boxes = read_boxes(path, numbered_like)
    if study:
        images = {entry.key: image for entry, image in place(boxes, study, path).items()}
    elif any(image.relative for image in boxes.images):
        raise UsageError(f"{path} gives fractions of each image's size, so name the study that holds the images.")
    elif len(images := {image.name: image for image in boxes.images}) < len(boxes.images):
        raise FileError(path, "lists two images under one name")

    def decoded(key: str, image: BoxedImage) -> list[Segment]:
        with blaming(path, f"'{key}' has a mask that is not valid"):
            if not study:
                check_read(path, *(shape := _stated_shape(image)), 1)
            return rle.segments(image.masks, study.shape(study.entries[key]) if study else shape)

    readers = {key: partial(decoded, key, image) for key, image in images.items() if image.masks}
    return Source("file", str(path), images, boxes, segments=readers)


def _stated_shape(image: BoxedImage) -> tuple[int, int, int]:
    """Without its size, room enough for its outlines."""
    sizes = [one.segmentation["size"] for one in image.masks if isinstance(one.segmentation, dict)]
    reach = max((float(at) for one in image.masks if not sizes for ring in one.segmentation for at in ring), default=0)
    rows, cols = image.size[::-1] if image.size else sizes[0] if sizes else [int(reach) + 1] * 2
    return max(one.box.frame for one in image.masks) + 1, int(rows), int(cols)


def _from_reader(study: Study, reader: str) -> Source:
    review = Review(study, reader)
    own = {key: Outlining(review, entry) for key, entry in study.entries.items() if review.state(entry) == "reviewed"}
    files = [file for one in own.values() if (file := review.file(one.entry))]
    return Source(
        "reader",
        reader,
        {key: BoxedImage(key, [mark.box for mark in review.marks(one.entry)]) for key, one in own.items()},
        segments={key: one.segments for key, one in own.items() if one.outlines},
        findings={key: findings for key, one in own.items() if (findings := one.findings())},
        notes={one.question for file in files for one in file.answers if one.kind == "note"},
    )


def _from_model(study: Study, model: str) -> Source:
    runs = {key: run for key, entry in study.entries.items() if (run := latest_run(entry, model))}
    return Source(
        "model",
        model,
        {key: BoxedImage(key, list(run.boxes)) for key, run in runs.items()},
        BoxSet(labels=list(dict.fromkeys(label for run in runs.values() for label in run.labels))),
        {key: run.threshold for key, run in runs.items()},
        {key: partial(stored_segments, study.entries[key], model) for key, run in runs.items() if run.segments},
        {key: run.findings for key, run in runs.items() if run.findings},
    )


def align_files(true: Source, found: Source) -> None:
    """Without a study, give the predicted file's images the names that the true one uses."""
    index, aligned = NameIndex(true.images), {}
    for name, image in found.images.items():
        try:
            key = index.find(name)[0]
        except LookupError:
            key = name
        aligned[key := name if key in found.images else key] = image
        if name in found.segments:
            found.segments[key] = found.segments.pop(name)
    found.images = aligned
