"""Progress, messages, the reader, and whether the work is saved."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QProgressBar, QWidget

from cystviewer.core.words import counted
from cystviewer.models import Section
from cystviewer.ui.review_actions import ReviewActions
from cystviewer.ui.session import Session
from cystviewer.ui.study_actions import StudyActions
from cystviewer.ui.widgets import ElidingLabel, button, column, label, row, show_sections, tip
from cystviewer.ui.workers import Task

ALARM = "background: #a31515; color: white; padding: 2px 6px; border-radius: 3px"


class TaskBar(QWidget):
    """Visible while its task runs."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.text, self.bar = label(), QProgressBar(maximum=1000, textVisible=False, maximumWidth=130)
        self.cancel = button("Cancel", task.cancel)
        row(self.text, self.bar, self.cancel, inside=self)
        self.cancel.setFocusPolicy(Qt.FocusPolicy.NoFocus)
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
        self.tasks = [TaskBar(task) for task in session.tasks]
        self.message, self.device, self.saved, self.warning = ElidingLabel(), label(), label(), ElidingLabel()
        self.problems, self.reader = button("", self._list_problems), button("", actions.ask_reader)
        self.reader.setToolTip("Change the reader")
        self.banner = QWidget()
        offers = button("Try again", session.retry_saving), button("Save elsewhere…", commands.save_elsewhere)
        row(self.warning, *offers, grows=self.warning, inside=self.banner)
        line = row(*self.tasks, self.message, self.problems, self.reader, self.device, self.saved, grows=self.message)
        line.setSpacing(10)
        column(self.banner, line, inside=self).setContentsMargins(4, 0, 8, 2)
        for widget in (self.problems, self.reader):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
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
        self.reader.setText(f"Reader: {session.reader or 'not set'}{blind}".replace("&", "&&"))
        self.device.setText(" · ".join(filter(None, ["Watching the folder" * session.watching, session.device])))
        if not session.review:
            self.banner.hide()
            return
        autosave, store = session.review.study.autosave, session.review.study.home.store
        lost = bool(autosave.unsaved and autosave.failed)
        self.saved.setText("NOT SAVED" if lost else "Saving…" if autosave.unsaved else "✓ Saved")
        self.saved.setToolTip(tip(f"In {store.spare if autosave.waiting else store.folder}"))
        self.banner.setVisible(lost or bool(autosave.waiting and autosave.error))
        if autosave.error:
            self.warning.setStyleSheet(ALARM if lost else "")
            self.warning.setText(
                f"Your latest work is only in memory: its file {autosave.error.cause}."
                if lost
                else f"Your work is saved on this computer, and moves to the study when it can. {autosave.error}."
            )
