"""What a study lends to a model: the reader's segments on all images, whose they are, and a cache."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np

from cystviewer.core import FileError, Image, Segment
from cystviewer.models import Context, Lesion, Subject
from cystviewer.study.entry import Entry
from cystviewer.study.outlining import Outlining
from cystviewer.study.records import Outline
from cystviewer.study.review import Review
from cystviewer.study.store import file_name
from cystviewer.study.study import Study


def subject_of(study: Study, entry: Entry) -> Subject:
    """A folder of pictures is one patient's. Loose ones each count as a patient."""
    patient, day = entry.patient or (len(study.slides) > 1 and entry.slide) or entry.key, None
    if not entry.ref.series:
        return Subject(patient, entry.key)
    with suppress(ValueError):
        day = datetime.strptime("".join(filter(str.isdigit, entry.ref.series.exam.study_date)), "%Y%m%d").date()
    return Subject(patient, entry.slide, day)


def lesions_of(review: Review) -> Iterator[Lesion]:
    study = review.study
    for entry in list(study.entries.values()):
        if not ((file := review.file(entry)) and file.pieces):
            continue
        own, modality = Outlining(review, entry), entry.ref.series and entry.ref.series.exam.modality
        for outline in own.outlines:
            if pieces := sorted(one.name for one in file.pieces if one.outline == outline.id):
                with suppress(FileError):
                    yield Lesion(
                        f"{file.image.fingerprint} {study.calibration(entry)} {' '.join(pieces)}",
                        outline.label,
                        own.findings() | own.findings(outline),
                        subject_of(study, entry),
                        entry.key,
                        modality or None,
                        review.reader,
                        partial(_loaded, own, outline),
                    )


def _loaded(own: Outlining, outline: Outline) -> tuple[Image, Segment]:
    return own.review.study.image(own.entry), own.segment(outline)


def kept(study: Study, key: str, make: Callable[[], np.ndarray]) -> np.ndarray:
    store, name = study.home.store, f"cache/arrays/{file_name('', key)}.npy"
    with suppress(OSError, ValueError, EOFError):
        if path := store.find(name):
            return np.load(path)
    np.save(file := io.BytesIO(), made := make())
    with suppress(FileError):
        store.put(name, file.getvalue())
    return made


def lent(context: Context, review: Review, entry: Entry | None = None) -> Context:
    subject = subject_of(review.study, entry) if entry else None
    return replace(context, lesions=partial(lesions_of, review), subject=subject, kept=partial(kept, review.study))
