"""What one run of a model on one image gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from cystviewer.core.annotations import Box, Finding
from cystviewer.core.image import Image
from cystviewer.core.segment import Segment


@dataclass
class Result:
    boxes: list[Box] = field(default_factory=list)
    """Those at or over the threshold."""
    candidates: list[Box] = field(default_factory=list)
    """Weaker boxes, for the threshold slider and for AP."""
    segments: list[Segment] = field(default_factory=list)
    findings: dict[str, Finding] = field(default_factory=dict)
    measurements: list[dict[str, Any]] = field(default_factory=list)
    images: dict[str, Image] = field(default_factory=dict)
    threshold: float | None = None
    notes: list[str] = field(default_factory=list)
    """What the user should be told about this run."""

    @classmethod
    def from_scored(cls, boxes: Iterable[Box], threshold: float, **others: Any) -> Self:
        """Sort scored boxes, best first, into `boxes` and `candidates`."""
        ranked = sorted(boxes, key=confidence, reverse=True)
        over = sum(confidence(box) >= threshold for box in ranked)
        return cls(ranked[:over], ranked[over:], threshold=threshold, **others)


def confidence(box: Box) -> float:
    """The box's score. One without a score, such as a reader's, is certain."""
    return 1.0 if box.score is None else box.score
