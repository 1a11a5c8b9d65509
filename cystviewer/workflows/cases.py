"""What a model runs on for a table: the rows of a list, or a study's images with their segments."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from cystviewer.core import FileError, Finding, Image, Segment
from cystviewer.core.image import Spacing
from cystviewer.formats.case_lists import IMAGE, MASK, read_list
from cystviewer.formats.masks.reading import read_masks
from cystviewer.formats.references import ImageRef
from cystviewer.formats.tables import Row
from cystviewer.models.loaded import LoadedModel
from cystviewer.reports.measurements import answer_text
from cystviewer.study.aliases import patient_alias, public_names
from cystviewer.study.outlining import Outlining
from cystviewer.study.review import Review

Note = Callable[[str], None]
Load = Callable[[Note], tuple[Image, Sequence[Segment]]]


@dataclass(frozen=True)
class Case:
    name: str
    """Its image, as the table calls it."""
    cells: Row
    """What each of its rows begins with."""
    loader: Callable[[], Load]
    """It reads no pixels. What it gives can go to another machine."""
    identity: str
    state: object
    """Its `repr` changes whenever the image or the segments do."""
    settings: Mapping[str, str] = field(default_factory=dict)
    findings: Mapping[str, Finding] = field(default_factory=dict)
    anonymous: bool = False
    """The paths of its files can name the patient."""


def listed_cases(path: Path, model: LoadedModel) -> list[Case]:
    cases, needs_mask = [], model.model.takes_segments
    for one in read_list(path, needs_mask):
        name, state = one.cell(IMAGE), (_file_state(one.path(IMAGE)), _file_state(one.path(MASK)))
        own = {"label": one.label} if one.label and "label" in model.model.settings.model_fields else {}
        cases.append(Case(name, one.row, partial(partial, one.load, needs_mask), name, state, own))
    return cases


def study_cases(reviews: Sequence[Review], model: LoadedModel, mask: Path | None = None) -> list[Case]:
    """For a model that takes segments, each reader's outlined images. Otherwise, or with a `mask`, every image."""
    study, outlined = reviews[0].study, model.model.takes_segments and not mask
    everyone = (Outlining(one, entry) for entry in study.entries.values() for one in reviews[: None if outlined else 1])
    if not (worked := [own for own in everyone if own.outlines or not outlined]):
        raise FileError(study.path, "has no segments to measure; outline or import some, or give --mask")
    names, cases = public_names(study, [own.entry for own in worked]), []
    for own in worked:
        entry, name, answers = own.entry, names[own.entry], own.findings()
        cells = {"image": name} | ({"patient": patient_alias(name)} if entry.patient else {})
        cells |= {"reader": own.review.reader, "state": own.review.state(entry)} if outlined else {}
        cells |= {f"finding: {key}": answer_text(one.value) for key, one in answers.items()}
        identity, state = name, None
        with suppress(FileError):
            identity, file = entry.identify().fingerprint, own.review.file(entry)
            state = _file_state(mask), study.calibration(entry), file and (file.outlines, file.pieces, file.answers)
        asked = {one.name: answers[one.name] for one in model.model.questions if one.name in answers}
        load = partial(_loader, own, name, mask)
        cases.append(Case(name, cells, load, identity, state, findings=asked, anonymous=name != entry.key))
    return cases


def _file_state(path: Path | None) -> object:
    with suppress(OSError, ValueError):
        files = sorted(path.rglob("*")) if path and path.is_dir() else [path] if path else []
        return [(one.st_size, one.st_mtime_ns) for one in map(Path.stat, files)]
    return None


def _loader(own: Outlining, name: str, mask: Path | None) -> Load:
    spacing = own.review.study.image(own.entry).spacing_mm
    return partial(_from_study, own.entry.ref, name, spacing, mask and mask.absolute(), () if mask else own.segments())


def _from_study(
    ref: ImageRef, name: str, spacing: Spacing, mask: Path | None, segments: Sequence[Segment], note: Note
) -> tuple[Image, Sequence[Segment]]:
    image = replace(ref.open(), name=name, spacing_mm=spacing)
    return image, read_masks(mask).place(image, note) if mask else segments
