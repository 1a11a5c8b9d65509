"""One run, and the parts that the window shows beside a cyst."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from cystviewer.core import Finding, Image, Result, Segment, UsageError, WrongImageError
from cystviewer.models import Inspection, Job, Section
from cystviewer_echino import history, learner
from cystviewer_echino.cysts import Cyst, answer, classified, identity, summary
from cystviewer_echino.settings import EchinoSettings
from cystviewer_echino.stages import STAGE, UNDETERMINED, readers_stage, signs_in, stage_from_signs
from cystviewer_echino.surroundings import has_hu, widest_frame
from cystviewer_echino.views import upright

if TYPE_CHECKING:
    from cystviewer_echino.stager import Reading, TrainedStager

MOST_SLICES, PICTURE_SIDE = 32, 140


def _findings(job: Job[EchinoSettings], segment: Segment | None) -> dict[str, Finding]:
    return {**(segment.findings if segment else {}), **job.findings}


def _frames(job: Job[EchinoSettings]) -> list[int]:
    """Those to read where there is no outline."""
    count, asked = job.image.shape[0], job.frame if job.settings.slice is None else job.settings.slice - 1
    if asked is not None and asked >= count:
        raise WrongImageError(f"{job.image.name} has {count} slices, and no slice {asked + 1}.")
    if job.settings.scope == "series" or (asked is None and job.settings.scope != "slice"):
        return np.unique(np.linspace(0, count - 1, MOST_SLICES).round()).astype(int).tolist()
    return [count // 2 if asked is None else asked]


def _read(stager: "TrainedStager", job: Job[EchinoSettings], segment: Segment | None) -> list["Reading"]:
    return stager.read(job.image, [widest_frame(segment)] if segment else _frames(job), segment, job.context)


def run(job: Job[EchinoSettings], stager: "TrainedStager | None", values: Mapping[str, Any]) -> Result:
    """The findings and pictures are of the largest cyst, and the measurements have each."""
    settings, result, readings = job.settings, Result(), []
    on_outlines = settings.scope == "outline" or not (stager and (settings.scope or settings.slice))
    drawn = [one for one in job.segments if one.crop.size and on_outlines]
    if not drawn and (settings.scope == "outline" or values.get("close_ups")):
        raise WrongImageError(f"{job.image.name}: this stager needs an outline of the cyst, and looks at that alone.")
    if settings.diameter_mm and len(drawn) > 1:
        raise UsageError(f"diameter_mm is one cyst's, and {job.image.name} has {len(drawn)} outlines.")
    if len(drawn) > 1 and (signs_in(job.findings) or STAGE in job.findings):
        raise WrongImageError(f"{job.image.name} has {len(drawn)} outlines, and the given signs are one cyst's.")
    largest = max(drawn, key=lambda one: int(one.crop.sum()), default=None)
    for segment in drawn or [None]:  # type: ignore[list-item]
        job.context.progress(0)
        findings, cyst = _findings(job, segment), Cyst(job.image, segment) if segment else None
        if stager:
            readings += (own := _read(stager, job, segment))
            found, source = stager.finding(own), "trained stager"
        else:
            found, source = stage_from_signs(signs_in(findings)), "signs"
            if (
                segment
                and not signs_in(findings)
                and (learned := learner.suggest(job.image, segment, job.context)).figures
            ):
                found, source = learned.finding, "staged cysts"
        if (recorded := answer(findings, STAGE)) and recorded != found.value:
            found = replace(found, reason=f"{found.reason} The reader recorded {recorded}.".strip())
        longest = (cyst and cyst.longest_mm) or settings.diameter_mm
        row = (
            ({"label": segment.label} if segment else {})
            | identity(findings)
            | classified(recorded or found.value, longest)
        )
        row |= {"longest_mm": longest, "from": "the reader" if recorded else source, "reason": found.reason}
        row |= {"models_stage": found.value, "models_probability": found.probabilities.get(str(found.value))}
        result.measurements.append(row | (cyst.evidence.figures if cyst else {}))
        if segment is largest:
            lead = f"Of the largest of {len(drawn)} cysts. " * (len(drawn) > 1)
            result.findings[STAGE] = replace(found, reason=(lead + found.reason).strip())
            for name, picture in cyst.pictures.items() if cyst else ():
                assert cyst
                result.images[name] = Image.from_array(
                    picture, name=name, rgb=picture.ndim == 3, offset=cyst.near.corner
                )
    if readings:
        from cystviewer_echino.stager import heatmap

        result.images = {"heatmap": heatmap(job.image, readings)}
    return result


def from_reader(job: Job[EchinoSettings], with_signs: bool) -> Iterator[Inspection]:
    """The stage that her signs give, the evidence, and the patient's other examinations."""
    segment, image, context = job.segments[0], job.image, job.context
    cyst, findings = context.cache.get("cyst"), _findings(job, segment)
    same = cyst and cyst.image is image and cyst.segment.origin == segment.origin
    if not (cyst and same and np.array_equal(cyst.segment.crop, segment.crop)):
        cyst = context.cache["cyst"] = Cyst(image, segment)
    longest, recorded = cyst.longest_mm or job.settings.diameter_mm, answer(findings, STAGE)
    if with_signs:
        found = stage_from_signs(signs_in(findings))
        if recorded and found.probabilities.get(recorded):
            yield Inspection(
                Section(summary(recorded, longest), found.reason if found.value == recorded else "As you recorded it.")
            )
        else:
            text = found.reason + f"\nYou recorded {recorded}, which these signs rule out." * bool(recorded)
            yield Inspection(Section(summary(found.value, longest), text), _offer(found, recorded))
    pictures = {"Evidence": cyst.pictures["evidence"], "Septa and membranes": cyst.pictures["enhanced"]}
    yield Inspection(
        Section(
            "Evidence from the outline",
            "" if has_hu(image) else "These values are relative. They cannot show calcium.",
            [("", ""), *cyst.evidence_rows()],
            pictures=[(name, upright(image, one, PICTURE_SIDE)) for name, one in pictures.items()],
        ),
        regions=[one for one in cyst.evidence.regions if one.crop.size],
    )
    own = [one for one in context.lesions() if context.subject and one.subject.patient == context.subject.patient]
    rows = [
        (history.title(some, number).removeprefix("Cyst "), history.when(one), readers_stage(one.findings))
        for number, some in enumerate(history.histories(own), 1)
        for one in some
        if context.subject and one.subject.examination != context.subject.examination
    ]
    if rows:
        text = "Give a cyst the same name, and the report sets its examinations side by side."
        yield Inspection(Section("Other examinations", text, [("Cyst", "When", "Stage"), *rows]))


def _offer(found: Finding, recorded: str) -> tuple[str, str] | None:
    return None if found.value in (UNDETERMINED, recorded) else (STAGE, str(found.value))


def suggested(job: Job[EchinoSettings], stager: "TrainedStager | None") -> Inspection:
    segment, lines = job.segments[0], []
    if stager:
        (reading,) = _read(stager, job, segment)
        found, heat = stager.finding([reading]), cv2.resize(reading.saliency, reading.picture.shape)[..., None] * 0.7
        tinted = (reading.picture[..., None] * (1 - heat) + heat * (255, 120, 0)).astype(np.uint8)
        pictures = [("What it went by", upright(job.image, tinted, PICTURE_SIDE))]
    else:
        learned = learner.suggest(job.image, segment, job.context)
        if not (figures := learned.figures):
            return Inspection(Section("No suggestion yet", learned.finding.reason))
        found, pictures = learned.finding, [(f"like this {stage}", picture) for _, stage, picture in learned.similar]
        lines.append(
            "With each of {patients} patients left out in turn, it got {right} of {cases} right: "
            "{share:.0%}, likely {low:.0%} to {high:.0%}.".format(**figures, share=figures["right"] / figures["cases"])
        )
    likeliest = sorted(found.probabilities.items(), key=lambda pair: -pair[1])[:3]
    shares = ", ".join(f"{name} {share:.0%}" for name, share in likeliest if share) * ("unlike" not in found.reason)
    title = "No suggestion" if found.value == UNDETERMINED else f"Suggested: {found.value}"
    section = Section(title, "\n".join(filter(None, [shares, found.reason, *lines])), pictures=pictures)
    return Inspection(section, _offer(found, answer(_findings(job, segment), STAGE)))
