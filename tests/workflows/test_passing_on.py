"""A patient's name wherever it can hide, and awkward labels, through all that is made to be passed on."""

import base64
import csv
import gzip
import html
import io
import json
import os
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import SimpleITK as sitk
import yaml
from PIL import Image as Pillow
from PIL.PngImagePlugin import PngInfo
from scans import noise, positions, screen, stable_uid, write_file, write_series, write_ultrasound
from support import boxes_of, draw, opened, spot, write_field

from cystviewer import Box, Finding, Segment, load_model, open_image
from cystviewer.cli.main import main
from cystviewer.models import Context
from cystviewer.study.aliases import public_names
from cystviewer.study.outlining import Outlining
from cystviewer.study.slides import sign
from cystviewer.workflows.exporting import FORMATS, export
from cystviewer.workflows.importing import import_annotations
from cystviewer.workflows.reporting import write_report, write_staging
from cystviewer.workflows.training import compare_methods, train

LONG = bool(os.environ.get("CYSTVIEWER_LONG_TESTS"))
SECRETS = re.compile(
    r"(?i)(?<![a-z])(roe|jane|quillfeather)(?![a-z])|p-4711|1961-?02-?03|" + stable_uid("study", None, None)
)
LABELS = ["=1+1", "<b>", "../../up", "@x: [", ".."]
PICTURE = re.compile(r"data:image/\w+;base64,([\w+/=]+)")
SCREENS = 5
_, NAME = screen()


def write_plain(path, seed):
    """With the name in its metadata too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (text := PngInfo()).add_text("Author", "Jane Roe")
    (exif := Pillow.Exif())[0x010E] = "Jane Roe"
    Pillow.fromarray(screen(seed=seed)[0][0]).save(path, quality=90, comment="Jane Roe", exif=exif, pnginfo=text)


def outline_all(review, labels):
    """A staged cyst on each image, and on each screen a box whose close-up has the name in it."""
    for at, entry in enumerate(review.study.entries.values()):
        frames, rows, cols = shape = review.study.shape(entry)
        cyst = Segment("", np.ones((frames, rows // 4, cols // 6), bool), (0, rows // 4, cols * 2 // 5), shape)
        findings = {"stage": Finding(["CE1", "CE4"][at % 2]), "cyst_name": Finding(label := labels[at % len(labels)])}
        Outlining(review, entry).add([replace(cyst, label=label, findings=findings)])
        draw(review, entry.key, *[Box(10, 8, 200, 190, label=label)] * (shape[1:] == NAME.shape), reviewed=True)


@pytest.fixture
def review(tmp_path):
    study = tmp_path / "Jane Roe's study"
    write_series(study / "ROE JANE", noise(), places=positions(6, shear=0.3), SeriesDescription="Roe liver")
    write_ultrasound(study / "ROE JANE/roe.dcm", 2)
    write_file(study / "captures/IM1", screen(seed=5)[0], Modality="OT", SeriesNumber=11)
    for seed, name in enumerate(["Roe, Jane 1961-02-03/1.jpg", "Quillfeather/scan.png", "us/roe.png"], 6):
        write_plain(study / name, seed)
    (volume := sitk.GetImageFromArray(noise(seed=1))).SetMetaData("descrip", "Jane Roe")
    sitk.WriteImage(volume, study / "Quillfeather_liver.nii.gz")
    outline_all(review := opened(study), LABELS)
    return review


def call(*arguments):
    with pytest.raises(SystemExit) as end:
        main(list(map(str, arguments)))
    return end.value.code


def content_of(file):
    """Its text, which may be in a binary file's header, and its pictures."""
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    if file.suffix == ".html":
        coded = map(base64.b64decode, PICTURE.findall(text := content.decode()))
        return html.unescape(PICTURE.sub("", text)), [cv2.imdecode(np.frombuffer(one, np.uint8), 0) for one in coded]
    if file.name.endswith((".png", ".jpg", ".tif", ".nii.gz")):
        # Compressed data spells any three letters sooner or later.
        text = b" ".join(re.findall(rb"[ -~]{8,}", content[:2000]))
        return text.decode(), list(np.nan_to_num(open_image(file).pixels).mean(axis=3, dtype=np.float32))
    return (content.partition(b"\n\n")[0] if file.suffix == ".nrrd" else content).decode("latin-1"), []


def shows_the_name(picture):
    """Its first word, at the size that it has in a copy, a preview, a case's picture, a crop or a close-up."""
    word = NAME[6:26, 4:100].astype(np.float32)
    for scale in {1, max(picture.shape) / NAME.shape[1], max(picture.shape) / 222, max(picture.shape) / 202}:
        for one in (cv2.resize(word, None, fx=scale * near, fy=scale * near) for near in (0.96, 1, 1.04)):
            fits = one.shape[0] > 8 and min(np.subtract(picture.shape, one.shape)) >= 0
            if fits and cv2.matchTemplate(picture.astype(np.float32), one, cv2.TM_CCOEFF_NORMED).max() > 0.6:
                return True
    return False


def leaks_in(folder):
    """With the number of pictures that were looked at."""
    leaks, looked_at = [], 0
    for file in filter(os.path.isfile, folder.rglob("*")):
        (text, pictures), name = content_of(file), file.relative_to(folder).as_posix()
        leaks += [(name, found[0]) for found in SECRETS.finditer(f"{name} {text}")]
        leaks += [(name, "pixels") for picture in pictures if shows_the_name(picture)]
        looked_at += len(pictures)
    return leaks, looked_at


def write_everything(review, out):
    for kind in (one for one in FORMATS if one != "seg"):
        tally = export(review, kind, out / {"coco": "coco.json", "csv": "table.csv"}.get(kind, kind))
        assert (tally.images, tally.problems) == (len(review.study.entries), [])
    for model, name in (("everything", "results.csv"), ("faulty", "failures.csv"), ("everything", "pictures")):
        assert call("run", model, review.study.path, "--out", out / name) == (model == "faulty")
    for name in ("report.html", "report.csv"):
        write_report([review], out / name)
    write_staging(review, out / "staging.html", None, Context())


def test_a_name_in_tags_paths_metadata_and_pixels_reaches_nothing_that_is_passed_on(review, tmp_path):
    write_everything(review, out := tmp_path / "out")
    call("run", "radiomics", review.study.path, "--out", out / "features.csv")
    assert (out / "features.csv").read_bytes().count(b"image000") >= len(review.study.entries)
    leaks, looked_at = leaks_in(out)
    assert not leaks and looked_at > 100
    copies = [pixels for file in (out / "yolo/images").iterdir() for pixels in content_of(file)[1]]
    assert sum(one.shape == NAME.shape and one[60:200, 145:175].mean() > 60 for one in copies) == SCREENS + 1
    assert len(content_of(out / "yolo/check for names.html")[1]) == SCREENS
    import_annotations(other := opened(review.study.path, "cd"), out / "coco.json")
    assert all(boxes_of(other, key) == boxes_of(review, key) for key in review.study.entries)


def test_the_sweep_finds_a_name_where_nothing_hides_it(review, tmp_path, monkeypatch):
    monkeypatch.setattr("cystviewer.formats.copies._screen", lambda _: None)
    monkeypatch.setattr("cystviewer.study.aliases.could_name_someone", lambda *_: False)
    for kind in ("yolo", "crops"):
        export(review, kind, tmp_path / "out" / kind)
    write_report([review], tmp_path / "out/report.html")
    found = {(name.partition("/")[0], what.casefold()) for name, what in leaks_in(tmp_path / "out")[0]}
    assert found >= {("yolo", "pixels"), ("crops", "pixels"), ("report.html", "pixels"), ("yolo", "quillfeather")}


TRAININGS = [
    (train, "radiomics", {"repeats": 1, "label": "stage", "parameters": "ultrasound"}),
    (compare_methods, "radiomics", {"repeats": 1, "label": "stage", "parameters": "ultrasound"}),
    (train, "echino", {}),
    (train, "ovarian", {"recipe": "scratch", "epochs": 1, "batch_size": 2}),
    (train, "pinworm", {"steps": 3}),
]


@pytest.mark.parametrize(("work", "model", "settings"), TRAININGS if LONG else TRAININGS[:1])
def test_a_name_reaches_no_model_folder(tmp_path, work, model, settings):
    study = tmp_path / "Jane Roe's study"
    for at in range(14):
        if at % 3:
            write_plain(study / f"Quillfeather {at}/roe.png", at)
        else:
            write_file(study / f"ROE JANE {at}/IM1", screen(seed=at)[0], Modality="US", PatientID=f"P-4711/{at}")
    outline_all(opened(study), LABELS[:1])
    work(load_model(model, "cpu"), study if work is train else [study], out := tmp_path / "model", settings, Context())
    for weights in out.rglob("*.safetensors"):  # only its header is text
        content = weights.read_bytes()
        weights.write_bytes(content[8 : 8 + int.from_bytes(content[:8], "little")])
    assert not leaks_in(out)[0] and (out / "report.html").exists() and list(out.rglob("model.json"))


def test_labels_and_file_names_stay_text_in_tables_pages_and_paths(folder, tmp_path):
    for name in ("=2+2.png", "+3 &lt;i&gt;/a..b.png"):
        write_field(folder / name)
    outline_all(review := opened(folder, "=<b>"), LABELS)
    for at, label in enumerate(LABELS):
        draw(review, "s1/f1.png", spot(20 * at, 1, label))
    before, out = set(tmp_path.rglob("*")), tmp_path / "a/b/out"
    write_everything(review, out)
    sign(review, "s1", "positive", "-<b>", "+<b>")
    write_report([review], out / "sheet.csv")
    assert all(
        out in (one, *one.parents) or one in out.parents or folder in one.parents
        for one in set(tmp_path.rglob("*")) - before
    )
    cells = {
        cell
        for file in out.glob("*.csv")
        for row in csv.reader(io.StringIO(file.read_text("utf-8-sig")))
        for cell in row
    }
    assert cells >= {"'=1+1", "'@x: [", "'=2+2.png", "'=<b>", "'-<b>", "'+<b>", "<b>", "../../up"}
    assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]
    for page in (file.read_text("utf-8") for file in out.glob("*.html")):
        assert "<b>" not in page and "&lt;b&gt;" in page
    assert {one.name for one in (out / "crops").glob("[!.]*/")} == {
        "=1+1",
        "_b_",
        "_._.._up",
        "_x_ [",
        "__",
        "artefact",
    }
    assert list(yaml.safe_load((out / "yolo/data.yaml").read_bytes())["names"].values())[:5] == LABELS
    assert [one["name"] for one in json.loads((out / "coco.json").read_bytes())["categories"]][:5] == LABELS
    assert {one.text for one in ElementTree.parse(out / "voc/Annotations/s1/f1.xml").iter("name")} == set(LABELS)
    for name in ("table.csv", "coco.json", "yolo", "voc"):
        import_annotations(other := opened(folder, name), out / name)
        assert {box.label for box in boxes_of(other, "s1/f1.png")} == set(LABELS)


def test_an_image_whose_name_is_dots_stays_inside_the_export(tmp_path):
    outline_all(review := opened(write_field(tmp_path / "study/a.png").rename(tmp_path / "study/...png")), ["cyst"])
    export(review, "masks", tmp_path / "a/out")
    assert [one.relative_to(tmp_path).as_posix() for one in tmp_path.glob("a/**/*.png")] == ["a/out/_/cyst.png"]


@pytest.mark.parametrize(
    ("kept", "hidden"),
    [
        ("slide 014/field 001.png", "Müller/field 001.png"),
        ("Probe 12/PXL_20240131_101500.png", "Probe 1961-02-03/IMG_0001.png"),
        ("dusty/overview.png", "miller/tape 2/overview.png"),
        ("day1/JPEGImages/BloodImage_00001.png", "day1/AnnaMiller_1.png"),
        ("s1/1.png", "anna_miller/1.png"),
        ("a/2.png", "李明/2.png"),
        ("STS_001/sphere.nii.gz", "STS_001/Miller 2.nii.gz"),
    ],
)
def test_a_path_is_kept_unless_it_could_name_someone(tmp_path, kept, hidden):
    for seed, path in enumerate((tmp_path / kept, tmp_path / hidden)):
        write_field(path.with_suffix(".png"))
        if path.suffix == ".gz":
            path.with_suffix(".png").unlink()
            sitk.WriteImage(sitk.GetImageFromArray(noise(seed=seed)), path)
    study = opened(tmp_path).study
    names = {entry.key: name for entry, name in public_names(study, list(study.entries.values())).items()}
    assert names[kept] == kept and re.fullmatch(r"(patient001_)?image0001-[0-9a-f]{10}", names[hidden])


@pytest.mark.parametrize("out", ["coco.json", "csv.csv", "yolo", "voc"])
def test_boxes_find_their_patient_in_a_copy_of_the_study_that_numbered_its_aliases_otherwise(tmp_path, out):
    anna, john = "Anna Miller/1.png", "John Smith/1.png"
    for key in (anna, john):
        write_field(tmp_path / "study" / key)
    shutil.copytree(tmp_path / "study", tmp_path / "copy")
    review, other = opened(tmp_path / "study"), opened(tmp_path / "copy")
    review.bring_in({review.study.entries[anna]: [Box(4, 4, 20, 20, label="egg")]}, [])
    other.set_reviewed(other.study.entries[john])
    export(other, "coco", tmp_path / "other.json")
    export(review, out.partition(".")[0], tmp_path / out)
    assert not import_annotations(other, tmp_path / out).problems
    assert {key: len(other.marks(entry)) for key, entry in other.study.entries.items()} == {anna: 1, john: 0}
