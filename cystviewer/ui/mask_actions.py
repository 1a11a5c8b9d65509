"""What the keys and buttons for segments do."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QWidget

from cystviewer.analysis import mask_tools
from cystviewer.core import CystViewerError, Image, Segment
from cystviewer.models import Context
from cystviewer.study.outlining import Outlining
from cystviewer.ui import tools
from cystviewer.ui.actions import Actions
from cystviewer.ui.overlay import Overlay
from cystviewer.ui.prompting import Prompting
from cystviewer.ui.segments import Segments
from cystviewer.ui.session import Session
from cystviewer.ui.view import View

MOST_PIXELS = 50_000_000
"""Of a frame that masks are drawn on."""


class MaskActions(Actions):
    tool_changed = Signal()

    def __init__(
        self,
        window: QWidget,
        session: Session,
        view: View,
        segments: Segments,
        overlay: Overlay,
        options: tools.Options,
    ) -> None:
        super().__init__(window, session)
        self._view, self._segments, self._overlay, self.options = view, segments, overlay, options
        self.prompting = Prompting(window, session, view, segments)
        shared = view, segments, options
        made = [
            ("Outline", "G", tools.Prompt(*shared, self.prompting)),
            ("Brush", "Shift+B", tools.Brush(*shared)),
            ("Eraser", "Shift+E", tools.Eraser(*shared)),
            ("Polygon", "Shift+O", tools.Polygon(*shared)),
            ("Threshold", "Shift+T", tools.ThresholdBrush(*shared)),
            ("Grow", "Shift+G", tools.Grow(*shared)),
            ("Ruler", "Shift+R", tools.Ruler(*shared)),
        ]
        add = self._add
        self.tools = {tool: add(text, key, partial(self.choose, tool), tool.hint, True) for text, key, tool in made}
        self.pan = add("Pan", "", partial(self.choose, None), "Or hold Space, or drag with the middle button", True)
        self.pan.setData("Esc")
        self.new = add("New segment", "Shift+N", self._new, "For another lesion or organ")
        self.follow = add(
            "Follow",
            "Shift+F",
            self.prompting.follow,
            "Let the model follow this slice's outline through its neighbours",
        )
        self.interpolate = add(
            "Interpolate", "Shift+I", self._interpolate, "Fill the empty slices between those that you drew"
        )
        self.tidy = [
            add("Fill holes", "", lambda: self._reshape("Filling holes", partial(_fill_holes, view.plane.axis))),
            add(
                "Keep the largest part",
                "",
                lambda: self._reshape("Finding parts", lambda one, *_: mask_tools.keep_largest(one)),
            ),
            add("Smooth", "", lambda: self._reshape("Smoothing", lambda one, image, _: mask_tools.smooth(one, image))),
        ]
        self.colour = add("Colour…", "", self._ask_colour)
        self.delete = add("Delete segment", "", self._delete)
        self.hide = add("Hide segments", "Shift+H", self._toggle_hidden, "To see the image alone", True)
        for signal in (segments.changed, session.work_changed, view.plane_changed):
            signal.connect(self._update)
        session.shown_changed.connect(self._begin)
        self.prompting.busy_changed.connect(self._set_cursor)
        self._update()

    @property
    def tool(self) -> tools.Tool | None:
        return self._overlay.tool

    def _begin(self) -> None:
        """A brush for a slide is far too fine for a CT, and the other way round."""
        if self._view.shown:
            side = max(size * step for size, step in zip(self._view.plane.shape, self._view.plane.spacing, strict=True))
            if not side / 500 <= self.options.width <= side / 8:
                self.options.width = float(f"{side / 40:.1g}")
            if not side / 100 <= self.options.reach <= side:
                self.options.reach = float(f"{side / 6:.1g}")
        self._update()
        self.tool_changed.emit()

    def choose(self, tool: tools.Tool | None) -> None:
        if self.tool:
            self.tool.cancel()
        self._overlay.tool = tool
        if tool:
            self._overlay.shows_segments, self._segments.comparison = True, None
            self._segments.refresh()
            self._overlay.parent().setFocus()
        self.prompting.set_active(isinstance(tool, tools.Prompt))
        self._set_cursor()
        self._overlay.redraw()
        self._update()
        self.tool_changed.emit()

    def _set_cursor(self) -> None:
        shapes = Qt.CursorShape
        cursor = shapes.BusyCursor if self.prompting.asked else shapes.CrossCursor if self.tool else shapes.ArrowCursor
        self._overlay.parent().setCursor(cursor)
        self._overlay.update()

    def _update(self) -> None:
        shown, review, segments = self._view.shown, self._session.review, self._segments
        drawable = bool(shown and shown.image.shape[1] * shown.image.shape[2] <= MOST_PIXELS)
        model = self.prompting.model
        helped = bool(
            drawable and shown and review and model and model.takes(shown.image) and not review.blind_to_models
        )
        stack, drawn = drawable and self._view.plane.count > 1, bool(segments.current or segments.waiting)
        enabled = (
            dict.fromkeys(self.all, drawable)
            | dict.fromkeys([*self.tidy, self.colour, self.delete], drawn)
            | {action: helped for tool, action in self.tools.items() if isinstance(tool, tools.Prompt)}
            | {self.follow: helped and stack and drawn, self.interpolate: stack and drawn}
        )
        for action, state in enabled.items():
            action.setEnabled(state)
        if shown and self.tool and not self.tools[self.tool].isEnabled():
            self.choose(None)
        for tool, action in self.tools.items():
            action.setChecked(tool is self.tool)
        self.pan.setChecked(self.tool is None)
        self.hide.setChecked(not self._overlay.shows_segments)

    def _new(self) -> None:
        """A waiting proposal then goes into the new one."""
        assert self._segments.own
        self._segments.select(self._segments.own.new(self._segments.label))
        self.tool_changed.emit()

    def relabel(self, label: str) -> None:
        """For the selected segment, and for new ones."""
        segments, outline = self._segments, self._segments.current
        segments.label = label
        if outline and segments.own and segments.own.find(outline.id):
            segments.edit(lambda own: own.describe(own.find(outline.id) or outline, label))
        elif segments.own:
            segments.select(segments.own.new(label))

    def _ask_colour(self) -> None:
        outline = self._segments.target()
        if (colour := QColorDialog.getColor(QColor(outline.colour), self._window, "The segment's colour")).isValid():
            self._segments.edit(lambda own: own.describe(own.find(outline.id) or outline, colour=colour.name()))

    def _delete(self) -> None:
        if outline := self._segments.current:
            self._segments.edit(lambda own: own.delete(outline))
            self._segments.select(next((one for one in self._segments.snapshot.masks if one.id != outline.id), None))

    def _interpolate(self) -> None:
        axis = self._view.plane.axis
        self._reshape(
            "Interpolating", lambda one, image, context: mask_tools.interpolate(one, image, axis, context.progress)
        )

    def _reshape(self, title: str, tool: Callable[[Segment, Image, Context], Segment]) -> None:
        assert self._view.shown
        self._segments.accept_to_correct()
        outline, image = self._segments.target(), self._view.shown.image

        def work(own: Outlining, context: Context) -> None:
            if not (stored := own.find(outline.id)):
                raise CystViewerError(f"'{outline.label}' is empty. Draw it first.")

            def unless_cancelled(segment: Segment) -> Segment:
                changed = tool(segment, image, context)
                context.progress(1)
                return changed

            own.reshape(stored, unless_cancelled)

        self._segments.edit_slowly(title, work)

    def _toggle_hidden(self) -> None:
        self._overlay.shows_segments = not self._overlay.shows_segments
        self._overlay.update()


def _fill_holes(axis: int, segment: Segment, *_: object) -> Segment:
    return mask_tools.fill_holes(segment, axis)
