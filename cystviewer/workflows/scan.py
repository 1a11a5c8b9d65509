"""Running a model over a study's images and storing its suggestions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from cystviewer.core import Cancelled, CystViewerError, FileError, Finding, Result, UsageError
from cystviewer.formats.masks.reading import open_segments
from cystviewer.models import Context
from cystviewer.models.loaded import LoadedModel
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.lesions import lent
from cystviewer.study.outlining import Outlining
from cystviewer.study.review import Review
from cystviewer.study.suggestions import latest_run, recorded_settings, store_failure, store_result
from cystviewer.workflows.examples import reviewed_examples


@dataclass(frozen=True)
class Scanned:
    entry: Entry
    result: Result | None = None
    error: str | None = None
    """It names the file. With neither this nor a result, the image was skipped: done already, or not for this model."""


def scan(
    review: Review,
    entries: Sequence[Entry],
    model: LoadedModel,
    settings: dict[str, Any],
    context: Context,
    *,
    mask: Path | None = None,
    findings: dict[str, Finding] | None = None,
    frame: int | None = None,
    skip_done: bool = False,
) -> Iterator[Scanned]:
    """One image at a time, so memory does not grow with their number. A failure ends that image alone."""
    study = review.study
    model.model.settings.checked(settings)
    context = replace(context, examples=partial(reviewed_examples, review))
    for at, entry in enumerate(entries):
        part = lent(context, review, entry).part(at / len(entries), (at + 1) / len(entries), f"{at + 1}/{len(entries)}")
        part.progress(0)
        try:
            image = study.image(entry)
            own = Outlining(review, entry)
            answers = {one.name: given for one in model.model.questions if (given := own.findings().get(one.name))}
            answers |= findings or {}
            record, earlier = recorded_settings(model, settings, image), latest_run(entry, model.name)
            record |= {"findings": {name: one.value for name, one in answers.items()}} if answers else {}
            done = earlier and (earlier.version, earlier.settings) == (model.card.version, record)
            done = done and not (model.model.takes_segments or entry.models[author_key(model.name)].value.error)
            if skip_done and (done or not model.takes(image)):
                outcome = Scanned(entry)
            else:
                segments = open_segments(mask, image) if mask else own.segments() if model.model.takes_segments else ()
                outcome = Scanned(
                    entry, model.run(image, segments, findings=answers, on_screen=frame, context=part, **settings)
                )
                assert outcome.result
                store_result(study, entry, model, record, outcome.result)
        except (Cancelled, UsageError):
            raise
        except CystViewerError as error:
            cause = error.cause if isinstance(error, FileError) and error.path == entry.path else str(error)
            with suppress(FileError):
                store_failure(study, entry, model.name, cause)
            outcome = Scanned(entry, error=f"{entry.ref.place}{entry.ref.tag}: {cause}")
        yield outcome
    context.on_progress(1, "")
