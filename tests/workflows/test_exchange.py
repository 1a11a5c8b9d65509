import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow
from support import boxes_of, draw, opened, scanned, spot, write_field

from cystviewer import Box, CystViewerError
from cystviewer.workflows.exporting import export
from cystviewer.workflows.importing import import_annotations

KEY = "s1/f1.png"

FORMATS = ("coco", "yolo", "voc", "csv")


def target(tmp_path, kind):
    return tmp_path / {"coco": "out.json", "csv": "out.csv"}.get(kind, "out")


def round_trip(review, tmp_path, kind):
    """What another reader has after importing the export."""
    assert not export(review, kind, target(tmp_path, kind)).problems
    other = opened(review.study.root, annotations=tmp_path / f"again {len(list(tmp_path.iterdir()))}")
    assert not import_annotations(other, target(tmp_path, kind)).problems
    return {
        key: [Box.around(np.round(box.corners, 3), box.frame, box.label) for box in boxes_of(other, key)]
        for key, entry in other.study.entries.items()
        if other.state(entry) == "reviewed"
    }


@pytest.mark.parametrize("kind", FORMATS)
def test_positives_and_negatives_go_out_and_the_unreviewed_are_counted(folder, tmp_path, kind):
    draw(review := opened(folder), KEY, Box(210, 160, 180, 120, label="=1+1"), spot(-5, -5, "<b>é"), reviewed=True)
    draw(review, "s1/f3.png", reviewed=True)
    draw(review, "s1/f2.png", spot(1, 1))
    scanned(review)
    assert round_trip(review, tmp_path, kind) == {
        KEY: [Box(180, 120, 200, 150, label="=1+1"), Box(0, 0, 15, 15, label="<b>é")],
        "s1/f3.png": [],
    }
    tally = export(review, kind, target(tmp_path, kind))
    assert (tally.images, tally.boxes, tally.negatives, tally.left_out) == (2, 2, 1, 2)


@pytest.mark.parametrize("kind", FORMATS)
def test_look_alike_names_stay_distinct(tmp_path, kind):
    keys = ["a/001.tif", "b/001.tif", "a/001.png", "a/001.v2.tif", "卵巢 é/001.jpg"]
    for key in keys:
        write_field(tmp_path / "study" / key)
    review = opened(tmp_path / "study")
    for at, key in enumerate(keys):
        draw(review, key, spot(at, 0), reviewed=True)
    assert round_trip(review, tmp_path, kind) == {key: [spot(at, 0)] for at, key in enumerate(keys)}
    if kind == "yolo":
        images, labels = (
            {p.relative_to(d).with_suffix("") for p in d.glob("*/*")}
            for d in map((tmp_path / "out").joinpath, ("images", "labels"))
        )
        assert images == labels and len(images) == 5 and "卵巢 é" in {path.parent.name for path in images}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_deleted_last_box_and_a_withdrawn_review_leave_a_second_export(folder, tmp_path, kind):
    draw(review := opened(folder), KEY, spot(1, 1), reviewed=True)
    draw(review, "s2/f1.png", spot(1, 1), reviewed=True)
    round_trip(review, tmp_path, kind)
    entry = review.study.entries[KEY]
    review.edit(entry, dict.fromkeys(review.marks(entry)))
    review.set_reviewed(review.study.entries["s2/f1.png"], False)
    assert round_trip(opened(folder), tmp_path, kind) == {KEY: []}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_box_keeps_its_frame(tmp_path, kind):
    (tmp_path / "study").mkdir()
    tifffile.imwrite(tmp_path / "study/z.tif", np.zeros((5, 30, 40), np.uint8))
    draw(review := opened(tmp_path / "study"), "z.tif", box := Box(1, 2, 9, 12, frame=3), reviewed=True)
    assert round_trip(review, tmp_path, kind) == {"z.tif": [box]}


def test_suggestions_alone_give_an_empty_export(folder, tmp_path):
    scanned(review := opened(folder))
    assert export(review, "coco", tmp_path / "out.json").left_out == 4
    assert json.loads((tmp_path / "out.json").read_bytes())["annotations"] == []


def test_class_numbers_stay_when_only_the_second_is_in_use(folder, tmp_path):
    draw(review := opened(folder), KEY, spot(1, 1, "worm"), spot(50, 50, "egg"), reviewed=True)
    entry = review.study.entries[KEY]
    review.edit(entry, {review.marks(entry)[0]: None})
    for kind in ("coco", "yolo"):
        export(opened(folder), kind, target(tmp_path, kind))
    assert json.loads((tmp_path / "out.json").read_bytes())["annotations"][0]["category_id"] == 2
    assert (tmp_path / "out/labels/s1/f1.txt").read_text().startswith("1 ")


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_an_exported_box_covers_its_object_in_every_orientation_and_metadata_stays_behind(tmp_path, suffix):
    pixels = np.full((64, 96), 255, np.uint8)
    pixels[8:24, 16:48] = 0
    (tmp_path / "study").mkdir()
    for orientation in range(1, 9):
        (exif := Pillow.Exif()).update({274: orientation, 270: "Jane Doe"})
        Pillow.fromarray(pixels).save(tmp_path / f"study/{orientation}{suffix}", exif=exif, comment="Jane Doe")
    scanned(review := opened(tmp_path / "study"))
    review.judge(review.queue(""), accepted=True)
    for key in review.study.entries:
        draw(review, key, reviewed=True)
    export(review, "voc", tmp_path / "out")
    files = list((tmp_path / "out/Annotations").iterdir())
    assert len(files) == 8
    for root in map(ElementTree.parse, files):
        path = tmp_path / "out/JPEGImages" / root.findtext("filename")
        rows, cols = np.nonzero(np.asarray(Pillow.open(path)) < 128)
        stated = [int(root.findtext(f"object/bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")]
        assert stated == [cols.min() + 1, rows.min() + 1, cols.max() + 1, rows.max() + 1]
        assert b"Jane" not in path.read_bytes() and not Pillow.open(path).getexif()


def test_an_export_overwrites_no_image_and_no_ones_work(folder, tmp_path):
    draw(review := opened(folder), KEY, spot(1, 1), reviewed=True)
    for kind, out in (("coco", folder / KEY), ("yolo", folder), ("csv", folder / "cystviewer-annotations/study.json")):
        with pytest.raises(CystViewerError):
            export(review, kind, out)
    (theirs := tmp_path / "boxes.json").write_text('{"images": []}')
    with pytest.raises(CystViewerError, match="not an earlier export"):
        export(review, "coco", theirs)
    export(review, "yolo", folder / "out")
    assert len(opened(folder).study.entries) == 4
    (edited := folder / "out/labels/s1/f1.txt").write_text("0 .5 .5 .1 .1\n")
    with pytest.raises(CystViewerError, match="was changed"):
        export(review, "yolo", folder / "out")
    assert edited.read_text() == "0 .5 .5 .1 .1\n"


def test_an_import_adds_to_the_readers_work_once_and_reports_what_does_not_fit(folder, tmp_path):
    draw(review := opened(folder), KEY, spot(100, 100))
    (path := tmp_path / "in.csv").write_text(
        "image,label,x0,y0,x1,y1,image_width,image_height\ns1/f1.png,EGG,1,1,21,21,,\nf1.png,egg,1,1,5,5,,\n"
        "../../etc/passwd,egg,1,1,5,5,,\nf2.png,egg,1,1,5,5,150,200\nf3.png,egg,900,1,950,5,,\n"
    )
    for _ in range(2):
        causes = " ".join(map(str, import_annotations(review, path).problems))
    assert boxes_of(review, KEY) == [spot(100, 100), spot(1, 1)]
    assert all(cause in causes for cause in ("could be", "not among", "annotated at 150 × 200", "outside"))
    assert [review.state(entry) for entry in review.study.entries.values()] == ["reviewed", *["to do"] * 3]


def test_a_yolo_image_without_a_label_file_is_a_negative(tmp_path):
    for name in "ab":
        write_field(tmp_path / f"images/train/{name}.jpg")
    (tmp_path / "labels/train").mkdir(parents=True)
    (tmp_path / "labels/train/a.txt").write_text("0 0.5 0.5 0.1 0.2")
    tally = import_annotations(review := opened(tmp_path), tmp_path)
    assert (tally.images, tally.negatives) == (2, 1)
    assert boxes_of(review, "images/train/a.jpg")[0].corners == pytest.approx((90, 60, 110, 90))


def test_a_real_voc_set_imports(data, tmp_path):
    tally = import_annotations(opened(data / "eggs/bccd", annotations=tmp_path), data / "eggs/bccd")
    assert (tally.images, tally.boxes, tally.problems) == (364, 372 + 4155 + 361, [])


def test_a_voc_set_in_utf_16_gives_its_boxes_and_not_its_pictures_as_masks(tmp_path):
    write_field(tmp_path / "study/a.png")
    review = opened(tmp_path / "study")
    review.bring_in({review.study.entries["a.png"]: [Box(4, 4, 20, 20, label="egg")]}, [])
    export(review, "voc", tmp_path / "voc")
    labels = tmp_path / "voc/Annotations/a.xml"
    labels.write_text(labels.read_text("utf-8"), "utf-16")
    tally = import_annotations(opened(tmp_path / "study", "cd"), tmp_path / "voc")
    assert (tally.boxes, tally.segments, tally.problems) == (1, 0, [])


@pytest.mark.parametrize("out", ["coco.json", "csv.csv", "yolo", "voc"])
@pytest.mark.parametrize(
    ("copied_to", "root", "labels"), [("part/dusty", "part", ["dusty"]), ("dusty", "dusty", ["dusty"]), ("x", "x", [])]
)
def test_a_copy_of_one_slide_gets_no_boxes_of_another_slides_field(tmp_path, out, copied_to, root, labels):
    for slide in ("dusty", "clean"):
        write_field(tmp_path / "study" / slide / "1.png")
    shutil.copytree(tmp_path / "study/dusty", tmp_path / copied_to)
    review = opened(tmp_path / "study")
    review.bring_in({one: [Box(4, 4, 20, 20, label=key[:5])] for key, one in review.study.entries.items()}, [])
    export(review, out.partition(".")[0], tmp_path / out)
    problems = import_annotations(other := opened(tmp_path / root), tmp_path / out).problems
    assert [mark.box.label for entry in other.study.entries.values() for mark in other.marks(entry)] == labels
    assert len(problems) == 2 - len(labels) and "clean/1" in str(problems[0])
