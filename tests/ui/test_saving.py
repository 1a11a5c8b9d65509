"""What the reader sees, and keeps, when her work cannot be saved."""

import errno
import threading
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QMessageBox
from support import boxes_of, draw, opened, spot

from cystviewer.study.store import Store

KEY, Buttons = "s1/f1.png", QMessageBox.StandardButton


def answering(monkeypatch, *answers):
    """Returns the texts that were shown."""
    left, texts = list(answers), []
    monkeypatch.setattr(QMessageBox, "warning", lambda _, title, text, *rest: texts.append(text) or left.pop(0))
    return texts


def test_a_full_disk_shows_at_once_holds_the_window_open_and_offers_another_place(
    launch, folder, tmp_path, monkeypatch
):
    ui, replace, stick = launch(folder), Path.replace, tmp_path / "stick"
    banner = ui.panel.status.banner

    def full(source, target):
        if not target.is_relative_to(stick) and target.name != "preferences.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", full)
    monkeypatch.setattr("cystviewer.ui.saving.show_error", (alarms := []).append)
    ui.panel.docks[1].hide()
    draw(ui.review, KEY, spot(5, 5))
    ui.until(lambda: banner.state.text() == "NOT SAVED" and alarms)
    ui.panel.docks[1].show()
    assert banner.isVisible() and "No space" in banner.text.text()
    texts = answering(monkeypatch, Buttons.Retry, Buttons.Cancel, Buttons.Save)
    ui.window.close()
    assert ui.window.isVisible() and len(texts) == 2 and "No space" in texts[0]
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(stick))
    ui.close()
    assert len(boxes_of(opened(folder), KEY)) == 1


def test_a_share_that_vanishes_returns_is_shared_and_hangs(launch, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("cystviewer.ui.session.STUCK_MS", 100)
    monkeypatch.setattr("cystviewer.ui.missing_files.RETRY_MS", 100)
    ui = launch(folder)
    banner, last = ui.panel.status.banner, ui.review.study.entries["s2/f1.png"]
    folder.rename(away := tmp_path / "away")
    draw(ui.review, KEY, spot(5, 5))
    ui.session.go(last)
    ui.until(lambda: last.error and banner.state.text() == "✓ Saved on this computer")
    assert banner.isVisible() and "cannot be reached" in banner.text.text()
    away.rename(folder)
    ui.until(lambda: ui.session.shown and ui.session.shown.entry is last and not ui.session.problems)
    banner.retry.click()
    ui.until(banner.isHidden)

    draw(opened(folder), KEY, spot(50, 50))
    draw(ui.review, KEY, spot(90, 90))
    ui.until(lambda: "Another window" in ui.message)
    assert len(boxes_of(ui.review, KEY)) == 3
    draw(opened(folder), "s1/f2.png", spot(50, 50))
    ui.session.go(ui.review.study.entries["s1/f2.png"])
    ui.until(lambda: len(ui.texts()) == 1)
    ui.settle()

    answers, save = threading.Event(), Store.save
    monkeypatch.setattr(Store, "save", lambda *arguments: answers.wait(60) and save(*arguments))
    draw(ui.review, KEY, spot(120, 120))
    ui.until(lambda: banner.isVisible() and "does not answer" in banner.text.text())
    texts = answering(monkeypatch, Buttons.Cancel)
    ui.window.close()
    answers.set()
    assert ui.window.isVisible() and "does not answer" in texts[0]
    ui.until(lambda: banner.state.text() == "✓ Saved")
    assert len(boxes_of(opened(folder), KEY)) == 4
