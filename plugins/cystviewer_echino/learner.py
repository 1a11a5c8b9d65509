"""Suggesting a stage from the cysts that the reader has staged in this study."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from cystviewer.analysis import classification
from cystviewer.analysis.regions import resized
from cystviewer.core import FileError, Finding, Image, Segment
from cystviewer.models import Context, Lesion
from cystviewer_echino.ridge import Ridge, distances, familiar_within
from cystviewer_echino.stages import STAGES, UNDETERMINED, readers_stage
from cystviewer_echino.views import close_up, upright

FEWEST_PATIENTS, MOST_CASES, SIMILAR, THUMBNAIL = 3, 3000, 3, 96
ALWAYS_FAMILIAR = 0.03
"""The limit that a large set of real images has. A few cases can be much more alike than that by chance."""
FEATURES = "echino features 1"
"""In the cache's keys. It changes whenever the features do."""


@dataclass(frozen=True)
class Suggestion:
    finding: Finding
    similar: Sequence[tuple[Lesion, str, np.ndarray]] = ()
    """The most similar cysts of other patients, with their stages and thumbnails."""
    figures: dict[str, float] = field(default_factory=dict)
    """Of leaving each patient out in turn."""


def _dino(context: Context) -> Any:
    from cystviewer_echino.patches import pretrained_dino

    if (key := ("dino", context.device)) not in context.cache:
        context.cache[key] = pretrained_dino(context)
    return context.cache[key]


def _described(image: Image, segment: Segment, context: Context) -> np.ndarray:
    """Its features, and then its thumbnail's values."""
    from cystviewer_echino import patches
    from cystviewer_echino.networks import as_batch

    picture = close_up(image, segment)
    if (known := context.cache.get("described")) is not None and np.array_equal(known[0], picture):
        return known[1]
    summary = patches.look(_dino(context), as_batch(picture[None], context.device), mirror=False).summary
    small = resized(upright(image, picture, THUMBNAIL), THUMBNAIL, THUMBNAIL)
    made = np.append(summary.cpu().numpy(), small).astype(np.float16)
    context.cache["described"] = picture, made
    return made


def _of_lesion(lesion: Lesion, context: Context) -> np.ndarray:
    return _described(*lesion.load(), context)


def _known(lesions: Sequence[Lesion], context: Context) -> dict[str, np.ndarray]:
    """From memory, else from the study's cache, else from the image. One that cannot be read is left out."""
    _dino(context)
    known = context.cache.setdefault("known", {})
    for at, one in enumerate(lesions):
        if one.key not in known:
            context.progress(at / len(lesions), f"Learning from staged cyst {at + 1} of {len(lesions)}")
            with suppress(FileError):
                known[one.key] = context.kept(f"{FEATURES} {one.key}", partial(_of_lesion, one, context))
    return known


def _waiting(staged: Sequence[tuple[Lesion, str]]) -> tuple[list[str], str]:
    """The stages that have enough patients, and words about the others."""
    counts = Counter(stage for _, stage in {(one.subject.patient, stage) for one, stage in staged})
    few = ", ".join(f"{stage} has {count}" for stage, count in sorted(counts.items()) if count < FEWEST_PATIENTS)
    return sorted(stage for stage, count in counts.items() if count >= FEWEST_PATIENTS), few


def suggest(image: Image, segment: Segment, context: Context) -> Suggestion:
    """It learns from other patients' cysts of the same modality, and from nothing of this patient."""
    patient = context.subject and context.subject.patient
    others = (one for one in context.lesions() if one.subject.patient != patient and one.modality == image.modality)
    staged = [(one, stage) for one in others if (stage := readers_stage(one.findings))][-MOST_CASES:]
    known = _known([one for one, _ in staged], context) if len(_waiting(staged)[0]) > 1 else {}
    classes, few = _waiting(staged := [pair for pair in staged if not known or pair[0].key in known])
    if len(classes) < 2 or not known:
        reason = f"It suggests once two stages each have {FEWEST_PATIENTS} other patients." + f" So far {few}." * bool(
            few
        )
        return Suggestion(Finding(UNDETERMINED, dict.fromkeys(STAGES, 1 / len(STAGES)), reason))
    from cystviewer_echino.patches import SUMMARY

    vectors = np.array([known[one.key][:SUMMARY] for one, _ in staged], np.float32)
    groups, stages = np.array([one.subject.patient for one, _ in staged]), np.array([stage for _, stage in staged])
    own, used = _described(image, segment, context)[None, :SUMMARY].astype(np.float32), np.isin(stages, classes)
    truth = np.searchsorted(classes, stages[used])
    ridge = Ridge.fit([vectors[used]], truth, len(classes), groups[used])
    shares, away = classification.softmax(ridge.logits(own))[0], distances(own, vectors)[0]
    nearest = list({groups[at]: at for at in np.argsort(-away)}.values())
    nearest = sorted(nearest, key=away.__getitem__)[:SIMILAR]
    value, reason = classes[shares.argmax()], f"Too few patients to be suggested: {few}." * bool(few)
    if away.min() > max(ALWAYS_FAMILIAR, familiar_within(vectors, groups)):
        value, reason, nearest = UNDETERMINED, "It is unlike the cysts that are staged so far.", []
    elif not used[nearest[0]]:
        value, reason = UNDETERMINED, f"It is most like a {stages[nearest[0]]}. {reason}"
    elif shares.max() < 0.5:
        value, reason = UNDETERMINED, f"No stage stands out. {reason}".strip()
    right = ridge.left_out.argmax(axis=1) == truth
    low, high = classification.share_interval(right, groups[used])
    thumbnails = [known[staged[at][0].key][SUMMARY:].astype(np.uint8).reshape(THUMBNAIL, -1) for at in nearest]
    return Suggestion(
        Finding(value, dict.fromkeys(STAGES, 0.0) | dict(zip(classes, shares.tolist(), strict=True)), reason),
        [(staged[at][0], staged[at][1], picture) for at, picture in zip(nearest, thumbnails, strict=True)],
        {"right": int(right.sum()), "cases": len(right), "patients": len(set(groups[used])), "low": low, "high": high},
    )
