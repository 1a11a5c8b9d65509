"""What a user can set."""

from os import PathLike, fspath
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from cystviewer.models import Settings
from cystviewer_radiomics.parameters import PRESETS

BEST, RIM = "best", "rim: "
CLASSIFIERS = ("logistic", "svc", "knn", "lda", "bayes")


def _as_text(given: Any) -> str:
    return "" if given is None else fspath(given) if isinstance(given, PathLike) else str(given)


Text = Annotated[str, BeforeValidator(_as_text)]


class SignatureSettings(Settings):
    """A signature brings its own parameters."""

    label: Text = Field("", description="A segment's name, or its value in a label map. If empty, every segment.")


class RadiomicsSettings(SignatureSettings):
    parameters: Text = Field(
        "original",
        description="A preset (original, ct, mri or ultrasound), or the path of a PyRadiomics parameter file.",
        examples=list(PRESETS),
        json_schema_extra={"format": "file-path"},
    )
    rim_mm: float = Field(
        0, ge=0, le=100, title="Rim (mm)", description="Also measure a rim of this width around each segment."
    )
    feature_map: Text = Field("", description="A feature to map voxel by voxel, such as original_glcm_Contrast.")


class StudySettings(Settings):
    label: Text = Field("", description="The column or finding to predict, or 'segment' for the segments' labels.")
    positive: Text = Field("", description="The class that counts as positive. With more than two, all others do not.")
    patient: Text = Field("", description="The column that names the patient, if it has no usual name.")
    clinical: Text = Field("", description="More columns that are no features, with commas between.")
    segment: Text = Field("", description="The segments' label, or 'all', where there are several kinds.")
    parameters: Text = Field(
        "", description="A preset or parameter file to measure with, or that a table without a record was made with."
    )
    classifier: Literal[(BEST, *CLASSIFIERS)] = Field(BEST, description="The inner folds choose the best.")  # type: ignore[valid-type]
    icc: float = Field(0.8, ge=0, lt=1, title="ICC", description="A feature must pass it, where there are two readers.")
    p: float = Field(0.05, gt=0, le=1, description="Of the univariate tests.")
    correlation: float = Field(0.9, gt=0, le=1, description="Of two features that pass it, the less telling goes.")
    repeats: int = Field(3, ge=1, le=100, description="Of the nested cross-validation, each with other folds.")
    seed: int = Field(0, ge=0)
