import shutil
import sys

import numpy as np
import pytest
from pydicom import uid
from scans import noise, outline, positions, shapes, write_series
from support import opened, scanned

from cystviewer import CystViewerError, Segment
from cystviewer.core import FileError, Question
from cystviewer.study import piece_files, store
from cystviewer.study.outlining import Outlining
from cystviewer.study.records import Calibration
from cystviewer.study.suggestions import latest_run

SHAPE = (40, 21, 27)


@pytest.fixture
def ct(tmp_path):
    return write_series(tmp_path / "study/a", noise(SHAPE)).parent


def own_of(folder, reader="ab", **options):
    review = opened(folder, reader, **options)
    return Outlining(review, next(iter(review.study.entries.values())))


def block(*sides):
    mask = np.zeros(SHAPE, bool)
    mask[tuple(slice(*side) for side in sides)] = True
    return Segment.from_mask("", mask)


def voxels(own):
    return [int(one.crop.sum()) for one in own.segments()]


def pieces(folder):
    return sorted(folder.rglob("*.npz"))


def test_a_stroke_writes_only_its_own_piece_and_closing_sweeps_the_earlier_ones(ct):
    own = own_of(ct)
    own.paint(made := own.new("a"), block((0, 40), (0, 9), (0, 9)))
    before = pieces(ct)
    for row in (10, 11):
        own.paint(made, block((20, 21), (row, row + 1), (0, 5)))
    assert (len(before), len(pieces(ct))) == (3, 5)
    own.review.study.close()
    assert len(pieces(ct)) == 3 and voxels(own_of(ct)) == [40 * 81 + 10]


def test_a_save_that_dies_between_the_pieces_and_their_file_leaves_the_last_whole_one(ct, monkeypatch):
    own = own_of(ct)
    own.paint(made := own.new("a"), block((0, 2), (0, 3), (0, 3)))
    monkeypatch.setattr(store, "write_atomically", lambda *_, **__: sys.exit())
    with pytest.raises(SystemExit):
        own.paint(made, block((0, 30), (0, 9), (0, 9)))
    assert voxels(own_of(ct)) == [18]


def test_masks_drawn_while_the_folder_takes_nothing_move_back_with_their_pieces(ct, own_home, monkeypatch):
    own = own_of(ct)
    own.paint(made := own.new("a"), block((0, 2), (0, 3), (0, 3)))
    write = piece_files.write_atomically

    def full(path, *content, **options):
        if path.is_relative_to(ct):
            raise FileError(path, "No space left")
        write(path, *content, **options)

    with monkeypatch.context() as patch:
        patch.setattr(piece_files, "write_atomically", full)
        own.paint(made, block((30, 32), (0, 3), (0, 3)))
    assert voxels(again := own_of(ct)) == [36] and again.review.study.autosave.retry()
    shutil.rmtree(own_home / "studies")
    assert voxels(own_of(ct)) == [36]


def test_a_damaged_piece_is_named_and_never_painted_over(ct):
    own = own_of(ct)
    own.paint(own.new("a"), block((0, 2), (0, 3), (0, 3)))
    (path := pieces(ct)[0]).write_bytes(b"PK")
    own = own_of(ct)
    with pytest.raises(FileError, match=f"{path.name}: a mask cannot be read"):
        own.paint(own.outlines[0], block((0, 1), (5, 6), (5, 6)))
    own.paint(own.outlines[0], block((30, 31), (5, 6), (5, 6)))
    assert path.read_bytes() == b"PK" and len(own.review.file(own.entry).pieces) == 2


def test_two_windows_on_one_segment_lose_no_stroke(ct):
    first = own_of(ct)
    first.paint(made := first.new("a"), block((0, 1), (0, 1), (0, 1)))
    second = own_of(ct)
    first.paint(made, block((0, 1), (5, 6), (0, 2)))
    second.paint(made, block((0, 1), (9, 10), (0, 4)))
    assert voxels(own_of(ct)) == [7]
    third = own_of(ct)
    second.delete(made)
    third.paint(made, block((20, 21), (0, 1), (0, 3)))
    assert [(one.label, one.crop.sum()) for one in own_of(ct).segments()] == [("recovered", 3)]


def test_a_series_keeps_its_work_when_moved_renamed_or_exported_anew_but_not_when_changed(ct, tmp_path):
    uids = {"SeriesInstanceUID": "1.2.3", "SOPInstanceUID": "1.2.4"}
    shutil.rmtree(ct / "a")
    write_series(ct / "a", noise(SHAPE), **uids)
    outline(opened(ct), shapes(SHAPE))
    shutil.rmtree(ct / "a")
    write_series(ct / "b/c", noise(SHAPE), prefix="x", syntax=uid.JPEGLSLossless, **uids)
    moved = shutil.move(ct, tmp_path / "moved")
    assert len(voxels(own := own_of(moved))) == 3 and not own.review.study.problems
    (moved / "b/c/x7").unlink()
    assert voxels(own := own_of(moved)) == [] and "work on the earlier one is kept" in str(own.review.study.problems[0])


def test_one_file_or_one_folder_of_a_study_shows_the_same_work(ct):
    write_series(ct / "b", noise(), places=positions(6), SeriesNumber=5)
    outline(review := opened(ct), shapes((6, 21, 27)), review.study.entries["b/CT 5"])
    outline(review, {"x": block((0, 1), (0, 1), (0, 1)).mask})
    for own in (own_of(ct / "b"), own_of(ct / "b/I2", neighbours=True)):
        assert len(voxels(own)) == 3 and not own.review.study.problems


def test_readers_share_labels_colours_and_questions_but_see_only_their_own_work(ct):
    first = own_of(ct)
    first.paint(first.new("Cyst wall"), block((0, 1), (0, 1), (0, 1)))
    first.review.study.declare(stage := Question("stage", "Stage", "choice", ("A", "B")))
    first.answer(stage, "A")
    second = own_of(ct, "cd")
    assert (second.outlines, second.findings(), second.review.study.questions) == ([], {}, [stage])
    assert (made := second.new("cyst_wall")).label == "Cyst wall" and made.colour == first.outlines[0].colour
    with pytest.raises(CystViewerError, match="already has"):
        second.review.study.declare(Question("Stage", "Stage", "note"))


def test_each_segment_records_whether_a_model_helped(ct):
    own = own_of(ct)
    a, b, c, d = (own.new(name) for name in "abcd")
    for made, models in ((a, [None]), (b, ["m", "m"]), (c, ["m", None]), (d, [None, "m"])):
        for at, model in enumerate(models):
            own.paint(made, block((at, at + 1), (0, 2), (0, 2)), model=model)
    found = {one.label: (one.suggested_by, one.corrected) for one in own_of(ct).outlines}
    assert found == {"a": (None, False), "b": ("m", False), "c": ("m", True), "d": ("m", True)}


@pytest.mark.parametrize("accepted", [True, False])
def test_a_judged_mask_is_not_suggested_again_and_a_blind_reader_gets_none(ct, accepted):
    own = own_of(ct)
    own.answer(Question("wall", "", "yes/no"), True)
    scanned(review := own.review, "everything", radius=5)
    assert latest_run(own.entry, "everything").findings["stage"].value == "B"
    with pytest.raises(CystViewerError, match="1 suggestion"):
        review.set_reviewed(own.entry)
    (suggestion,) = review.mask_suggestions(own.entry)
    own.judge(suggestion, own.new("disc", suggested_by="everything") if accepted else None)
    scanned(review, "everything", radius=6)
    assert not review.mask_suggestions(own.entry) and voxels(own_of(ct)) == [100] * accepted
    assert len(pieces(ct / "cystviewer-annotations/models")) == 1
    other = own_of(ct, "cd")
    assert other.review.outstanding(other.entry) == 1
    other.review.set_blind_to_models(True)
    other = own_of(ct, "cd")
    assert other.review.outstanding(other.entry) == 0 and not own_of(ct).review.blind_to_models


def test_a_microscopes_calibration_leaves_a_scan_alone(ct):
    (own := own_of(ct)).review.study.calibrate(Calibration("a", "40", 0.25))
    assert own.review.study.image(own.entry).spacing_mm == (2.5, 0.8, 0.6)
