"""The window with one plugin more, or fewer."""

import sys
from importlib.metadata import EntryPoints, distribution
from itertools import islice
from pathlib import Path

import pytest
from support import install

from cystviewer.models import Context
from cystviewer.reports.measurements import installed
from cystviewer.workflows.demo import make_demo

BUILT_IN = distribution("cystviewer").entry_points.select(group="cystviewer.models")
PACKAGES = sorted({point.module.partition(".")[0] for point in BUILT_IN})


@pytest.fixture(autouse=True)
def listed_anew():
    installed.cache_clear()
    yield
    installed.cache_clear()


@pytest.mark.parametrize("package", PACKAGES)
def test_the_demo_opens_without_a_plugin(launch, tmp_path, monkeypatch, package):
    for kind in (point.load() for point in BUILT_IN):
        monkeypatch.setattr(kind, "demo_cases", lambda self, cases=kind.demo_cases: islice(cases(self), 1))
    for module in [name for name in sys.modules if name.partition(".")[0] == package]:
        monkeypatch.setitem(sys.modules, module, None)  # as if its folder were deleted
    scores = make_demo(tmp_path, Context())
    assert set(scores) == {"pinworm", "ovarian"} - {package.removeprefix("cystviewer_")}
    window = launch(tmp_path, model=None)
    for entry in window.review.study.entries.values():
        window.session.go(entry)
        window.settle()
        assert window.session.shown.entry is entry
    failed = {one.name for one in window.panel.models.chooser.listings if not one.model}
    assert failed - {"broken"} == {point.name for point in BUILT_IN if point.module.startswith(package)}


def test_a_reader_can_work_with_no_model_installed(launch, folder, monkeypatch):
    monkeypatch.setattr("cystviewer.models.registry.entry_points", lambda group: EntryPoints())
    window = launch(folder, model=None)
    window.press("F5", "N")
    window.drag((20, 30), (60, 70))
    assert not window.panel.models.chooser.listings and len(window.review.marks(window.session.entry)) == 1


def test_the_example_plugin_has_a_form_and_fills_the_gallery(launch, folder, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "resources/example_plugin")
    monkeypatch.syspath_prepend(install(tmp_path / "site", "dark_spots", example="dark_spots:DarkSpots"))
    window = launch(folder, model="example")
    assert window.panel.models.chooser.form.isVisibleTo(window.panel.models)
    window.press("F5")
    assert [one.box.label for one in window.review.queue("s1")] == ["spot"] * 3
