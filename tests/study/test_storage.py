import errno
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support import boxes_of, draw, opened, scanned, spot, write_field

from cystviewer import CystViewerError
from cystviewer.study.records import Calibration
from cystviewer.study.slides import sign, summarise

KEY = "s1/f1.png"


def stored_file(folder):
    (path,) = folder.glob("cystviewer-annotations/readers/*/images/*.json")
    return path


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_opening_writes_nothing_and_work_changes_no_image(folder):
    before = snapshot(folder)
    review = opened(folder)
    assert snapshot(folder) == before
    scanned(review)
    draw(review, KEY, spot(1, 1))
    assert snapshot(folder).items() > before.items()


WRITER = """
import sys
from support import draw, opened, spot
review = opened(sys.argv[1])
for at in range(10_000):
    draw(review, "s1/f1.png", spot(at / 100, float(sys.argv[2])))
    print(at, flush=True)
"""


def test_a_process_killed_during_saves_loses_no_finished_one(folder):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    for y, delay in enumerate((0.003, 0.011, 0.027)):
        command = [sys.executable, "-c", WRITER, str(folder), str(y)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as writer:
            assert writer.stdout.readline()
            time.sleep(delay)
            writer.kill()
            finished = 1 + len(writer.stdout.readlines())
        review = opened(folder)
        assert not review.study.problems
        assert sum(box.y0 == y for box in boxes_of(review, KEY)) in (finished, finished + 1)


def test_a_file_cut_in_half_is_reported_and_kept_and_the_last_whole_save_opens(folder):
    draw(opened(folder), KEY, spot(1, 1))
    path = stored_file(folder)
    path.write_bytes(half := path.read_bytes()[:150])
    review = opened(folder)
    assert f"{path.name}: is damaged" in str(review.study.problems[0])
    draw(review, KEY, spot(50, 50))
    assert path.read_bytes() == half
    assert boxes_of(opened(folder), KEY) == [spot(1, 1), spot(50, 50)]


@pytest.mark.parametrize("change", [{"format": 2}, {"format": 2, "marks": "new"}])
def test_a_newer_file_is_reported_and_left_untouched(folder, change):
    draw(opened(folder), KEY, spot(1, 1))
    path = stored_file(folder)
    path.write_text(newer := json.dumps(json.loads(path.read_bytes()) | change))
    review = opened(folder)
    assert "newer CystViewer" in str(review.study.problems[0])
    draw(review, KEY, spot(50, 50))
    assert path.read_text() == newer
    assert boxes_of(opened(folder), KEY) == [spot(50, 50)]


def test_a_damaged_study_file_keeps_its_labels_and_calibration(folder):
    draw(review := opened(folder), KEY, spot(1, 1, "b"), spot(30, 1, "a"))
    review.study.calibrate(Calibration("m", "o", 1))
    (folder / "cystviewer-annotations/study.json").write_text("{")
    draw(opened(folder), KEY, spot(60, 1, "c"))
    study = opened(folder).study
    assert study.labels == ["b", "a", "c"] and study.calibration(study.entries[KEY]) and len(study.problems) == 1


def test_the_last_box_stays_deleted(folder):
    draw(review := opened(folder), KEY, spot(1, 1))
    entry = review.study.entries[KEY]
    review.edit(entry, dict.fromkeys(review.marks(entry)))
    assert boxes_of(opened(folder), KEY) == []


@pytest.fixture
def refuse(monkeypatch):
    """Writes below each folder in this dict fail with its error number. Permissions would not stop root."""
    refused, replace = {}, Path.replace

    def replacing(source, target):
        for place, number in refused.items():
            if target.is_relative_to(place):
                raise OSError(number, os.strerror(number))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replacing)
    return refused


@pytest.mark.parametrize("number", [errno.EROFS, errno.ENOSPC])
def test_a_read_only_or_full_folder_sends_the_work_elsewhere_until_it_takes_it(folder, own_home, refuse, number):
    draw(opened(folder), KEY, spot(1, 1))
    refuse[folder] = number
    scanned(review := opened(folder))
    draw(review, KEY, spot(150, 50))
    assert os.strerror(number) in str(review.study.autosave.error)
    review = opened(folder)
    assert boxes_of(review, KEY) == [spot(1, 1), spot(150, 50)] and len(review.queue("s1")) == 3
    refuse.clear()
    assert review.study.autosave.retry() and not review.study.autosave.waiting
    shutil.rmtree(own_home)
    assert boxes_of(opened(folder), KEY) == [spot(1, 1), spot(150, 50)]


def test_a_folder_without_write_permission_is_left_alone(folder):
    before = snapshot(folder)
    folder.chmod(0o555)
    scanned(opened(folder))
    assert snapshot(folder) == before and len(opened(folder).queue("s1")) == 3
    folder.chmod(0o755)


def test_a_study_whose_annotations_folder_cannot_be_made(folder):
    (folder / "cystviewer-annotations").write_text("in the way")
    draw(opened(folder), KEY, spot(1, 1))
    assert boxes_of(opened(folder), KEY) == [spot(1, 1)]


def test_when_nothing_can_be_written_the_work_stays_in_memory_for_another_place(folder, own_home, tmp_path, refuse):
    draw(review := opened(folder), KEY, spot(1, 1))
    refuse |= {folder: errno.ENOSPC, own_home / "studies": errno.ENOSPC}
    with pytest.raises(CystViewerError, match="No space"):
        draw(review, KEY, spot(50, 50))
    assert review.study.save_elsewhere(tmp_path / "stick")
    assert boxes_of(opened(folder), KEY) == [spot(1, 1), spot(50, 50)]


def test_a_share_that_vanishes_and_returns(folder, tmp_path):
    scanned(review := opened(folder))
    folder.rename(tmp_path / "away")
    draw(review, "s1/f3.png", spot(1, 1), reviewed=True)
    review.judge(review.queue("s1")[:1], accepted=True)
    assert not folder.exists() and review.study.autosave.waiting
    (tmp_path / "away").rename(folder)
    assert [boxes_of(opened(folder), key) for key in (KEY, "s1/f3.png")] == [[spot(20, 30)], [spot(1, 1)]]


def test_annotations_follow_a_moved_study_a_new_first_image_and_swapped_names(folder, tmp_path):
    draw(review := opened(folder), KEY, spot(1, 1))
    draw(review, "s1/f2.png", spot(2, 2))
    draw(review, "s2/f1.png", spot(3, 3))
    moved = Path(shutil.copytree(folder, tmp_path / "卵巢 é", copy_function=shutil.copy))
    write_field(moved / "s1/a.png")
    for old, new in ((KEY, "x"), ("s1/f2.png", KEY), ("x", "s1/f2.png"), ("s2/f1.png", "s1/z.png")):
        (moved / old).rename(moved / new)
    review = opened(moved)
    found = {key: boxes for key in review.study.entries if (boxes := boxes_of(review, key))}
    assert found == {KEY: [spot(2, 2)], "s1/f2.png": [spot(1, 1)], "s1/z.png": [spot(3, 3)]}
    assert not review.study.problems


def test_a_copy_of_an_image_does_not_share_its_boxes(folder):
    draw(opened(folder), KEY, spot(1, 1))
    shutil.copy(folder / KEY, folder / "s1/a copy.png")
    review = opened(folder)
    assert (boxes_of(review, KEY), boxes_of(review, "s1/a copy.png")) == ([spot(1, 1)], [])


def test_a_replaced_image_is_noticed_and_its_work_comes_back_with_it(folder):
    draw(live := opened(folder), KEY, spot(1, 1))
    original = (folder / KEY).read_bytes()
    write_field(folder / KEY, [(5, 5, 1)])
    live.study.image(live.study.entries[KEY])
    for review in (live, opened(folder)):
        assert "replaced" in str(review.study.problems[0]) and boxes_of(review, KEY) == []
    draw(live, KEY, spot(9, 9))
    (folder / KEY).write_bytes(original)
    assert boxes_of(opened(folder), KEY) == [spot(1, 1)]


def test_two_windows_of_one_reader_keep_both_sets_of_edits(folder):
    draw(opened(folder), KEY, spot(1, 1), spot(40, 40))
    one, other = opened(folder), opened(folder)
    for review, x in ((one, 5), (other, 9)):
        entry = review.study.entries[KEY]
        review.edit(entry, {review.marks(entry)[0]: spot(x, 1)}, [spot(100, x)])
    assert set(boxes_of(opened(folder), KEY)) == {spot(5, 1), spot(9, 1), spot(40, 40), spot(100, 5), spot(100, 9)}


def test_two_windows_that_save_at_the_same_moment(folder):
    def work(review, y):
        for x in range(25):
            draw(review, KEY, spot(x, y))

    threads = [threading.Thread(target=work, args=(opened(folder), y)) for y in (0, 50)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert len(boxes_of(opened(folder), KEY)) == 50


def test_readers_with_awkward_names_get_files_of_their_own(folder):
    names = ["../..", "李", "王", "CON", "a/b"]
    for at, name in enumerate(names):
        draw(opened(folder, name), KEY, spot(at, 0))
    assert [boxes_of(opened(folder, name), KEY) for name in names] == [[spot(at, 0)] for at in range(5)]
    assert len(list(folder.glob("cystviewer-annotations/readers/*"))) == 5


@pytest.mark.parametrize("first", ["", "s1"])
def test_a_slide_shows_the_same_work_opened_alone_or_in_its_study(folder, first):
    def open_at(part):
        review = opened(folder / part)
        return review, next(iter(review.study.entries)), next(iter(review.study.slides))

    for at, part in enumerate((first, "" if first else "s1")):
        review, key, slide = open_at(part)
        draw(review, key, spot(at * 30, 0))
        sign(review, slide, "positive")
    for part in ("", "s1"):
        review, key, slide = open_at(part)
        assert boxes_of(review, key) == [spot(0, 0), spot(30, 0)]
        assert len(summarise(review, slide).history) == 2 and not review.study.problems
    alone = opened(folder / KEY)
    assert len(alone.marks(*alone.study.entries.values())) == 2


def test_a_folder_is_not_swallowed_by_one_annotated_image_above_it(folder):
    draw(opened(write_field(folder.parent / "loose.png")), "loose.png", spot(1, 1))
    assert opened(folder).study.root == folder


def test_annotations_can_live_elsewhere(folder, tmp_path):
    before = snapshot(folder)
    draw(opened(folder, annotations=tmp_path / "notes"), KEY, spot(1, 1))
    assert snapshot(folder) == before
    assert boxes_of(opened(folder, annotations=tmp_path / "notes"), KEY) == [spot(1, 1)]
