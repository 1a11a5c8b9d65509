"""What a user can set, for a run and for training."""

from typing import Literal

from pydantic import Field

from cystviewer.models import Settings

LABEL = "pinworm_egg"
EGG_LENGTH_MM = 0.055


class PinwormSettings(Settings):
    method: Literal["dense", "windows"] = Field(
        "dense", description="One pass over the field, or the published sliding window, which is far slower."
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="The score from which a box is suggested. Unset, the model's own."
    )
    egg_length_px: float | None = Field(
        None,
        ge=8,
        le=10_000,
        title="Egg length (px)",
        description="Unset, it follows from the calibration; without one, every usual size is searched.",
    )


class TrainingSettings(Settings):
    recipe: Literal["laptop", "shipped"] = Field("laptop", description="How long to train.")
    steps: int | None = Field(None, ge=2, description="Steps for the dense network, in place of the recipe's.")
    window_steps: int | None = Field(None, ge=1, description="Steps for the sliding window's network, likewise.")
    seed: int = Field(0, ge=0, description="Of the scenes and the initial weights.")
