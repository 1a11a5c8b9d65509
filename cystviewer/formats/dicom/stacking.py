"""Sorting frames into images: by series and orientation, then into volumes, then by position."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path

import numpy as np

from cystviewer.core.geometry import SAME_MM
from cystviewer.formats.dicom.headers import PHASES, Frame

Stack = tuple[list[Frame], str]
"""One image's frames in order, and what sets it apart within its series."""
SLICED = ("CT", "MR", "PT", "NM", "OT")
"""Without positions, these still stack, by number. Each ultrasound or X-ray file is an image of its own."""
SAME_DIRECTION = 0.002


def stacks(frames: Iterable[Frame]) -> Iterator[Stack]:
    for alike in _split(frames, _likeness):
        alike = _without_copies(sorted(alike, key=lambda frame: (frame.file.number, frame.index)))
        for parallel in _by_orientation(alike):
            # A series may span folders. But where slices repeat, each folder has its own copy or its own patient.
            placed = is_placed(parallel[0])
            folders = _split(parallel, lambda frame: frame.file.path.parent)
            uids = Counter((frame.file.sop_uid, frame.index) for frame in parallel)
            apart = len(folders) > 1 and (_repeats(parallel) if placed else max(uids.values())) > 1
            for group in folders if apart else [parallel]:
                yield from _volumes(group, ()) if placed else [(group, "")]


def is_placed(frame: Frame) -> bool:
    return bool(frame.position and frame.spacing)


def common_folder(frames: list[Frame]) -> Path:
    return Path(os.path.commonpath(list({frame.file.path.parent for frame in frames})))


def _split(frames: Iterable[Frame], key: Callable[[Frame], Hashable]) -> list[list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def _likeness(frame: Frame) -> Hashable:
    file, exam, layout = frame.file, frame.file.exam, frame.file.layout
    alone = not is_placed(frame) and (layout.number_of_frames > 1 or exam.modality not in SLICED)
    known = exam.series_uid.strip("0.*")
    series = (exam.series_uid, exam.series_number) if known else (file.path.parent, exam)
    colour = layout.photometric_interpretation if layout.samples_per_pixel == 1 else "RGB"
    spacing = tuple(f"{size:.4g}" for size in frame.spacing or ())
    kind = layout.rows, layout.columns, colour, spacing, is_placed(frame)
    return exam.patient_id, exam.study_uid, series, kind, file if alone else None


def _without_copies(frames: list[Frame]) -> list[Frame]:
    """`IM1 (copy)` beside `IM1` is no second phase."""
    return [
        same[0]
        for same in _split(
            frames,
            lambda one: (
                (one.file.path.parent, one.file.sop_uid or one.file, one.file.number),
                (one.index, one.position, one.phases),
            ),
        )
    ]


def _by_orientation(frames: list[Frame]) -> list[list[Frame]]:
    if not is_placed(frames[0]):
        return [frames]
    known = np.empty((0, 6))
    kinds: dict[Hashable, int] = {}
    for orientation in dict.fromkeys(frame.orientation for frame in frames):
        near = np.flatnonzero(np.abs(known - np.array(orientation)).max(axis=1) < SAME_DIRECTION)
        kinds[orientation] = int(near[0]) if len(near) else len(known)
        known = known if len(near) else np.vstack([known, np.array(orientation)])
    return _split(frames, lambda frame: kinds[frame.orientation])


def _depths(frames: list[Frame]) -> np.ndarray:
    axes = np.reshape(np.array(frames[0].orientation), (2, 3))
    return np.array([frame.position for frame in frames]) @ np.cross(*axes)


def _planes(frames: list[Frame]) -> np.ndarray:
    """The number of each frame's plane, along the normal."""
    depths = _depths(frames)
    order = np.argsort(depths, kind="stable")
    return np.cumsum(np.diff(depths[order], prepend=depths.min()) > SAME_MM)[np.argsort(order)]


def _repeats(frames: list[Frame]) -> int:
    return int(np.bincount(_planes(frames)).max())


def _is_even(frames: list[Frame]) -> bool:
    gaps = np.diff(np.sort(_depths(frames)))
    return bool(len(gaps) and gaps.min() > SAME_MM and np.ptp(gaps) < 0.05 * gaps.min() + 2 * SAME_MM)


def _volumes(frames: list[Frame], names: tuple[str, ...]) -> Iterator[Stack]:
    planes, repeats = _planes(frames), _repeats(frames)
    for at, name in enumerate(() if _is_even(frames) else PHASES):
        groups = _split(frames, lambda frame: frame.phases[at])  # noqa: B023 - called at once
        if len(groups) > 1 and _sets_apart(name, groups, repeats, lone_plane=not planes.any()):
            for number, group in enumerate(groups, 1):
                value = group[0].phases[at]
                yield from _volumes(group, (*names, f"{name} {value if isinstance(value, float) else number:g}"))
            return
    if repeats == 1 or not planes.any():  # one volume, or one plane over time
        yield [frames[at] for at in np.argsort(planes, kind="stable")], ", ".join(names)
        return
    seen, turns = Counter[int](), {}
    for frame, plane in zip(frames, planes.tolist(), strict=True):
        seen[plane] += 1
        turns[frame] = seen[plane]
    for number, group in enumerate(_split(frames, turns.get), 1):
        yield from _volumes(group, (*names, f"volume {number}"))


def _sets_apart(name: str, groups: list[list[Frame]], repeats: int, lone_plane: bool) -> bool:
    """Some scanners give each slice its own acquisition number or trigger time, which is no phase."""
    if lone_plane:
        return name in ("echo", "type")
    if repeats > 1:
        return len(groups) <= repeats or all(_is_even(group) and len(group) > 2 for group in groups)
    # Two passes over the same organ, with slices that fall between each other's.
    spans = np.array([(depths.min(), depths.max()) for depths in map(_depths, groups)])
    merged = np.diff(np.sort(_depths([frame for group in groups for frame in group])))
    interleaved = np.allclose(merged / merged.min(), np.round(merged / merged.min()), atol=0.05) and (
        np.median(merged) < 1.05 * merged.min() and np.mean(merged > 1.05 * merged.min()) < 0.2
    )
    return all(map(_is_even, groups)) and spans[:, 0].max() < spans[:, 1].min() and not interleaved
