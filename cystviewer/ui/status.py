"""Progress, messages, the reader, and whether the work is saved."""

from qtpy.QtWidgets import QProgressBar, QWidget

from cystviewer.core.words import counted
from cystviewer.models import Section
from cystviewer.ui.review_actions import ReviewActions
from cystviewer.ui.saving import SaveBanner
from cystviewer.ui.session import Session
from cystviewer.ui.study_actions import StudyActions
from cystviewer.ui.widgets import ALARM, ElidingLabel, button, caption, column, label, row, show_sections
from cystviewer.ui.workers import Task


class TaskBar(QWidget):
    """Visible while its task runs."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.text, self.bar = label(), QProgressBar(maximum=1000, textVisible=False, maximumWidth=130)
        self.cancel = button("Cancel", task.cancel)
        row(self.text, self.bar, self.cancel, grows=self.text, inside=self)
        self._task = task
        task.progressed.connect(self._show)
        task.busy_changed.connect(self.setVisible)
        self.setVisible(task.busy)

    def _show(self, fraction: float, text: str) -> None:
        self.bar.setValue(round(fraction * 1000))
        self.text.setText(text)
        self.cancel.setEnabled(not self._task.cancelled)


class StatusBar(QWidget):
    def __init__(self, session: Session, actions: ReviewActions, commands: StudyActions) -> None:
        super().__init__()
        self._session = session
        self.tasks = [TaskBar(task) for task in (*session.tasks, session.training_task)]
        self.message, self.device = ElidingLabel(), label()
        self.problems = button("", self._list_problems)
        self.reader = button("", actions.ask_reader, "Change the reader")
        self.banner = SaveBanner(session, commands.save_elsewhere)
        parts = (*self.tasks, self.message, self.problems, self.reader, self.device, self.banner.state)
        (line := row(*parts, grows=self.message)).setSpacing(10)
        column(self.banner, line, inside=self).setContentsMargins(4, 0, 8, 2)
        session.said.connect(self._say)
        session.saving_changed.connect(self._update)
        for task in session.tasks:
            task.busy_changed.connect(self._update)
        self._say("", False)
        self._update()

    def _say(self, text: str, problem: bool) -> None:
        self.message.setText(text)
        if (style := ALARM if problem else "") != self.message.styleSheet():
            self.message.setStyleSheet(style)
        self.problems.setText(counted(len(self._session.problems), "problem"))
        self.problems.setVisible(bool(self._session.problems))

    def _list_problems(self) -> None:
        show_sections(self, "Problems", [Section("", "\n".join(self._session.problems))])

    def _update(self) -> None:
        session = self._session
        blind = ", blind to models" if session.review and session.review.blind_to_models else ""
        self.reader.setText(caption(f"Reader: {session.reader or 'not set'}{blind}"))
        self.device.setText(" · ".join(filter(None, ["Watching the folder" * session.watching, session.device])))
