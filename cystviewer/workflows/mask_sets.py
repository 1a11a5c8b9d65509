"""Finding the mask files in a folder or an nnU-Net set, and reading each image's segments from them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from cystviewer.core import FileError, Image, Segment
from cystviewer.core.errors import blaming
from cystviewer.formats.boxes.names import DOUBTED, strangers
from cystviewer.formats.boxes.reading import holds_boxes
from cystviewer.formats.images import survey
from cystviewer.formats.masks.files import NOTHING, MaskFile, Note
from cystviewer.formats.references import is_dicom, stem
from cystviewer.formats.texts import label_of, read_json
from cystviewer.formats.walking import files_below, find
from cystviewer.study.entry import Entry
from cystviewer.study.study import Study
from cystviewer.workflows.export_masks import RESAMPLED
from cystviewer.workflows.matching import UNNAMED, Matcher
from cystviewer.workflows.tally import Tally

_NNUNET, _NNUNET_MASKS = "dataset.json", "labelsTr"


def mask_files(path: Path, study: Study | None) -> list[Path]:
    """Those that `path` is or holds. None are if it is, or holds, a set of boxes."""
    with blaming(path, "cannot be opened"):
        path.stat()
    if not path.is_dir():
        if path.name.lower() == _NNUNET and find(path.parent, _NNUNET_MASKS).is_dir():
            return mask_files(path.parent, study)
        return [path] * (stem(path.name) != path.name or (path.is_file() and is_dicom(path)))
    folder = inner if (inner := find(path, _NNUNET_MASKS)).is_dir() else path
    if holds_boxes(files_below(folder)):
        return []
    found = survey(folder)
    others = list(
        dict.fromkeys(ref.path for ref in found.images if not ref.series and stem(ref.path.name) != RESAMPLED)
    )
    own = {entry.path for entry in study.entries.values()} if study else set()
    # A folder of masks inside the study is among its images too. The study's own folder is not all masks.
    if study and study.root.is_relative_to(path.resolve()):
        others = [file for file in others if file.resolve() not in own]
    return [*found.masks, *others]


def matched_masks(
    study: Study, files: list[Path], only: str | None, tally: Tally
) -> dict[Entry, Callable[[], list[Segment]]]:
    """For each image, the way to read its segments. A file that fits none is added to the problems."""
    matcher, matched = Matcher(study), defaultdict(list)
    for path in files:
        try:
            entry, file, frame, by_position = matcher.match(
                path, matcher.named(only) if only else None, len(files) == 1
            )
            if by_position:
                tally.note(f"{path.name} went to {entry.key}, by its position alone.")
            matched[entry].append((file, frame))
        except LookupError as error:
            cause = f"'{only}' {error}" if only else f"{error}; say which image it is for"
            tally.problems.append(FileError(path, cause))
        except FileError as error:
            tally.problems.append(error)

    others = set() if only else _of_other_folders(matched)
    for entry, own in matched.items():
        cause = f"may not be for {entry.key}, {DOUBTED}; import one folder at a time"
        tally.problems += [FileError(file.path, cause) for file, _ in own if file.path in others]
        matched[entry] = [(file, frame) for file, frame in own if file.path not in others]

    def reader(entry: Entry) -> Callable[[], list[Segment]]:
        return lambda: list(_placed(matched[entry], study.image(entry), tally.note))

    return {entry: reader(entry) for entry in matched if matched[entry]}


def _of_other_folders(matched: Mapping[Entry, list[tuple[MaskFile, int | None]]]) -> set[Path]:
    """Beside `slide A/1.png`, the masks in `slide B` are another image's.

    That shows where a set repeats the image's folder, or one name. `liver/1_liver.png` goes with `cyst/1_cyst.png`.
    """
    places: dict[Path, Path] = {}
    claims = defaultdict(set)
    for entry, files in matched.items():
        own = {file.path: file.path.absolute() for file, _ in files if not file.uids}
        own |= {path: place.parent for path, place in own.items() if place.parent.name == stem(entry.name)}
        repeats_folder = any(place.parent.name == entry.path.parent.name for place in own.values())
        for place in own.values():
            claims[entry, repeats_folder or place.name].add(place.as_posix())
        places |= own
    others = strangers([(entry.path.parent, names) for (entry, _), names in claims.items()])
    return {path for path, place in places.items() if place.as_posix() in others}


def _placed(files: list[tuple[MaskFile, int | None]], image: Image, note: Note) -> Iterator[Segment]:
    """Pictures such as `cyst@3.png` and `cyst@4.png` are the frames of one segment."""
    one_frame, framed = Image.from_array(np.broadcast_to(False, image.shape[1:3]), name=image.name), defaultdict(list)
    for file, frame in files:
        if frame is None:
            yield from (_nnunet_named(one, file.path) for one in file.place(image, note) if one.label != NOTHING)
        elif frame >= image.shape[0]:
            raise FileError(file.path, f"is for frame {frame}, but {image.name} has {image.shape[0]}, from 0")
        else:
            for one in (_nnunet_named(one, file.path) for one in file.place(one_frame, note)):
                part = Segment.at("", one.crop, (frame, *one.origin[1:]), image.shape)
                framed[re.sub(r"\d+(\.\D+)$", "", file.path.name), one.label].append(part)
    yield from (Segment.joined(label, parts, image.shape) for (_, label), parts in framed.items())


def _nnunet_named(segment: Segment, path: Path) -> Segment:
    """An nnU-Net set names its labels' values in one file. Its first version has the values as keys."""
    if path.parent.name.lower() != _NNUNET_MASKS.lower() or not (index := find(path.parents[1], _NNUNET)).is_file():
        return segment
    with blaming(index, "is not a valid nnU-Net description"):
        listed = {key.lower(): value for key, value in read_json(index, lower=False).items()}["labels"].items()
        names = dict(one if one[0].isdigit() and isinstance(one[1], str) else (str(one[1]), one[0]) for one in listed)
    value = re.sub(rf"^{UNNAMED} ?", "", segment.label) or "1"
    return replace(segment, label=label_of(names.get(value), segment.label))
