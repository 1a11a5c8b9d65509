"""Starting the program on any system, with or without a terminal."""

import atexit
import gc
import io
import logging
import os
import sys
from pathlib import Path

from typer.main import get_command

from cystviewer.cli.commands import app

DEBUG = "CYSTVIEWER_DEBUG"
"""Set it to see tracebacks, a model's included."""


def main(arguments: list[str] | None = None) -> None:
    """Without `arguments` it is the whole program, and takes those of the process."""
    _open_streams()
    if arguments is None:
        _as_program()
    else:
        app(command_first(arguments), prog_name="cystviewer")


def _as_program() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # In the C locale, no other letter could be read in a name, and a study's files would go by other keys.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    atexit.register(gc.freeze)  # spares the exit a last search through numba's or torch's objects
    if debug := os.environ.get(DEBUG):
        logging.basicConfig()
        logging.getLogger("cystviewer").setLevel(logging.DEBUG)
    sys.argv[1:] = command_first(sys.argv[1:])  # on Windows, Typer expands wildcards in these alone
    try:
        app(prog_name="cystviewer")
    except Exception as error:
        if debug:
            raise
        sys.exit(f"Error: CystViewer failed with {type(error).__name__}: {error}. Set {DEBUG}=1 to see where.")


def _open_streams() -> None:
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # under pythonw, where a download's progress bar would fail
            setattr(sys, name, stream := Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def command_first(arguments: list[str]) -> list[str]:
    """`--json` and `--annotations` may stand before the command, and a path alone means `open`."""
    at = 0
    while arguments[at : at + 1] in (["--json"], ["--annotations"]):
        at += 1 if arguments[at] == "--json" else 2
    first = next(iter(arguments[at:]), "")
    if first in get_command(app).commands:  # type: ignore[attr-defined]
        return [first, *arguments[:at], *arguments[at + 1 :]]
    mistyped = first.isalpha() and not Path(first).exists()
    return arguments if first in ("-h", "--help", "--version") or mistyped else ["open", *arguments]
