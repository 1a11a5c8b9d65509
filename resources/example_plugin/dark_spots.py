import cv2
from pydantic import Field

from cystviewer import Box, Result
from cystviewer.analysis.display import grey
from cystviewer.models import Card, Job, Model, Settings


class SpotSettings(Settings):
    darker_than: int = Field(170, ge=1, le=255, description="The grey level under which a pixel is dark.")
    smallest: int = Field(400, ge=1, description="The fewest pixels that a spot has.")
    threshold: float = Field(0.5, ge=0, le=1, description="How much of its box a spot must fill.")


class DarkSpots(Model):
    card = Card(title="Dark spots", summary="Boxes each dark patch.", limits=("It knows nothing of shape.",))
    settings = SpotSettings
    labels = ("spot",)

    def run(self, job: Job[SpotSettings]) -> Result:
        boxes = []
        for frame in range(frames := job.image.shape[0]):
            job.context.progress(frame / frames)
            dark = (grey(job.image, frame) < job.settings.darker_than).astype("uint8")
            for x, y, width, height, area in cv2.connectedComponentsWithStats(dark)[2][1:]:
                if area >= job.settings.smallest:
                    boxes.append(Box(x, y, x + width, y + height, frame, "spot", area / (width * height)))
        return Result.from_scored(boxes, job.settings.threshold)
