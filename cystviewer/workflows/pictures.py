"""A run's pictures, such as a denoised image or a heatmap, as files to pass on."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cystviewer.core import Image, Result
from cystviewer.core.errors import blaming
from cystviewer.core.words import numbered
from cystviewer.formats.atomic import write_atomically
from cystviewer.formats.copies import nameless_area
from cystviewer.formats.picture_writing import picture_file
from cystviewer.formats.references import stem
from cystviewer.study.aliases import public_names
from cystviewer.study.entry import Entry
from cystviewer.study.study import Study
from cystviewer.workflows.targets import check_target, claim_folder


class PictureFolder:
    """It only grows: a picture whose name is taken by another gets a number."""

    def __init__(self, out: Path, study: Study, entries: list[Entry]) -> None:
        check_target(study, out)
        claim_folder(out)
        self._out, self._study, self._names = out, study, public_names(study, entries)

    def write(self, entry: Entry, result: Result) -> Iterator[Path]:
        image, public = self._study.image(entry), Path(self._names[entry])
        for name, picture in result.images.items():
            with blaming(entry.path, f"its picture '{name}' cannot be written"):
                about = f"Made by CystViewer. scale={list(picture.scale)} offset={list(picture.offset)}"
                content, suffix = picture_file(_placed(_blanked(picture, image), image), about)
                start = self._out / public.parent / f"{stem(public.name)} {re.sub(r'[^0-9A-Za-z_-]', '_', name)}"
                paths = (Path(start.parent, one + suffix) for one in numbered(start.name))
                path = next(one for one in paths if not one.exists() or one.read_bytes() == content)
            write_atomically(path, content, durable=False)
            yield path


def _centres(picture: Image) -> list[np.ndarray]:
    """Of its rows and its columns, in pixel edges of the image that it came from."""
    sides = zip(picture.shape[1:3], picture.scale, picture.offset, strict=True)
    return [offset + (np.arange(count) + 0.5) * scale for count, scale, offset in sides]


def _blanked(picture: Image, image: Image) -> Image:
    """A denoised ultrasound still shows the patient's name."""
    if (area := nameless_area(image)) is None:
        return picture
    for axis, centres in enumerate(_centres(picture)):
        area = area.take(centres.astype(int), axis, mode="clip")
    pixels = picture.read_level(0)
    blank = np.nan if np.isnan(pixels).any() else pixels.max() if picture.inverted else pixels.min()
    return replace(picture, source=Image.from_array(np.where(area[..., None], pixels, blank), rgb=False).source)


def _placed(picture: Image, image: Image) -> Image:
    """With its own pixel size and, for a scan, its position in the patient."""
    (frame_mm, row_mm, col_mm), (row_scale, col_scale) = image.spacing_mm, picture.scale
    same_frames = picture.shape[0] == image.shape[0]
    if geometry := image.geometry if same_frames else None:
        row, col = (centres[0] - 0.5 for centres in _centres(picture))
        geometry = replace(
            geometry,
            origins=geometry.origins + row * geometry.row_step + col * geometry.col_step,
            row_step=geometry.row_step * row_scale,
            col_step=geometry.col_step * col_scale,
        )
    spacing = frame_mm if same_frames else None, row_mm and row_mm * row_scale, col_mm and col_mm * col_scale
    return replace(picture, geometry=geometry, spacing_mm=spacing)
