"""What the groups of keys and buttons share."""

from collections.abc import Callable

from qtpy.QtCore import QObject
from qtpy.QtGui import QAction, QKeySequence
from qtpy.QtWidgets import QWidget

from cystviewer.ui.session import Session


class Actions(QObject):
    """The keys are among the few that napari's layers leave free."""

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(session)
        self._window, self._session = window, session
        self.all: list[QAction] = []

    def _add(self, text: str, key: str, call: Callable[[], object], tip: str = "", checkable: bool = False) -> QAction:
        def run() -> None:
            self._session.say("")
            with self._session.guarded():
                call()
            self._update()

        action = QAction(text, self, shortcut=QKeySequence(key), toolTip=tip or text, checkable=checkable)
        action.triggered.connect(lambda: run())
        self._window.addAction(action)
        self.all.append(action)
        return action

    def _update(self) -> None:
        """Enable and check each as things now stand."""
        raise NotImplementedError
