"""A run's table on disk, which the same call can add to."""

import hashlib
import json
import re
import time
from collections import UserString
from collections.abc import Sequence
from pathlib import Path

from cystviewer.core import FileError, UsageError
from cystviewer.formats.atomic import write_atomically
from cystviewer.formats.tables import Row, read_rows, table_bytes
from cystviewer.models import Context

RECORD, ERROR = "diagnostics_run", "error"
"""The first holds digests of the settings, of which image it is, of all that was read, and of the row itself."""
_NUMBER = re.compile(r"[-+]\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)


class GrowingTable:
    """The rows of each key, in the keys' order. It starts with those in `out` that still hold.

    A key is the digests of the run, of an image's identity and of its state, with dashes between them.
    """

    def __init__(self, out: Path | None, run: str, keys: Sequence[str], context: Context, replacing: bool) -> None:
        self.rows = _earlier(out, run, keys, context, replacing) if out else {}
        self._out, self._keys, self._due = out, keys, time.monotonic() + 2

    def add(self, key: str, rows: Sequence[Row]) -> None:
        """It saves now and then, for no more than a twentieth of the time."""
        self.rows[key] = [row | {RECORD: f"{key}-{_checksum(row)}"} for row in rows]
        if (start := time.monotonic()) > self._due:
            self.save()
            self._due = time.monotonic() + max(2, 20 * (time.monotonic() - start))

    def save(self) -> None:
        if self._out and self.rows:
            rows = [row for key in dict.fromkeys(self._keys) for row in self.rows.get(key, ())]
            write_atomically(self._out, _content(rows))


def digest(*parts: object, size: int = 4) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=size).hexdigest()


def _checksum(row: Row) -> str:
    return digest(json.dumps({key: text for key, text in row.items() if text and key != RECORD}, sort_keys=True))


def _earlier(out: Path, run: str, keys: Sequence[str], context: Context, replacing: bool) -> dict[str, list[Row]]:
    """The rows in `out` that still hold. Any other file, and a table that someone has edited, is refused."""
    if out.suffix.lower() != ".csv":
        raise UsageError(f"The table is a CSV file, so its name must end in .csv, which {out.name} does not.")
    if not out.exists():
        return {}

    def refusal(cause: str) -> FileError:
        return FileError(out, f"{cause}, so it is kept; choose another name")

    try:
        rows = [row for _, row in read_rows(out, lambda titles: RECORD in titles, RECORD)]
    except FileError as error:
        raise refusal("is not a table from an earlier run") from error
    found: dict[str, list[Row]] = {}
    for row in rows:
        key, _, checksum = row.get(RECORD, "").rpartition("-")
        if checksum != _checksum(row):
            raise refusal("was changed after it was written")
        if not (key.startswith(run) or replacing):
            raise refusal("was made with another model or other settings")
        found.setdefault(key, []).append(row)
    before, now = ({key.rpartition("-")[0] for key in some} for some in (found, keys))
    if before and before.isdisjoint(now) and not replacing:
        raise refusal("is a table of other images")
    if before - now and not replacing:
        context.note(f"{len(before - now)} of the images in {out.name} are no longer asked for, and are left out.")
    return {key: found[key] for key in keys if key in found and not any(row.get(ERROR) for row in found[key])}


def _content(rows: Sequence[Row]) -> bytes:
    header = [*dict.fromkeys(title for row in sorted(rows, key=len, reverse=True) for title in row if title != RECORD)]
    header.append(RECORD)
    # A signed number is no formula, and must not get the apostrophe that such text does.
    cells = ([UserString(one) if _NUMBER.fullmatch(one := row.get(key, "")) else one for key in header] for row in rows)
    return table_bytes(header, cells)
