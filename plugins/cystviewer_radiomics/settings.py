"""What a user can set."""

from os import PathLike, fspath
from typing import Any

from pydantic import Field, field_validator

from cystviewer.models import Settings


class RadiomicsSettings(Settings):
    parameters: str = Field(
        "original",
        description="A preset (original, ct, mri or ultrasound), or the path of a PyRadiomics parameter file.",
    )
    label: str = Field("", description="A segment's name, or its value in a label map. If empty, every segment.")
    rim_mm: float = Field(
        0, ge=0, le=100, title="Rim (mm)", description="Also measure a rim of this width around each segment."
    )
    feature_map: str = Field("", description="A feature to map voxel by voxel, such as original_glcm_Contrast.")

    @field_validator("parameters", "label", "feature_map", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        return "" if given is None else fspath(given) if isinstance(given, PathLike) else str(given)
