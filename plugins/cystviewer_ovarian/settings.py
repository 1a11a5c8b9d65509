"""What can be set, for running, training and comparing."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from cystviewer.models import Settings

SHIPPED = Path(__file__).with_name("weights")
LESION, OVARY, NORMAL, TYPE = "lesion", "ovary", "normal_ovary", "type"


class OvarianSettings(Settings):
    frames: Literal["all", "best"] = Field(
        "all", description="Of a clip: outline every frame, or the surest of twelve."
    )


class _DataSettings(Settings):
    seed: int = Field(0, ge=0)
    test_fold: str = Field("", description="The fold to measure on. It is the last one if empty.")


class TrainingSettings(_DataSettings):
    recipe: Literal["laptop", "shipped", "scratch"] = Field(
        "laptop",
        description="laptop adapts this model, shipped starts from DINOv2, and scratch is the paper's network.",
    )
    epochs: float | None = Field(None, gt=0, le=10_000, description="In place of the recipe's.")
    learning_rate: float | None = Field(None, gt=0, le=1, description="In place of the recipe's.")
    batch_size: int | None = Field(None, ge=2, le=512, description="In place of the recipe's.")
    tune: bool = Field(False, description="First search for those three with the Wild Horse Optimizer.")
    tune_minutes: float = Field(30, gt=0, description="The search starts no trial after this long.")


class ComparisonSettings(_DataSettings):
    epochs: float = Field(10, gt=0, le=10_000, description="For each network that is trained.")
    methods: str = Field("", description="Some of the architectures, with commas between. All if empty.")
