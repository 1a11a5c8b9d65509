"""Where a TIFF says how large its pixels are, and when to believe it."""

import math
import re

import tifffile
from defusedxml import ElementTree
from tifffile import RESUNIT

from cystviewer.core.image import Spacing

_MM = {"nm": 1e-6, "mm": 1.0, "cm": 10.0, "m": 1e3, "in": 25.4, "inch": 25.4} | dict.fromkeys(
    ("µm", "μm", "um", "micron", "microns", "micrometer", "\\u00b5m"), 1e-3
)
_TAG_UNIT_MM: dict[int, float] = {
    RESUNIT.INCH: 25.4,
    RESUNIT.CENTIMETER: 10,
    RESUNIT.MILLIMETER: 1,
    RESUNIT.MICROMETER: 1e-3,
}
_PRINTING_DPI = (72, 75, 96, 100, 120, 144, 150, 180, 192, 200, 240, 300, 350, 360, 400, 600, 720, 1200, 2400)
_UNKNOWN: Spacing = (None, None, None)


def spacing_mm(file: tifffile.TiffFile, series: int) -> Spacing:
    """(frame, row, col) of the stored pixels."""
    page = file.series[series].keyframe
    stacked_in_depth = "Z" in file.series[series].axes and "T" not in file.series[series].axes
    if file.is_ome and any(stated := _from_ome(file.ome_metadata or "", series)):
        return stated[0] if stacked_in_depth else None, stated[1], stated[2]
    if file.is_svs and (found := re.search(r"\|MPP = ([\d.]+)", page.description)):
        return None, _size(found[1], 1e-3), _size(found[1], 1e-3)
    per_row, per_col = (_ratio(page.tags.valueof(tag)) for tag in ("YResolution", "XResolution"))
    if not (per_row and per_col):
        return _UNKNOWN
    imagej = file.imagej_metadata or {}
    if unit := _MM.get(str(imagej.get("unit")).lower()):
        if unit == 25.4 and per_col <= _PRINTING_DPI[-1]:
            return _UNKNOWN
        row_unit, depth_unit = (_MM.get(str(imagej.get(key)).lower(), unit) for key in ("yunit", "zunit"))
        depth = _size(imagej.get("spacing"), depth_unit) if stacked_in_depth else None
        return depth, row_unit / per_row, unit / per_col
    unit = _TAG_UNIT_MM.get(page.resolutionunit)
    if unit is None or per_col == 1:
        return _UNKNOWN
    dpi = per_col / unit * 25.4
    for_print = any(math.isclose(dpi, usual, rel_tol=0.01) for usual in _PRINTING_DPI)
    if for_print or (page.resolutionunit == RESUNIT.INCH and dpi < _PRINTING_DPI[-1]):
        return _UNKNOWN
    return None, unit / per_row, unit / per_col


def _from_ome(xml: str, series: int) -> Spacing:
    images = ElementTree.fromstring(xml).findall(".//{*}Pixels")
    stated = images[series].attrib if series < len(images) else {}
    z, y, x = (
        _size(stated.get(f"PhysicalSize{axis}"), _MM.get(stated.get(f"PhysicalSize{axis}Unit", "µm"), 0))
        for axis in "ZYX"
    )
    return z, y, x


def _ratio(rational: tuple[int, int] | None) -> float:
    return rational[0] / rational[1] if isinstance(rational, tuple) and rational[1] else 0


def _size(value: str | float | None, unit_mm: float) -> float | None:
    size = abs(float(value or 0)) * unit_mm
    return size if 0 < size < math.inf else None
