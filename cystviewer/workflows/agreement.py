"""How well two sources' outlines, measurements and findings agree."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cystviewer.analysis.agreement import dice, icc, kappa, overlap
from cystviewer.analysis.measuring import measure
from cystviewer.core import FileError, Finding, Image, Segment
from cystviewer.core.words import label_key
from cystviewer.models import Context
from cystviewer.reports.agreement import Agreement, CaseAgreement, LabelAgreement
from cystviewer.reports.measurements import answer_text
from cystviewer.study.study import Study
from cystviewer.workflows.sources import Source

Pairs = dict[str, list[tuple[Any, Any]]]


def agree(
    study: Study | None,
    true: Source,
    found: Source,
    keys: list[str],
    notes: list[str],
    problems: list[FileError],
    context: Context,
) -> Agreement | None:
    """None unless both have outlines or findings, or one has outlines and the other no boxes in their place."""
    outlined = [any(key in source.segments for key in keys) for source in (true, found)]
    boxed = any(
        source.images[key].boxes for source, has in zip((true, found), outlined, strict=True) if not has for key in keys
    )
    with_outlines = any(outlined) and not boxed
    if not (with_outlines or (true.findings and found.findings)):
        return None
    answers: Pairs = defaultdict(list)
    measures: Pairs = defaultdict(list)
    cases, labels = [], [Counter[str](), Counter[str]()]
    for at, key in enumerate(keys if with_outlines else ()):
        context.progress(at / len(keys) / 3)
        for source, seen in zip((true, found), labels, strict=True):
            seen.update(label_key(one.label) for one in _segments(source, key, []))
    merged = all(labels) and not labels[0].keys() & labels[1].keys()
    if merged:
        notes.append("The two share no label, so all of one's segments are compared with all of the other's.")
    sought = set(map(label_key, found.boxes.labels)) if found.kind == "model" and not merged else set()
    for at, key in enumerate(keys):
        context.progress((1 + 2 * at / len(keys)) / 3, f"{at + 1}/{len(keys)}")
        faults: list[FileError] = []
        first, second = (_segments(source, key, faults) if with_outlines else [] for source in (true, found))
        first = [one for one in first if not sought or label_key(one.label) in sought]
        if merged:
            first, second = ([replace(one, label="any") for one in side] for side in (first, second))
        try:
            if not faults:
                differ = _note_answers(
                    true.findings.get(key, {}), found.findings.get(key, {}), true.notes | found.notes, answers
                )
                case = CaseAgreement(key, [], differ, 0)
                if first or second:
                    image = study.image(study.entries[key]) if study else _stand_in([*first, *second])
                    case = _with_outlines(case, first, second, image)
                    for a, b in paired(first, second):
                        differ += _note_answers(a.findings, b.findings, true.notes | found.notes, answers)
                        _note_measures(a, b, image, measures, with_values=study is not None)
                cases.append(case)
        except FileError as error:
            faults.append(error)
        problems += faults
    numbers = {
        name: pairs for name, pairs in answers.items() if all(type(one) is float for pair in pairs for one in pair)
    }
    return Agreement(
        sorted(cases, key=lambda case: (1.0 if case.dice is None else case.dice) - 0.1 * len(case.findings)),
        {
            name: (kappa(pairs), sum(a == b for a, b in pairs) / len(pairs), len(pairs))
            for name, pairs in answers.items()
            if name not in numbers
        },
        {name: (icc(np.array(pairs)), len(pairs)) for name, pairs in (measures | numbers).items()},
    )


def _segments(source: Source, key: str, faults: list[FileError]) -> list[Segment]:
    try:
        return source.segments[key]() if key in source.segments else []
    except FileError as error:
        faults.append(error)
        return []


def _stand_in(segments: Sequence[Segment]) -> Image:
    """For two files that are compared without their images."""
    return Image.from_array(np.broadcast_to(np.uint8(0), np.max([one.shape for one in segments], axis=0)), rgb=False)


def by_label(segments: Sequence[Segment], shape: Sequence[int]) -> dict[str, Segment]:
    """Each label's segments as one, under its key."""
    groups = defaultdict(list)
    for one in segments:
        groups[label_key(one.label)].append(one)
    return {
        key: group[0] if len(group) == 1 else Segment.joined(group[0].label, group, shape)
        for key, group in groups.items()
    }


def _with_outlines(case: CaseAgreement, first: list[Segment], second: list[Segment], image: Image) -> CaseAgreement:
    ours, theirs = by_label(first, image.shape), by_label(second, image.shape)
    empty, rows, differing = Segment.joined("", [], image.shape), [], np.zeros(image.shape[0], int)
    for key in ours | theirs:
        a, b = ours.get(key, empty), theirs.get(key, empty)
        rows.append(LabelAgreement(a.label or b.label, *overlap(a, b, image), "mm" if image.spacing_mm[2] else "px"))
        for one, other in ((a, b), (b, a)):
            differing[one.extent[0]] += np.count_nonzero(one.crop & ~other.read(one.extent), axis=(1, 2))
    middle = next(iter((ours | theirs).values())).extent[0]
    return replace(
        case, labels=rows, frame=int(differing.argmax()) if differing.any() else (middle.start + middle.stop) // 2
    )


def paired(first: Sequence[Segment], second: Sequence[Segment]) -> Iterator[tuple[Segment, Segment]]:
    """Segments of one label that overlap, the best fits first, each in one pair at most."""
    fits = [(dice(a, b), a, b) for a in first for b in second if label_key(a.label) == label_key(b.label)]
    taken: set[Segment] = set()
    for fit, a, b in sorted(fits, key=lambda one: -one[0]):
        if fit and not taken & {a, b}:
            taken |= {a, b}
            yield a, b


def _note_answers(
    first: Mapping[str, Finding], second: Mapping[str, Finding], notes: set[str], answers: Pairs
) -> list[str]:
    """Adds those that both gave, and returns the ones that differ."""
    both = {
        name: (one.value, second[name].value) for name, one in first.items() if name in second and name not in notes
    }
    for name, pair in both.items():
        answers[name].append(pair)
    return [f"{name}: {answer_text(a)} / {answer_text(b)}" for name, (a, b) in both.items() if a != b]


def _note_measures(a: Segment, b: Segment, image: Image, measures: Pairs, with_values: bool) -> None:
    if (first := measure(a, image)) and (second := measure(b, image)):
        unit = first.unit
        names = {"longest": f"longest_{unit}", "perpendicular": f"perpendicular_{unit}", "area": f"area_{unit}2"}
        for field, name in (names | {"volume_ml": "volume_ml"} | ({"mean": "mean"} if with_values else {})).items():
            if getattr(first, field) is not None:
                measures[name].append((getattr(first, field), getattr(second, field)))
