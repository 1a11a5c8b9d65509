"""Finding and opening image files."""

import hashlib
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from natsort import natsort_keygen, ns

from cystviewer.core import FileError, Image
from cystviewer.core.errors import blaming
from cystviewer.formats import limits, pictures, tiff

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".svs")
SUFFIXES = (*TIFF_SUFFIXES, ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp")
NO_IMAGE = "holds no TIFF, JPEG, PNG or BMP image"
ANNOTATIONS_FOLDER = "cystviewer-annotations"
EXPORT_MARKER = ".cystviewer-export"
"""Marks a folder of exported copies, which are not further fields of the study around them."""
_LITTER = (ANNOTATIONS_FOLDER, "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")

natural_order = natsort_keygen(alg=ns.IGNORECASE)
OnError = Callable[[FileError], None]


class ImageRef(NamedTuple):
    """An image that is not opened yet. A TIFF can hold several, and `part` says which."""

    path: Path
    part: int = 0

    @property
    def tag(self) -> str:
        """What follows the file's name in the image's."""
        return f"#{self.part + 1}" if self.part else ""

    def open(self) -> Image:
        """Reads the header alone. The content decides the format, whatever the file is called."""
        with blaming(self.path, "cannot be opened"), self.path.open("rb") as file:
            head = file.read(4)
        with blaming(self.path, "is damaged or cut short"):
            if head in tiff.SIGNATURES:
                return replace(tiff.open_tiff(self.path, self.part), name=self.path.name + self.tag)
            for signature, decoder in pictures.DECODERS.items():
                if head.startswith(signature):
                    return pictures.open_picture(self.path, decoder)
        raise FileError(self.path, "is not a TIFF, JPEG, PNG or BMP image" if head else "is empty")

    def fingerprint(self) -> str:
        """Of the file's size and five samples of its bytes."""
        with blaming(self.path, "cannot be opened"), self.path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            digest = hashlib.blake2b(f"{size}{self.tag}".encode(), digest_size=12)
            for quarter in range(5):
                file.seek(max(0, size - 8192) * quarter // 4)
                digest.update(file.read(8192))
        return digest.hexdigest()


def _warn(error: FileError) -> None:
    warnings.warn(str(error), stacklevel=2)


def files_below(root: Path, on_error: OnError = _warn) -> Iterator[Path]:
    """Every file in natural order (2 before 10), without hidden files, litter or a folder seen before."""
    seen, count = set[str](), 0

    def unreadable(error: OSError) -> None:
        on_error(FileError(error.filename, f"cannot be listed ({error.strerror})"))

    for folder, folders, names in os.walk(root, onerror=unreadable, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen or (EXPORT_MARKER in names and seen):
            folders.clear()
            continue
        seen.add(real)
        if (count := count + len(names) + 1) > limits.FILES:
            raise FileError(root, f"holds over {limits.FILES:,} files; open one of its sub-folders")
        folders[:] = sorted((name for name in folders if name[0] != "." and name not in _LITTER), key=natural_order)
        yield from (Path(folder, name) for name in sorted(names, key=natural_order) if name[0] != ".")


def find_images(path: Path, on_error: OnError = _warn) -> list[ImageRef]:
    """The images in a file or below a folder. A broken file is listed, so that opening it says why."""
    with blaming(path, "cannot be opened"):
        path.stat()
    files = (f for f in files_below(path, on_error) if f.suffix.lower() in SUFFIXES) if path.is_dir() else [path]
    return [ImageRef(file, part) for file in files for part in range(_count(file))]


def _count(path: Path) -> int:
    if path.suffix.lower() in TIFF_SUFFIXES:
        with suppress(FileError), blaming(path, "cannot be opened"):
            return tiff.count_images(path)
    return 1


def open_images(path: str | os.PathLike[str], on_error: OnError = _warn) -> list[Image]:
    """Every image in a file or below a folder. Pixels are read on first use.

    A file that cannot be opened goes to `on_error`, which warns by default. If none opens, that is raised.
    """
    images, errors = [], []
    for ref in find_images(Path(path), on_error):
        try:
            images.append(ref.open())
        except FileError as error:
            errors.append(error)
    for failure in errors[0 if images else 1 :]:
        on_error(failure)
    if errors and not images:
        raise errors[0]
    return images


def open_image(path: str | os.PathLike[str]) -> Image:
    """Exactly one image, or an error that lists the choices."""
    refs = find_images(Path(path))
    if len(refs) == 1:
        return refs[0].open()
    if not refs:
        raise FileError(path, NO_IMAGE)
    names = ", ".join(ref.path.name + ref.tag for ref in refs[:20]) + (", …" if len(refs) > 20 else "")
    raise FileError(path, f"holds {len(refs)} images ({names}); name one, or use open_images")
