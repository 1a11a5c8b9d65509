"""Sets and tables as people save them give what the clean ones do, and their names lead nowhere else."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from PIL import Image as Pillow
from support import boxes_of, opened, write_field

from cystviewer import Box, CystViewerError, open_image
from cystviewer.formats.boxes import reading
from cystviewer.formats.case_lists import read_list
from cystviewer.models import Context
from cystviewer.workflows.examples import with_data
from cystviewer.workflows.exporting import export
from cystviewer.workflows.importing import import_annotations

BOX = (40, 30, 80, 60)


def coco(*names, label="egg"):
    one = {"category_id": 1, "bbox": [40, 30, 40, 30]}
    return json.dumps(
        {
            "images": [{"id": at, "file_name": name} for at, name in enumerate(names)],
            "categories": [{"id": 1, "name": label}],
            "annotations": [one | {"image_id": at} for at in range(len(names))],
        },
        indent=1,
    )


def voc(name, label="egg"):
    box = "<bndbox><xmin>41</xmin><ymin>31</ymin><xmax>80</xmax><ymax>60</ymax></bndbox>"
    return f"<annotation>\n<filename>{name}</filename>\n<object><name>{label}</name>{box}</object>\n</annotation>\n"


def labelme(name, label="egg"):
    shape = {"label": label, "shape_type": "circle", "points": [[60, 45], [60, 60]]}
    shapes = [shape | {"shape_type": "rectangle", "points": [BOX[:2], BOX[2:]]}]
    return json.dumps({"imagePath": name, "shapes": shapes}, indent=1)


LINE = "1 0.3 0.3 0.2 0.2\n"
SETS = {
    "coco": {"annotations/train.json": coco("images/a.png"), "annotations/val.json": coco("images/b.png")},
    "voc": {"annotations/a.xml": voc("a.png"), "annotations/b.xml": voc("b.png"), "imagesets/main/val.txt": "b\n"},
    "yolo": {
        "labels/a.txt": LINE,
        "labels/b.txt": LINE,
        "data.yaml": "train: images\nval: lists/val.txt\nnames:\n  0: bubble\n  1: egg\n",
        "lists/val.txt": "./images/b.png\n",
    },
    "labelImg": {"images/a.txt": LINE, "images/b.txt": LINE, "images/classes.txt": "bubble\negg\n"},
    "labelme": {"images/a.json": labelme("a.png"), "images/b.json": labelme("../images/b.png")},
}
CHANGES = {
    "clean": lambda name, text: (name, text),
    "Windows": lambda name, text: (
        name,
        "\ufeff" + re.sub("(?<!<)/", r"\\\\" if name.endswith("json") else r"\\", text).replace("\n", "\r\n\r\n"),
    ),
    "upper-case contents": lambda name, text: (name, text.upper()),
    "upper-case names": lambda name, text: (name.upper(), text),
}


def write(root, files, images=("images/a.png", "images/b.png")):
    for name in images:
        write_field(root / name)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root


def examples(data, notes=None):
    return list(with_data(Context(on_note=([] if notes is None else notes).append), data, None, None).examples())


def corners(boxes):
    return [(*(round(one) for one in box.corners), box.label.lower()) for box in boxes]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", SETS)
def test_a_set_trains_and_imports_alike(tmp_path, kind, change):
    root, notes = write(tmp_path / "set", dict(CHANGES[change](*one) for one in SETS[kind].items())), []
    found = [(one.image.name, corners(one.truth.boxes), one.fold) for one in examples(root, notes)]
    fold = None if kind.startswith("label") else "val"
    assert (found, notes) == ([("a.png", [(*BOX, "egg")], None), ("b.png", [(*BOX, "egg")], fold)], [])
    tally = import_annotations(review := opened(root), root)
    assert (tally.images, tally.problems, tally.notes) == (2, [], [])
    assert corners(boxes_of(review, "images/b.png")) == [(*BOX, "egg")]


def test_one_label_in_several_spellings_is_one_class(tmp_path):
    root = write(tmp_path, {"a.xml": voc("a.png", "Pinworm egg"), "b.xml": voc("b.png", " pinworm_EGG")})
    assert [box.label for one in examples(root) for box in one.truth.boxes] == ["Pinworm egg"] * 2


def test_each_folders_own_classes_count_and_images_without_a_file_are_told_of(tmp_path):
    files = {"s1/a.txt": LINE, "s1/classes.txt": "bubble\negg", "s2/a.txt": LINE, "s2/classes.txt": "egg\nworm"}
    root, notes = write(tmp_path, files, ["s1/a.png", "s1/b.png", "s2/a.png", "s3/a.png"]), []
    assert [box.label for one in examples(root, notes) for box in one.truth.boxes] == ["egg", "worm"]
    tally = import_annotations(review := opened(root), root)
    assert notes == tally.notes == ["Left out, and not taken as negative, for want of a label file: s1/b.png."]
    assert review.state(review.study.entries["s1/b.png"]) == "to do"


def test_splits_in_folders_with_the_same_names_are_each_read_once(tmp_path, monkeypatch):
    files = {f"{split}/_annotations.coco.json": coco("a.png", label=split) for split in ("train", "valid", "test")}
    read, read_json = [], reading.read_json
    monkeypatch.setattr(reading, "read_json", lambda path: read.append(path) or read_json(path))
    found = examples(write(tmp_path, files, [name.partition("/")[0] + "/a.png" for name in files]))
    assert {one.truth.boxes[0].label: one.fold for one in found} == {"train": None, "valid": "val", "test": "test"}
    assert len(read) == 3


@pytest.mark.parametrize("named", ["../held/images", "C:\\Users\\me\\set\\Held\\images", "/content/set/held", "[held]"])
def test_a_split_is_found_by_another_machines_path(tmp_path, named):
    files = {"used/labels/a.txt": LINE, "held/labels/a.txt": LINE, "data.yaml": f"train: used\nval: {named}"}
    found = examples(write(tmp_path, files, ["used/images/a.png", "held/images/a.png"]))
    assert {one.image.path.parts[-3]: one.fold for one in found} == {"used": None, "held": "val"}


def test_a_voc_file_whose_image_is_gone_goes_to_no_other_slide(tmp_path):
    moved = voc("b.png").replace("<filename>", "<folder>slide 1</folder><filename>")
    root = write(tmp_path, {"slide 2/a.xml": voc("a.png"), "v2/b.xml": moved}, ["slide 1/a.png", "slide 1/b.png"])
    tally = import_annotations(review := opened(root), root)
    assert "'slide 2/a.png' is not among the images; slide 1/a.png is in another folder" in str(*tally.problems)
    assert [len(boxes_of(review, f"slide 1/{name}.png")) for name in "ab"] == [0, 1]


def test_a_bad_coco_annotation_leaves_out_its_image_alone(tmp_path):
    root = write(tmp_path, {"a.json": coco("a.png", "b.png").replace("40", "NaN", 1)})
    tally = import_annotations(opened(root), root / "a.json")
    assert tally.images == 1 and "a.json: annotation 1, of 'a.png', is not valid" in str(*tally.problems)


STRAY = {"dataset-metadata.json": '{"title": "cysts", "images": 2}', "source.txt": "May 2024", "a.xml": "<about/>"}


def test_stray_notes_do_not_make_class_folders_a_set_of_boxes(tmp_path):
    found = examples(write(tmp_path, STRAY, ["CE1/a.png", "CE2/b.png"]))
    assert [one.truth.findings["label"].value for one in found] == ["CE1", "CE2"]


def test_stray_notes_do_not_make_masks_a_set_of_boxes(tmp_path):
    review, masks = opened(write(tmp_path / "study", {})), write(tmp_path / "masks", STRAY, [])
    Pillow.fromarray(np.eye(150, 200, dtype=bool)).save(masks / "b.png")
    tally = import_annotations(review, masks)
    assert (tally.segments, tally.problems) == (1, [])


TABLE = "file,label,patient\nimages/a.png,CE1,p1\nimages/b.png,CE1,p1\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", TABLE),
        (
            "Labels.CSV",
            "\ufeffMy cases;;\r\n;;\r\n" + TABLE.replace(",", ";").replace("/", "\\").replace("\n", "\r\n\r\n"),
        ),
        ("labels.csv", 'Type\t"File\nname"\tLABEL\tPatient ID\nx\tIMAGES/A.PNG\tCE1\tp1\ny\t./images/B.png\tce1 \tP1'),
        ("labels.csv", "\n" * 100 + "ID|Stage|Patient\nA|CE1|p1\nb|Ce1|p1"),
    ],
)
def test_a_table_of_classes(tmp_path, name, text):
    found = examples(write(tmp_path, {name: text}))
    assert [(one.image.name, one.truth.findings["label"].value, one.group) for one in found] == [
        *(("a.png", "CE1", "p1"), ("b.png", "CE1", "p1"))
    ]


def test_whole_numbers_with_a_point_are_the_same_class_patient_fold_and_image(tmp_path):
    text = "id,label,patient,fold\n7.0,1.0,12.0,2.0\n8,1,12,2"
    found = examples(write(tmp_path, {"labels.csv": text}, ["images/7.png", "images/8.png"]))
    assert [(one.truth.findings["label"].value, one.group, one.fold) for one in found] == [("1", "12", "2")] * 2


def test_a_name_that_fits_two_files_but_for_case_is_not_guessed(tmp_path):
    root, notes = write(tmp_path, {"labels.csv": "file\nAB.png\nab.png"}, ["ab.png", "Ab.png"]), []
    if len(list(root.glob("*.png"))) < 2:
        pytest.skip("The file system ignores letter case")
    assert [one.image.name for one in examples(root, notes)] == ["ab.png"] and "AB.png: cannot be opened" in notes[0]


def test_a_case_list_finds_its_files_in_any_case(tmp_path):
    (one,) = read_list(write(tmp_path, {"a.csv": "IMAGE;MASK\nImages\\A.PNG;..\\x\\..\\m.png"}) / "a.csv", True)
    assert one.path(["image"]).samefile(tmp_path / "images/a.png")


def test_boxes_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Boxes"], [], ["Image", "Label", "x0", "y0", "x1", "y1"], ["A.PNG", "egg", *BOX], ["b.png"]):
        book.active.append(row)
    book.save(tmp_path / "a.XLSX")
    tally = import_annotations(review := opened(write(tmp_path, {})), tmp_path / "a.XLSX")
    assert (tally.negatives, tally.problems) == (1, [])
    assert boxes_of(review, "images/a.png") == [Box(*BOX, label="egg")]


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("image,label,x0,y0,x1,y1\na.png,œuf,1,1,5,5", "cp1252")
    with pytest.raises(CystViewerError, match=r"a\.csv: line 2 is not in UTF-8"):
        reading.read_boxes(tmp_path / "a.csv")


@pytest.fixture(scope="module")
def touched():
    """A list that gets each path that is opened or listed, while it is not empty."""
    paths = []

    def hook(event, values):
        if paths and event in ("open", "os.scandir", "os.listdir", "os.mkdir", "os.rename"):
            paths.append(str(values[0]))

    sys.addaudithook(hook)
    yield paths
    paths.clear()


@pytest.mark.parametrize("way", ["../outside/{}", "..\\outside\\{}", "images/../../outside/{}", "ROOT/outside/{}"])
def test_no_name_in_a_set_leads_outside_it(tmp_path, touched, way):
    outside = write(tmp_path / "outside", {"val.txt": "images/a.png", "x.raw": "1234"}, ["x.png"])
    picture, listing, raw = (way.format(name).replace("ROOT", str(tmp_path)) for name in ("x.png", "val.txt", "x.raw"))
    sets = [
        {"a.json": coco("a.png", picture)},
        {"a.xml": voc("a.png"), "c.xml": voc(picture), "ImageSets/Main/val.txt": picture},
        {"a.json": labelme("a.png"), "c.json": labelme(picture)},
        {"labels/a.txt": LINE, "data.yaml": f"path: ..\nval: '{listing}'\ntest: '{way.format('')}'"},
    ]
    roots = [write(tmp_path / f"set {at}", files, ["images/a.png"]) for at, files in enumerate(sets)]
    header = f"NRRD0004\ntype: uchar\ndimension: 2\nsizes: 2 2\nencoding: raw\ndata file: {raw}\n"
    write(roots[0].with_name("more"), {"a.nhdr": header, "a.csv": f"image,x0,y0,x1,y1\n{picture},1,1,5,5"}, [])
    touched[:] = ["on"]
    for root in roots:
        assert [(one.image.name, one.fold) for one in examples(root)] == [("a.png", None)]
        review = opened(root)
        assert import_annotations(review, root).images == 1
        export(review, "voc", root.with_name(f"{root.name} out"))
    assert "is not among" in str(*import_annotations(review, tmp_path / "more/a.csv").problems)
    with pytest.raises(CystViewerError, match="outside its folder"):
        open_image(tmp_path / "more/a.nhdr")
    paths, touched[:] = touched[1:], []
    assert paths and not [one for one in paths if Path(one).resolve().is_relative_to(outside)]


@pytest.mark.parametrize("label", ["=1+1", "<b>", "'@a", "../../x", "no", "-1", 'a;"b",c'])
def test_a_label_is_text_on_the_way_in_and_through_our_own_table(tmp_path, label):
    sets = {
        "a.json": coco("a.png", label=label),
        "b.json": labelme("a.png", label),
        "a.xml": voc("a.png", label.replace("<", "&lt;")),
        "a.csv": 'image,label,x0,y0,x1,y1\na.png,"{}",40,30,80,60'.format(label.replace('"', '""').replace("'", "''")),
        "a.txt": LINE,
    }
    root = write(tmp_path / "set", sets | {"data.yaml": json.dumps({"names": ["egg", label]})})
    for name in sets:
        import_annotations(review := opened(root, annotations=tmp_path / name), root / name)
        assert [box.label for box in boxes_of(review, "images/a.png")] == [label]
    export(review, "csv", out := tmp_path / "out.csv")
    assert not re.search(r',"?[=@+-]', out.read_text("utf-8-sig"))
    assert [box.label for box in reading.read_boxes(out).images[0].boxes] == [label]
