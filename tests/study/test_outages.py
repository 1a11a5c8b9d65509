"""Disks that fill, shares that go, and files that other programs hold or copy."""

import errno
import io
import itertools
import os
import shutil
import signal
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from support import HEIGHT, WIDTH, boxes_of, draw, opened, scanned, spot

from cystviewer import CystViewerError, Segment
from cystviewer.core import FileError
from cystviewer.study import store
from cystviewer.study.aliases import aliases
from cystviewer.study.outlining import Outlining
from cystviewer.study.records import ModelFile
from cystviewer.study.slides import sign, summarise

KEY = "s1/f1.png"
CALLS = [(io, "open"), *((os, name) for name in ("open", "stat", "scandir", "mkdir", "replace", "unlink"))]


@contextmanager
def failing(place, number, after=0, calls=CALLS, times=10**9):
    """Once that many have gone well, each of the system's calls on a path below `place` fails. It yields the failed."""
    count, failed = itertools.count(), []

    def guarded(call):
        def checked(path, *others, **options):
            if str(path).startswith(str(place)) and after <= next(count) < after + times:
                failed.append(path)
                raise OSError(number, os.strerror(number))
            return call(path, *others, **options)

        return checked

    with pytest.MonkeyPatch.context() as patch:
        for module, name in calls:
            patch.setattr(module, name, guarded(getattr(module, name)))
        yield failed


def paint(review, row):
    own = Outlining(review, review.study.entries[KEY])
    stroke = Segment("", np.ones((1, 1, 5), bool), (0, row, 0), (1, HEIGHT, WIDTH))
    own.paint(next(iter(own.outlines), None) or own.new("cyst"), stroke)


def rows_in(folder):
    review = opened(folder)
    assert not review.study.problems
    (segment,) = Outlining(review, review.study.entries[KEY]).segments()
    return np.flatnonzero(segment.mask[0, :, 0]).tolist()


@pytest.mark.parametrize("times", [1, 10**9], ids=["once", "for good"])
def test_a_share_that_fails_at_any_call_of_a_save_loses_nothing(folder, own_home, times):
    paint(review := opened(folder), 0)
    review.study.image(review.study.entries[KEY])
    for row in itertools.count(1):
        with failing(folder, errno.EIO, row - 1, times=times) as failed:
            paint(review, row)
        assert rows_in(folder) == list(range(row + 1))
        assert review.study.autosave.retry() and not review.study.autosave.waiting
        if not failed:
            break
    shutil.rmtree(own_home)
    assert row > 10 and rows_in(folder) == list(range(row + 1))
    assert len(list(folder.glob("*/readers/*/images/*.json"))) == 1


@pytest.mark.parametrize("number", [errno.EROFS, errno.ENOSPC, errno.EDQUOT])
def test_a_read_only_or_full_folder_sends_the_work_elsewhere_until_it_takes_it(folder, own_home, number):
    draw(opened(folder), KEY, spot(1, 1))
    with failing(folder, number, calls=[(os, "replace")]):
        scanned(review := opened(folder))
        draw(review, KEY, spot(150, 50))
        paint(review, 3)
        sign(review, "s1", "positive")
        assert os.strerror(number) in str(review.study.autosave.error) and review.study.close()
        review = opened(folder)
        assert len(review.queue("s1")) == 3 and rows_in(folder) == [3]
    assert review.study.autosave.retry() and not review.study.autosave.waiting
    shutil.rmtree(own_home)
    review = opened(folder)
    assert boxes_of(review, KEY) == [spot(1, 1), spot(150, 50)] and rows_in(folder) == [3]
    assert summarise(review, "s1").status == "positive" and not list(folder.rglob("*.part"))


def test_a_disk_that_fills_in_the_middle_of_a_file_leaves_the_last_whole_one(folder):
    """The system's own limit on a file's size holds for root too, and for the spare folder."""
    resource = pytest.importorskip("resource")
    draw(review := opened(folder), KEY, spot(1, 1))
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, usual[1]))
    try:
        with pytest.raises(CystViewerError, match="cannot be written"):
            draw(review, KEY, spot(50, 50))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert review.study.autosave.failed and not list(folder.rglob("*.part"))
    assert boxes_of(again := opened(folder), KEY) == [spot(1, 1)] and not again.study.problems
    assert review.study.autosave.retry() and boxes_of(opened(folder), KEY) == [spot(1, 1), spot(50, 50)]


def test_when_nothing_can_be_written_the_work_stays_in_memory_for_another_place(folder, own_home, tmp_path):
    draw(review := opened(folder), KEY, spot(1, 1))
    writing = {"number": errno.ENOSPC, "calls": [(os, "replace")]}
    with failing(folder, **writing):
        draw(review, "s1/f2.png", spot(2, 2))
        with failing(own_home, **writing):
            with pytest.raises(CystViewerError, match="No space"):
                draw(review, KEY, spot(50, 50))
            with pytest.raises(CystViewerError, match="choose the same place again"):
                review.study.save_elsewhere(tmp_path / "stick")
            assert boxes_of(opened(folder), "s1/f2.png") == [spot(2, 2)]
        assert review.study.save_elsewhere(tmp_path / "stick")
    assert [boxes_of(opened(folder), key) for key in (KEY, "s1/f2.png")] == [[spot(1, 1), spot(50, 50)], [spot(2, 2)]]


@pytest.mark.parametrize("leaves_its_mount_point", [False, True])
@pytest.mark.parametrize("holds", ["study", "annotations"])
def test_a_share_that_vanishes_is_not_made_anew_on_the_local_disk(folder, tmp_path, holds, leaves_its_mount_point):
    share, place = (folder, None) if holds == "study" else (tmp_path / "share", tmp_path / "share/notes")
    share.mkdir(exist_ok=True)
    scanned(review := opened(folder, annotations=place))
    paint(review, 1)
    share.rename(tmp_path / "away")
    if leaves_its_mount_point:
        share.mkdir()
    draw(review, "s1/f3.png", spot(1, 1), reviewed=True)
    review.judge(review.queue("s1")[:1], accepted=True)
    paint(review, 2)
    assert "cannot be reached" in str(review.study.autosave.error) and review.study.close()
    if leaves_its_mount_point:
        share.rmdir()
    assert not share.exists()
    (tmp_path / "away").rename(share)
    again = opened(folder, annotations=place)
    assert [boxes_of(again, key) for key in (KEY, "s1/f3.png")] == [[spot(20, 30)], [spot(1, 1)]]
    assert Outlining(again, again.study.entries[KEY]).segments()[0].crop.sum() == 10


def test_a_file_that_windows_holds_open_for_a_moment_is_still_replaced(folder):
    draw(review := opened(folder), KEY, spot(1, 1))
    with failing(folder, errno.EACCES, calls=[(os, "replace")], times=2) as failed:
        draw(review, KEY, spot(50, 50))
    assert len(failed) == 2 and not review.study.autosave.waiting and len(boxes_of(opened(folder), KEY)) == 2


def test_stored_paths_are_short_plain_and_distinct_in_any_letter_case(folder):
    long = "Ä very.long: name " * 6
    shutil.move(folder / KEY, folder / f"s1/{long.replace(':', '')}.png")
    for reader in (long, long + "x", "nul", "NUL", "Zoe\u0308", "Zo\u00eb"):
        review = opened(folder, reader)
        own = Outlining(review, next(one for one in review.study.entries.values() if "long" in one.key))
        own.add([Segment.from_mask("a", np.ones((HEIGHT, WIDTH)))])
        sign(review, "s1", "unsatisfactory")
    paths = [path.relative_to(folder).as_posix() for path in (folder / "cystviewer-annotations").rglob("*")]
    assert max(map(len, paths)) <= 170 and all(one.isascii() and one == one.lower() for one in paths)
    assert len(opened(folder).study.readers) == 4


def test_a_file_that_cannot_be_saved_holds_up_no_other(folder):
    review = opened(folder)
    review.study.autosave.work_in_background(lambda _: None)
    Outlining(review, review.study.entries["s1/f2.png"]).add_ruler((0, 0, 0), (0, 0, float("inf")))
    draw(review, KEY, spot(1, 1))
    assert not review.study.close() and len(review.study.autosave.unsaved) == 1
    assert boxes_of(again := opened(folder), KEY) == [spot(1, 1)] and not again.study.problems


def test_on_a_slow_disk_an_edit_does_not_wait_behind_a_scan(folder, monkeypatch):
    review, order, going, save = opened(folder), [], threading.Event(), store.Store.save
    review.study.add_labels(["egg"])

    def slow(self, document, value):
        going.wait()
        order.append(type(value))
        return save(self, document, value)

    monkeypatch.setattr(store.Store, "save", slow)
    review.study.autosave.work_in_background(lambda _: None)
    scanned(review)
    draw(review, KEY, spot(1, 1))
    going.set()
    assert review.study.close() and order[-3:] == [ModelFile] * 3


def test_what_one_window_puts_in_the_spare_folder_while_another_empties_it_stays(folder, monkeypatch):
    draw(opened(folder), KEY, spot(1, 1))
    one, other, write = opened(folder), opened(folder), store.write_atomically
    with failing(folder, errno.ENOSPC, calls=[(os, "replace")]):
        draw(one, KEY, spot(30, 1))

    def interrupted(*content, **options):
        monkeypatch.setattr(store, "write_atomically", write)
        draw(other, KEY, spot(60, 1))  # it gives up waiting for the lock
        write(*content, **options)

    monkeypatch.setattr(store, "LOCK_SECONDS", 0)
    monkeypatch.setattr(store, "write_atomically", interrupted)
    assert one.study.autosave.retry() and other.study.autosave.waiting
    assert set(boxes_of(opened(folder), KEY)) == {spot(1, 1), spot(30, 1), spot(60, 1)}


def test_a_stop_while_work_comes_back_from_the_spare_folder_undoes_no_edit(folder, monkeypatch):
    entry = (review := opened(folder)).study.entries[KEY]
    with failing(folder, errno.ENOSPC, calls=[(os, "replace")]):
        draw(review, KEY, spot(1, 1))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "unlink", lambda _: sys.exit())
        review.edit(entry, {review.marks(entry)[0]: spot(50, 50)})
    assert boxes_of(opened(folder), KEY) in ([spot(1, 1)], [spot(50, 50)])


def test_a_window_catches_up_with_one_that_painted_on_and_closed(folder):
    early = opened(folder)
    paint(one := opened(folder), 0)
    other = opened(folder)
    paint(one, 1)
    assert one.study.close()
    paint(other, 2)
    assert rows_in(folder) == [0, 1, 2]
    entry = early.study.entries[KEY]
    assert early.catch_up(entry) and early.state(entry) == "in progress" and not early.catch_up(entry)


def test_two_windows_never_give_two_images_one_alias(folder):
    studies = [opened(folder).study for _ in range(2)]
    given = [aliases(study, [study.entries[key]]) for study, key in zip(studies, (KEY, "s1/f2.png"), strict=True)]
    assert [name.partition("-")[0] for one in given for name in one.values()] == ["image0001", "image0002"]


def test_a_stale_copy_hides_no_work_and_a_conflicting_one_is_reported(folder):
    draw(review := opened(folder), KEY, spot(1, 1))
    (own,) = folder.glob("*/readers/*/images/*.json")
    for path in (own, folder / "cystviewer-annotations/study.json"):
        os.utime(shutil.copy(path, path.with_stem(f"{path.stem} - Copy")), (1, 1))
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    draw(review, KEY, spot(50, 50, "worm"))
    review = opened(folder)
    assert (len(boxes_of(review, KEY)), review.study.labels, review.study.problems) == (2, ["egg", "worm"], [])
    entry = review.study.entries[KEY]
    review.edit(entry, {review.marks(entry)[0]: None})
    (problem,) = opened(folder).study.problems
    assert isinstance(problem, FileError) and Path(problem.path).stem.endswith("Copy") and "not shown" in problem.cause
