"""A reader's segments, rulers and findings as rows of a table and as report sections."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import cv2
import numpy as np

from cystviewer.analysis.display import shown
from cystviewer.analysis.measuring import Measures, length, measure
from cystviewer.analysis.planes import planes_of
from cystviewer.core import FileError, Image, Segment
from cystviewer.formats.copies import without_names
from cystviewer.formats.masks.files import colour_shares
from cystviewer.formats.tables import table_bytes
from cystviewer.models import Context, Section
from cystviewer.study.aliases import public_names
from cystviewer.study.outlining import Outlining
from cystviewer.study.records import Answer, Outline
from cystviewer.study.review import Review

PICTURE_SIDE = 360
_FIRST_COLUMNS = ("image", "reader", "state", "kind", "label", "frame", "made", "voxels", "empty_slices")


def origin_text(outline: Outline) -> str:
    if not outline.suggested_by:
        return "by hand"
    return f"{outline.suggested_by}, {'corrected' if outline.corrected else 'accepted'}"


def measure_texts(measures: Measures, image: Image) -> dict[str, str]:
    """For people to read."""
    unit, in_mm = measures.unit, measures.unit == "mm"
    small = in_mm and measures.longest < 1
    size, length_unit = (1000, "µm") if small else (1, unit)
    area = (
        f"{measures.area / 100:,.2f} cm²"
        if in_mm and measures.area >= 100
        else f"{measures.area * size**2:,.1f} {length_unit}²"
    )
    texts = {"Size": f"{measures.longest * size:.1f} × {measures.perpendicular * size:.1f} {length_unit}", "Area": area}
    if measures.volume_ml is not None:
        gaps = f" ({measures.empty_slices} empty slices)" if measures.empty_slices else ""
        texts["Volume"] = f"{measures.volume_ml:,.{1 if measures.volume_ml >= 10 else 3}f} ml{gaps}"
    digits = 1 if abs(measures.mean) + measures.sd >= 10 else 3
    return texts | {"Mean ± SD": f"{measures.mean:,.{digits}f} ± {measures.sd:,.{digits}f} {image.unit}".strip()}


def length_text(size: float, image: Image) -> str:
    return f"{size:.1f} px" if not image.spacing_mm[2] else f"{size * 1000:.1f} µm" if size < 1 else f"{size:.1f} mm"


def _answer_cells(answers: Mapping[str, Answer]) -> dict[str, object]:
    return {
        f"finding: {name}": answer_text(one.value) if one.kind == "yes/no" else one.value
        for name, one in answers.items()
    }


def answer_text(value: object) -> str:
    return (
        ("yes" if value else "no")
        if isinstance(value, bool)
        else f"{value:g}"
        if isinstance(value, float)
        else str(value)
    )


def measured_rows(name: str, own: Outlining, image: Image) -> Iterator[dict[str, object]]:
    """A row for each segment and ruler, and one for the image's findings. A column's name has its unit."""
    unit = "mm" if image.spacing_mm[2] else "px"
    for outline in own.outlines:
        if found := measure(own.segment(outline), image):
            figures = {
                f"longest_{unit}": found.longest,
                f"perpendicular_{unit}": found.perpendicular,
                f"area_{unit}2": found.area,
                "volume_ml": found.volume_ml,
                "mean": found.mean,
                "sd": found.sd,
            }
            yield {
                "image": name,
                "kind": "segment",
                "label": outline.label,
                "frame": found.frame,
                **{key: value and float(f"{value:.6g}") for key, value in figures.items()},
                "value_unit": image.unit,
                "voxels": found.voxels,
                "empty_slices": found.empty_slices,
                "made": origin_text(outline),
                **_answer_cells(own.answers(outline)),
            }
    for ruler in own.rulers:
        size = float(f"{length(ruler.start, ruler.end, image):.6g}")
        yield {"image": name, "kind": "ruler", "frame": round(ruler.start[0]), f"length_{unit}": size}
    if answers := own.answers():
        yield {"image": name, "kind": "findings", **_answer_cells(answers)}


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


def outlined_images(reviews: list[Review]) -> list[Outlining]:
    """Each reader's images with segments, rulers or findings, reviewed or not."""
    everyone = [Outlining(review, entry) for entry in reviews[0].study.entries.values() for review in reviews]
    return [own for own in everyone if own.outlines or own.rulers or own.answers()]


def _named(worked: list[Outlining], context: Context) -> Iterator[tuple[Outlining, str]]:
    names = public_names(worked[0].review.study, [own.entry for own in worked]) if worked else {}
    for at, own in enumerate(worked):
        context.progress(at / len(worked), f"{at + 1}/{len(worked)}")
        yield own, names[own.entry]


def measurements_csv(worked: list[Outlining], context: Context) -> bytes:
    rows: list[dict[str, object]] = []
    for own, name in _named(worked, context):
        whose = {"image": name, "reader": own.review.reader, "state": own.review.state(own.entry)}
        try:
            rows += [whose | row for row in measured_rows(name, own, own.review.study.image(own.entry))]
        except FileError as error:
            rows.append(whose | {"error": error.cause})
    header = list(dict.fromkeys([*_FIRST_COLUMNS, *(key for row in rows for key in row)]))
    return table_bytes(header, ([row.get(key) for key in header] for row in rows))


def outlined_sections(worked: list[Outlining], context: Context) -> list[Section]:
    sections = []
    for own, name in _named(worked, context):
        title = f"{name}: {own.review.reader}, {own.review.state(own.entry)}"
        try:
            sections.append(replace(_section(own, own.review.study.image(own.entry)), title=title))
        except FileError as error:
            sections.append(Section(title, f"It {error.cause}."))
    return sections


def _section(own: Outlining, image: Image) -> Section:
    lines = [f"{name}: {answer_text(one.value)}" for name, one in own.answers().items()]
    lines += [f"Ruler: {length_text(length(one.start, one.end, image), image)}" for one in own.rulers]
    rows, pictures, passed_on = [], [], without_names(image)
    for outline in own.outlines:
        if found := measure(segment := own.segment(outline), image):
            findings = "; ".join(f"{name}: {answer_text(one.value)}" for name, one in own.answers(outline).items())
            rows.append(
                {
                    "Segment": outline.label,
                    **measure_texts(found, image),
                    "Made": origin_text(outline),
                    "Findings": findings,
                }
            )
            where = f", slice {found.frame + 1}" if image.shape[0] > 1 else ""
            pictures.append((outline.label + where, outline_picture(passed_on, found.frame, [segment])))
    table = [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []
    return Section("", "\n".join([*image.notes, *lines]), table, pictures=pictures)
