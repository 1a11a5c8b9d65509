"""What a detector looks for: pinworm eggs of any size, or a user's own objects at the size that it learned."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cystviewer.core import Image
from cystviewer_pinworm.settings import EGG_LENGTH_MM, LABEL


def pixel_mm(image: Image) -> float | None:
    _, row_mm, col_mm = image.spacing_mm
    return float((row_mm * col_mm) ** 0.5) if row_mm and col_mm else None


class Look(NamedTuple):
    labels: tuple[str, ...] = (LABEL,)
    length_px: float | None = None
    """Of a usual object in the training images."""
    length_mm: float | None = EGG_LENGTH_MM

    @property
    def is_egg(self) -> bool:
        """Eggs are sought in grey, and other objects in colour."""
        return self.length_px is None

    def length_on(self, image: Image) -> float | None:
        return self.length_mm / size if self.length_mm and (size := pixel_mm(image)) else self.length_px


def look_of(values: Mapping[str, Any]) -> Look:
    return Look(**own | {"labels": tuple(own["labels"])}) if (own := values.get("look")) else Look()
