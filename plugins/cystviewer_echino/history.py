"""One patient's cysts over her examinations, and her staging report."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

from cystviewer.core import FileError
from cystviewer.models import Context, Lesion, Section
from cystviewer_echino.cysts import Cyst, answer, classified, identity
from cystviewer_echino.form import LIVER_SEGMENT, NAME, ORGAN
from cystviewer_echino.stages import STAGE, UNDETERMINED, readers_stage, signs_in, stage_from_signs
from cystviewer_echino.views import SIDE, close_up, upright


def is_cyst(lesion: Lesion) -> bool:
    return bool(signs_in(lesion.findings) or identity(lesion.findings) or answer(lesion.findings, STAGE))


def histories(lesions: Sequence[Lesion]) -> list[list[Lesion]]:
    """Each cyst's outlines, oldest first. The name joins them, or else a liver segment that never holds two."""
    ordered = sorted(filter(is_cyst, lesions), key=lambda one: (one.subject.day or date.min, one.image))
    names = [answer(one.findings, NAME).casefold() for one in ordered]
    places = [answer(one.findings, LIVER_SEGMENT) for one in ordered]
    crowded = {
        place
        for (place, _), count in Counter(zip(places, (one.image for one in ordered), strict=True)).items()
        if count > 1
    }
    found: dict[object, list[Lesion]] = {}
    for at, (one, name, place) in enumerate(zip(ordered, names, places, strict=True)):
        there = {other for other, where in zip(names, places, strict=True) if other and where == place}
        alone = place and place not in crowded and len(there) < 2
        found.setdefault(name or (next(iter(there), (place,)) if alone else at), []).append(one)
    return list(found.values())


def title(history: Sequence[Lesion], number: int) -> str:
    """What was entered at any examination holds for all, and the latest word counts."""
    known = {name: text for one in history for name, text in identity(one.findings).items()}
    place = [known.get(ORGAN), LIVER_SEGMENT in known and f"segment {known[LIVER_SEGMENT]}"]
    name = f"Cyst {known[NAME]}" if NAME in known else f"Unnamed cyst {number}"
    return ", ".join(map(str, filter(None, [name, *place])))


def when(lesion: Lesion) -> str:
    return " ".join(filter(None, [str(lesion.subject.day or "Undated"), lesion.modality]))


def basis(lesion: Lesion) -> str:
    """Where its stage comes from. A recorded one that the signs do not bear out says so."""
    recorded, signs = answer(lesion.findings, STAGE), signs_in(lesion.findings)
    found = stage_from_signs(signs)
    if not recorded or found.value == recorded:
        return found.reason if signs else "Not staged."
    if found.probabilities.get(recorded, 1):
        return "Recorded by the reader."
    return "Recorded by the reader, " + (
        f"but the signs give {found.value}." if found.value != UNDETERMINED else "against the signs."
    )


def patient_sections(lesions: Sequence[Lesion], context: Context) -> list[Section]:
    """A section for each cyst, with a column for each examination."""
    sections = []
    for number, history in enumerate(histories(lesions), 1):
        columns, pictures, before = [], [], None
        for one in history:
            context.progress(0)
            stage, longest, figures = readers_stage(one.findings), None, {}
            try:
                cyst = Cyst(*one.load())
                longest, volume = cyst.longest_mm, cyst.measures.volume_ml if cyst.near.is_volume else None
                change = f" ({longest - before:+.0f})" if longest and before else ""
                figures = {
                    "Longest diameter": longest and f"{longest:.0f} mm{change}",
                    "Volume": volume and f"{volume:,.0f} ml",
                }
                figures |= dict(cyst.evidence_rows())
                pictures.append(
                    (
                        f"{when(one)}: {stage or UNDETERMINED}",
                        upright(cyst.image, close_up(cyst.image, cyst.segment), SIDE),
                    )
                )
            except FileError as error:
                figures = {"Image": f"It {error.cause}."}
            found, before = classified(stage or UNDETERMINED, longest), longest or before
            titles = {"stage": "Stage", "gharbi": "Gharbi type", "activity": "Activity", "size_class": "Size class"}
            columns.append({text: found[key] for key, text in titles.items()} | {"Reason": basis(one)} | figures)
        rows = [
            (name, *(column.get(name) for column in columns))
            for name in dict.fromkeys(key for one in columns for key in one)
        ]
        table = [("", *map(when, history)), *(row for row in rows if any(row[1:]))]
        sections.append(Section(title(history, number), table=table, pictures=pictures))
    return sections
