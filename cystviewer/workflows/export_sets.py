"""Training sets, with copies of the images that hold no identifiers: YOLO, Pascal VOC and nnU-Net."""

import itertools
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from cystviewer.analysis.agreement import shared_voxels
from cystviewer.analysis.display import fitted, grey
from cystviewer.analysis.overlap import box_iou
from cystviewer.core import Box, Image
from cystviewer.formats.boxes import voc, yolo
from cystviewer.formats.boxes.names import frame_stem
from cystviewer.formats.boxes.sets import BoxedImage
from cystviewer.formats.copies import clean_copy, without_names
from cystviewer.formats.masks.label_map_writing import label_map
from cystviewer.formats.volumes import nifti_bytes
from cystviewer.models import Section
from cystviewer.reports.page import page
from cystviewer.workflows.export_masks import Case, Files, on_regular_grid
from cystviewer.workflows.tally import Tally

PREVIEW = "check for names.html"
PREVIEW_SIDE = 420


def needs_preview(image: Image, format_name: str) -> bool:
    """Screens may have names in their pixels, and so may a plain picture with masks, which is often an ultrasound."""
    return image.burned_in or image.modality in ("OT", "SC") or (format_name == "nnunet" and not image.is_scan)


def preview(image: Image) -> np.ndarray:
    """Of an image as it is passed on. For a clip it is the brightest of some frames, so passing text shows too."""
    frames = np.unique(np.linspace(0, image.shape[0] - 1, 12).astype(int)).tolist()
    return fitted(np.max([grey(image, frame) for frame in frames], axis=0), PREVIEW_SIDE)


def with_outlines(boxes: list[Box], bounds: list[Box]) -> tuple[dict[int, Box], list[Box]]:
    """The boxes around outlines, by their places in `bounds`, and the others. An object with both counts once."""
    paired, apart = dict[int, Box](), []
    for box, overlaps in zip(boxes, box_iou(boxes, bounds), strict=True):
        free = [
            at for at in np.flatnonzero(overlaps > 0.9).tolist() if at not in paired and bounds[at].label == box.label
        ]
        if free:
            paired[free[0]] = box
        else:
            apart.append(box)
    return paired, apart


@dataclass
class TrainingSet:
    """Gives each case's files in turn, and then those that describe them all."""

    format_name: str
    labels: list[str]
    tally: Tally
    channels: tuple[str, ...] = ("image",)
    """For nnU-Net."""
    names: list[str] = field(default_factory=list)
    previews: list[tuple[str, np.ndarray]] = field(default_factory=list)

    def files(self, case: Case) -> Files:
        case = case._replace(image=without_names(case.image, case.segments))
        if needs_preview(case.image, self.format_name):
            self.previews.append((case.stem, preview(case.image)))
        return self._nnunet(case) if self.format_name == "nnunet" else self._pictures(case)

    def index(self) -> Files:
        if self.previews:
            self.tally.note(f"Before you pass it on, look through '{PREVIEW}' in it.")
            advice = "Ultrasounds are blank outside their scan area. Delete any picture that still shows a name."
            yield PREVIEW, page("Check for names", [Section("", advice, pictures=self.previews)]).encode()
        if self.format_name == "nnunet":
            described = {
                "channel_names": dict(enumerate(self.channels)),
                "labels": {"background": 0} | {_not_background(label): at for at, label in enumerate(self.labels, 1)},
                "numTraining": len(self.names),
                "file_ending": ".nii.gz",
            }
            yield "dataset.json", json.dumps(described, indent=1).encode()
        else:
            is_yolo = self.format_name == "yolo"
            yield from (yolo.index_files(self.labels) if is_yolo else voc.index_files(self.names, self.labels)).items()

    def _frames(self, case: Case, boxes: list[Box]) -> Iterable[int]:
        """A reader outlines a few frames of a clip, and the others must not pass for empty ones."""
        image = case.image
        is_clip = image.shape[0] > 1 and (image.frame_seconds or image.modality == "US") and not image.geometry
        return sorted({box.frame for box in boxes}) if is_clip and boxes else range(image.shape[0])

    def _pictures(self, case: Case) -> Files:
        """Each frame is a picture of its own, and a segment becomes the box around it there."""
        frames, rows, cols, _ = case.image.shape
        bounds = [part.box for one in case.segments for part in one.frames()]
        boxes = [*with_outlines(case.boxes, bounds)[1], *bounds]
        for frame in self._frames(case, boxes):
            picture, suffix = clean_copy(case.image, frame)
            self.names.append((frame_stem(case.stem, frame) if frames > 1 else case.stem) + suffix)
            one = BoxedImage(self.names[-1], [box for box in boxes if box.frame == frame], (cols, rows))
            is_yolo, depth = self.format_name == "yolo", 3 if case.image.rgb else 1
            yield from (yolo.files(one, picture, self.labels) if is_yolo else voc.files(one, picture, depth)).items()

    def _nnunet(self, case: Case) -> Files:
        case = on_regular_grid(case, self.tally)
        image, segments = case.image, case.segments
        if any(a.label != b.label and shared_voxels(a, b) for a, b in itertools.combinations(segments, 2)):
            self.tally.note("nnU-Net has one label a voxel, so where segments overlap the smaller one was kept.")
        labels = label_map(segments, [self.labels.index(one.label) + 1 for one in segments], image.shape)
        frames = self._frames(case, [part.box for one in segments for part in one.frames()])
        parts = {case.stem: slice(None)}
        if not isinstance(frames, range):
            parts = {f"{case.stem}_frame{frame:04}": slice(frame, frame + 1) for frame in frames}
        pixels = image.read_level(0)
        for name, part in parts.items():
            for number, channel in enumerate(self._channels(pixels[part], image)):
                yield f"imagesTr/{name}_{number:04}.nii.gz", nifti_bytes(channel, image)
            yield f"labelsTr/{name}.nii.gz", nifti_bytes(labels[part], image)
            self.names.append(name)

    def _channels(self, pixels: np.ndarray, image: Image) -> list[np.ndarray]:
        """Every case needs the same ones, and the same polarity."""
        pixels = pixels.max() - pixels + pixels.min() if image.inverted else pixels
        if pixels.shape[3] == len(self.channels):
            return list(np.moveaxis(pixels, 3, 0))
        return [pixels.mean(axis=3).round().astype(pixels.dtype)]


def channel_names(images: Iterable[Image]) -> tuple[str, ...]:
    """nnU-Net normalises a channel by its name: `CT` over the whole set, and any other case by case."""
    kinds = {"RGB" if image.rgb else "CT" if image.unit == "HU" else "image" for image in images}
    return ("R", "G", "B") if kinds == {"RGB"} else ("CT",) if kinds == {"CT"} else ("image",)


def _not_background(label: str) -> str:
    return f"{label} (label)" if label in ("background", "ignore") else label
