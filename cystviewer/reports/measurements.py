"""A reader's segments, rulers and findings as text and as rows of a table."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from cystviewer.analysis.measuring import Measures, length, measure
from cystviewer.core import FileError, Image
from cystviewer.formats.tables import table_bytes
from cystviewer.models import Context, Derives
from cystviewer.models.loaded import LoadedModel, blaming_model
from cystviewer.models.registry import list_models
from cystviewer.study.aliases import public_names
from cystviewer.study.outlining import Outlining
from cystviewer.study.records import Answer, Outline
from cystviewer.study.review import Review
from cystviewer.study.suggestions import bearing_on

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
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)


def derived(own: Outlining, image: Image, models: Iterable[LoadedModel] | None = None) -> dict[str, Any]:
    """What the models that bear on the image make of the reader's segments."""
    found: dict[str, Any] = {}
    deriving = [one for one in (installed() if models is None else models) if isinstance(one.model, Derives)]
    for model in bearing_on(deriving, own.entry, image) if own.outlines else ():
        assert isinstance(model.model, Derives)
        with blaming_model(model.name):
            found |= model.model.derived(image, own.segments(), own.findings())
    return found


@cache
def installed() -> list[LoadedModel]:
    return [listing.model for listing in list_models() if listing.model]


def figure_texts(figures: Mapping[str, Any]) -> dict[str, str]:
    """`cyst_area_mm2` becomes `Cyst area`, with mm² after its value."""
    texts = {}
    for key, value in figures.items():
        name, _, last = key.rpartition("_")
        name, unit = (name, " " + last.replace("2", "²")) if last in ("mm", "mm2", "px", "px2", "ml") else (key, "")
        texts[name.replace("_", " ").capitalize()] = (
            f"{value:,.{1 if unit else 2}f}" if isinstance(value, float) else str(value)
        ) + unit
    return texts


def measured_rows(name: str, own: Outlining, image: Image) -> Iterator[dict[str, object]]:
    """A row for each segment and ruler, and one for the findings and derived figures. A column's name has its unit."""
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
    if cells := _answer_cells(own.answers()) | derived(own, image):
        yield {"image": name, "kind": "findings", **cells}


def outlined_images(reviews: list[Review]) -> list[Outlining]:
    """Each reader's images with segments, rulers, findings or suggested segments, reviewed or not."""
    everyone = [Outlining(review, entry) for entry in reviews[0].study.entries.values() for review in reviews]
    return [
        own for own in everyone if own.outlines or own.rulers or own.answers() or own.review.mask_suggestions(own.entry)
    ]


def named(worked: list[Outlining], context: Context) -> Iterator[tuple[Outlining, str]]:
    names = public_names(worked[0].review.study, [own.entry for own in worked]) if worked else {}
    for at, own in enumerate(worked):
        context.progress(at / len(worked), f"{at + 1}/{len(worked)}")
        yield own, names[own.entry]


def measurements_csv(worked: list[Outlining], context: Context) -> bytes:
    rows: list[dict[str, object]] = []
    for own, name in named(worked, context):
        whose = {"image": name, "reader": own.review.reader, "state": own.review.state(own.entry)}
        try:
            rows += [whose | row for row in measured_rows(name, own, own.review.study.image(own.entry))]
        except FileError as error:
            rows.append(whose | {"error": error.cause})
    header = list(dict.fromkeys([*_FIRST_COLUMNS, *(key for row in rows for key in row)]))
    return table_bytes(header, ([row.get(key) for key in header] for row in rows))
