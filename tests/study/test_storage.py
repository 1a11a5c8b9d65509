import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support import boxes_of, draw, opened, scanned, spot, write_field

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


def test_kills_during_edits_and_saves_lose_nothing_that_was_saved(tmp_path):
    """With CYSTVIEWER_LONG_TESTS, lives last up to 2.5 s, and every edit older than a second must be there too."""
    kills, longest = (200, 2.5) if os.environ.get("CYSTVIEWER_LONG_TESTS") else (24, 0.02)
    command = [sys.executable, Path(__file__).parents[1] / "killing.py", tmp_path, str(kills), str(longest)]
    print(tally := json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))
    assert tally["kills"] == kills and tally["in_the_spare_folder"] and tally["saved"] >= kills
    assert longest < 1 or (tally["older_than_a_second"] and tally["while_a_file_was_written"])


def test_a_file_cut_in_half_is_reported_and_kept_and_the_last_whole_save_opens(folder):
    draw(opened(folder), KEY, spot(1, 1))
    path = stored_file(folder)
    path.write_bytes(half := path.read_bytes()[:150])
    review = opened(folder)
    assert f"{path.name}: is damaged" in str(review.study.problems[0])
    draw(review, KEY, spot(50, 50))
    assert path.read_bytes() == half
    assert boxes_of(opened(folder), KEY) == [spot(1, 1), spot(50, 50)]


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
