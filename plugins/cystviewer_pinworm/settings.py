"""What a user can set, for a run and for training."""

from typing import Literal

from pydantic import Field

from cystviewer.models import Settings

LABEL = "pinworm_egg"
OTHER_LABELS = ("adult_worm", "other_parasite")
EGG_LENGTH_MM = 0.055
ARCHITECTURES = {
    "cnn": "cnn",
    "cnn-plain": "cnn",
    "xception": "xception41.tf_in1k",
    "mobilenet": "mobilenetv1_100.ra4_e3600_r224_in1k",
    "efficientnet": "efficientnet_b1.ft_in1k",
    "densenet": "densenet121.tv_in1k",
    "inception": "inception_v3.tv_in1k",
    "resnet50": "resnet50.a1_in1k",
    "vgg16": "vgg16.tv_in1k",
}
"""The paper's, with their names in timm. `cnn-plain` is its CNN without augmentation."""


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
        title="Length (px)",
        description="Of an egg or a usual object. Unset, it follows from the calibration, or else is searched for.",
    )


class TrainingSettings(Settings):
    recipe: Literal["laptop", "shipped"] = Field(
        "laptop", description="How long to train on a collection of egg crops."
    )
    labels: str = Field("", description="Of boxes: those to learn, with commas between. All that have five, if empty.")
    steps: int | None = Field(None, ge=2, description="Steps for the dense network, in place of the recipe's.")
    window_steps: int | None = Field(None, ge=1, description="Steps for the sliding window's network, likewise.")
    seed: int = Field(0, ge=0, description="Of the scenes and the initial weights.")


class ComparisonSettings(Settings):
    methods: str = Field("", description="Some of the architectures, with commas between. All if empty.")
    epochs: float = Field(10, gt=0, le=10_000, description="For each network and fold.")
    pretrained: bool = Field(True, description="Off, timm's networks start from nothing and nothing is downloaded.")
    egg: str = Field("", description="The folder of eggs, if its name does not say so. All others are artefacts.")
    seed: int = Field(0, ge=0)
