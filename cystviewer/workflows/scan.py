"""Running a model over a study's images and storing its suggestions."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from cystviewer.core import CystViewerError, FileError, Finding, Image, Result, Segment, UsageError
from cystviewer.core.ahead import SPARE_THREADS, begun
from cystviewer.core.image import Spacing
from cystviewer.formats.masks.reading import open_segments
from cystviewer.formats.reading_ahead import ReaderAhead
from cystviewer.models import Context, Subject
from cystviewer.models.cluster import Portable
from cystviewer.models.loaded import LoadedModel
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.lesions import lent, subject_of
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


class _Order(NamedTuple):
    """All that a run on one image needs, in a form that can go to another machine."""

    open: Callable[[], Image]
    spacing_mm: Spacing
    segments: Sequence[Segment]
    findings: Mapping[str, Finding]
    subject: Subject
    title: str


def _run(own: Portable, settings: dict[str, Any], frame: int | None, order: _Order, context: Context) -> Result:
    image, part = replace(order.open(), spacing_mm=order.spacing_mm), context.part(0, 1, order.title)
    part = replace(part, subject=order.subject)
    return own.model.run(image, order.segments, findings=order.findings, on_screen=frame, context=part, **settings)


def _read_ahead(orders: Iterable[_Order | None]) -> Iterator[_Order | None]:
    reader = ReaderAhead()
    for order, coming in begun(lambda one: one and reader.decoded(one.open()), orders, SPARE_THREADS):
        yield order and order._replace(open=cast("Callable[[], Image]", coming.result))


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
    skip_unfit: bool = False,
) -> Iterator[Scanned]:
    """In order and a few at a time, so memory does not grow with their number. A failure ends that image alone."""
    study, started = review.study, deque[tuple[Entry, dict[str, Any] | CystViewerError | None]]()
    model.model.settings.checked(settings)

    def order_for(entry: Entry, title: str) -> tuple[dict[str, Any] | None, _Order | None]:
        image, own = study.image(entry), Outlining(review, entry)
        answers = {one.name: given for one in model.model.questions if (given := own.findings().get(one.name))}
        answers |= findings or {}
        record, earlier = recorded_settings(model, settings, image), latest_run(entry, model.name)
        record |= {"findings": {name: one.value for name, one in answers.items()}} if answers else {}
        done = earlier and (earlier.version, earlier.settings) == (model.card.version, record) and not mask
        done = done and not (model.model.takes_segments or entry.models[author_key(model.name)].value.error)
        if (skip_done and done) or (skip_unfit and not model.takes(image)):
            return None, None
        segments = open_segments(mask, image) if mask else own.segments() if model.model.takes_segments else ()
        return record, _Order(entry.ref.open, image.spacing_mm, segments, answers, subject_of(study, entry), title)

    def orders() -> Iterator[_Order | None]:
        for at, entry in enumerate(entries, 1):
            try:
                record, order = order_for(entry, f"{at}/{len(entries)}")
                started.append((entry, record))
            except CystViewerError as error:
                started.append((entry, error))
                order = None
            yield order

    context = lent(replace(context, examples=partial(reviewed_examples, review)), review)
    coming = orders() if context.cluster else _read_ahead(orders())
    for outcome in context.attempts(partial(_run, Portable(model), settings, frame), coming, len(entries)):
        entry, record = started.popleft()
        try:
            if isinstance(failure := record if outcome is None else outcome, CystViewerError):
                raise failure
            if isinstance(outcome, Result) and isinstance(record, dict):
                store_result(study, entry, model, record, outcome)
            scanned = Scanned(entry, outcome if isinstance(outcome, Result) else None)
        except UsageError:
            raise
        except CystViewerError as error:
            cause = error.cause if isinstance(error, FileError) and error.path == entry.path else str(error)
            with suppress(FileError):
                store_failure(study, entry, model.name, cause)
            scanned = Scanned(entry, error=f"{entry.ref.place}{entry.ref.tag}: {cause}")
        yield scanned
    context.on_progress(1, "")
