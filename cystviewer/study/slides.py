"""A slide's count and its signed result."""

import hashlib
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import NamedTuple

from cystviewer.core import CystViewerError, FileError
from cystviewer.core.words import counted, label_key
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.records import Coverage, Signature, SlideFile, SlideResult, now
from cystviewer.study.review import Review
from cystviewer.study.store import Document, file_name


@dataclass(frozen=True)
class SlideSummary:
    slide: str
    title: str
    reader: str
    coverage: Coverage
    counts: Counter[str]
    """The reader's boxes, by label."""
    open_suggestions: int
    history: tuple[Signature, ...]
    signature: Signature | None
    """The latest, while the slide's fields and boxes are those that were signed."""

    @property
    def status(self) -> str:
        if self.signature:
            return self.signature.result
        return "reopened" if self.history else "not signed"

    @property
    def eggs(self) -> int:
        return sum(count for label, count in self.counts.items() if "egg" in label_key(label))

    @property
    def patient(self) -> str:
        """As signed; before that, the folder that holds the slide's folder."""
        return self.history[-1].patient if self.history else self.slide.rpartition("/")[0]


class _Field(NamedTuple):
    scanned: bool
    viewed: bool
    reviewed: bool
    failed: bool
    outstanding: int
    labels: tuple[str, ...]


def _field(review: Review, entry: Entry) -> _Field:
    """A denoiser's or a segmenter's run has looked for no egg, and its refusal is no failure of a scan."""
    file, scanned = review.file(entry), any(run.is_scan for _, run in review.runs(entry))
    failures = [one.value for one in list(entry.models.values()) if one.value.error]
    return _Field(
        scanned,
        bool(file and file.viewed),
        bool(file and file.reviewed),
        bool(entry.error) or any(not scanned or (one.run and one.run.is_scan) for one in failures),
        review.outstanding(entry),
        tuple(mark.box.label for mark in review.marks(entry)),
    )


def summarise(review: Review, slide: str) -> SlideSummary:
    entries = review.study.slides[slide]
    *counted_fields, outstanding, labels = zip(*(review.recall(_field, one) for one in entries), strict=True)
    coverage = Coverage(len(entries), *map(sum, counted_fields))
    signed = (one for document in _sign_offs(review, slide) for one in document.value.signatures)
    history = tuple(sorted(set(signed), key=lambda one: one.time))
    stands = history and (history[-1].fields_digest, history[-1].marks_digest) == _digests(review, entries)
    if stands and history[-1].result == "no eggs seen":  # a later scan may have found some
        runs = (run for entry in compress(entries, outstanding) for _, run in review.runs(entry))
        stands = not any(run.time > history[-1].time for run in runs)
    return SlideSummary(
        slide,
        review.study.slide_title(slide),
        review.reader,
        coverage,
        Counter(chain.from_iterable(labels)),
        sum(outstanding),
        history,
        history[-1] if stands else None,
    )


def objection(summary: SlideSummary, result: SlideResult) -> str | None:
    """Why the slide cannot be signed so, if its own boxes contradict that."""
    if result == "positive" and not summary.counts:
        return "Accept or draw at least one box first."
    if result == "no eggs seen":
        if summary.eggs:
            return f"This slide has {counted(summary.eggs, 'egg')} marked."
        if summary.open_suggestions:
            return f"First accept or reject its {counted(summary.open_suggestions, 'open suggestion')}."
        if not (summary.coverage.scanned or summary.coverage.viewed):
            return "No field of this slide was scanned or viewed."
    return None


def sign(review: Review, slide: str, result: SlideResult, patient: str = "", note: str = "") -> None:
    """Add to the slide's history. Signing marks no field reviewed."""
    study, summary = review.study, summarise(review, slide)
    if reason := objection(summary, result):
        raise CystViewerError(f"{summary.title} cannot be signed '{result}'. {reason}")
    entries = study.slides[slide]
    signature = Signature(
        result,
        now(),
        summary.coverage,
        summary.counts.total(),
        *_digests(review, entries),
        patient.strip(),
        note.strip(),
    )
    home = entries[0].home
    name = f"{slide}/".removeprefix(home.prefix).rstrip("/")
    if not (document := max(_sign_offs(review, slide), key=Document.precedence, default=None)):
        path = f"readers/{file_name(author_key(review.reader))}/slides/{file_name(name, f'/{name}')}"
        document = study.new_document(home, path, SlideFile(review.reader, name))
        study.sign_offs.append((home, document))
    study.autosave.change(document, lambda file: replace(file, slide=name, signatures=(*file.signatures, signature)))
    review.on_change(entries[:1])


def _sign_offs(review: Review, slide: str) -> list[Document[SlideFile]]:
    """By the slide's name or, if its folder was renamed, by its fields."""
    study, reader, mine = review.study, author_key(review.reader), defaultdict(list)
    for home, document in study.sign_offs:
        if author_key(document.value.author) == reader:
            mine[(home.prefix + document.value.slide).rstrip("/")].append(document)
    if slide in mine:
        return mine[slide]
    entries = study.slides[slide]
    for documents in (some for name, some in mine.items() if name not in study.slides):
        for signature in (one for document in documents for one in document.value.signatures):
            if signature.coverage.fields == len(entries) and signature.fields_digest == _digests(review, entries)[0]:
                return documents
    return []


def _digests(review: Review, entries: list[Entry]) -> tuple[str, str]:
    fields, marks = [], []
    for entry in entries:
        fingerprint = "unreadable"
        with suppress(FileError):
            fingerprint = entry.identity.fingerprint
        fields.append(fingerprint)
        marks += [f"{fingerprint} {m.box.corners} {m.box.frame} {m.box.label}" for m in review.marks(entry)]
    first, second = (hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:24] for lines in (fields, marks))
    return first, second
