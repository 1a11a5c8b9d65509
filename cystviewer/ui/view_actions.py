"""The keys for planes, windows and playing, and the bar under the image that shows them."""

from functools import partial

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QComboBox, QMenu, QSlider, QWidget
from superqt.utils import signals_blocked

from cystviewer.analysis.display import PRESETS, preset_range
from cystviewer.analysis.planes import NAMES
from cystviewer.ui.actions import Actions
from cystviewer.ui.session import Session
from cystviewer.ui.side_view import SideView
from cystviewer.ui.view import View
from cystviewer.ui.widgets import ActionButton, column, menu_button, row

SLICES_A_SECOND = 12


class ViewActions(Actions):
    def __init__(self, window: QWidget, session: Session, view: View) -> None:
        super().__init__(window, session)
        self._view = view
        self.planes = {
            name: self._add(
                name.capitalize(), key, partial(view.set_plane, name), "Through the point under the mouse", True
            )
            for name, key in zip(NAMES, "890", strict=True)
        }
        self.windows = [
            self._add("The file's own window", "Ctrl+9", lambda: view.set_limits(view.own_limits)),
            *(
                self._add(f"{name.capitalize()} window", f"Ctrl+{number}", partial(view.set_limits, preset_range(name)))
                for number, name in enumerate(PRESETS, 1)
            ),
        ]
        self.play = self._add("Play", "Shift+C", self._toggle_playing, "Run through the frames", True)
        self._clock = QTimer(self, timeout=self._next_frame)
        self._clock.setTimerType(Qt.TimerType.PreciseTimer)
        session.shown_changed.connect(self._clock.stop)
        for signal in (session.shown_changed, view.plane_changed):
            signal.connect(self._update)
        self._update()

    def _toggle_playing(self) -> None:
        assert self._view.shown
        seconds = self._view.shown.image.frame_seconds or 1 / SLICES_A_SECOND
        self._clock.stop() if self._clock.isActive() else self._clock.start(round(1000 * seconds))

    def stop(self) -> None:
        self._clock.stop()
        self._update()

    def _next_frame(self) -> None:
        self._view.set_index((self._view.index + 1) % self._view.plane.count)

    def _update(self) -> None:
        view, shown = self._view, self._view.shown
        for name, action in self.planes.items():
            action.setEnabled(any(plane.name == name for plane in view.planes))
            action.setChecked(bool(shown) and view.plane.name == name)
        grey = bool(shown and not shown.image.rgb)
        may_be_ct = bool(shown and (shown.image.unit == "HU" or (shown.image.geometry and not shown.image.modality)))
        for at, action in enumerate(self.windows):
            action.setEnabled(grey and (may_be_ct or not at))
        self.play.setEnabled(bool(shown) and view.plane.count > 1)
        self.play.setChecked(self._clock.isActive())


class ViewBar(QWidget):
    """Visible for scans and stacks."""

    def __init__(self, session: Session, view: View, actions: ViewActions, side: SideView) -> None:
        super().__init__()
        self._session, self._view, self._side = session, view, side
        self.slider = QSlider(Qt.Orientation.Horizontal, focusPolicy=Qt.FocusPolicy.NoFocus)
        self.slider.setToolTip("The wheel and the arrow keys go through the slices too. Ctrl+wheel zooms.")
        (menu := QMenu(self)).addActions(actions.windows)
        self.windows = menu_button("Window", menu, "Or drag on the image with the right button")
        self._play = ActionButton(actions.play)
        self.beside = QComboBox(focusPolicy=Qt.FocusPolicy.NoFocus, minimumWidth=170, maximumWidth=240)
        self._planes = [ActionButton(action) for action in actions.planes.values()]
        line = row(*self._planes, self.slider, self._play, self.windows, self.beside, grows=self.slider)
        line.insertStretch(len(self._planes), 0)
        column(line, inside=self).setContentsMargins(4, 0, 4, 2)
        self.slider.valueChanged.connect(view.set_index)
        self.beside.activated.connect(self._chosen)
        session.shown_changed.connect(self._begin)
        side.changed.connect(self._begin)
        for signal in (view.plane_changed, view.slice_changed):
            signal.connect(self._follow)
        self._begin()

    def _begin(self) -> None:
        shown, others = self._view.shown, self._side.candidates()
        self.setVisible(bool(shown and shown.stack))
        for one in self._planes:
            one.setVisible(bool(shown and shown.image.geometry))
        self.beside.clear()
        self.beside.addItem("Show beside it…" if not self._side.entry else "Nothing beside it")
        for entry in others:
            self.beside.addItem(entry.title, entry.key)
        self.beside.setCurrentIndex(others.index(self._side.entry) + 1 if self._side.entry in others else 0)
        self.beside.setVisible(bool(others))
        self._follow()

    def _chosen(self) -> None:
        if review := self._session.review:
            self._side.open(review.study.entries.get(self.beside.currentData()))

    def _follow(self) -> None:
        if self._view.shown:
            with signals_blocked(self.slider):
                self.slider.setMaximum(self._view.plane.count - 1)
                self.slider.setValue(self._view.index)
            for part in (self.slider, self._play):
                part.setVisible(self._view.plane.count > 1)
