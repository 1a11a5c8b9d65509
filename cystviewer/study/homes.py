"""Where a study's annotations are kept."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cystviewer.formats.walking import ANNOTATIONS_FOLDER
from cystviewer.study.preferences import data_folder
from cystviewer.study.records import StudyFile
from cystviewer.study.store import Document, Store, file_name


@dataclass(eq=False)
class Home:
    """An annotations folder. A sub-folder that was once reviewed as a study of its own keeps its own."""

    store: Store
    prefix: str
    """What turns a path in it into a key of the study: empty, or a folder with a closing slash."""
    settings: Document[StudyFile]


@dataclass(frozen=True)
class Places:
    chosen: Mapping[Path, Path]
    """The spare folders that the user chose, by annotations folder."""

    def spare(self, annotations: Path) -> Path:
        usual = data_folder() / "studies" / file_name(annotations.name, str(annotations))
        return self.chosen.get(annotations, usual)

    def has_annotations(self, folder: Path) -> bool:
        """`Path.is_dir` would raise where access is denied."""
        return any(map(os.path.isdir, (place := folder / ANNOTATIONS_FOLDER, self.spare(place))))

    def enclosing_study(self, folder: Path) -> Path:
        """A slide's folder that is opened alone stays part of the study that it was reviewed in."""
        if not self.has_annotations(folder):
            for above in filter(self.has_annotations, folder.parents):
                store = Store(above, place := above / ANNOTATIONS_FOLDER, self.spare(place), lambda _: None)
                claimed = [name for found, _ in store.load("study*", StudyFile) for name in found.value.folders]
                if any((above / name).is_relative_to(folder) for name in claimed):
                    return above
        return folder
