"""From an outline to signs, a stage, a suggestion and the report, in the real window."""

from dataclasses import replace

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QPushButton
from support import opened

from cystviewer import Finding
from cystviewer.formats.dicom.writing import ct_files
from cystviewer.study.outlining import Outlining
from cystviewer_echino import phantoms


def write(folder, patient, cysts, seed):
    image, segments = phantoms.scan(cysts, seed, slices=3)
    (folder / patient).mkdir(parents=True)
    for at, content in enumerate(ct_files(image, patient, "")):
        (folder / patient / str(at)).write_bytes(content)
    return segments


def shows(ui, words):
    ui.until(lambda: words in ui.panel.inspector.text())


def answer(ui, question, choice):
    QTest.mouseClick(ui.panel.findings.fields[question].buttons[choice], Qt.MouseButton.LeftButton)
    ui.settle()


def test_outline_signs_stage_suggestion_and_report(launch, tmp_path, monkeypatch):
    monkeypatch.setattr("cystviewer.ui.exchange.QDesktopServices.openUrl", lambda _: None)
    folder = tmp_path / "study"
    write(folder, "A", [("CE2", -20, -50, 30), ("CE5", -20, 50, 26)], 9)
    staged = [
        write(folder, name, [("CE2", -20, -50, 24 + at), ("CE5", -20, 50, 28 - at)], at)
        for at, name in enumerate("BCD")
    ]
    review = opened(folder)
    for entry, segments in zip(list(review.study.entries.values())[1:], staged, strict=True):
        Outlining(review, entry).add([replace(one, findings={"stage": one.findings["stage"]}) for one in segments])
    ui = launch(folder, model=None)
    assert ui.session.model == "echino"
    for x, radius in ((136.5, 33), (247.5, 29)):
        ui.press("Shift+N", "Shift+B")
        ui.space.masks.options.width = 2 * radius * 0.9
        ui.click((x, 170))
    ui.panel.setCurrentWidget(ui.panel.findings)
    shows(ui, "Suggested: CE5")
    assert "6 of 6 right" in ui.panel.inspector.text() and "Open: Is the content" in ui.panel.inspector.text()
    evidence = dict(ui.panel.inspector.parts[1][0].inspection.section.table)
    assert int(evidence["Rim that is calcified"][:-1]) > 90 and int(evidence["Solid"][:-1]) > 90
    own = Outlining(ui.review, ui.session.entry)
    assert [own.findings(one) for one in own.outlines] == [{}, {}]
    ui.panel.inspector.parts[-1][1].findChild(QPushButton).click()
    ui.click((136.5, 170))
    shows(ui, "Suggested: CE2")
    answer(ui, "content", "fluid")
    answer(ui, "daughters", "yes")
    shows(ui, "Open: Is there a detached membrane?")
    answer(ui, "membrane", "no")
    shows(ui, "CE2 · Gharbi III · active · medium")
    ui.space.commands.exchange.staging(tmp_path / "r.html", ui.session.entry)
    ui.until(lambda: "Wrote" in ui.message)
    page = (tmp_path / "r.html").read_text()
    assert all(one in page for one in ("<td>CE2</td>", "Daughter cysts or septa in fluid", "<td>CE5</td>"))
    again = Outlining(review := opened(folder), review.study.entries[own.entry.key])
    assert again.findings(again.outlines[1]) == {"stage": Finding("CE5")}
