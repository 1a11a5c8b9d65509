"""Which regions are measured: the segments with a label, and the rims around them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cystviewer.core import Image, Segment, WrongImageError
from cystviewer.core.segment import near, size_of
from cystviewer.formats.masks.label_maps import SHADED_FROM
from cystviewer.models import Context
from cystviewer_radiomics.grid import check_size, is_clip, need_calibration

MANY_LABELS = 20


def with_label(segments: Sequence[Segment], label: str) -> list[Segment]:
    """By name or, for a number, by the value in a label map, whose segments are called `name`, `name 2` and so on."""
    wanted = re.sub(r"(?<=\d)[.,]0+$", "", label.strip()).casefold()
    named = [one for one in segments if one.label.casefold() in (wanted, label.casefold())]
    if named or not wanted.isdecimal():
        return named
    if numbered := [one for one in segments if one.label.endswith(f" {wanted}") and wanted != "1"]:
        return numbered
    # The value 1 has the plain name, and so has a lone bright value such as 255.
    plain = [one for one in segments if not re.search(r" ([2-9]|[1-9]\d+)$", one.label)]
    return plain if len(plain) == 1 and (wanted == "1" or (len(segments) == 1 and int(wanted) >= SHADED_FROM)) else []


def chosen(segments: Sequence[Segment], image: Image, label: str, value: int | None, context: Context) -> list[Segment]:
    """`value` is a parameter file's label. Its usual 1 gives way where segments have names instead of values."""
    if not segments:
        raise WrongImageError(f"{image.name} has no segment to measure, or its mask is empty. Outline a lesion first.")
    if len(segments) > MANY_LABELS and len(np.unique(image.read(image.shape[0] // 2))) < 4:
        raise WrongImageError(f"{image.name} looks like a mask, and its mask like an image. Are the two swapped?")
    wanted = label.strip() or str(value or "")
    found = with_label(segments, wanted) if wanted else list(segments)
    if not found and (label.strip() or value != 1):
        names = ", ".join(f"'{one.label}'" for one in segments)
        raise WrongImageError(f"{image.name} has no segment with the label {wanted}. Its segments: {names}.")
    if not label.strip() and 0 < len(found) < len(segments):
        context.note(f"The parameter file has 'label: {value}', so the other segments are left out.")
    return found or list(segments)


def by_frame(segment: Segment, image: Image) -> list[Segment]:
    """A clip's frames make no volume, so each is a region of its own."""
    if not is_clip(image) or len(segment.crop) < 2:
        return [segment]
    return [replace(one, label=f"{one.label}, frame {one.origin[0] + 1}") for one in segment.frames()]


def rim(segment: Segment, image: Image, width_mm: float) -> Segment:
    """The voxels outside the segment whose centres are within that distance of one of its own.

    That of an outline on one slice stays on that slice, as the next ones hold more of the lesion.
    """
    from scipy.ndimage import distance_transform_edt

    need_calibration(image, "rim_mm")
    spacing = np.array([one or 2 * width_mm for one in image.spacing_mm])
    spacing[np.equal(segment.crop.shape, 1)] = 2 * width_mm
    reach = width_mm * (1 + 1e-6)
    extent = near(segment.extent, (reach / spacing).astype(int).tolist(), segment.shape)
    check_size(size_of(extent), "make the rim narrower")
    distances = distance_transform_edt(~segment.read(extent), spacing)
    found = segment.with_block((distances > 0) & (distances <= reach), [side.start for side in extent])
    return replace(found, label=f"{segment.label}, rim of {width_mm:g} mm")
