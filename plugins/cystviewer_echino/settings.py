"""What can be set, for running, training and comparing."""

from typing import Literal

from pydantic import Field

from cystviewer.models import Settings

TEN = ("inception", "resnet50", "vgg16", "vgg19", "cnn", "fnn", "inception-resnet", "cnn-resnet", "mobilenet", "vit")
PATCHES, VIT_DFG = "patches", "vit-dfg"
METHODS = (PATCHES, VIT_DFG, *TEN)


class EchinoSettings(Settings):
    scope: Literal["outline", "slice", "series"] | None = Field(
        None, description="What a trained stager looks at. Else the outlines, the slice on screen, or the series."
    )
    slice: int | None = Field(None, ge=1, description="Counted from 1. Else the one on screen, or the middle one.")
    diameter_mm: float | None = Field(
        None, gt=0, le=1000, title="Diameter (mm)", description="For the size class, where there is none to measure."
    )


class LearningSettings(Settings):
    seed: int = Field(0, ge=0)
    scheme: Literal["who", "gharbi"] | None = Field(None, description="What numbered classes mean.")
    three: bool = Field(False, description="Group five classes into three, as the scheme does.")
    validation: Literal["five-fold", "hold-out", "both"] = Field(
        "five-fold", description="Hold-out splits the patients 70 to 15 to 15."
    )
    modality: str = Field("", description="CT, US or MR, for augmentation. One for each data set, with commas between.")
    backbones: str = Field(
        "vit_base_patch16_224.augreg2_in21k_ft_in1k,maxvit_tiny_tf_224.in1k,swinv2_small_window8_256.ms_in1k",
        description="Of vit-dfg: names in timm, with commas between.",
    )
    fine_tune: bool = Field(False, description="Of vit-dfg: train each backbone before its features are taken.")
    pretrained: bool = Field(True, description="Off, timm's networks start from nothing and nothing is downloaded.")
    epochs: float | None = Field(None, gt=0, le=10_000, description="In place of the paper's, for whole networks.")
    learning_rate: float | None = Field(None, gt=0, le=1, description="Likewise.")
    side: int = Field(224, ge=96, le=224, multiple_of=32, description="Of the pictures that timm's networks see.")


class TrainingSettings(LearningSettings):
    method: Literal[METHODS] = Field(PATCHES, description="patches suits a laptop.")  # type: ignore[valid-type]
    classifier: Literal["1nn", "mlp"] = Field("1nn", description="Of vit-dfg.")


class ComparisonSettings(LearningSettings):
    methods: str = Field("", description="Some of the architectures, with commas between. The paper's ten if empty.")
