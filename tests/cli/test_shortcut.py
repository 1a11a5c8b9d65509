import plistlib
import shutil
import subprocess
import sys
import time
from unittest.mock import MagicMock

import pytest
from PIL import Image as Pillow

from cystviewer.workflows import shortcut

posix = pytest.mark.skipif(sys.platform == "win32", reason="it starts a shell script")


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "home/Desktop").mkdir(parents=True)
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path / "home")
    monkeypatch.setattr(shortcut, "user_desktop_path", lambda: tmp_path / "home/Desktop")
    monkeypatch.setattr(shortcut, "user_data_path", lambda: tmp_path / "home/share")
    return tmp_path / "home"


@pytest.fixture
def started(tmp_path, monkeypatch):
    """The file in which a stand-in for the program, at an awkward path, notes its arguments."""
    (folder := tmp_path / '卵 a=b 100%f $HOME `id` "it\'s" \\n\nX=;').mkdir()
    (program := folder / "cystviewer-window").write_text('#!/bin/sh\nprintf "[%s]" "$@" > "$0.log"\n', "utf-8")
    program.chmod(0o755)
    monkeypatch.setattr(shortcut, "_program", lambda: program)
    return folder / "cystviewer-window.log"


@pytest.mark.skipif(not (shutil.which("gio") and shutil.which("desktop-file-validate")), reason="needs GLib's tools")
def test_the_linux_entry_is_valid_and_starts_the_program_with_a_dropped_folder(call, home, started, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    places = [home / "share/applications/cystviewer.desktop", home / "Desktop/cystviewer.desktop"]
    assert call("shortcut")[:2] == (0, "".join(f"Added {place}\n" for place in places))
    assert subprocess.check_output(["desktop-file-validate", *places]) == b""
    subprocess.run(["gio", "launch", places[1], home / "my $lides"], check=True)
    deadline = time.monotonic() + 30
    while not (started.exists() and started.stat().st_size) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert started.read_text("utf-8") == f"[{home / 'my $lides'}]"
    assert call("shortcut", "--remove")[0] == 0 and not any(place.exists() for place in places)


@posix
def test_the_mac_bundle_names_its_icon_and_starts_the_program(home, started, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    (home / "Desktop").rmdir()
    bundle = home / "Applications/CystViewer.app"
    assert shortcut.add_shortcuts() == shortcut.add_shortcuts() == [bundle]
    about = plistlib.loads((bundle / "Contents/Info.plist").read_bytes())
    with Pillow.open(bundle / "Contents/Resources" / about["CFBundleIconFile"]) as icon:
        assert icon.format == "ICNS"
    subprocess.run([bundle / "Contents/MacOS" / about["CFBundleExecutable"]], check=True)
    assert started.exists() and shortcut.remove_shortcuts() == [bundle] and not bundle.exists()


def test_windows_is_asked_for_a_link_in_both_places(home, monkeypatch):
    com, shell = MagicMock(), MagicMock()
    folders = {shell.shellcon.CSIDL_PROGRAMS: home / "Menu", shell.shellcon.CSIDL_DESKTOPDIRECTORY: home / "Desktop"}
    shell.shell.SHGetFolderPath = lambda window, which, token, flags: str(folders[which])
    for name, module in {"pythoncom": com, "win32com": shell, "win32com.shell": shell}.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(sys, "platform", "win32")
    shortcut.add_shortcuts()
    link = com.CoCreateInstance()
    saved = [one.args[0] for one in link.QueryInterface().Save.call_args_list]
    assert saved == [str(folder / "CystViewer.lnk") for folder in folders.values()]
    assert shutil.which(link.SetPath.call_args.args[0])
    with Pillow.open(link.SetIconLocation.call_args.args[0]) as icon:
        assert icon.format == "ICO"


def test_no_shortcut_is_made_to_a_window_that_cannot_open(call, home, monkeypatch):
    monkeypatch.setattr("cystviewer.cli.window.find_spec", lambda name: None)
    status, _, err = call("shortcut")
    assert status == 1 and "pip install PySide6" in err and not list(home.rglob("*.*"))
