"""A reader's boxed images, shrunk to what training looks at."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cystviewer.analysis.display import shown_region
from cystviewer.analysis.overlap import areas, corners, intersections, oval_lengths
from cystviewer.analysis.regions import tiles, whole
from cystviewer.core import Box, CystViewerError, FileError, Region, UsageError
from cystviewer.core.words import label_key
from cystviewer.models import Context, Example
from cystviewer.models.settings import listed
from cystviewer_pinworm.looks import Look, pixel_mm
from cystviewer_pinworm.settings import LABEL, OTHER_LABELS

FEWEST_BOXES, MOST_LABELS, MOST_BYTES = 5, 50, 2**30
WINDOW, BLANK_WINDOWS = 768, 12
"""A whole slide is learned from windows: those with a box, and a few others."""


@dataclass(frozen=True)
class Field:
    picture: np.ndarray
    boxes: np.ndarray
    kinds: np.ndarray
    """Each box's place among the labels."""
    decoys: np.ndarray
    """Rejected suggestions, and boxes with other labels."""
    complete: bool
    """The reader searched all of it. Otherwise only the boxes and decoys are known."""
    length: float
    """Of a usual object, in its pixels."""
    pixel_mm: float | None
    group: str
    fold: str | None


def labels_of(examples: Sequence[Example], named: str, known: Sequence[str], context: Context) -> list[str]:
    """Those named, or else the model's own where the data has them, and all others that have a few boxes."""
    boxes = [box for one in examples for box in one.truth.boxes]
    counts = Counter(label_key(box.label) for box in boxes)
    spelling = {label_key(label): label for label in [*(box.label for box in boxes), *known]}
    if wanted := list(map(label_key, listed(named))):
        if missing := [one for one in wanted if not counts[one]]:
            raise UsageError(
                f"No box has the label '{missing[0]}'. There are: {', '.join(spelling[one] for one in counts)}."
            )
        return [spelling[one] for one in dict.fromkeys(wanted)]
    judged = {label_key(box.label) for one in examples for box in one.rejected}
    own = list(map(label_key, known)) if any(counts[label_key(one)] for one in known) or (judged and not boxes) else []
    aside = set(map(label_key, OTHER_LABELS)) if label_key(LABEL) in own else set()
    chosen = [
        *own,
        *sorted(one for one, count in counts.items() if count >= FEWEST_BOXES and one not in {*own, *aside}),
    ]
    if not 0 < len(chosen) <= MOST_LABELS:
        raise CystViewerError(
            f"Training needs from 1 to {MOST_LABELS} labels with at least {FEWEST_BOXES} boxes each, and there are "
            f"{len(chosen)}. In a study, mark the fields that you have searched as reviewed."
        )
    if others := [spelling[one] for one in counts if one not in chosen]:
        context.note(f"It learns to pass over: {', '.join(others)}.")
    return [spelling[one] for one in chosen]


def _own(example: Example, labels: Sequence[str]) -> list[Box]:
    return [box for box in example.truth.boxes if label_key(box.label) in map(label_key, labels)]


def look_for(examples: Sequence[Example], labels: list[str]) -> Look:
    """The usual length is midway, as a ratio, between the small objects and the large ones."""
    if labels == [LABEL]:
        return Look()
    each = [(length, pixel_mm(one.image)) for one in examples for length in oval_lengths(corners(_own(one, labels)))]

    def usual(values: Sequence[float]) -> float:
        return float(np.sqrt(np.percentile(values, (4, 96)).prod()))

    in_mm = usual([length * size for length, size in each if size]) if all(size for _, size in each) else None
    return Look(tuple(labels), usual([length for length, _ in each]), in_mm)


def read_fields(examples: Sequence[Example], look: Look, seed: int, context: Context) -> list[Field]:
    """Where they do not all fit in memory, those with something boxed or rejected come first."""
    every = np.hstack([[], *(oval_lengths(corners(_own(one, look.labels))) for one in examples)])
    usual, rng, fields, size = float(np.median(every)) if len(every) else None, np.random.default_rng(seed), [], 0
    order = sorted(
        rng.permutation(len(examples)).tolist(), key=lambda at: not (examples[at].truth.boxes or examples[at].rejected)
    )
    for done, at in enumerate(order):
        context.progress(done / len(order), "reading")
        if size > MOST_BYTES:
            context.note(f"It learns from {done:,} of the {len(order):,} images, as no more fit in memory.")
            break
        try:
            fields += (found := list(_fields(examples[at], look, usual, rng)))
            size += sum(one.picture.nbytes for one in found)
        except FileError as error:
            context.note(f"{error} It is left out.")
    return fields


def _fields(example: Example, look: Look, usual: float | None, rng: np.random.Generator) -> Iterator[Field]:
    image, own, numbers = example.image, _own(example, look.labels), list(map(label_key, look.labels))
    longest, decoys = (
        max(image.shape[1:3]),
        [*example.rejected, *(one for one in example.truth.boxes if one not in own)],
    )
    length = look.length_on(image) or usual or longest / 8
    length = float(np.median(oval_lengths(corners(own)))) if own and look.is_egg else length
    # An uncalibrated field is searched for eggs down to 1/32 of its side, so its small things must show too.
    scale = min(1, max(96 / length, 0 if image.is_slide else 900 / longest) if look.is_egg else 72 / length)
    for frame in range(image.shape[0]) if example.complete else {box.frame for box in (*own, *decoys)}:
        here, others = ([box for box in some if box.frame == frame] for some in (own, decoys))
        kinds, regions = np.array([numbers.index(label_key(box.label)) for box in here], int), [whole(image)]
        if image.is_slide:
            regions = [tile.region for tile in tiles(whole(image), round(WINDOW / scale), round(length))]
            busy = intersections(np.array(regions, float), corners([*here, *others])).any(axis=1)
            blank = rng.permutation(np.flatnonzero(~busy))[: BLANK_WINDOWS * example.complete]
            regions = [regions[at] for at in (*np.flatnonzero(busy), *blank)]
        for region in regions:
            picture = shown_region(image, region, scale, frame, colour=not look.is_egg)
            (boxes, inside), (lures, near) = (_placed(some, region, picture) for some in (here, others))
            size = (size := pixel_mm(image)) and size / scale
            group = example.group + f" {region}" * image.is_slide
            yield Field(
                picture,
                boxes[inside],
                kinds[inside],
                lures[near],
                example.complete,
                length * scale,
                size,
                group,
                example.fold,
            )


def _placed(boxes: Sequence[Box], region: Region, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In the picture's pixels, and whether any of each is in it."""
    zoom = np.divide(picture.shape[1::-1], np.subtract(region[2:], region[:2]))
    placed = (corners(boxes) - region[:2] * 2) * np.tile(zoom, 2)
    return placed, areas(placed.clip(0, picture.shape[1::-1] * 2)) > 0
