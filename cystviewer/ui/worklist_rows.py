"""Which rows the worklist has, in which order, and what each says."""

from collections.abc import Callable, Mapping

from cystviewer.core.words import counted
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.outlining import Outlining
from cystviewer.study.priorities import Priority, doubt, mistake
from cystviewer.study.review import Review
from cystviewer.study.slides import summarise
from cystviewer.study.study import Study
from cystviewer.study.suggestions import failure


def _failure(review: Review, entry: Entry) -> str | None:
    """Another model's failure is of no concern once the chosen one has run."""
    chosen = entry.models.get(author_key(review.model))
    return entry.error or chosen.value.error if chosen else failure(entry)


FILTERS: dict[str, Callable[[Review, Entry], object]] = {
    "all": lambda review, entry: True,
    "not yet reviewed": lambda review, entry: review.state(entry) != "reviewed",
    "to do": lambda review, entry: review.state(entry) == "to do",
    "in progress": lambda review, entry: review.state(entry) == "in progress",
    "reviewed": lambda review, entry: review.state(entry) == "reviewed",
    "with open suggestions": lambda review, entry: review.suggestions(entry) or review.mask_suggestions(entry),
    "with boxes": Review.marks,
    "with segments": lambda review, entry: Outlining(review, entry).outlines,
    "failed": _failure,
}


def _surest(review: Review, entry: Entry) -> Priority | None:
    scores = [one.box.score for one in review.suggestions(entry)]
    scores += [one.segment.score for one in review.mask_suggestions(entry)]
    best = max((score for score in scores if score is not None), default=None)
    return None if best is None else Priority(best, f"suggested at {best:.2f}")


RANKINGS = {
    "surest first": (_surest, "First come a scan's surest suggestions that you have not judged"),
    "most doubtful first": (doubt, "First come those where a scan was least sure, which teach the model most"),
    "likely mistakes first": (mistake, "First come those where a scan is sure, and contradicts what you marked"),
}


def slide_text(review: Review, slide: str, outlining: bool) -> tuple[str, str]:
    """Its two lines, and its tooltip. Pictures that are outlined are no fields, and their folders no slides to sign."""
    summary, first = summarise(review, slide), review.study.slides[slide][0]
    title, seen = summary.title.removeprefix(f"{first.patient}/"), summary.coverage
    status = f"✓ signed {summary.status}" if summary.signature else summary.status
    if first.ref.is_scan or (outlining and not summary.history):
        status = f"{'✓ ' * (seen.reviewed == seen.fields)}{seen.reviewed} of {seen.fields} reviewed"
    status = _counts(status, summary.counts.total(), 0, summary.open_suggestions)
    return f"{title}\n{status}", f"{title}: {counted(seen.fields, 'image')}\n{status}"


def entry_text(review: Review, entry: Entry, ranked: Mapping[Entry, Priority]) -> tuple[str, str]:
    """Its two lines, and its tooltip. In a ranking it names its slide, and the reason for its place."""
    state, cause, series = review.state(entry), _failure(review, entry), entry.ref.series
    title = f"{entry.title} ({len(series.frames)})" if series and len(series.frames) > 1 else entry.title
    if ranked and entry.slide not in ("", entry.key):
        title += f" · {review.study.slide_title(entry.slide)}"
    masks, done = review.mask_suggestions(entry), state == "reviewed"
    waiting = len(review.suggestions(entry)) + len(masks)
    boxes, outlines = len(review.marks(entry)), len(Outlining(review, entry).outlines)
    status = _counts(
        f"✓ {state}" if done else "" if waiting and (boxes or outlines) else state, boxes, outlines, waiting
    )
    if scores := [one.segment.score for one in masks if one.segment.score is not None]:
        status += f" ({min(scores):.2f})"
    line = "✓ " * done + ranked[entry].reason if entry in ranked else status
    if entry.error or (cause and not done):
        line = "! cannot be opened" if entry.error else "! the model could not scan it"
    return f"{title}\n{line}", "\n".join([title, cause or status, *([f"In {entry.path}"] if series else [])])


def total_text(study: Study, listed: int, outlining: bool) -> str:
    firsts = [entries[0] for entries in study.slides.values()]
    whole = f"{counted(len(study.entries), 'field')} on {counted(len(study.slides), 'slide')}"
    if outlining or any(one.ref.is_scan for one in firsts):
        patients = len({one.patient for one in firsts if one.patient})
        whole = counted(len(study.entries), "image") + (f" of {counted(patients, 'patient')}" if patients else "")
    return whole if listed == len(study.entries) else f"{listed:,} of {whole}"


def _counts(status: str, boxes: int, masks: int, suggestions: int) -> str:
    parts = [
        status,
        boxes and counted(boxes, "box"),
        masks and counted(masks, "mask"),
        suggestions and f"{suggestions} to judge",
    ]
    return " · ".join(str(part) for part in parts if part)
