"""A page for each outlined image: its pictures, measurements and findings, and what models make of it."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from cystviewer.analysis.display import shown
from cystviewer.analysis.measuring import length, measure
from cystviewer.analysis.planes import planes_of
from cystviewer.core import FileError, Image, Segment
from cystviewer.formats.copies import without_names
from cystviewer.formats.masks.files import colour_shares
from cystviewer.models import Context, Section
from cystviewer.models.loaded import blaming_model
from cystviewer.reports.measurements import (
    answer_text,
    derived,
    figure_texts,
    installed,
    length_text,
    measure_texts,
    named,
    origin_text,
)
from cystviewer.reports.results import finding_sections
from cystviewer.study.outlining import Outlining
from cystviewer.study.suggestions import stored_mask, stored_result

PICTURE_SIDE = 420
SUGGESTED = "#c79bff"


def outline_picture(image: Image, frame: int, segments: list[Segment]) -> np.ndarray:
    """One frame, upright and in true proportions, with the segments' edges."""
    plane = planes_of(image)[0]
    size = np.multiply(plane.shape, plane.spacing)
    width, height = np.maximum(size[::-1] * PICTURE_SIDE / size.max(), 1).astype(int).tolist()
    pixels = np.atleast_3d(plane.cut(lambda _: shown(image, frame)[None], frame)) * np.ones(3, np.uint8)
    picture = cv2.resize(
        pixels, (width, height), interpolation=cv2.INTER_AREA if width < plane.shape[1] else cv2.INTER_LINEAR
    )
    for one in segments:
        mask = cv2.resize(
            plane.cut(one.read, frame).astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT
        )
        colour = [255 * share for share in colour_shares(one.colour)]
        cv2.drawContours(picture, cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, colour, 1)
    return picture


def case_sections(worked: list[Outlining], context: Context) -> list[Section]:
    sections = []
    for own, name in named(worked, context):
        title = f"{name}: {own.review.reader}, {own.review.state(own.entry)}"
        try:
            image, drawn = own.review.study.image(own.entry), [own.segment(one) for one in own.outlines]
            passed_on = without_names(image, drawn)
            sections.append(replace(_readers(own, drawn, image, passed_on), title=title, new_page=True))
            sections += _models(own, with_pictures=passed_on is image)
        except FileError as error:
            sections.append(Section(title, f"It {error.cause}.", new_page=True))
    return sections


def _readers(own: Outlining, drawn: list[Segment], image: Image, passed_on: Image) -> Section:
    figures = figure_texts({name: answer_text(one.value) for name, one in own.answers().items()} | derived(own, image))
    lines = [f"{name}: {text}" for name, text in figures.items()]
    lines += [f"Ruler: {length_text(length(one.start, one.end, image), image)}" for one in own.rulers]
    listed = list(zip(drawn, map(origin_text, own.outlines), strict=True))
    for _, model, stored in own.review.mask_suggestions(own.entry):
        suggested = replace(stored_mask(own.entry, model, stored).segment(stored.label), colour=SUGGESTED)
        listed.append((suggested, f"suggested by {model}, and not reviewed"))
    rows = []
    frames: dict[int, list[str]] = {}
    for segment, made in listed:
        if found := measure(segment, image):
            findings = "; ".join(f"{name}: {answer_text(one.value)}" for name, one in segment.findings.items())
            rows.append({"Segment": segment.label, **measure_texts(found, image), "Made": made, "Findings": findings})
            frames.setdefault(found.frame, []).append(segment.label)
    pictures = [
        (
            ", ".join(labels) + f"; slice {frame + 1}" * (image.shape[0] > 1),
            outline_picture(passed_on, frame, [one for one, _ in listed]),
        )
        for frame, labels in frames.items()
    ]
    table = [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []
    return Section("", "\n".join([*image.notes, *lines]), table, pictures=pictures)


def _models(own: Outlining, with_pictures: bool) -> Iterator[Section]:
    """None for a reader who is blind to them. A model's picture of a screen would show its writing."""
    known = {one.name: one.model for one in installed()}
    for name in () if own.review.blind_to_models else [one.value.author for one in list(own.entry.models.values())]:
        if (result := stored_result(own.entry, name)) and result.findings:
            with blaming_model(name):
                sections = known[name].report_sections(result) if name in known else ()
            for one in sections or finding_sections(result):
                pictures = one.pictures if with_pictures else ()
                yield replace(one, title=f"The model {name}: {one.title}", pictures=pictures)
