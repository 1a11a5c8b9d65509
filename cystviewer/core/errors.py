"""The errors that a user can be shown as they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class CystViewerError(Exception):
    """The base of every error that bad input raises."""


class UsageError(CystViewerError):
    """The call itself is wrong: an unknown model, setting, format or device."""


class FileError(CystViewerError):
    """A file cannot be read or written."""

    def __init__(self, path: str | PathLike[str], cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class OtherRun(FileError):
    """A checkpoint does not belong to this training."""


class WrongImageError(CystViewerError):
    """A model refuses an image that is not of the kind it knows."""


class Cancelled(CystViewerError):
    """The user stopped the work."""

    def __str__(self) -> str:
        return "Cancelled."


@contextmanager
def blaming(path: str | PathLike[str], action: str) -> Iterator[None]:
    """Turn whatever a decoder, a parser or the disk raises into a `FileError` for `path`.

    Libraries raise nearly every exception type on damaged files, so no narrower list holds.
    """
    try:
        yield
    except CystViewerError:
        raise
    except OSError as error:
        raise FileError(path, f"{action} ({error.strerror or error})") from error
    except KeyError as error:
        raise FileError(path, f"{action} ({error} is missing)") from error
    except Exception as error:
        raise FileError(path, f"{action} ({' '.join(str(error).split()) or type(error).__name__})") from error
