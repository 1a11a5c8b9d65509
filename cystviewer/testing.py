"""For a model's author: `check_model` holds a model to the contract in docs/plugins.md."""

import inspect
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import astuple, replace
from importlib.metadata import entry_points
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args, get_type_hints

import numpy as np
import tifffile
from pydantic_core import to_jsonable_python

from cystviewer.core import Box, Cancelled, CystViewerError, Image, Result, Segment
from cystviewer.core.image import ArraySource
from cystviewer.models import Compares, Context, Model, Trains
from cystviewer.models.loaded import LoadedModel, ModelError, blaming_model
from cystviewer.models.registry import GROUP, load_model, made
from cystviewer.reports.page import page
from cystviewer.reports.results import result_sections
from cystviewer.study.study import Study
from cystviewer.study.suggestions import store_result

SLOW = ("torch", "tensorflow", "jax", "napari", "qtpy", "PySide6", "PyQt6", "PyQt5")
_RESERVED = set(inspect.signature(LoadedModel.run).parameters) - {"settings"}
_ABILITIES: dict[type, tuple[str, ...]] = {
    Trains: ("training_settings", "train"),
    Compares: ("comparison_settings", "architectures", "compare"),
}
_IMPORTING = "import sys, importlib; importlib.import_module(sys.argv[1]); print(*sys.modules)"


def check_model(model: str | os.PathLike[str] | type[Model], images: Iterable[Image] = (), **settings: Any) -> None:
    """Raise an `AssertionError` that lists each way in which the model breaks the contract.

    It takes an installed model's name, a model folder or the class. The model runs with these settings on the
    `images`, or else on its first demo case, and on drawn images of each usual kind. It may refuse any but not all.
    """
    __tracebackhide__ = True  # pytest then points at the author's own line
    try:
        if isinstance(model, type):
            loaded = LoadedModel(model.__name__, model.__name__, made(model.__name__, lambda: model))
        else:
            loaded = load_model(model)
        faults: list[str | Exception] = [*_declarations(loaded.model), *_imports(loaded)]
        faults = faults or list(_runs(loaded, list(images), settings))
    except CystViewerError as error:
        raise AssertionError(str(error)) from error
    if faults:
        cause = next((one.__cause__ for one in faults if isinstance(one, Exception)), None)
        lines = [f"The model {loaded.name} breaks the contract:", *dict.fromkeys(map(str, faults))]
        raise AssertionError("\n- ".join(lines)) from cause


def _declarations(model: Model) -> Iterator[str]:
    for name in ("labels", "other_labels", "modalities"):
        if isinstance(value := getattr(model, name), str):
            yield f"`{name}` must be a tuple; write ({value!r},)."
    if model.finds not in (kinds := get_args(get_args(get_type_hints(Model)["finds"])[0])):
        yield f"`finds` is {model.finds!r}, and must be one of {', '.join(kinds)}."
    for ability, members in _ABILITIES.items():
        if not isinstance(model, ability) and (present := [one for one in members if hasattr(model, one)]):
            yield f"It has `{present[0]}`, which is never used without all of {', '.join(members)}."
    if model.improves and not isinstance(model, Trains):
        yield "`improves` is set, so it needs `train` and `training_settings`."
    for name in set(model.settings.model_fields) & (_RESERVED | {one.name for one in model.questions}):
        yield f"The setting `{name}` needs another name: `run` or a question takes that one."
    for kind in (getattr(model, f"{start}settings", None) for start in ("", "training_", "comparison_")):
        with blaming_model(type(model).__name__):
            for one in kind.described() if kind else ():
                if one.kind in ("array", "object"):
                    yield f"The setting `{one.name}` must be a number, a text, a choice or a bool, for the form."


def _imports(loaded: LoadedModel) -> Iterator[str]:
    """In a process of its own, as this one may have loaded anything. A class that is not installed is passed over."""
    for point in entry_points(group=GROUP):
        if (point.module, point.attr) == (type(loaded.model).__module__, type(loaded.model).__qualname__):
            paths = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            done = subprocess.run([sys.executable, "-c", _IMPORTING, point.module], env=paths, capture_output=True)
            if slow := [name for name in SLOW if name.encode() in done.stdout.split()]:
                yield f"Importing {point.module} loads {slow[0]}, which slows each start. Import it inside `run`."


def _drawn(model: Model) -> Iterator[Image]:
    """A dark disc on noise."""
    ys, xs = np.ogrid[:96, :128]
    grey = np.random.default_rng(0).integers(170, 230, (96, 128), np.uint8)
    grey[np.hypot(ys - 48, xs - 64) < 20] //= 8
    kinds = {
        "an 8-bit grey image": grey,
        "an RGB image": np.dstack([grey] * 3),
        "a signed 16-bit image": grey.astype(np.int16) * 8 - 1000,
        "a float image": grey / np.float32(255),
        "a stack of 3 frames": np.stack([grey] * 3),
        "a blank image": np.zeros_like(grey),
        "an image of 2 × 2 pixels": grey[:2, :2],
    }
    for name, pixels in kinds.items():
        yield Image.from_array(pixels, name=name, modality=(model.modalities or [None])[0])


def _runs(loaded: LoadedModel, own: list[Image], settings: dict[str, Any]) -> Iterator[str | Exception]:
    loaded.settings_and_answers(settings)
    with blaming_model(loaded.name):
        own = own or [case.image for case in islice(loaded.model.demo_cases(), 1)]
    first, refusals, crashes = None, [], dict[str, list[tuple[str, ModelError]]]()
    for image in (*own, *_drawn(loaded.model)):
        lent = _copy(image)
        try:
            with blaming_model(loaded.name):
                if not 0 <= loaded.model.suits(lent) <= 1:
                    yield "`suits` must give a number from 0 to 1."
            result = _run(loaded, lent, settings)
            if not np.array_equal(lent.pixels, image.pixels, equal_nan=True):
                yield "`run` changes the image's pixels, which the window is showing. Work on a copy."
            yield from _result(loaded, result)
            first = first or (image, _essence(result))
        except ModelError as error:
            crashes.setdefault(str(error), []).append((image.name, error))
        except CystViewerError as error:
            refusals.append(error)
    for text, cases in crashes.items():
        fault = ModelError(f"On {', '.join(name for name, _ in cases)}: {text}. To refuse one, raise WrongImageError.")
        fault.__cause__ = cases[0][1].__cause__
        yield fault
    if first:
        if not _alike(first[1], _essence(_run(loaded, _copy(first[0]), settings))):
            yield f"A second run on {first[0].name} gives another result. Keep no state, and seed what is random."
        yield from _cancelling(loaded, _copy(first[0]), settings)
    elif not crashes:
        yield f"It refuses every image, so give `images` that it takes. The first refusal: {refusals[0]}"


def _copy(image: Image) -> Image:
    return replace(image, source=ArraySource(image.pixels.copy(), has_channels=True))


def _run(loaded: LoadedModel, image: Image, settings: dict[str, Any], context: Context | None = None) -> Result:
    """A model that wants a segment or a prompt gets the middle of the image."""
    frames, rows, cols, _ = image.shape
    origin, block = (frames // 2, rows // 4, cols // 4), np.ones((1, -(-rows // 2), -(-cols // 2)), bool)
    segments = [Segment.at("lesion", block, origin, image.shape)] if loaded.model.takes_segments else []
    prompts = [Box(cols / 4, rows / 4, cols * 0.75, rows * 0.75, origin[0])] if loaded.model.takes_prompts else []
    context = replace(context or Context(), may_download=False)
    return loaded.run(image, segments, prompts=prompts, context=context, **settings)


def _result(loaded: LoadedModel, result: Result) -> Iterator[str]:
    found: list[Box | Segment] = [*result.boxes, *result.candidates, *result.segments]
    for one in found:
        if loaded.model.labels and one.label not in loaded.model.labels:
            yield f"It gives the label {one.label!r}, which is not in its `labels`."
        if one.score is not None and not 0 <= one.score <= 1:
            yield "A score must be from 0 to 1, for the threshold slider."
    if (threshold := result.threshold) is not None:
        sorted_anew = Result.from_scored([*result.boxes, *result.candidates], threshold)
        if set(sorted_anew.boxes) != set(result.boxes):
            yield "`boxes` are those from the threshold up, and `candidates` the rest. `Result.from_scored` sorts them."
    if not all(isinstance(one, Image) for one in result.images.values()):
        yield "Each of `images` must be an Image; wrap an array with `Image.from_array`."
        return
    try:
        with blaming_model(loaded.name):
            page("", result_sections(result, loaded.model.report_sections(result)))
        _store(loaded, result)
    except CystViewerError as error:
        yield f"Its result cannot be shown or saved. {error}"


def _store(loaded: LoadedModel, result: Result) -> None:
    with TemporaryDirectory() as folder, blaming_model(loaded.name):
        tifffile.imwrite(Path(folder, "image.tif"), np.zeros((2, 2), np.uint8))
        study = Study(Path(folder))
        store_result(study, study.entries["image.tif"], loaded, {}, result)


def _essence(result: Result) -> list[Any]:
    """All that it says, and apart from that its fractions."""
    parts = [
        [astuple(box) for box in (*result.boxes, *result.candidates)],
        [(one.label, one.origin, one.crop.sum(), one.score) for one in result.segments],
        result.findings,
        result.measurements,
    ]
    numbers: list[float] = []
    text = json.dumps(to_jsonable_python(parts, inf_nan_mode="null", fallback=lambda one: np.asarray(one).tolist()))
    return [json.loads(text, parse_float=lambda one: numbers.append(float(one))), numbers]


def _alike(one: list[Any], other: list[Any]) -> bool:
    """A GPU's sums can differ in their last digits."""
    return one[0] == other[0] and np.allclose(one[1], other[1], rtol=1e-3, atol=1e-3)


def _cancelling(loaded: LoadedModel, image: Image, settings: dict[str, Any]) -> Iterator[str]:
    """The first report of progress is the host's own, and the user cancels at the second."""
    reports: list[float] = []

    def cancel(fraction: float, text: str) -> None:
        reports.append(fraction)
        if len(reports) > 1:
            raise Cancelled

    try:
        _run(loaded, image, settings, Context(cancel))
    except Cancelled:
        return
    except CystViewerError:
        pass
    if len(reports) > 1:
        yield "It catches the `Cancelled` that `context.progress` raises, so Cancel does not stop it."
