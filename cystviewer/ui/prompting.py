"""Asking a model to outline what the reader boxes or clicks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal
from qtpy.QtWidgets import QWidget

from cystviewer.analysis.planes import Plane, as_viewed
from cystviewer.core import Box, Click, CystViewerError, Image, Result, Segment
from cystviewer.models import Context
from cystviewer.models.downloads import downloaded
from cystviewer.models.loaded import LoadedModel
from cystviewer.models.registry import list_models
from cystviewer.study.entry import Entry
from cystviewer.ui import warm_up
from cystviewer.ui.dialogs import Choice
from cystviewer.ui.segments import Proposal, Segments
from cystviewer.ui.session import Session
from cystviewer.ui.view import View

REST_MS = 300
"""A slice is encoded ahead once the reader has stayed on it this long."""


class Prompting(QObject):
    busy_changed = Signal()

    def __init__(self, window: QWidget, session: Session, view: View, segments: Segments) -> None:
        super().__init__(session)
        self._window, self._session, self._view, self._segments = window, session, view, segments
        self.model: LoadedModel | None = next(
            (one.model for one in list_models() if one.model and one.model.model.takes_prompts), None
        )
        self.asked: dict[tuple[Entry, int, int], tuple[Box | Click, ...]] = {}
        """The prompts on each slice that are not answered yet."""
        self._active = self._warm = False
        self._may_download: bool | None = None
        self._ahead = QTimer(self, singleShot=True, interval=REST_MS, timeout=self._prepare)
        for signal in (session.shown_changed, view.slice_changed, view.plane_changed, view.window_changed):
            signal.connect(self._ahead.start)

    def set_active(self, active: bool) -> None:
        self._active = active
        if active:
            self._with_consent(self._prepare)

    def _with_consent(self, then: Callable[[], object]) -> None:
        wanted = self.model and self.model.model.download
        if self._may_download is not None or not wanted or downloaded(wanted[0]):
            then()
            return

        def answered(yes: bool) -> None:
            self._may_download = yes
            then()

        text = (
            f"Outlining works best with the model {wanted[0]}. Download it once, {wanted[1]} MB from huggingface.co? "
            "No image leaves this computer. Without it, a simpler method does the outlining."
        )
        Choice(self._window, "Download a model?", text, "Download", "Do without", answered)

    def _lend(self, context: Context) -> Context:
        return replace(context, may_download=bool(self._may_download))

    def _image(self) -> Image:
        assert self._view.shown
        image = self._view.shown.image
        return as_viewed(image if image.rgb else replace(image, window=self._view.limits), self._view.plane)

    def _prepare(self) -> None:
        shown, model, task = self._view.shown, self.model, self._session.prompt_task
        if not (self._active and shown and model):
            return
        image, place = self._image(), (shown, self._view.plane, self._view.index)

        def work(context: Context) -> None:
            if self._view.shown is shown and (self._view.plane, self._view.index) == place[1:] and not self.asked:
                model.prepare(image, place[2], self._lend(context))
            if not self._warm:
                self._session.device, self._warm = warm_up.settle(model), True
                task.post(self._session.say, "")

        if self._warm:
            task.submit(partial(work, Context()), failed=self._session.report)
        elif not task.busy:
            self._session.say(warm_up.NOTICE)
            task.start("Loading the model", work, lambda _: None)

    def prompts(self) -> tuple[Box | Click, ...]:
        """Those on the slice on screen."""
        if not self._view.shown:
            return ()
        place, proposal = (self._view.plane.axis, self._view.index), self._segments.proposal
        return self.asked.get((self._view.shown.entry, *place)) or (proposal.prompts.get(place, ()) if proposal else ())

    def add(self, prompt: Box | Click) -> None:
        """A box begins the slice anew. A click on a slice that was followed corrects what is there."""
        assert self._view.shown and self.model
        plane, index, proposal = self._view.plane, self._view.index, self._segments.proposal
        earlier = self.prompts() if isinstance(prompt, Click) else ()
        if (
            isinstance(prompt, Click)
            and not earlier
            and proposal
            and (there := plane.cut(proposal.segment.read, index)).any()
        ):
            earlier = (replace(Segment.from_mask("", there).box, frame=index),)
        if not earlier and isinstance(prompt, Click) and not prompt.inside:
            raise CystViewerError("Box the object or click inside it, before you click outside it.")
        key, prompts = (self._view.shown.entry, plane.axis, index), (*earlier, prompt)
        self.asked[key], image, model = prompts, self._image(), self.model

        def work() -> Result | None:
            is_latest = self.asked.get(key) is prompts
            return model.run(image, prompts=prompts, context=self._lend(Context())) if is_latest else None

        def done(outcome: Result | CystViewerError | None) -> None:
            if self.asked.get(key) is prompts:
                del self.asked[key]
                if isinstance(outcome, Result):
                    self._propose(key[0], plane, outcome, _placed(plane, outcome), (index, prompts))
                else:
                    self._session.refuse(outcome)
                self.busy_changed.emit()

        self._session.prompt_task.submit(work, done, done)
        self.busy_changed.emit()

    def follow(self) -> None:
        """From the slice on screen, of the proposal or else of the selected segment."""
        assert self._view.shown and self.model
        plane, index, entry, model = self._view.plane, self._view.index, self._view.shown.entry, self.model
        proposal, mask = self._segments.proposal, self._segments.snapshot.masks.get(self._segments.current)  # type: ignore[arg-type]
        source = proposal.segment if proposal else mask
        if not source or not (there := plane.cut(source.read, index)).any():
            raise CystViewerError("First outline it on the slice on screen. The largest one is best.")
        image = self._image()
        start = Segment.at("lesion", there[None], (index, 0, 0), image.shape)

        def work(context: Context) -> tuple[Result, Segment]:
            result = model.run(image, [start], context=self._lend(context))
            return result, _placed(plane, result)

        self._with_consent(
            partial(self._session.prompt_task.start, "Following", work, lambda pair: self._propose(entry, plane, *pair))
        )

    def _propose(
        self,
        entry: Entry,
        plane: Plane,
        result: Result,
        found: Segment,
        prompted: tuple[int, tuple[Box | Click, ...]] | None = None,
    ) -> None:
        """A prompted slice takes the place of what was proposed there."""
        assert self.model
        steps = self._segments.proposals.setdefault(entry, [])
        kept, prompts = ([steps[-1].segment], steps[-1].prompts) if steps else ([], {})
        if prompted:
            kept = [one.without(plane.segment(np.ones(plane.shape, bool), prompted[0])) for one in kept]
            prompts = prompts | {(plane.axis, prompted[0]): prompted[1]}
        steps.append(Proposal(self.model.name, Segment.joined("", [*kept, found], found.shape), prompts))
        del steps[:-20]
        self._session.say(" ".join([*result.notes, "Click to add, right-click to take away. J accepts and K rejects."]))
        self._segments.changed.emit()


def _placed(plane: Plane, result: Result) -> Segment:
    """From a plane's slices to the image's voxels."""
    nothing = plane.segment(np.zeros(plane.shape, bool), 0)
    parts = (
        plane.segment(part.on_frame(part.origin[0]), part.origin[0]) for one in result.segments for part in one.frames()
    )
    return Segment.joined("", parts, nothing.shape)
