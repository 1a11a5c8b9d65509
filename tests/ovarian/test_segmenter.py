import csv

import cv2
import numpy as np
import pytest
from scans import belly, outline, write_ultrasound
from support import opened, scanned

from cystviewer import CystViewerError, Finding, Image, Segment, load_model, open_image, open_images, open_segments
from cystviewer.analysis.agreement import dice
from cystviewer.analysis.display import shown
from cystviewer.core import Question
from cystviewer.workflows.reporting import write_report
from cystviewer_ovarian import phantoms
from cystviewer_ovarian.measures import relations
from cystviewer_pinworm.synthesis.demo import draw_field

SCREEN, CYST = phantoms.screen(np.random.default_rng(50))


@pytest.fixture(scope="module")
def model():
    return load_model("ovarian", "cpu")


def fold_four(data):
    with (data / "ovarian/labels.csv").open() as file:
        for row in (row for row in csv.DictReader(file) if row["fold"] == "4"):
            image = open_image(data / f"ovarian/images/{row['id']}.jpg")
            yield image, open_segments(data / f"ovarian/masks/{row['id']}.png", image)[0]


def test_a_scanners_whole_screen_gives_an_outline_its_size_and_the_types(model):
    result = model.run(Image.from_array(SCREEN, spacing_mm=(None, 0.2, 0.2)))
    (found,), (sizes,), types = result.segments, result.measurements, result.findings["type"]
    assert dice(found, Segment.from_mask("", CYST)) > 0.9 and 0.8 < found.score <= 1
    assert (
        sizes["area_mm2"] == pytest.approx(found.crop.sum() * 0.04) and sizes["longest_mm"] > sizes["perpendicular_mm"]
    )
    assert len(types.probabilities) == 8 and sum(types.probabilities.values()) == pytest.approx(1)
    assert "benign" not in str([result, model.model.report_sections(result), model.card]).lower()


def test_depth_polarity_colour_and_size_change_nothing_much(model):
    want = model.run(Image.from_array(SCREEN)).segments[0]
    doppler = cv2.circle(np.stack([SCREEN] * 3, -1), (200, 330), 9, (240, 40, 20), -1)
    for image in (Image.from_array(~(SCREEN.astype(np.uint16) * 257), inverted=True), Image.from_array(doppler)):
        assert dice(model.run(image).segments[0], want) > 0.98
    large = model.run(Image.from_array(cv2.resize(SCREEN, None, fx=2.5, fy=2.5))).segments[0]
    assert large.shape == (1, 1200, 1600) and large.crop.sum() / 6.25 == pytest.approx(want.crop.sum(), rel=0.05)


def test_a_clip_is_outlined_on_every_frame_or_on_its_surest(model):
    clip = Image.from_array(np.stack([SCREEN, SCREEN[:, ::-1]]), modality="US")
    assert dice(model.run(clip).segments[0], Segment.from_mask("", np.stack([CYST, CYST[:, ::-1]]))) > 0.9
    assert len(model.run(clip, frames="best").segments[0].crop) == 1


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (Image.from_array(belly()[0], modality="CT"), "is a CT image"),
        (Image.from_array(belly()[0][10]), "does not look like"),
        (Image.from_array(draw_field(np.random.default_rng(0), 3)[0]), "does not look like"),
        (Image.from_array(np.full((300, 400), 9, np.uint8), modality="US"), "blank"),
        (Image.from_array(np.full((300, 400, 3), 255, np.uint8)), "blank"),
    ],
)
def test_what_is_no_ultrasound_is_refused(model, image, words):
    with pytest.raises(CystViewerError, match=words):
        model.run(image)


def test_an_ultrasound_with_nothing_in_it_gets_a_low_confidence_and_no_error(model, tmp_path):
    write_ultrasound(tmp_path / "us")
    result = model.run(open_image(tmp_path / "us"))
    assert result.segments[0].score < 0.7 and "unsure" in result.notes[0]


def test_real_slides_and_cts_are_refused_and_other_scanners_ultrasounds_are_not(model, data):
    scans = [one for one in open_images(data / "formats/dicom") if one.modality in ("CT", "US") and one.shape[1] > 100]
    scans = [one for one in scans if "palette" not in one.name]  # a probe in the air, which shows no tissue
    for scan in [*scans, *open_images(data / "eggs/tape_fields")]:
        plain = Image.from_array(shown(scan, scan.shape[0] // 2), name=scan.name)
        if scan.modality == "US":
            assert model.run(plain).segments
        else:
            with pytest.raises(CystViewerError, match="does not look like"):
                model.run(plain)


def test_real_lesions_of_the_test_fold_alone_and_inside_a_scanners_screen(model, data):
    scores = []
    for image, truth in list(fold_four(data))[::20]:
        screen = cv2.putText(
            np.pad(shown(image), ((90, 60), (150, 110), (0, 0))),
            "ROE JANE  12.01.2024",
            (20, 40),
            0,
            0.8,
            (255,) * 3,
            2,
        )
        framed = model.run(Image.from_array(screen)).segments[0].mask[:, 90:-60, 150:-110]
        scores.append([dice(model.run(image).segments[0], truth), dice(Segment.from_mask("", framed), truth)])
    alone, inside = np.mean(scores, axis=0)
    assert alone > 0.65 and inside > alone - 0.04


def test_the_ratio_and_both_halves_follow_from_the_outlines_however_the_ovary_is_drawn():
    ovary, cyst = np.zeros((2, 50, 60), bool)
    ovary[10:30, 10:50], cyst[15:25, 25:45] = True, True
    image = Image.from_array(ovary, spacing_mm=(None, 0.5, 0.5))
    for drawn in (ovary, ovary & ~cyst):
        segments = [Segment.from_mask("Left ovary", drawn), Segment.from_mask("lesion", cyst)]
        assert relations(image, segments, {"side": Finding("left")}) == pytest.approx(
            {
                "side": "left",
                "cyst_area_mm2": 50,
                "ovary_area_mm2": 200,
                "ovary_to_cyst": 4,
                "cyst_area_image_left_mm2": 12.5,
                "cyst_area_image_right_mm2": 37.5,
            }
        )
    assert relations(Image.from_array(ovary), segments[1:], {}) == {"cyst_area_px2": 200}


def test_each_case_has_a_page_that_keeps_the_readers_work_apart_from_the_models(tmp_path):
    for name in "ab":
        write_ultrasound(tmp_path / "study" / name)
    ovary, cyst = np.zeros((2, 243, 321), bool)
    ovary[100:160, 120:200], cyst[110:150, 130:160] = True, True
    own = outline(review := opened(tmp_path / "study"), {"ovary": ovary, "lesion": cyst})
    own.answer(Question("side", "", "choice", ("left", "right")), "right")
    scanned(review, "ovarian")
    for name in ("r.html", "r.csv"):
        write_report([review], tmp_path / name)
    text = (tmp_path / "r.html").read_text("utf-8")
    for words in ("Side: right", "Ovary to cyst: 4.00", "Cyst area image left: 108.0 mm²", "no risk of cancer"):
        assert words in text
    assert (
        text.count(' page">') == 1
        and text.count("The model ovarian: Likely types") == text.count("and not reviewed") == 2
    )
    *_, findings = csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines())
    assert float(findings["ovary_to_cyst"]) == 4
