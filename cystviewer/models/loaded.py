"""The host's side of a run: checks before, recovery during, and tidying after."""

import logging
import math
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from cachetools import LRUCache

from cystviewer.core import Box, Click, CystViewerError, Finding, Image, Result, Segment, UsageError, WrongImageError
from cystviewer.models.card import Card
from cystviewer.models.context import Context
from cystviewer.models.contract import Inspection, Inspects, Job, Model, Prepares
from cystviewer.models.devices import check_device_name, free_memory, is_out_of_memory, resolve_device
from cystviewer.models.settings import Settings

CACHE_ENTRIES = 16
SMALLER = 0.25


class ModelError(CystViewerError):
    """A model's own code failed."""


@contextmanager
def blaming_model(name: str) -> Iterator[None]:
    try:
        yield
    except CystViewerError:
        raise
    except (Exception, SystemExit) as error:
        logging.getLogger(__name__).debug("%s failed", name, exc_info=True)
        raise ModelError(f"The model {name} failed: {type(error).__name__}: {error}") from error


@contextmanager
def _warnings_into(notes: list[str]) -> Iterator[None]:
    """Those of this thread alone: the hook is the whole process's, and the window may warn meanwhile."""
    thread, show = threading.get_ident(), warnings.showwarning

    def collect(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if threading.get_ident() == thread and issubclass(category, (UserWarning, RuntimeWarning)):
            notes.append(str(message))
        else:
            show(message, category, *where)

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = collect  # type: ignore[assignment]
        yield


class LoadedModel:
    """What `load_model` returns. Run it from one thread at a time."""

    def __init__(self, name: str, plugin: str, model: Model, device: str = "auto") -> None:
        check_device_name(device)
        self.name, self.plugin, self.model, self.device = name, plugin, model, device
        self._cache: LRUCache[Any, Any] = LRUCache(CACHE_ENTRIES)

    @property
    def card(self) -> Card:
        return self.model.card

    def prepare(self, image: Image, frame: int = 0, context: Context | None = None) -> None:
        """Do ahead what the model can of a later `run` on this frame."""
        if isinstance(self.model, Prepares):
            with blaming_model(self.name):
                self.model.prepare(image, frame, self._lend(context))

    def inspect(
        self, image: Image, segment: Segment, findings: Mapping[str, Finding], context: Context, **settings: Any
    ) -> Iterator[Inspection]:
        if isinstance(self.model, Inspects):
            job = Job(image, self.model.settings.checked(settings), self._lend(context), [segment], (), findings)
            with blaming_model(self.name):
                yield from self.model.inspect(job)

    def takes(self, image: Image) -> bool:
        return self.model.modalities is None or image.modality in self.model.modalities

    def settings_and_answers(self, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Finding]]:
        """Checks them all, and takes apart those that answer one of the model's questions."""
        answers = self._checked(given)[1]
        return {name: value for name, value in given.items() if name not in answers}, answers

    def _checked(self, given: Mapping[str, Any]) -> tuple[Settings, dict[str, Finding]]:
        questions = {one.name: one for one in self.model.questions}
        settings = {name: value for name, value in given.items() if name not in questions}
        checked = self.model.settings.checked(settings, list(questions))
        return checked, {name: questions[name].answer(value) for name, value in given.items() if name in questions}

    def run(
        self,
        image: Image,
        segments: Sequence[Segment] = (),
        *,
        prompts: Sequence[Click | Box] = (),
        findings: Mapping[str, Finding] | None = None,
        on_screen: int | None = None,
        context: Context | None = None,
        **settings: Any,
    ) -> Result:
        """The answer to one of the model's questions can be given as a setting is."""
        if not isinstance(image, Image):
            raise UsageError(
                f"A model takes an Image, not a {type(image).__name__}: use open_image or Image.from_array."
            )
        if not (isinstance(segments, Sequence) and all(isinstance(one, Segment) for one in segments)):
            raise UsageError("`segments` is a list of Segments: use open_segments or [Segment.from_mask(label, mask)].")
        checked, answers = self._checked(settings)
        findings = {**(findings or {}), **answers}
        if not self.takes(image):
            kind = f"a {image.modality} image" if image.modality else "a plain picture"
            raise WrongImageError(f"{image.name} is {kind}, which the model {self.name} does not take.")
        notes: list[str] = []
        context = replace(self._lend(context), on_note=notes.append)
        context.progress(0)
        with blaming_model(self.name), _warnings_into(notes):
            result = self._run_within_memory(Job(image, checked, context, segments, prompts, findings, on_screen))
            if not isinstance(result, Result):
                raise TypeError(f"run returned {type(result).__name__}, not a Result")
            if wrong := [one for one in result.segments if tuple(one.shape) != image.shape[:3]]:
                raise ValueError(f"it gave a mask of shape {wrong[0].shape} for an image of {image.shape[:3]}")
            return replace(
                result,
                boxes=_inside(result.boxes, image),
                candidates=_inside(result.candidates, image),
                notes=list(dict.fromkeys([*notes, *result.notes])),
            )

    def _lend(self, context: Context | None) -> Context:
        return replace(context or Context(), wanted_device=self.device, cache=self._cache)

    def _run_within_memory(self, job: Job[Any]) -> Result:
        context = job.context
        for attempt in ("whole", "smaller", "cpu"):
            try:
                return self.model.run(replace(job, context=context))
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            # Out here the traceback is gone, and with it the tensors that its frames held.
            self._cache.clear()
            free_memory()
            if attempt == "whole":
                context = replace(context, memory_share=SMALLER)
                context.note("Memory ran out, so the model ran again in smaller pieces.")
            elif resolve_device(context.wanted_device) == "cpu":
                break
            else:
                context = replace(context, wanted_device="cpu")
                context.note("The GPU's memory ran out again, so the model ran on the CPU.")
        raise ModelError(f"The model {self.name} ran out of memory. Close other programs, or use a smaller image.")


def _inside(boxes: Sequence[Box], image: Image) -> list[Box]:
    frames, rows, cols, _ = image.shape
    for box in boxes:
        if not all(map(math.isfinite, (*box.corners, box.score or 0))) or not 0 <= box.frame < frames:
            raise ValueError(f"it gave an impossible box, {box}")
    return [inside for box in boxes if (inside := box.clipped(cols, rows))]
