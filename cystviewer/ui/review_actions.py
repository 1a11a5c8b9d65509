"""What the keys and buttons of a review do."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QWidget

from cystviewer.core import CystViewerError
from cystviewer.core.words import counted
from cystviewer.study.entry import Entry
from cystviewer.study.records import Calibration, SlideResult
from cystviewer.study.review import Review, Suggestion
from cystviewer.study.slides import sign, summarise
from cystviewer.ui.actions import Actions
from cystviewer.ui.box_layer import BoxLayer
from cystviewer.ui.canvas import Canvas
from cystviewer.ui.dialogs import CalibrationDialog, ReaderDialog, SignDialog
from cystviewer.ui.segments import Segments
from cystviewer.ui.session import Item, Session


class ReviewActions(Actions):
    def __init__(self, window: QWidget, session: Session, canvas: Canvas, boxes: BoxLayer, segments: Segments) -> None:
        super().__init__(window, session)
        self._canvas, self._boxes, self._segments = canvas, boxes, segments
        add = self._add
        self.accept = add("Accept", "J", partial(self._judge, True), "Accept the selected suggestion")
        self.reject = add("Reject", "K", partial(self._judge, False), "Reject the selected suggestion")
        self.accept_rest = add("Accept the rest", "Shift+J", partial(self._judge_rest, True), "All on this slide")
        self.reject_rest = add("Reject the rest", "Shift+K", partial(self._judge_rest, False), "All on this slide")
        self.previous_candidate = add("Previous suggestion", ",", partial(self._step_candidate, -1))
        self.next_candidate = add("Next suggestion", ".", partial(self._step_candidate, 1))
        self.previous_field = add("Previous image", "PgUp", partial(self._step_field, -1))
        self.next_field = add("Next image", "PgDown", partial(self._step_field, 1))
        self.previous_slide = add("Previous slide or study", "Shift+PgUp", partial(self._step_slide, -1))
        self.next_slide = add("Next slide or study", "Shift+PgDown", partial(self._step_slide, 1))
        self.draw = add("Draw box", "N", partial(boxes.set_tool, "add_rectangle"), "Drag on the image")
        self.move = add("Move, resize", "W", partial(boxes.set_tool, "select"), "Hold Space and drag to pan")
        self.delete = add("Delete box", "", self._delete)
        self.delete.setData("Del")  # napari's own key for it
        self.undo = add("Undo", "Ctrl+Z", partial(self._step_back, Review.undo))
        self.redo = add("Redo", "Ctrl+Shift+Z", partial(self._step_back, Review.redo))
        self.reviewed = add(
            "Reviewed", "U", self._toggle_reviewed, "You have looked at all of this image, and finished it"
        )
        self.heatmap = add("Heatmap", "H", self._toggle_heatmap, "The model's picture, such as its score at each place")
        self.sign = add("Sign slide…", "Q", self._ask_result)
        self.calibrate = add("Calibrate…", "", self._ask_calibration)
        for action in (self.draw, self.move, self.reviewed, self.heatmap):
            action.setCheckable(True)
        for action in (self.accept, self.reject, self.accept_rest, self.reject_rest, self.reviewed):
            action.setAutoRepeat(False)  # a held key must not judge what nobody has seen
        self._measuring = False
        boxes.tool_changed.connect(self._tool_changed)
        boxes.line_drawn.connect(self._line_drawn)
        for signal in (session.shown_changed, session.work_changed, session.selection_changed, segments.changed):
            signal.connect(self._update)
        session.selection_changed.connect(self._show_selected_frame)
        canvas.pictures.result_changed.connect(self._update)
        canvas.image_changed.connect(self._show_selected_frame)
        self._update()

    @property
    def _entry(self) -> Entry:
        assert self._session.entry
        return self._session.entry

    def _update(self) -> None:
        session = self._session
        review, entry = session.review, session.entry
        showing = bool(session.shown)
        waiting = bool(review and entry and any(map(review.suggestions, review.study.slides[entry.slide])))
        enabled = (
            dict.fromkeys(self.all, bool(entry))
            | dict.fromkeys((self.draw, self.move, self.reviewed, self.heatmap), showing)
            | dict.fromkeys((self.accept_rest, self.reject_rest), waiting)
            | dict.fromkeys((self.accept, self.reject), waiting or self._segments.waiting)
            | {self.delete: bool(session.selected), self.sign: bool(entry and not entry.ref.is_scan)}
            | {self.calibrate: bool(session.shown and not session.shown.image.geometry)}
            | {
                self.undo: bool(review and (review.can_undo or self._segments.proposal or not session.mask_task.idle)),
                self.redo: bool(review and review.can_redo),
            }
        )
        for action, state in enabled.items():
            action.setEnabled(state)
        self.heatmap.setChecked(self._canvas.pictures.wanted)
        self.reviewed.setChecked(bool(review and entry and review.state(entry) == "reviewed"))
        if showing and self._boxes.layer is not None:
            self._tool_changed(str(self._boxes.layer.mode))

    def _tool_changed(self, mode: str) -> None:
        self.draw.setChecked(mode == "add_rectangle")
        self.move.setChecked(mode == "select")

    def _show_selected_frame(self) -> None:
        shown, selected = self._session.shown, self._session.selected
        if shown and selected and selected[0] is shown.entry:
            self._canvas.view.show_frame(selected[1].box.frame)

    def _judge(self, accepted: bool) -> None:
        """A mask on screen comes first. With no box selected, this only selects the best."""
        if self._segments.waiting:
            self._segments.judge(accepted)
            return
        queue, selected = self._session.opened.queue(self._entry.slide), self._session.selected
        at = queue.index(selected[1]) if selected and selected[1] in queue else None
        if at is not None:
            self._session.opened.judge([queue[at]], accepted)
        if queue := self._session.opened.queue(self._entry.slide):
            self._go_to(queue[(at or 0) % len(queue)])
        elif not (self._session.model_task.busy or summarise(self._session.opened, self._entry.slide).open_suggestions):
            self._session.say("Nothing is left to judge on this slide. Sign it with Q.")

    def _judge_rest(self, accepted: bool) -> None:
        """Never one that the reader cannot have seen: during a scan, better ones keep arriving ahead of hers."""
        session, still_open = self._session, set(self._session.opened.queue(self._entry.slide))
        queue = [one for one in session.offered if one in still_open]
        if session.model_task.busy:
            chosen = session.selected and session.selected[1]
            queue = queue[queue.index(chosen) :] if isinstance(chosen, Suggestion) and chosen in queue else []
        self._session.opened.judge(queue, accepted)
        self._session.say(f"{'Accepted' if accepted else 'Rejected'} {counted(len(queue), 'suggestion')}.")

    def _go_to(self, suggestion: Suggestion) -> None:
        self._session.go(suggestion.entry, suggestion)

    def _step_candidate(self, step: int) -> None:
        queue, selected = self._session.opened.queue(self._entry.slide), self._session.selected
        if queue:
            at = next((at + step for at, one in enumerate(queue) if selected and one == selected[1]), 0)
            self._go_to(queue[at % len(queue)])

    def _step_field(self, step: int) -> None:
        if entry := self._session.neighbour(step):
            self._session.go(entry)

    def _step_slide(self, step: int) -> None:
        slides = list(self._session.opened.study.slides)
        if 0 <= (at := slides.index(self._entry.slide) + step) < len(slides):
            self.open_slide(slides[at])

    def open_slide(self, slide: str) -> None:
        """At its best suggestion, or else its first field."""
        if queue := self._session.opened.queue(slide):
            self._go_to(queue[0])
        else:
            self._session.go(self._session.opened.study.slides[slide][0])

    def _selection(self) -> tuple[Entry, list[Item]]:
        assert self._session.selected
        entry, item = self._session.selected
        together = self._boxes.selected_items()
        return entry, together if item in together else [item]

    def _delete(self) -> None:
        entry, items = self._selection()
        self._session.opened.edit(entry, dict.fromkeys(items))

    def relabel(self, label: str) -> None:
        """For new boxes, and for the reader's selected ones."""
        self._session.label = label
        if self._session.selected and not isinstance(self._session.selected[1], Suggestion):
            entry, items = self._selection()
            with self._session.guarded():
                self._session.opened.edit(entry, {item: replace(item.box, label=label) for item in items})
                corners = items[0].box.corners
                self._session.select(
                    next((one for one in self._session.opened.marks(entry) if one.box.corners == corners), None)
                )

    def _step_back(self, step: Callable[[Review], list[Entry]]) -> None:
        """Undo or redo, after the strokes that are still on their way. A proposal's prompts are undone first."""
        task = self._session.mask_task
        if step is Review.undo and self._segments.proposal:
            self._segments.proposals[self._entry].pop()
            self._segments.changed.emit()
        elif task.idle:
            self._revisit(step(self._session.opened))
        else:
            task.submit(partial(step, self._session.opened), self._revisit)

    def _revisit(self, changed: list[Entry]) -> None:
        if changed:
            self._session.go(self._entry if self._entry in changed else changed[0])

    def _toggle_reviewed(self) -> None:
        if self._session.shown and self._session.shown.entry is self._entry:
            done = self._session.opened.state(self._entry) != "reviewed"
            if done and self._segments.proposal:
                raise CystViewerError("First accept the proposed outline with J, or reject it with K.")
            self._session.mask_task.wait()
            self._session.opened.set_reviewed(self._entry, done)
            following = self._session.neighbour(1)
            on_slide = self._session.by_slide and not self._entry.ref.is_scan
            if done and following and (following.slide == self._entry.slide or not on_slide):
                self._session.go(following)
            elif done:
                self._session.say(
                    "That was this slide's last field. Sign it with Q." if on_slide else "That was the last image."
                )

    def _toggle_heatmap(self) -> None:
        self._canvas.pictures.wanted = not self._canvas.pictures.wanted
        self._canvas.pictures.draw()

    def ask_reader(self, then: Callable[[], object] = lambda: None) -> ReaderDialog:
        def done(name: str) -> None:
            self._session.set_reader(name)
            then()

        return ReaderDialog(self._window, done)

    def _ask_result(self) -> None:
        review, slide = self._session.opened, self._entry.slide

        def done(result: SlideResult, patient: str, note: str) -> None:
            sign(review, slide, result, patient, note)
            self._session.say(f"Signed {review.study.slide_title(slide)}: {result}.")
            self._step_slide(1)

        SignDialog(self._window, summarise(review, slide), done, self.ask_reader)

    def _ask_calibration(self, line_px: float | None = None) -> None:
        study, entry = self._session.opened.study, self._entry

        def done(calibration: Calibration | None, this_field: bool) -> None:
            study.calibrate(calibration, entry if this_field or entry.ref.is_scan else None)
            self._session.reload()

        CalibrationDialog(self._window, done, self._measure, study.calibration(entry), line_px)

    def _measure(self) -> None:
        self._measuring = True
        self._boxes.set_tool("add_line")
        self._session.say("Drag a line along something of known length, such as a stage micrometer.")

    def _line_drawn(self, length: float) -> None:
        if self._measuring and length > 5:
            self._measuring = False
            QTimer.singleShot(0, self.move.trigger)
            self._ask_calibration(length)
