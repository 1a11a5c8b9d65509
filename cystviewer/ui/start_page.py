"""What an empty window offers."""

from functools import partial

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QFrame, QWidget

from cystviewer.models.card import RESEARCH_USE
from cystviewer.study.preferences import Preferences
from cystviewer.ui.widgets import button, column, label, row
from cystviewer.ui.workspace import Workspace


class StartPage(QFrame):
    """It covers the canvas until a study is open."""

    def __init__(self, canvas: QWidget, space: Workspace) -> None:
        super().__init__(canvas, autoFillBackground=True)
        title = label("CystViewer")
        title.setStyleSheet("font-size: 24pt")
        self.open, self.demo = (
            button("Open folder…", space.commands.choose_folder),
            button("Try the demo", space.commands.open_demo),
        )
        self.recent = []
        for path in Preferences.load().recent[:5]:
            self.recent.append(button(f"{path.name}   in {path.parent.name}", partial(space.commands.open, path)))
        for widget in (self.open, self.demo):
            widget.setStyleSheet("font-size: 12pt; padding: 10px 26px")
        hint = label("Open a folder of slides, a PACS export or a CD, or drop it here.")
        heading = [label("Recent studies", bold=True)] if self.recent else []
        notice = label(RESEARCH_USE)
        middle = column(None, title, hint, row(self.open, self.demo), *heading, *self.recent, None, notice)
        middle.setSpacing(10)
        for text in (title, notice):
            text.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        column(row(None, middle, None), inside=self)
        canvas.installEventFilter(self)
        space.session.study_changed.connect(self.hide)
        self.setGeometry(canvas.rect())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.resize(event.size())
        return False
