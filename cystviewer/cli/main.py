"""Starting the program on any system, with or without a terminal."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Container
from pathlib import Path

import typer

from cystviewer.cli.commands import app

DEBUG = "CYSTVIEWER_DEBUG"
"""Set it to see tracebacks, a model's included."""


def main(arguments: list[str] | None = None) -> None:
    """Without `arguments` it is the whole program, and takes those of the process."""
    _open_streams()
    commands = typer.main.get_command(app).commands  # type: ignore[attr-defined]
    if arguments is None:
        _own_process()
        sys.argv[1:] = command_first(sys.argv[1:], commands)  # Typer expands wildcards on Windows in these alone
    app(None if arguments is None else command_first(arguments, commands), prog_name="cystviewer")


def _own_process() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # In the C locale, no other letter could be read in a name, and a study's files would go by other keys.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    atexit.register(gc.freeze)  # spares the exit a last search through numba's or torch's objects
    if os.environ.get(DEBUG):
        logging.basicConfig()
        logging.getLogger("cystviewer").setLevel(logging.DEBUG)
    else:
        sys.excepthook = _unexpected


def _unexpected(kind: type[BaseException], error: BaseException, traceback: object) -> None:
    print(f"Error: CystViewer failed with {kind.__name__}: {error}. Set {DEBUG}=1 to see where.", file=sys.stderr)


def _open_streams() -> None:
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # under pythonw, where a download's progress bar would fail
            setattr(sys, name, stream := Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def command_first(arguments: list[str], commands: Container[str]) -> list[str]:
    """`--json` and `--annotations` may stand before the command, and a path alone means `open`."""
    at = 0
    while arguments[at : at + 1] in (["--json"], ["--annotations"]):
        at += 1 if arguments[at] == "--json" else 2
    first = next(iter(arguments[at:]), "")
    if first in commands:
        return [first, *arguments[:at], *arguments[at + 1 :]]
    mistyped = first.isalpha() and not Path(first).exists()
    return arguments if first in ("--help", "--version") or mistyped else ["open", *arguments]
