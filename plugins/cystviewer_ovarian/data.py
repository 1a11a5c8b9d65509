"""The host's examples as training cases, split by patient."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cystviewer.analysis.display import fitted, shown
from cystviewer.analysis.regions import resized
from cystviewer.core import CystViewerError, FileError, Segment
from cystviewer.learning.splits import three_ways
from cystviewer.models import Context, Example
from cystviewer_ovarian.batches import Case, identity
from cystviewer_ovarian.inputs import SIDE, channels, without_marks
from cystviewer_ovarian.measures import is_ovary
from cystviewer_ovarian.segmenter import scan_region
from cystviewer_ovarian.settings import TYPE

FRAMES_OF_A_CLIP = 6
WORKING_SIDE = 448


@dataclass(frozen=True)
class Data:
    training: list[Case]
    tuning: list[Case]
    test: list[Case]

    @property
    def classes(self) -> list[str]:
        """None where there are fewer than two to tell apart."""
        found = sorted({case.label for case in self.training if case.label})
        return found if len(found) > 1 else []

    @cached_property
    def digest(self) -> str:
        return identity(self.training) + identity(self.test)


def _cases(example: Example) -> Iterator[Case]:
    """The lesion is what is learned, or the ovary where nothing else is outlined."""
    image, truth = example.image, example.truth
    lesions = [one for one in truth.segments if not is_ovary(one)]
    parts = list(Segment.joined("", lesions or truth.segments, image.shape).frames())
    findings = [truth.findings, *(one.findings for one in truth.segments)]
    label = next((str(one[name].value) for one in findings for name in (TYPE, "label") if name in one), None)
    # A scanner's whole screen is cut as it is in use. A prepared set, with folds, is cut already.
    region = scan_region(image).slices if parts and not example.fold else np.s_[:, :]
    for part in parts[:: -(-len(parts) // FRAMES_OF_A_CLIP) or 1]:
        picture = shown(image, part.origin[0])[region]
        mask = part.on_frame(part.origin[0])
        smaller = fitted(picture, WORKING_SIDE) if max(picture.shape[:2]) > WORKING_SIDE else picture
        target = resized(mask[region] * np.uint8(255), SIDE, SIDE)
        yield Case(
            image.name,
            example.group,
            channels(picture),
            channels(without_marks(smaller)),
            target,
            label,
            picture.shape[0] * picture.shape[1],
        )


def split(examples: Iterable[Example], seed: int, test_fold: str, context: Context) -> Data:
    cases: list[Case] = []
    folds, unused = [], 0
    for example in examples:
        context.progress(0, f"reading {len(cases) + 1}")
        try:
            found = list(_cases(example)) if example.image.modality in ("US", "OT", "SC", None) else []
        except FileError as error:
            context.note(str(error))
            found = []
        cases += found
        unused += not found
        folds += [example.fold] * len(found)
    if unused:
        context.note(f"Left out {unused} images that are no ultrasound or have no outline.")
    if not cases:
        raise CystViewerError("There is no outlined ultrasound to learn from. In a study, only reviewed images count.")
    sides = three_ways([case.group for case in cases], folds, seed, test_fold)
    return Data(
        *(
            [case for case, side in zip(cases, sides, strict=True) if side == name]
            for name in ("training", "tuning", "test")
        )
    )
