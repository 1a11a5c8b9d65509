"""Plain data that every other layer shares.

Coordinates are pixel edges on the upright image, as in COCO: x runs along columns, y along rows, and the
first pixel covers 0..1 in both. Arrays are (frames, rows, cols, channels).
"""

from cystviewer.core.annotations import Box, Click, Finding, Question
from cystviewer.core.errors import Cancelled, CystViewerError, FileError, OtherRun, UsageError, WrongImageError
from cystviewer.core.geometry import Geometry
from cystviewer.core.image import Image, Region
from cystviewer.core.result import Result
from cystviewer.core.segment import Segment

__all__ = [
    "Box",
    "Cancelled",
    "Click",
    "CystViewerError",
    "FileError",
    "Finding",
    "Geometry",
    "Image",
    "OtherRun",
    "Question",
    "Region",
    "Result",
    "Segment",
    "UsageError",
    "WrongImageError",
]
