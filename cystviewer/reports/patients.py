"""A page for each patient, from the models that have one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cystviewer.core import Image, Segment
from cystviewer.formats.copies import without_names
from cystviewer.models import Context, Lesion, ReportsPatients, Section
from cystviewer.models.loaded import blaming_model
from cystviewer.reports.measurements import installed
from cystviewer.study.aliases import patient_alias, public_names
from cystviewer.study.lesions import lesions_of
from cystviewer.study.review import Review


def patient_pages(review: Review, context: Context, only: str | None = None) -> list[list[Section]]:
    """Each patient's sections. She goes by her alias where her images do."""
    study, pages = review.study, []
    lesions: dict[str, list[Lesion]] = defaultdict(list)
    for one in lesions_of(review):
        if only in (None, one.subject.patient):
            lesions[one.subject.patient].append(replace(one, load=partial(_passed_on, one)))
    firsts = {patient: study.entries[own[0].image] for patient, own in lesions.items()}
    public = public_names(study, list(firsts.values()))
    for at, (patient, own) in enumerate(lesions.items()):
        name = patient if public[entry := firsts[patient]] == entry.key else patient_alias(public[entry])
        for model in installed():
            if not isinstance(model.model, ReportsPatients):
                continue
            with blaming_model(model.name):
                part = context.part(at / len(lesions), (at + 1) / len(lesions))
                sections: Sequence[Section] = model.model.patient_sections(own, part)
            if sections:
                heading = Section(f"{model.card.title}: {name}", f"Read by {review.reader}.", new_page=True)
                pages.append([heading, *sections])
    return pages


def _passed_on(lesion: Lesion) -> tuple[Image, Segment]:
    image, segment = lesion.load()
    return without_names(image, [segment]), segment
