"""Storing what models say, apart from any reader's work."""

import io
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from cystviewer.core import CystViewerError, Finding, Image, Result, Segment
from cystviewer.core.errors import blaming
from cystviewer.core.result import confidence
from cystviewer.models.loaded import LoadedModel
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.pieces import Mask
from cystviewer.study.records import ModelFile, Run, StoredSegment, now
from cystviewer.study.store import Document, Store
from cystviewer.study.study import Study


def latest_run(entry: Entry, model: str) -> Run | None:
    document = entry.models.get(author_key(model))
    return document.value.run if document else None


def bearing_on(models: Iterable[LoadedModel], entry: Entry, image: Image) -> list[LoadedModel]:
    """Those that suit the image or have run on it. Their findings and figures are the ones to show with it."""
    return [
        one for one in models if one.takes(image) and (latest_run(entry, one.name) or one.model.suits(image) >= 0.5)
    ]


def failure(entry: Entry) -> str | None:
    """Why the image could not be opened, or a model could not run on it."""
    return entry.error or next((one.value.error for one in list(entry.models.values()) if one.value.error), None)


def recorded_settings(model: LoadedModel, settings: dict[str, Any], image: Image) -> dict[str, Any]:
    """All that a result depends on besides the pixels and the model's version."""
    return model.model.settings.checked(settings).model_dump(mode="json") | {"spacing_mm": list(image.spacing_mm)}


def store_result(study: Study, entry: Entry, model: LoadedModel, settings: dict[str, Any], result: Result) -> None:
    """Replace that model's suggestions for this image. Verdicts are in the readers' files, and so stay."""
    found = [*result.boxes, *result.candidates]
    spelling = study.add_labels(
        [*model.model.labels, *(box.label for box in found), *(one.label for one in result.segments)]
    )
    document = study.document(entry, model.name, ModelFile)
    if result.threshold is not None:
        threshold = result.threshold
    else:  # whatever separates the two lists
        threshold = min(map(confidence, result.boxes), default=1.0) if result.candidates else 0.0
    run = Run(
        model.card.version,
        settings,
        now(),
        tuple(spelling[label] for label in model.model.labels),
        threshold,
        tuple(sorted((replace(box, label=spelling[box.label]) for box in found), key=confidence, reverse=True)),
        tuple(_store_segment(document, one, spelling[one.label]) for one in result.segments if one.crop.size),
        {name: _finite(one) for name, one in result.findings.items()},
        tuple(result.measurements),
        tuple(result.notes),
        model.plugin,
        seeks_boxes=bool(found) or (model.model.finds == "boxes" and not (result.segments or result.findings)),
    )
    if result.images:
        arrays: dict[str, np.ndarray] = {}
        for name, image in result.images.items():
            arrays |= {
                f"pixels {name}": image.pixels,
                f"place {name}": np.array([*image.scale, *image.offset, image.rgb]),
            }
        document.store.put(f"cache/{document.name}.npz", _packed(arrays))
    study.autosave.change(document, lambda file: replace(file, run=run, error=None))


def _finite(finding: Finding) -> Finding:
    """JSON has no NaN."""
    value = None if isinstance(finding.value, float) and not math.isfinite(finding.value) else finding.value
    shares = {name: float(one) for name, one in finding.probabilities.items() if math.isfinite(one)}
    return replace(finding, value=value, probabilities=shares)


def store_failure(study: Study, entry: Entry, model: str, cause: str) -> None:
    study.autosave.change(study.document(entry, model, ModelFile), lambda file: replace(file, error=cause))


def stored_result(entry: Entry, model: str) -> Result | None:
    """The latest run, with its masks, and with its pictures unless the cache was deleted."""
    if not (run := latest_run(entry, model)):
        return None
    document, images = entry.models[author_key(model)], {}
    with suppress(CystViewerError):
        images = _cached_images(document.store, f"cache/{document.name}.npz")
    return Result.from_scored(
        run.boxes,
        run.threshold,
        segments=stored_segments(entry, model),
        findings=run.findings,
        measurements=list(run.measurements),
        images=images,
        notes=list(run.notes),
    )


def stored_mask(entry: Entry, model: str, segment: StoredSegment) -> Mask:
    document = entry.models[author_key(model)]
    return Mask(segment.shape, {slab: [document.store.piece(document, name)] for slab, name in segment.pieces})


def stored_segments(entry: Entry, model: str) -> list[Segment]:
    stored = run.segments if (run := latest_run(entry, model)) else ()
    return [replace(stored_mask(entry, model, one).segment(one.label), score=one.score) for one in stored]


def _store_segment(document: Document[ModelFile], segment: Segment, label: str) -> StoredSegment:
    pieces = Mask.of(segment).pieces
    names = tuple((slab, document.store.pieces.add(document.name, piece)) for slab, (piece,) in pieces.items())
    frames, rows, cols = segment.crop.shape
    return StoredSegment(label, names, segment.origin, (frames, rows, cols), segment.shape, segment.score)


def _packed(arrays: dict[str, Any]) -> bytes:
    large = sum(one.nbytes for one in arrays.values()) > 2**18  # compressing would take longer than the model did
    (np.savez if large else np.savez_compressed)(file := io.BytesIO(), **arrays)
    return file.getvalue()


def _cached_images(store: Store, name: str) -> dict[str, Image]:
    path, images = store.find(name) or store.folder / name, {}
    with blaming(path, "cannot be read"), np.load(path) as arrays:
        for title in (key.removeprefix("pixels ") for key in arrays if key.startswith("pixels ")):
            place, pixels = arrays[f"place {title}"].tolist(), arrays[f"pixels {title}"]
            images[title] = Image.from_array(
                pixels, name=title, rgb=bool(place[4]), scale=tuple(place[:2]), offset=tuple(place[2:4])
            )
    return images
