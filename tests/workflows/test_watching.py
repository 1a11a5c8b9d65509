import io

import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow
from support import opened, scanned

from cystviewer.formats.images import refs_in
from cystviewer.study.slides import sign, summarise
from cystviewer.workflows.watching import GIVE_UP_SECONDS, Watcher


def picture(suffix):
    pixels, file = np.random.default_rng(0).integers(1, 255, (200, 300, 3), np.uint8), io.BytesIO()
    tifffile.imwrite(file, pixels) if suffix == "tiff" else Pillow.fromarray(pixels).save(file, suffix)
    return file.getvalue()


class Clocked:
    def __init__(self, folder):
        self.now, self.watcher = 0, Watcher(folder, clock=lambda: self.now)

    def wait(self, seconds):
        """What it gives meanwhile."""
        return [
            ref.path.name for self.now in range(self.now + 1, self.now + seconds + 1) for ref in self.watcher.poll()
        ]


@pytest.mark.parametrize("suffix", ["jpeg", "png", "tiff", "bmp"])
@pytest.mark.parametrize("claims_its_size", [False, True])
def test_a_file_with_long_pauses_is_given_once_and_whole(tmp_path, suffix, claims_its_size):
    content, watch, name = picture(suffix), Clocked(tmp_path), f"a.{suffix}"
    for part in (0, 10, len(content) // 3, len(content) * 9 // 10):
        (tmp_path / name).write_bytes(content[:part] + bytes(len(content) - part) * claims_its_size)
        assert watch.wait(10) == []
    (tmp_path / name).write_bytes(content)
    assert watch.wait(1) == [] and watch.wait(300) == [name]


def test_a_broken_file_is_given_in_the_end_and_other_files_never(tmp_path):
    for name in ("a.png", "a.png.part", ".b.png"):
        (tmp_path / name).write_bytes(picture("png")[:999])
    watch = Clocked(tmp_path)
    assert watch.wait(GIVE_UP_SECONDS) == [] and watch.wait(9) == ["a.png"]


def test_a_renamed_field_keeps_its_work_and_a_later_find_reopens_a_negative(folder):
    review = opened(folder)
    review.note_viewed(review.study.entries["s2/f1.png"])
    sign(review, "s2", "no eggs seen")
    scanned(review)
    assert summarise(review, "s2").status == "reopened"
    (entry,) = review.study.add(refs_in((folder / "s2/f1.png").rename(folder / "s2/other.png").resolve()))
    assert review.study.slides["s2"] == [entry] and len(review.suggestions(entry)) == 1
