"""Small models that exercise each part of the plugin contract."""

import threading
import time
import warnings
import weakref
from enum import Enum
from typing import ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from cystviewer import Box, Click, Finding, Image, Result, Segment
from cystviewer.analysis.display import grey
from cystviewer.models import Card, Compared, Model, Question, Section, Settings, Trained


class SpotSettings(Settings):
    threshold: float = Field(0.5, ge=0, le=1, description="How dark.")
    shift: int = 0


class Spots(Model):
    """Boxes round dark patches. It waits while `gate` is closed, as a slow model would."""

    card = Card(title="Dark spots", summary="Finds dark spots.")
    settings = SpotSettings
    labels = ("egg",)
    gate = threading.Event()
    gate.set()

    def run(self, job):
        while not self.gate.is_set():
            job.context.progress(0.5)
            time.sleep(0.01)
        boxes = []
        for frame in range(job.image.shape[0]):
            pixels = grey(job.image, frame)
            for x, y, width, height, _ in cv2.connectedComponentsWithStats((pixels < 220).astype(np.uint8))[2][1:]:
                left, score = x + job.settings.shift, round(1 - pixels[y, x] / 255, 2)
                boxes.append(Box(left, y, left + width, y + height, frame, "egg", score))
        heat = Image.from_array(1 - pixels[::10, ::10] / np.float32(255), name="heatmap", scale=(10, 10))
        return Result.from_scored(boxes, job.settings.threshold, images={"heatmap": heat})


class Side(Enum):
    LEFT = "left"
    RIGHT = "right"


class EverySetting(Settings):
    radius: int = Field(3, ge=1)
    invert: bool = False
    side: Side | None = None
    name: str = "disc"


class Level(Settings):
    level: float = 1


class Everything(Model):
    card = Card(title="Everything", summary="Uses every part of the contract.")
    settings = EverySetting
    training_settings = comparison_settings = Level
    questions = (
        Question("wall", "Is a wall seen?", "yes/no"),
        Question("organ", "Where?", "choice", ("Liver", "Lung")),
    )
    prepared: ClassVar = []

    def prepare(self, image, frame, context):
        self.prepared.append(image.name)
        context.cache[image.name] = "prepared"

    def run(self, job):
        mask, radius = np.zeros(job.image.shape[:3], bool), job.settings.radius
        for click in job.prompts or [Click(10, 10)]:
            mask[0, int(click.y) - radius : int(click.y) + radius, int(click.x) - radius : int(click.x) + radius] = True
        segments = [*job.segments, Segment.from_mask(job.settings.name, mask)]
        wall = job.findings.get("wall")
        return Result(
            segments=segments,
            findings={"stage": Finding("B" if wall and wall.value else "undetermined", {"A": 0.4, "B": 0.6})},
            measurements=[{"label": one.label, "voxels": one.crop.sum()} for one in segments],
            images={"scaled": Image.from_array(job.image.pixels * np.float32(self.values.get("level", 1)))},
            notes=[
                job.context.cache.get(job.image.name, "unprepared"),
                f"{len(list(job.context.examples()))} examples",
            ],
        )

    def report_sections(self, result):
        return [Section("Own section", f"{len(result.segments)} <b>regions</b>")]

    def train(self, job):
        job.context.progress(1)
        return Trained(self.card.model_copy(update={"version": "2"}), {"accuracy": 0.5}, {"level": job.settings.level})

    def compare(self, job):
        return Compared([{"method": "small", "examples": len(list(job.data[0][1].examples()))}], [Section("Ranking")])

    def architectures(self):
        return ["small", "large"]


class Fault(Settings):
    fault: Literal["none", "warn", "raise", "exit", "print", "nan", "nothing", "large", "gpu", "memory"] = "raise"


class Faulty(Model):
    card = Card(title="Faulty", summary="Goes wrong to order.")
    settings = Fault
    modalities = (None,)
    attempts: ClassVar = []
    held = staticmethod(lambda: None)

    def run(self, job):
        fault, context = job.settings.fault, job.context
        self.attempts.append((context.wanted_device, context.memory_share, Faulty.held() is None))
        tensor = np.zeros(8)
        Faulty.held = weakref.ref(tensor)
        too_much = {"large": context.memory_share == 1, "gpu": context.wanted_device != "cpu", "memory": True}
        if too_much.get(fault):
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        match fault:
            case "warn":
                warnings.warn("the lamp is dim", stacklevel=1)
            case "raise":
                raise RuntimeError("shapes do not match")
            case "exit":
                raise SystemExit(3)
            case "print":
                print("chatter")
            case "nan":
                return Result([Box(0, 0, 5, 5, score=float("nan"))])
            case "nothing":
                return None
        return Result([Box(-5, -5, 10, 10), Box(900, 900, 950, 950)])
