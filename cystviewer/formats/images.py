"""Finding and opening the images in a file or below a folder."""

import os
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cystviewer.core import FileError, Image
from cystviewer.core.errors import blaming
from cystviewer.formats import tiff, volumes
from cystviewer.formats.references import (
    DICOM_SUFFIXES,
    KINDS,
    PICTURE_SUFFIXES,
    SLICER_SUFFIXES,
    TIFF_SUFFIXES,
    ImageRef,
    is_dicom,
    stem,
)
from cystviewer.formats.walking import OnError, files_below, warn

NO_IMAGE = f"holds no {KINDS}"
MASK_WORDS = r"(?:masks?|labels?(?:tr|ts)?|segs?|segmentations?|gt)"
_MASK_NAME = re.compile(rf"^{MASK_WORDS}([-_. ]|$)|[-_. ]{MASK_WORDS}$", re.IGNORECASE)


@dataclass
class Survey:
    images: list[ImageRef] = field(default_factory=list)
    """A broken file is among them, so that opening it says why."""
    masks: list[Path] = field(default_factory=list)
    """Segmentations that lie beside the images."""
    others: list[FileError] = field(default_factory=list)
    """DICOM objects that are no images, with what they are."""

    def nothing_found(self, path: str | os.PathLike[str]) -> FileError:
        return self.others[0] if self.others else FileError(path, NO_IMAGE)


def survey(
    path: Path,
    on_error: OnError = warn,
    on_progress: Callable[[float], object] = lambda _: None,
    neighbours: bool = False,
) -> Survey:
    """Reads headers alone. A DICOMDIR stands for its folder.

    With `neighbours`, a scan's file brings the rest of its series, and the segmentations in its folder.
    """
    with blaming(path, "cannot be opened"):
        path.stat()
    path = folder_of_dicomdir(path)
    if path.is_dir():
        return _sorted(list(files_below(path, on_error)), on_error, on_progress)
    alone = _sorted([path], on_error, on_progress, named=True)
    if neighbours and (alone.masks or any(ref.is_scan for ref in alone.images)):
        with blaming(path.parent, "cannot be listed"):
            files = [file for file in sorted(path.parent.iterdir()) if file.is_file() and file.name[0] != "."]
        beside = _sorted(files, on_error, on_progress)
        own = [
            ref
            for ref in beside.images
            if ref.path == path or (ref.series and any(frame.file.path == path for frame in ref.series.frames))
        ]
        is_mask = path in beside.masks
        return Survey(own or (beside.images if is_mask else alone.images), beside.masks, alone.others)
    return alone


def folder_of_dicomdir(path: Path) -> Path:
    return path.parent if path.name.upper() == "DICOMDIR" and path.is_file() else path


def _sorted(
    files: list[Path], on_error: OnError, on_progress: Callable[[float], object], named: bool = False
) -> Survey:
    """A file that the user `named` is listed whatever it is."""
    found, dicom = Survey(), []
    for file in files:
        suffix = file.suffix.lower()
        try:
            if not os.path.isfile(file):  # noqa: PTH113 - Path's raises where access is denied
                if named or stem(file.name) != file.name:
                    raise FileError(file, "cannot be opened: it is a broken link, not permitted, or no plain file")
                continue
            if file.name.lower().endswith(SLICER_SUFFIXES):
                found.masks.append(file)
                found.others.append(FileError(file, "is a segmentation; open its image, and then import it"))
            elif suffix in PICTURE_SUFFIXES or volumes.is_volume(file):
                found.images += refs_in(file)
            elif is_dicom(file):
                dicom.append(file)
            elif named or suffix in DICOM_SUFFIXES:
                found.images.append(ImageRef(file))
        except FileError as error:
            on_error(error)
    _set_masks_aside(found)
    if dicom:
        _add_dicom(found, dicom, on_progress)
    return found


def _add_dicom(found: Survey, files: list[Path], on_progress: Callable[[float], object]) -> None:
    from cystviewer.formats.dicom.headers import NotAnImage
    from cystviewer.formats.dicom.series import sort_files

    done = iter(range(len(files)))
    images, errors = sort_files(files, lambda: on_progress(next(done) / len(files)))
    parts = Counter[Path]()
    for series in images:
        place = ImageRef(series.path, 0, series).place
        found.images.append(ImageRef(series.path, parts[place], series))
        parts[place] += 1
    for error in errors:
        if isinstance(error, NotAnImage):
            found.others.append(error)
            found.masks += [Path(error.path)] * error.holds_outlines
        else:
            found.images.append(ImageRef(Path(error.path)))


def case_name(name: str) -> str:
    """What `lung1_image.nrrd`, `lung1_label.nrrd` and `lung1_0000.nii.gz` share. A bare `mask.nii` has none."""
    words = rf"(?:{MASK_WORDS}|images?|img|volume|0000)"
    return re.sub(rf"^{MASK_WORDS}$|^{words}[-_. ]|[-_. ]{words}$", "", stem(name).casefold())


def _set_masks_aside(found: Survey) -> None:
    """A NIfTI, NRRD or PNG file that is named as the mask of another is no image to read."""
    files = [ref.path for ref in found.images]
    masks = {
        file
        for file in files
        if (volumes.is_volume(file) or file.suffix.lower() == ".png")
        and (_MASK_NAME.search(stem(file.name)) or re.fullmatch(MASK_WORDS, file.parent.name.casefold()))
    }
    images = [file for file in files if file not in masks] if masks else []
    cases, folders = {case_name(file.name) for file in images}, {file.parent for file in images}
    masks = {file for file in masks if (name in cases if (name := case_name(file.name)) else file.parent in folders)}
    found.masks += sorted(masks)
    found.images = [ref for ref in found.images if ref.path not in masks]


def refs_in(path: Path) -> list[ImageRef]:
    """Of a picture, NIfTI or NRRD file."""
    with suppress(FileError), blaming(path, "cannot be opened"):
        if path.suffix.lower() in TIFF_SUFFIXES:
            return [ImageRef(path, at, None, one) for at, one in enumerate(tiff.list_images(path))]
        if volumes.is_volume(path):
            return [ImageRef(path, at) for at in range(volumes.read_header(path).shape[0])]
    return [ImageRef(path)]


def open_images(path: str | os.PathLike[str], on_error: OnError = warn) -> list[Image]:
    """Every image or series in a file or below a folder. Pixels are read on first use.

    A file that cannot be opened goes to `on_error`, which warns by default. If none opens, that is raised.
    """
    found, images, errors = survey(Path(path), on_error), [], []
    for ref in found.images:
        try:
            images.append(ref.open())
        except FileError as error:
            errors.append(error)
    for failure in errors[0 if images else 1 :]:
        on_error(failure)
    if not images and (errors or found.others):
        raise [*errors, *found.others][0]
    return images


def open_image(path: str | os.PathLike[str]) -> Image:
    """Exactly one image, or an error that lists the choices."""
    found = survey(Path(path))
    refs = found.images
    if len(refs) == 1:
        return refs[0].open()
    if not refs:
        raise found.nothing_found(path)
    top = os.path.commonpath([ref.place.parent for ref in refs])
    names = ", ".join(ref.place.relative_to(top).as_posix() + ref.tag for ref in refs[:20]) + ", …" * (len(refs) > 20)
    raise FileError(path, f"holds {len(refs)} images ({names}); name one, or use open_images")
