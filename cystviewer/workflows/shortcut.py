"""Shortcuts that open the window from the desktop and from the system's menu."""

import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import files, version
from pathlib import Path

from PIL import Image, ImageDraw
from platformdirs import user_data_path, user_desktop_path

from cystviewer.core import CystViewerError
from cystviewer.study.preferences import data_folder

NAME, PROGRAM, PURPOSE = "CystViewer", "cystviewer-window", "Review microscope slides and outline scans"
Writer = Callable[[Path, Path], None]
"""It takes the shortcut's path and the program's."""


def add_shortcuts() -> list[Path]:
    """For this user, in place of any earlier ones."""
    program, (places, write) = _program(), _system()
    data_folder().mkdir(parents=True, exist_ok=True)
    for place in places:
        place.parent.mkdir(parents=True, exist_ok=True)
        write(place, program)
    return places


def remove_shortcuts() -> list[Path]:
    found = [place for place in _system()[0] if place.exists()]
    for place in found:
        (shutil.rmtree if place.is_dir() else Path.unlink)(place)
    return found


def _program() -> Path:
    """The installer has recorded where it put the program, which is often not on the desktop's PATH."""
    for file in files("cystviewer") or ():
        if file.stem == PROGRAM:
            return Path(file.locate()).resolve()
    raise CystViewerError(f"The program {PROGRAM} is missing. Install CystViewer again with pip.")


def _system() -> tuple[list[Path], Writer]:
    """The menu, and the desktop if there is one."""
    write: Writer
    if sys.platform == "win32":
        from win32com.shell import shell, shellcon

        menu = Path(shell.SHGetFolderPath(0, shellcon.CSIDL_PROGRAMS, None, 0))
        desktop = Path(shell.SHGetFolderPath(0, shellcon.CSIDL_DESKTOPDIRECTORY, None, 0))
        name, write = f"{NAME}.lnk", _windows_link
    elif sys.platform == "darwin":
        menu, desktop, name, write = Path.home() / "Applications", user_desktop_path(), f"{NAME}.app", _mac_bundle
    else:
        menu, desktop = user_data_path() / "applications", user_desktop_path()
        name, write = "cystviewer.desktop", _desktop_entry
    return [menu / name, *([desktop / name] if desktop.is_dir() else [])], write


def _windows_link(path: Path, program: Path) -> None:
    import pythoncom
    from win32com.shell import shell

    link = pythoncom.CoCreateInstance(shell.CLSID_ShellLink, None, pythoncom.CLSCTX_INPROC_SERVER, shell.IID_IShellLink)
    link.SetPath(str(program))
    link.SetDescription(PURPOSE)
    link.SetWorkingDirectory(str(Path.home()))
    link.SetIconLocation(str(_icon(data_folder() / "icon.ico")), 0)
    link.QueryInterface(pythoncom.IID_IPersistFile).Save(str(path), 0)


def _mac_bundle(path: Path, program: Path) -> None:
    for folder in ("MacOS", "Resources"):
        (path / "Contents" / folder).mkdir(parents=True, exist_ok=True)
    about = {
        "CFBundleName": NAME,
        "CFBundleIdentifier": "org.cystviewer.window",
        "CFBundlePackageType": "APPL",
        "CFBundleShortVersionString": version("cystviewer"),
        "CFBundleExecutable": NAME,
        "CFBundleIconFile": _icon(path / "Contents/Resources/icon.icns").name,
    }
    (path / "Contents/Info.plist").write_bytes(plistlib.dumps(about))
    _write_executable(path / "Contents/MacOS" / NAME, f"#!/bin/sh\nexec {shlex.quote(str(program))}\n")


def _desktop_entry(path: Path, program: Path) -> None:
    """As the Desktop Entry Specification has it. It allows no `=` in a program's path, so a shell starts ours."""
    words = ('exec "$0" "$@"', str(program).replace("%", "%%"))
    quoted = " ".join('"' + re.sub(r'["`$\\]', r"\\\g<0>", word) + '"' for word in words)
    keys = {
        "Type": "Application",
        "Name": NAME,
        "Comment": PURPOSE,
        "Exec": f"/bin/sh -c {quoted} %f",
        "Icon": str(_icon(data_folder() / "icon.png")),
        "Terminal": "false",
        "Categories": "Science;MedicalSoftware;",
    }
    escapes = str.maketrans({"\\": r"\\", "\n": r"\n", "\t": r"\t", "\r": r"\r"})
    lines = (f"{key}={value.translate(escapes)}\n" for key, value in keys.items())
    _write_executable(path, "".join(["[Desktop Entry]\n", *lines]))
    if gio := shutil.which("gio"):  # or GNOME's desktop asks for Allow Launching
        subprocess.run([gio, "set", path, "metadata::trusted", "true"], capture_output=True, check=False)


def _write_executable(path: Path, text: str) -> None:
    path.write_text(text, "utf-8", "surrogateescape")
    path.chmod(0o755)


def _icon(path: Path) -> Path:
    """An egg between a box's corners, in the format that the suffix names."""
    pen = ImageDraw.Draw(icon := Image.new("RGBA", (1024, 1024)))
    dark, shell, green = "#262930", "#f0d9a8", "#3cdc5a"
    pen.rounded_rectangle((40, 40, 984, 984), 200, dark)
    pen.rounded_rectangle((170, 170, 854, 854), 50, outline=green, width=56)
    pen.rectangle((370, 160, 654, 864), dark)
    pen.rectangle((160, 370, 864, 654), dark)
    pen = ImageDraw.Draw(egg := Image.new("RGBA", icon.size))
    pen.ellipse((222, 352, 802, 672), "#8a6a3a", shell, 44)
    pen.ellipse((342, 447, 682, 577), shell)
    icon.alpha_composite(egg.rotate(35))
    icon.resize((256, 256), Image.Resampling.LANCZOS).save(path)
    return path.absolute()
