"""What an import or an export did."""

from collections.abc import Sized
from dataclasses import dataclass, field

from cystviewer.core import FileError
from cystviewer.core.words import counted


@dataclass
class Tally:
    images: int = 0
    boxes: int = 0
    segments: int = 0
    negatives: int = 0
    left_out: int = 0
    already: int = 0
    """Of what was imported, how much the reader had."""
    notes: list[str] = field(default_factory=list)
    problems: list[FileError] = field(default_factory=list)

    def count(self, boxes: Sized, segments: Sized = ()) -> None:
        self.images += 1
        self.boxes += len(boxes)
        self.segments += len(segments)
        self.negatives += not (len(boxes) or len(segments))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def __str__(self) -> str:
        kinds = [counted(self.boxes, "box")] * bool(self.boxes)
        kinds += [counted(self.segments, "segment")] * bool(self.segments)
        text = f"{' and '.join(kinds) or 'nothing'} on {counted(self.images, 'image')} ({self.negatives:,} negative)"
        text += f"; {self.already:,} there already" if self.already else ""
        return text + (f"; left out {counted(self.left_out, 'image')} not marked reviewed" if self.left_out else "")
