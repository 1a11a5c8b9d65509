import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cystviewer import Box, CystViewerError
from cystviewer.formats.boxes.names import NameIndex, export_stems
from cystviewer.formats.boxes.reading import read_boxes
from cystviewer.formats.tables import read_table, table_bytes

BOX = Box(10.5, 20, 30, 40, label="egg")


def read(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return read_boxes(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "image,label,x0,y0,x1,y1\na.png,egg,10.5,20,30,40\nb.png,,,,,\n",
        "\ufeffImage;Label;X0;Y0;X1;Y1\r\na.png;egg;10,5;20;30;40\r\n;;;;;\r\nb.png;;;;;\r\n",
        "Boxes, May\n\nfilename\tclass\txmin\tymin\txmax\tymax\na.png\tegg\t30\t40\t10.5\t20\nb.png\t\t\t\t\t",
        'sep=,\nFile Name, y0 (px), x0 (px), y1, x1, label, notes\n"a.png", 20, 10.5, 40, 30, egg, ok\nb.png,,,,,,\n',
    ],
)
@pytest.mark.parametrize("name", ["a.CSV", "a.txt", "labels.TXT"])
def test_csv_as_people_save_it(tmp_path, text, name):
    found = read(tmp_path, name, text)
    assert [(image.name, image.boxes) for image in found.images] == [("a.png", [BOX]), ("b.png", [])]
    assert not found.problems


@pytest.mark.parametrize("row", ['"1,100",5,"1,230.25",9', "1.100;5;1.230,25;9", "1\xa0100;5;1'230.25;9"])
def test_thousands_are_read_where_the_table_shows_its_decimal_mark(tmp_path, row):
    text = ("image;x0;y0;x1;y1\na;" if ";" in row else "image,x0,y0,x1,y1\na,") + row
    assert read(tmp_path, "a.csv", text).images[0].boxes[0].corners == (1100, 5, 1230.25, 9)


@pytest.mark.parametrize("cell", ["ten", "nan", "", '"1,234"'])
def test_a_bad_csv_row_leaves_out_its_whole_image(tmp_path, cell):
    found = read(tmp_path, "a.csv", f"image,x0,y0,x1,y1\na,1,1,5,5\na,{cell},1,5,5\nb,1,1,5,5\n")
    assert [image.name for image in found.images] == ["b"]
    assert "a.csv: line 3" in str(found.problems[0])


@given(st.text("=+-@'a1,;\" é", min_size=1).map(str.strip).filter(bool))
def test_text_in_a_table_is_never_a_formula_and_comes_back(tmp_path, text):
    (path := tmp_path / "t.csv").write_bytes(table_bytes(["name"], [[text]]))
    assert path.read_text("utf-8-sig").splitlines()[1].removeprefix('"')[0] not in "=+-@"
    assert [row["name"] for _, row in read_table(path, {"name": ()}, [["name"]])] == [text]


def test_voc_counts_from_one_and_skips_parts(tmp_path):
    corners = "<bndbox><xmin>11.5</xmin><ymin>21</ymin><xmax>30</xmax><ymax>40</ymax></bndbox>"
    thing = f"<Object><part><name>tip</name>{corners}</part><name> egg </name>{corners}</Object>"
    assert read(tmp_path, "a.xml", f"\ufeff<annotation>{thing}</annotation>").images[0].boxes == [BOX]


def test_labelme_shapes_become_the_boxes_around_them(tmp_path):
    shapes = [
        {"label": "egg", "shape_type": "rectangle", "points": [[30, 40], [10.5, 20]]},
        {"label": "egg", "shape_type": "polygon", "points": [[10.5, 25], [20, 20], [30, 40]]},
        {"label": "bubble", "shape_type": "circle", "points": [[50, 50], [53, 54]]},
    ]
    (image,) = read(tmp_path, "x.json", json.dumps({"shapes": shapes, "imagePath": "..\\img\\a.png"})).images
    assert image.name.endswith("/a.png")
    assert image.boxes == [BOX, BOX, Box(45, 45, 55, 55, label="bubble")]


@pytest.mark.parametrize("line", ["1 0.5 0.5 0.25 0.5", "\ufeff1\t0,5\t0,5\t0,25\t0,5\r\n\r\n", "1,.5,.5,.25,.5"])
@pytest.mark.parametrize(("name", "classes"), [("classes.txt", "a\r\nno\r\n"), ("data.yaml", "Names: [a, no]")])
def test_yolo_as_people_save_it(tmp_path, line, name, classes):
    (tmp_path / name).write_text(classes)
    assert read(tmp_path, "a.txt", line).images[0].boxes == [Box(0.375, 0.25, 0.625, 0.75, label="no")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", "{", "not valid JSON"),
        ("a.json", '{"images": []}', "'categories' is missing"),
        ("a.json", "[]", "names no images"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "Entities"),
        ("a.txt", "0 100 100 20 20", "line 1: .*not pixels"),
        ("a.csv", "a,b\n1,2", "no header line"),
        ("a.csv", "image,x0,y0,x1,y1\n", "no rows below"),
        ("a.csv", "image;x0;y0;x1;y1\na;950;5;1.100;9", "line 2: in '1.100' the point may mark thousands"),
        ("a.docx", "", "is not a COCO"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(CystViewerError, match=f"{name}: .*{cause}"):
        read(tmp_path, name, text)


KEYS = ["a/001.tif", "b/001.tif", "a/001.png", "a/001.v2.tif", "slide 1/x.jpg", "top.png", "c/top.png"]


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("C:\\data\\A\\001.TIF", "a/001.tif"),
        ("/set/labels/b/001", "b/001.tif"),
        ("/set/labels/a/001.tif", "a/001.tif"),
        ("001.v2", "a/001.v2.tif"),
        ("../../x.png", "slide 1/x.jpg"),
        ("/set/Annotations/top", "top.png"),
    ],
)
def test_names_find_their_image(name, key):
    assert NameIndex(KEYS).find(name) == (key, None)


@pytest.mark.parametrize("name", ["001.tif", "a/001", "slide 2/x.jpg", "slide B/x.jpg", "b/x.jpg", "other.png", ""])
def test_a_doubtful_name_is_never_guessed(name):
    with pytest.raises(LookupError):
        NameIndex(KEYS).find(name)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("/set/train/labels/a", "train/images/a.png"),
        ("/set/valid/Annotations/a.png", "valid/JPEGImages/a.png"),
        ("/set/valid/a", "valid/JPEGImages/a.png"),
        ("/set/p1/day/labels/b", "p1/day/images/b.png"),
        ("/set/p2/day/labels/b", "p2/day/b.png"),
        ("/set 2/c.png", "images/c.png"),
        ("/set/valid/labels/d", None),
    ],
)
def test_a_folder_of_labels_goes_with_the_images_beside_it(name, key):
    keys = ["train/images/a.png", "valid/JPEGImages/a.png", "p1/day/images/b.png", "p2/day/b.png", "images/c.png"]
    index = NameIndex([*keys, "train/images/d.png"])
    if key:
        assert index.find(name) == (key, None)
    else:
        with pytest.raises(LookupError, match=r"train/images/d\.png is in another folder"):
            index.find(name)


@given(st.sets(st.from_regex(r"([ab]/)?[xy](\.v2|\.tif)?\.(tif|png|jpg)", fullmatch=True), min_size=1))
def test_exported_stems_are_distinct_and_lead_back(keys):
    stems = export_stems(sorted(keys))
    assert len({stem.casefold() for stem in stems.values()}) == len(keys)
    assert all(NameIndex(keys).find(f"/out/labels/{stem}")[0] == key for key, stem in stems.items())
