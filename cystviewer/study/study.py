"""Opening a study, and what its readers share: images, slides, labels and calibrations."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from cystviewer.core import CystViewerError, FileError, Image, Question
from cystviewer.core.words import label_key, one_line
from cystviewer.formats.images import folder_of_dicomdir, survey
from cystviewer.formats.references import ImageRef
from cystviewer.formats.walking import ANNOTATIONS_FOLDER
from cystviewer.study import binding
from cystviewer.study.autosave import Autosave
from cystviewer.study.entry import Entry, author_key
from cystviewer.study.homes import Home, Places
from cystviewer.study.preferences import Preferences, data_folder
from cystviewer.study.records import Calibration, File, ModelFile, ReaderFile, SlideFile, StudyFile
from cystviewer.study.store import Document, Store, file_name

_SCANNED_SLIDE = ".svs"


class Study:
    """The images in a file or below a folder. Opening one writes nothing."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        annotations: Path | None = None,
        beside: Iterable[Path] = (),
        *,
        neighbours: bool = False,
        on_progress: Callable[[float], object] = lambda _: None,
    ) -> None:
        """`beside` names further files of the same folder as a file `path`. `survey` explains `neighbours`."""
        path = folder_of_dicomdir(Path(path))
        self.path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        self.problems: list[FileError] = []
        self.autosave = Autosave()
        self._places = Places(Preferences.load().spare_folders)
        self._names: set[tuple[Path, str]] = set()
        self.found = survey(self.path, self.problems.append, on_progress, neighbours)
        refs = list(self.found.images)
        known = {frame.file.path for ref in refs if ref.series for frame in ref.series.frames}
        for other in (one for file in beside if (one := self.path.with_name(file.name)) not in known):
            refs += (more := survey(other, self.problems.append, on_progress, neighbours).images)
            known |= {frame.file.path for ref in more if ref.series for frame in ref.series.frames}
        self._examinations: dict[tuple[str, str], str] = {}
        folder = self.path if self.path.is_dir() else self.path.parent
        self.root = folder if annotations else self._places.enclosing_study(folder)
        self.homes = {self.root: self._open_home(self.root, annotations)}
        self.home = self.homes[self.root]
        home_of = {self.root: self.home}

        def home(folder: Path) -> Home:
            if folder not in home_of:
                if not annotations and self._places.has_annotations(folder):
                    self.homes[folder] = self._open_home(folder)
                home_of[folder] = self.homes.get(folder) or home(folder.parent)
            return home_of[folder]

        self.entries = {entry.key: entry for ref in refs for entry in [self._entry(ref, home(ref.place.parent))]}
        self.slides = _by_slide(self.entries.values())
        stored = [*self._load("readers/*/images/*", ReaderFile), *self._load("models/*/images/*", ModelFile)]
        binding.bind(stored, self.entries, self.path, self.problems.append)
        self.sign_offs: list[tuple[Home, Document[SlideFile]]] = list(self._load("readers/*/slides/*", SlideFile))
        self._has_claimed_folders = folder != self.path

    def add(self, refs: Iterable[ImageRef]) -> list[Entry]:
        """Pictures that came after it was opened. Other threads may be reading its lists, so those are made anew."""
        homes = sorted(self.homes.items(), reverse=True)
        fresh = [
            self._entry(ref, next(home for folder, home in homes if ref.path.is_relative_to(folder))) for ref in refs
        ]
        fresh = [self._renamed(one) for one in fresh]
        entries = {one.key: one for one in self.entries.values()} | {
            one.key: one for one in fresh if one.key not in self.entries
        }
        self.entries, self.slides, self._has_claimed_folders = entries, _by_slide(entries.values()), False
        return [entries[one.key] for one in fresh]

    def _renamed(self, fresh: Entry) -> Entry:
        """The entry of the same picture whose file has gone, under its new name. Else the fresh one."""
        with suppress(FileError):
            for old in self.entries.values() if fresh.key not in self.entries else ():
                if old.known and old.known.fingerprint == fresh.identity.fingerprint and not old.path.exists():
                    old.key, old.ref, old.slide, old.error = fresh.key, fresh.ref, fresh.slide, None
                    old.known = fresh.known
                    return old
        return fresh

    def _open_home(self, images: Path, folder: Path | None = None) -> Home:
        folder = (folder or images / ANNOTATIONS_FOLDER).resolve()
        store = Store(images, folder, self._places.spare(folder), self.problems.append)
        blank = Document(store, "study", StudyFile(), StudyFile())
        settings = max(self._documents(store, "study*", StudyFile), key=Document.precedence, default=blank)
        return Home(store, "" if images == self.root else f"{images.relative_to(self.root).as_posix()}/", settings)

    def _entry(self, ref: ImageRef, home: Home) -> Entry:
        key = _storable(ref.place.relative_to(self.root).as_posix()) + ref.tag
        if series := ref.series:
            slide, seen = f"{series.patient}/{series.examination}", self._examinations
            if (examination := (slide, series.exam.study_uid)) not in seen:
                alike = sum(other == slide for other, _ in seen)
                seen[examination] = f"{slide} ({alike + 1})" if alike else slide
            return Entry(key, ref, seen[examination], home, series.patient)
        slide = key if ref.is_slide or ref.path.suffix.lower() == _SCANNED_SLIDE else key.rpartition("/")[0]
        return Entry(key, ref, slide, home)

    def _documents(self, store: Store, pattern: str, kind: type[File], adopt: bool = True) -> Iterator[Document[File]]:
        for document, waiting in store.load(pattern, kind):
            self._names.add((store.folder, document.name))
            if waiting and adopt:
                self.autosave.waiting[document] = None
            yield document

    def _load(self, pattern: str, kind: type[File], adopt: bool = True) -> Iterator[tuple[Home, Document[Any]]]:
        for home in self.homes.values():
            yield from ((home, document) for document in self._documents(home.store, pattern, kind, adopt))

    def new_document(self, home: Home, name: str, blank: File) -> Document[File]:
        """It reaches the disk with its first change."""
        while (home.store.folder, name) in self._names:
            name += "_"
        self._names.add((home.store.folder, name))
        if not self._has_claimed_folders:
            self._has_claimed_folders = True
            folders = [entry.key.rpartition("/")[0] for entry in self.entries.values() if entry.home is self.home]
            self.extend("folders", filter(None, folders))
        return Document(home.store, name, blank, blank)

    def document(self, entry: Entry, author: str, kind: type[ReaderFile] | type[ModelFile]) -> Document[Any]:
        """The author's file on this image, begun if there is none."""
        shelf: dict[str, Any] = entry.readers if kind is ReaderFile else entry.models
        if (key := author_key(author)) not in shelf:
            image = entry.identity
            name = file_name("dicom" if entry.ref.series else entry.name, image.path + image.fingerprint)
            blank: Any = kind(author, image)
            folder = "readers" if kind is ReaderFile else "models"
            shelf[key] = self.new_document(entry.home, f"{folder}/{file_name(key)}/images/{name}", blank)
        document: Document[Any] = shelf[key]
        if entry.known and document.store is entry.home.store and document.value.image != entry.known:
            self.autosave.change(document, lambda file: replace(file, image=entry.known))
        return document

    def image(self, entry: Entry) -> Image:
        """Opened afresh, with the user's calibration in place of the file's own."""
        try:
            before, now = entry.known, entry.identify()
            if before and before.fingerprint != now.fingerprint:
                for document in entry.readers.values():
                    if document.value.state != "to do":
                        self.problems.append(FileError(entry.path, binding.left_behind(document, replaced=True)))
                entry.readers, entry.models = {}, {}
            image = entry.ref.open()
        except FileError as error:
            entry.error = error.cause
            raise
        entry.error, entry.shape = None, image.shape[:3]
        if not image.geometry and (calibration := self.calibration(entry)):
            size = calibration.um_per_pixel / 1000
            return replace(image, spacing_mm=(image.spacing_mm[0], size, size))
        return image

    def shape(self, entry: Entry) -> tuple[int, int, int]:
        return entry.shape or self.image(entry).shape[:3]

    def size(self, entry: Entry) -> tuple[int, int]:
        """(width, height)."""
        return self.shape(entry)[:0:-1]

    def slide_title(self, slide: str) -> str:
        return slide or self.root.name

    @property
    def readers(self) -> list[str]:
        """Those who have done more than look."""
        files = [document.value for entry in self.entries.values() for document in list(entry.readers.values())]
        signed = [document.value for _, document in self.sign_offs]
        return _authors([*(file for file in files if file.state != "to do"), *signed])

    @property
    def models(self) -> list[str]:
        return _authors(document.value for entry in self.entries.values() for document in list(entry.models.values()))

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(label for home in self.homes.values() for label in home.settings.value.labels))

    def add_labels(self, labels: Iterable[str]) -> dict[str, str]:
        """Returns the study's spelling of each: `Pinworm egg` is `pinworm_egg` if that came first."""
        known = {label_key(label): label for label in reversed(self.labels)}
        spellings = {label: known.setdefault(label_key(label), one_line(label)) for label in labels}
        self.extend("labels", [*self.labels, *spellings.values()])
        return spellings

    def extend(self, field: str, items: Iterable[Any]) -> None:
        """Add to one of the study file's lists."""

        def extended(file: StudyFile) -> StudyFile:
            changes: dict[str, Any] = {field: tuple(dict.fromkeys([*getattr(file, field), *items]))}
            return replace(file, **changes)

        self.autosave.change(self.home.settings, extended)

    @property
    def questions(self) -> list[Question]:
        return list({one.name: one for home in self.homes.values() for one in home.settings.value.questions}.values())

    def declare(self, question: Question) -> None:
        if not question.name.strip() or (question.kind == "choice" and len(set(question.choices)) < 2):
            raise CystViewerError("A finding needs a name, and a choice needs at least two answers.")
        if any(label_key(one.name) == label_key(question.name) and one != question for one in self.questions):
            raise CystViewerError(f"This study already has a finding '{question.name}'.")
        self.extend("questions", [question])

    def withdraw(self, name: str) -> None:
        """The readers' answers stay in their files, and come back if it is declared again."""
        for home in self.homes.values():
            self.autosave.change(
                home.settings,
                lambda file: replace(file, questions=tuple(one for one in file.questions if one.name != name)),
            )

    def calibration(self, entry: Entry) -> Calibration | None:
        """The study's microscope says nothing of a scan."""
        own = dict(entry.home.settings.value.field_calibrations)
        shared = entry.home.settings.value.calibration or self.home.settings.value.calibration
        return (own.get(entry.identity.fingerprint) if own else None) or (None if entry.ref.is_scan else shared)

    def calibrate(self, calibration: Calibration | None, entry: Entry | None = None) -> None:
        """For one field, or else for the whole study. None takes it away."""
        if calibration:
            Preferences.remember("calibrations", calibration)
        if entry is None:
            for home in self.homes.values():
                self.autosave.change(home.settings, lambda file: replace(file, calibration=calibration))
            return
        own = dict(entry.home.settings.value.field_calibrations) | {entry.identity.fingerprint: calibration}
        pairs = tuple((key, value) for key, value in own.items() if value)
        self.autosave.change(entry.home.settings, lambda file: replace(file, field_calibrations=pairs))

    def read_others(self, reader: str) -> None:
        """Take in what the other readers have saved since the study was opened."""
        stored = [
            one
            for one in self._load("readers/*/images/*", ReaderFile, False)
            if author_key(one[1].value.author) != author_key(reader)
        ]
        fresh = {key: replace(entry, readers={}) for key, entry in self.entries.items()}
        binding.bind(stored, fresh, self.path, lambda _: None)
        for key, entry in self.entries.items():
            entry.readers |= {
                name: one
                for name, one in fresh[key].readers.items()
                if not self.autosave.is_busy_with(entry.readers.get(name))
            }

    def close(self) -> bool:
        """Save what is unsaved, and say whether all is on a disk."""
        if saved := self.autosave.close():
            for document in (one for entry in self.entries.values() for one in entry.readers.values()):
                if document.store.pieces.has_written(document.name):
                    document.store.sweep(document)
        return saved

    def save_elsewhere(self, folder: Path) -> bool:
        """Keep in `folder`, now and in future, what the study's own folder does not take."""
        preferences, earlier = Preferences.load(), {home.store.spare for home in self.homes.values()}
        for store in (home.store for home in self.homes.values()):
            store.move_spare(folder / file_name(store.images.name, str(store.folder)))
            preferences.spare_folders[store.folder] = store.spare
        saved = self.autosave.flush()
        if not preferences.save():
            raise CystViewerError(
                f"Your work is in {folder}, but that place cannot be remembered, as {data_folder()} cannot be "
                "written. Make room there, and choose the same place again before you close."
            )
        for old in earlier - set(preferences.spare_folders.values()):
            shutil.rmtree(old, ignore_errors=True)
        return saved


def _storable(path: str) -> str:
    """The same under any locale. Bytes that are not UTF-8 are spelled out."""
    with suppress(UnicodeError):
        path = path.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return path.encode(errors="backslashreplace").decode()


def _by_slide(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    slides: dict[str, list[Entry]] = {}
    for entry in entries:
        slides.setdefault(entry.slide, []).append(entry)
    return slides


def _authors(files: Iterable[ReaderFile | ModelFile | SlideFile]) -> list[str]:
    return sorted({author_key(author): author for author in {file.author for file in files}}.values())
