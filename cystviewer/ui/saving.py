"""Telling the reader whether her work is saved, and not closing over what is not."""

from collections.abc import Callable

from napari.utils.notifications import show_error
from qtpy.QtCore import QObject, Qt
from qtpy.QtWidgets import QMessageBox, QWidget

from cystviewer.ui.session import Session
from cystviewer.ui.widgets import ALARM, ElidingLabel, button, label, row, tip

NOTICE = "background: #f0c350; color: black; padding: 2px 6px"
Buttons = QMessageBox.StandardButton


def _danger(session: Session) -> str:
    """Why some work is only in memory, or nothing."""
    if not (session.review and (autosave := session.review.study.autosave).unsaved):
        return ""
    if session.stuck:
        return "Your latest work is not saved yet, as the study's folder does not answer."
    error = autosave.failed and autosave.error
    return f"Your latest work is not saved: its file {error.cause}." if error else ""


class SaveBanner(QWidget):
    """Visible while work cannot reach the study's own folder."""

    def __init__(self, session: Session, save_elsewhere: Callable[[], object]) -> None:
        super().__init__()
        self._session, self.text, self.state = session, ElidingLabel(), label()
        """`state` is for the status bar's corner."""
        self.retry = button("Try again", session.retry_saving)
        self.elsewhere = button("Save elsewhere…", save_elsewhere)
        row(self.text, self.retry, self.elsewhere, grows=self.text, inside=self)
        session.saving_changed.connect(self._update)
        self._update()

    def _update(self) -> None:
        if not (review := self._session.review):
            self.hide()
            return
        autosave, store, danger = review.study.autosave, review.study.home.store, _danger(self._session)
        aside = "" if danger or not (autosave.waiting and autosave.error) else autosave.error.cause
        saved = "✓ Saved on this computer" if aside else "✓ Saved"
        self.state.setText("NOT SAVED" if danger else "Saving…" if autosave.unsaved else saved)
        self.state.setToolTip(tip(f"In {store.spare if autosave.waiting else store.folder}"))
        self.setVisible(bool(danger or aside))
        if danger or aside:
            self.text.setStyleSheet(ALARM if danger else NOTICE)
            self.text.setText(
                f"{danger} Keep this window open; it goes on trying."
                if danger
                else f"The study's folder {aside}. Your work is kept on this computer, and moves to the study "
                f"once it can. It is in {store.spare}"
            )
            for one in (self.retry, self.elsewhere):
                one.setVisible(not self._session.stuck)


class SaveAlarm(QObject):
    """In her own napari the user can close the panel that has the banner. napari then tells her."""

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(session)
        self._window, self._session, self._told = window, session, ""
        session.saving_changed.connect(self._check, Qt.ConnectionType.QueuedConnection)

    def _check(self) -> None:
        told, self._told = self._told, _danger(self._session)
        if self._told not in ("", told) and not any(one.isVisible() for one in self._window.findChildren(SaveBanner)):
            show_error(f"CystViewer: {self._told}")


def may_close(window: QWidget, session: Session, save_elsewhere: Callable[[], object]) -> bool:
    """It asks about whatever would be lost. Enter and Esc never discard anything."""
    if entry := session.unfinished():
        text = tip(f"An outline on {entry.title} is not accepted yet. Discard it and quit?")
        answer = QMessageBox.warning(window, "Not accepted", text, Buttons.Discard | Buttons.Cancel, Buttons.Cancel)
        if answer != Buttons.Discard:
            return session.may_leave()
    session.mask_task.cancel()
    while not session.save_now():
        offered, advice = Buttons.Retry | Buttons.Discard | Buttons.Cancel, "If you quit now, it is lost."
        if not session.stuck:
            offered, advice = offered | Buttons.Save, f"{advice} Save keeps it in a folder that you choose."
        answer = QMessageBox.warning(
            window, "Not saved", tip(f"{_danger(session)}\n\n{advice}"), offered, Buttons.Retry
        )
        if answer == Buttons.Save:
            save_elsewhere()
        elif answer != Buttons.Retry:
            return bool(answer == Buttons.Discard)
    return True
