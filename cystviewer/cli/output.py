"""What the commands print: results on standard output, and all else on standard error."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import asdict
from typing import Any

from pydantic_core import to_jsonable_python
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.progress import BarColumn, Progress, TextColumn

from cystviewer.cli.tables import fitted
from cystviewer.core import Result
from cystviewer.models import Context, Section
from cystviewer.models.context import Stopwatch

INDENT = 2


class Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json, self.failed = as_json, False
        self._stdout = sys.stdout
        self._out = Console(file=sys.stdout, markup=False, highlight=False, emoji=False)
        self._err = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._progress: Progress | None = None

    def result(
        self, record: dict[str, Any], text: str = "", sections: Iterable[Section] = (), notes: Iterable[str] = ()
    ) -> None:
        """The record for `--json`. Otherwise the text, with its notes and sections indented under it."""
        if self._progress:
            self._progress.stop()
        if self.as_json:
            plain = to_jsonable_python(record, inf_nan_mode="null", fallback=_plain)
            print(json.dumps(plain), file=self._stdout, flush=True)
        else:
            self._show(text, list(sections), notes)
        if self._progress:
            self._progress.start()

    def _show(self, text: str, sections: list[Section], notes: Iterable[str]) -> None:
        indent = INDENT if text else 0

        def under(part: RenderableType, style: str = "") -> None:
            self._out.print(Padding.indent(part, indent), style=style)

        if text:
            self._out.print(text, soft_wrap=True)
        for note in notes:
            self._out.print(f"{' ' * indent}Note: {note}", soft_wrap=True)
        # A section of plots or pictures alone has nothing for a terminal.
        shown = [one for one in sections if one.table or one.text or not (one.plots or one.pictures)]
        for at, section in enumerate(shown):
            if at:
                self._out.print()
            under(section.title, "bold")
            if section.text:
                under(section.text)
            for part, table in enumerate(fitted(section.table, self._out.width - indent) if section.table else ()):
                if part:
                    self._out.print()
                under(table)
        if shown:
            self._out.print()

    def say(self, text: str) -> None:
        self._err.print(text)

    def problems(self, problems: Iterable[object]) -> None:
        """Each one makes the exit status 1."""
        for problem in problems:
            self.failed = True
            self._err.print(f"Error: {problem}")

    @contextmanager
    def working(self, title: str) -> Iterator[Context]:
        """Shows progress on a terminal. Whatever a model prints goes to standard error."""
        columns = TextColumn("{task.description}", markup=False), BarColumn()
        progress = Progress(*columns, console=self._err, transient=True, redirect_stdout=False)
        task, watch = progress.add_task(title, total=1), Stopwatch()

        def show(done: float, text: str) -> None:
            progress.update(task, completed=done, description=f"{title} {text} {watch.time_left(done)}")

        with redirect_stdout(sys.stderr), progress if self._err.is_terminal else nullcontext():
            self._progress = progress if self._err.is_terminal else None
            try:
                yield Context(show, self.say)
            finally:
                self._progress = None


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def result_record(result: Result) -> dict[str, Any]:
    """A result without its pixels."""
    return {
        "boxes": [asdict(box) for box in result.boxes],
        "candidates": [asdict(box) for box in result.candidates],
        "threshold": result.threshold,
        "segments": [{"label": one.label, "score": one.score, "voxels": one.crop.sum()} for one in result.segments],
        "findings": result.findings,
        "measurements": result.measurements,
        "images": {
            name: {"shape": image.shape, "scale": image.scale, "offset": image.offset}
            for name, image in result.images.items()
        },
        "notes": result.notes,
    }
