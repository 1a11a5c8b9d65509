import csv
import json
import shutil

import highdicom
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image as Pillow
from pycocotools.coco import COCO
from pydicom import dcmread, uid
from scans import AXIAL, OBLIQUE, SAGITTAL, item, noise, outline, positions, shapes, write_series, write_ultrasound
from support import boxes_of, draw, opened, spot, write_field

from cystviewer import Box, CystViewerError, open_image, open_segments
from cystviewer.core import Question
from cystviewer.study.outlining import Outlining
from cystviewer.workflows.exporting import export
from cystviewer.workflows.importing import import_annotations
from cystviewer.workflows.matching import Matcher
from cystviewer.workflows.reporting import write_report

VALUES = noise()
MASKS = shapes(VALUES.shape)
SERIES = {
    "axial": (AXIAL, positions(6)),
    "reversed": (AXIAL, positions(6, gap=-2.5)),
    "oblique": (OBLIQUE, positions(6, OBLIQUE)),
    "sagittal and reversed": (SAGITTAL, positions(6, SAGITTAL, -2.5)),
    "tilted": (OBLIQUE, positions(6, OBLIQUE, shear=0.33)),
    "uneven": (AXIAL, positions(6, depths=[0, 2, 4, 8, 10, 12])),
}
FORMATS = ["seg", "nifti", "nrrd", "masks", "coco"]


def outlined(tmp_path, kind="axial", **tags):
    axes, places = SERIES[kind]
    review = opened(write_series(tmp_path / "study/ROE JANE", VALUES, axes, places=places, **tags).parent)
    outline(review, MASKS)
    return review


def alias_in(tmp_path):
    """The first that the study gave out."""
    return opened(tmp_path / "study").study.home.settings.value.aliases[0][1]


def exported(review, tmp_path, kind):
    tally = export(
        review,
        kind,
        out := tmp_path / (f"{kind}.{'json' if kind == 'coco' else 'csv'}" if kind in ("coco", "csv") else kind),
    )
    assert not tally.problems
    return out, tally


def true_points(kind, mask):
    """From the DICOM standard's own formula, with the frames in order along the normal."""
    axes, places = SERIES[kind]
    places = places[np.argsort(places @ np.cross(axes[:3], axes[3:]))]
    frames, rows, cols = np.nonzero(mask)
    return places[frames] + np.outer(0.8 * rows, axes[3:]) + np.outer(0.6 * cols, axes[:3])


def apart(first, second):
    """The farthest that a point of either is from the other."""
    distances = np.linalg.norm(np.array(first)[:, None] - np.array(second), axis=2)
    return max(distances.min(0).max(), distances.min(1).max())


def itk_points(image):
    return [image.TransformIndexToPhysicalPoint(at[::-1]) for at in np.argwhere(sitk.GetArrayFromImage(image)).tolist()]


def masks_of(review):
    return {
        entry.key: {one.label: one.mask.tolist() for one in Outlining(review, entry).segments()}
        for entry in review.study.entries.values()
    }


@pytest.mark.parametrize("kind", SERIES)
def test_highdicom_finds_each_voxel_of_a_seg_at_its_patient_position(tmp_path, kind):
    seg = highdicom.seg.segread(exported(outlined(tmp_path, kind), tmp_path, "seg")[0] / f"{alias_in(tmp_path)}.dcm")
    assert [seg.get_segment_description(at).segment_label for at in seg.segment_numbers] == list(MASKS)
    assert (seg.PatientID, seg.SegmentSequence[0].SegmentAlgorithmType) == ("P-4711", "MANUAL")
    points = {number: [] for number in seg.segment_numbers}
    for at, groups in enumerate(seg.PerFrameFunctionalGroupsSequence, 1):
        to_patient = highdicom.spatial.PixelToReferenceTransformer.for_image(seg, frame_number=at)
        points[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber] += list(
            to_patient(np.argwhere(seg.get_stored_frame(at))[:, ::-1])
        )
    for found, mask in zip(points.values(), MASKS.values(), strict=True):
        assert len(found) == mask.sum() and apart(found, true_points(kind, mask)) < 1e-3
    if kind not in ("tilted", "uneven"):
        volume = seg.get_volume(segment_numbers=[3], combine_segments=True)
        assert (
            apart(volume.map_indices_to_reference(np.argwhere(volume.array)), true_points(kind, MASKS["corner"])) < 1e-3
        )


@pytest.mark.parametrize("kind", SERIES)
def test_simpleitk_finds_each_voxel_of_a_nifti_and_an_nrrd_at_its_patient_position(tmp_path, kind):
    review, resampled = outlined(tmp_path, kind), kind in ("tilted", "uneven")
    (out, tally), slicer = (
        exported(review, tmp_path, "nifti"),
        exported(review, tmp_path, "nrrd")[0] / f"{alias_in(tmp_path)}.seg.nrrd",
    )
    assert (
        ("resampled" in " ".join(tally.notes))
        == (out / alias_in(tmp_path) / "resampled image.nii.gz").exists()
        == resampled
    )
    layers = sitk.ReadImage(slicer)
    for at, (label, mask) in enumerate(MASKS.items()):
        nifti = sitk.ReadImage(out / alias_in(tmp_path) / f"{label}.nii.gz")
        layer, value = (int(layers.GetMetaData(f"Segment{at}_{key}")) for key in ("Layer", "LabelValue"))
        for image in (nifti, sitk.VectorIndexSelectionCast(layers, layer) == value):
            assert apart(itk_points(image), true_points(kind, mask)) < (0.41 if kind == "tilted" else 1e-3)
        if resampled:
            values = sitk.GetArrayFromImage(sitk.ReadImage(out / alias_in(tmp_path) / "resampled image.nii.gz"))
            assert sorted(values[sitk.GetArrayFromImage(nifti) > 0]) == sorted(VALUES[mask])
    assert nrrd.read_header(str(slicer))["Segment0_Color"] == "1 0.823529 0.121569"


def test_pycocotools_finds_the_holes_and_overlaps(tmp_path):
    coco = COCO(exported(outlined(tmp_path), tmp_path, "coco")[0])
    found = {label: np.zeros(VALUES.shape, bool) for label in MASKS}
    for one in coco.anns.values():
        found[coco.cats[one["category_id"]]["name"]][one.get("frame", 0)] = (mask := coco.annToMask(one))
        assert one["area"] == mask.sum()
    assert all(np.array_equal(found[label], mask) for label, mask in MASKS.items())


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("kind", ["reversed", "tilted", "uneven"])
def test_each_format_comes_back_whole_to_its_own_series_and_only_once(tmp_path, kind, format_name):
    review = outlined(tmp_path, kind)
    for number in (3, 4):
        write_series(
            tmp_path / "study/ROE JANE",
            VALUES + number,
            *SERIES[kind][:1],
            places=SERIES[kind][1],
            prefix=str(number),
            SeriesNumber=number,
        )
    review = opened(tmp_path / "study")
    review.set_reviewed(review.study.entries["ROE JANE/CT 3"])
    out, tally = exported(review, tmp_path, format_name)
    assert (tally.images, tally.segments, tally.negatives, tally.left_out) == (2, 3, 1, 1)
    other = opened(tmp_path / "study", "cd")
    tallies = [import_annotations(other, out) for _ in range(2)]
    assert [(one.problems, one.boxes, one.segments, one.already) for one in tallies] == [([], 0, 3, 0), ([], 0, 3, 3)]
    assert masks_of(other) == masks_of(review)
    assert [other.state(entry) for entry in other.study.entries.values()] == ["reviewed", "reviewed", "to do"]
    if format_name in ("seg", "nrrd"):
        assert [one.colour for one in Outlining(other, other.study.entries["ROE JANE/CT 2"]).outlines] == [
            "#ffd21f",
            "#22c7ff",
            "#ff6b57",
        ]
    other.undo()
    assert not any(masks_of(other).values())


@pytest.mark.parametrize("frames", [1, 5])
@pytest.mark.parametrize("format_name", FORMATS)
def test_an_ultrasound_image_or_clip_exports(tmp_path, frames, format_name):
    write_ultrasound(source := tmp_path / "study/us", frames, uid.JPEGLSLossless)
    outline(review := opened(source.parent), masks := shapes((frames, 243, 321)))
    out, _ = exported(review, tmp_path, format_name)
    assert not import_annotations(other := opened(source.parent, "cd"), out).problems and masks_of(other) == masks_of(
        review
    )
    if format_name == "seg":
        seg, name = highdicom.seg.segread(out / f"{alias_in(tmp_path)}.dcm"), dcmread(source).SOPInstanceUID
        if frames > 1:
            found = seg.get_pixels_by_source_frame(name, range(1, frames + 1), assert_missing_frames_are_empty=True)
        else:
            found = seg.get_pixels_by_source_instance([name])
        assert np.array_equal(np.moveaxis(found, 3, 0), list(masks.values()))
    if format_name == "nifti":
        assert sitk.ReadImage(out / alias_in(tmp_path) / "ovary.nii.gz").GetSpacing()[:2] == pytest.approx((0.3, 0.3))
        assert (image := open_image(out / alias_in(tmp_path) / "ovary.nii.gz")).geometry is image.spacing_mm[0] is None


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_badly_anonymised_series_gives_a_valid_seg_that_finds_its_way_back(tmp_path):
    spoiled = dict.fromkeys(
        ("StudyDate", "StudyTime", "PatientBirthDate", "PatientSex", "SOPInstanceUID", "SeriesInstanceUID"), "***"
    )
    review = outlined(
        tmp_path, "oblique", **spoiled, FrameOfReferenceUID=None, StudyInstanceUID="", PatientID=None, StudyID="x" * 30
    )
    out, _ = exported(review, tmp_path, "seg")
    seg = highdicom.seg.segread(out / f"{alias_in(tmp_path)}.dcm")
    assert (
        b"***" not in (out / f"{alias_in(tmp_path)}.dcm").read_bytes()
        and seg.StudyInstanceUID.is_valid
        and seg.FrameOfReferenceUID.is_valid
    )
    volume = seg.get_volume(segment_numbers=[3], combine_segments=True)
    assert (
        apart(volume.map_indices_to_reference(np.argwhere(volume.array)), true_points("oblique", MASKS["corner"]))
        < 1e-3
    )
    assert not import_annotations(other := opened(tmp_path / "study", "cd"), out).problems and masks_of(
        other
    ) == masks_of(review)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_highdicoms_segs_are_read_and_one_of_another_examination_is_refused(tmp_path, kind):
    folder = write_series(tmp_path / "ct", VALUES, OBLIQUE, ReferringPhysicianName="")
    sources = sorted(map(dcmread, folder.iterdir()), key=lambda one: one.InstanceNumber)
    masks, code = [MASKS["ovary"], MASKS["corner"]], highdicom.sr.CodedConcept("85756007", "SCT", "Tissue")
    described = [highdicom.seg.SegmentDescription(at, name, code, code, "MANUAL") for at, name in ((1, "a"), (2, "b"))]
    pixels = np.stack(masks, -1) * 0.7 + 0.1 if kind == "FRACTIONAL" else np.stack(masks, -1)
    about = dict.fromkeys(("manufacturer", "manufacturer_model_name", "software_versions", "device_serial_number"), "x")
    seg = highdicom.seg.Segmentation(sources, pixels, kind, described, highdicom.UID(), 5, highdicom.UID(), 1, **about)
    seg.save_as(folder / "seg")
    found = open_segments(folder / "seg", open_image(folder))
    assert [one.label for one in found] == ["a", "b"] and np.array_equal([one.mask for one in found], masks)
    for opening in (folder, folder / "I2", folder / "seg"):
        study = opened(opening, neighbours=True).study
        assert Matcher(study).offered() == {study.entries["CT 2"]: [folder / "seg"]}
    with pytest.raises(CystViewerError, match="another examination"):
        open_segments(folder / "seg", open_image(write_series(tmp_path / "other", VALUES, OBLIQUE, PatientID="B")))


def test_a_mask_is_found_by_name_or_position_and_a_doubt_is_settled_by_naming_the_image(tmp_path):
    for name, gap in (("a", 2.5), ("b", 2.5), ("c", 3)):
        (image := sitk.GetImageFromArray(VALUES)).SetSpacing((1, 1, gap))
        (tmp_path / "study").mkdir(exist_ok=True)
        sitk.WriteImage(image, tmp_path / f"study/{name}_image.nrrd")
        (mask := sitk.GetImageFromArray(MASKS["corner"].view(np.uint8))).CopyInformation(image)
        sitk.WriteImage(mask, tmp_path / f"liver{gap}.nii.gz")
        sitk.WriteImage(mask, tmp_path / f"study/{name}_label.nrrd")
    review = opened(tmp_path / "study")
    assert [(entry.key, files[0].name) for entry, files in Matcher(review.study).offered().items()] == [
        (f"{one}_image.nrrd", f"{one}_label.nrrd") for one in "abc"
    ]
    (problem,) = import_annotations(review, tmp_path / "liver2.5.nii.gz").problems
    assert "could be for a_image.nrrd or b_image.nrrd" in str(problem)
    import_annotations(review, tmp_path / "liver2.5.nii.gz", "b_image")
    import_annotations(review, tmp_path / "liver3.nii.gz")
    import_annotations(review, tmp_path / "study/a_label.nrrd")
    assert [list(masks) for masks in masks_of(review).values()] == [["mask"], ["liver2.5"], ["liver3"]]


@pytest.mark.parametrize("study", ["set", "set/images"])
def test_a_folder_of_picture_masks_goes_to_the_images_of_those_names(tmp_path, study):
    for name in ("1", "11"):
        write_field(tmp_path / f"set/images/{name}.jpg")
        (tmp_path / "set/masks").mkdir(exist_ok=True)
        Pillow.fromarray(np.pad(np.full((int(name), 10), 255, np.uint8), ((5, 145 - int(name)), (5, 185)))).save(
            tmp_path / f"set/masks/{name}.png"
        )
    tally = import_annotations(review := opened(tmp_path / study), tmp_path / "set/masks")
    found = {key.rpartition("/")[2]: np.sum(masks["mask"]) for key, masks in masks_of(review).items() if masks}
    assert found == {"1.jpg": 10, "11.jpg": 110} and not tally.problems


def test_another_tools_coco_polygons_become_segments_and_its_rectangles_stay_boxes(tmp_path):
    write_field(tmp_path / "study/a.png")
    rings = [[10, 10, 50, 10, 10, 40], [60, 60, 70, 60, 70, 80, 60, 80]]
    annotations = [
        {"image_id": 1, "category_id": 1, "bbox": box, "segmentation": [ring]}
        for ring, box in zip(rings, ([10, 10, 40, 30], [60, 60, 10, 20]), strict=True)
    ]
    data = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "cyst"}],
        "annotations": annotations,
    }
    (tmp_path / "c.json").write_text(json.dumps(data))
    tally = import_annotations(review := opened(tmp_path / "study"), tmp_path / "c.json")
    assert (tally.boxes, tally.segments) == (2, 1) and np.sum(masks_of(review)["a.png"]["cyst"]) == 600
    assert len(json.loads(exported(review, tmp_path, "coco")[0].read_bytes())["annotations"]) == 2


def test_an_nnunet_set_is_whole_and_keeps_the_smaller_of_two_overlapping_segments(tmp_path):
    out, tally = exported(review := outlined(tmp_path, "oblique"), tmp_path, "nnunet")
    assert json.loads((out / "dataset.json").read_bytes()) == {
        "channel_names": {"0": "CT"},
        "labels": {"background": 0, "ovary": 1, "卵泡 é": 2, "corner": 3},
        "numTraining": 1,
        "file_ending": ".nii.gz",
    }
    image, labels = (
        sitk.ReadImage(out / f"imagesTr/{alias_in(tmp_path)}_0000.nii.gz"),
        sitk.ReadImage(out / f"labelsTr/{alias_in(tmp_path)}.nii.gz"),
    )
    assert np.array_equal(sitk.GetArrayFromImage(image), VALUES) and image.IsSameImageGeometryAs(labels)
    assert np.array_equal(sitk.GetArrayFromImage(labels) == 2, MASKS["卵泡 é"]) and "overlap" in tally.notes[0]
    import_annotations(other := opened(tmp_path / "study", "cd"), out)
    assert masks_of(other)["ROE JANE/CT 2"]["corner"] == masks_of(review)["ROE JANE/CT 2"]["corner"]


def test_aliases_stay_when_the_study_moves_and_grows(tmp_path):
    exported(outlined(tmp_path), tmp_path, "seg")
    first = alias_in(tmp_path)
    shutil.move(tmp_path / "study", tmp_path / "moved")
    write_series(tmp_path / "moved/0", VALUES, PatientName="Aa", PatientID="A")
    write_series(tmp_path / "moved/1", VALUES, StudyDate="20200101")
    review = opened(tmp_path / "moved")
    for entry in review.study.entries.values():
        review.set_reviewed(entry)
    names = sorted(one.stem for one in exported(review, tmp_path, "seg")[0].glob("*.dcm"))
    assert [name[:20] for name in names] == ["patient001_image0001", "patient001_image0003", "patient002_image0002"]
    assert len(dcmread(tmp_path / f"seg/{first}.dcm").SegmentSequence) == 3


def test_what_cannot_be_a_mask_or_a_seg_is_left_out_and_said(tmp_path, folder):
    draw(review := opened(folder), "s1/f1.png", spot(1, 1), reviewed=True)
    outline(review, {"../=x": np.ones((150, 200), bool)}, review.study.entries["s1/f2.png"])
    out, tally = exported(review, tmp_path, "masks")
    assert [str(one.relative_to(out)) for one in out.rglob("*.png")] == [
        "s1/f2/_._=x.png"
    ] and "with boxes" in tally.notes[0]
    assert "is not DICOM" in str(export(review, "seg", tmp_path / "seg").problems[0])


def test_a_picture_that_says_it_has_a_name_in_it_is_not_passed_on(tmp_path):
    tally = export(
        outlined(tmp_path, BurnedInAnnotation="YES", ReferencedImageSequence=[item()]), "nnunet", tmp_path / "out"
    )
    assert "text such as a name" in str(tally.problems[0]) and not list((tmp_path / "out").rglob("*.gz"))


def test_the_table_has_every_segment_ruler_and_finding(tmp_path):
    own = Outlining(review := outlined(tmp_path), review.study.entries["ROE JANE/CT 2"])
    own.add_ruler((1, 0, 0), (1, 5, 5))
    own.answer(Question("wall", "Wall?", "yes/no"), False, own.outlines[2])
    own.answer(Question("remark", "Remark", "note"), "=1+1")
    write_report([review], tmp_path / "all.csv")
    for path in (exported(review, tmp_path, "csv")[0], tmp_path / "all.csv"):
        *_, corner, ruler, findings = csv.DictReader(path.read_text("utf-8-sig").splitlines())
        assert (corner["image"], corner["label"], corner["made"], corner["finding: wall"]) == (
            alias_in(tmp_path),
            "corner",
            "by hand",
            "no",
        )
        want = [24 * 0.48, 24 * 0.48 * 2.5 / 1000, VALUES[MASKS["corner"]].mean(), VALUES[MASKS["corner"]].std()]
        assert [float(corner[key]) for key in ("area_mm2", "volume_ml", "mean", "sd")] == pytest.approx(want, rel=1e-5)
        assert (ruler["length_mm"], findings["finding: remark"], corner["value_unit"]) == ("5.0", "'=1+1", "HU")
    assert import_annotations(opened(tmp_path / "study", "cd"), tmp_path / "csv.csv").images == 0


def write_volume(path, values, spacing=(0.6, 0.8, 2.5), origin=(0, 0, 0)):
    (image := sitk.GetImageFromArray(values)).SetSpacing(spacing)
    image.SetOrigin(origin)
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, path)
    return path


@pytest.mark.parametrize(("image", "mask"), [("image", "mask"), ("imaging", "segmentation"), ("ct", "seg")])
def test_with_a_folder_for_each_case_a_mask_stays_in_its_own(tmp_path, image, mask):
    for at, label in enumerate(("ovary", "corner")):
        write_volume(tmp_path / f"p{at}/{image}.nii.gz", VALUES + at)
        write_volume(tmp_path / f"p{at}/{mask}.nii.gz", MASKS[label].view(np.uint8))
    assert not import_annotations(review := opened(tmp_path), tmp_path / f"p1/{mask}.nii.gz").problems
    assert masks_of(review) == {f"p0/{image}.nii.gz": {}, f"p1/{image}.nii.gz": {"mask": MASKS["corner"].tolist()}}
    assert import_annotations(review, tmp_path).already == 1


def test_another_cases_mask_is_never_placed_by_position_and_a_patients_name_is_no_label(tmp_path):
    mask = MASKS["corner"].view(np.uint8)
    for name in ("case1", "2"):
        write_volume(tmp_path / f"study/{name}.nii", VALUES, origin=(0, 0, 900 * (name == "2")))
    review = opened(tmp_path / "study")
    write_volume(tmp_path / "folder/y.nii", mask, origin=(0.3, 0, 0))
    write_volume(tmp_path / "folder/x.nii", mask, origin=(0.3, 0, 0))
    for path in (
        write_volume(tmp_path / "case7.nii", mask),
        tmp_path / "folder",
        write_volume(tmp_path / "2/case1.nii", mask),
    ):
        assert import_annotations(review, path).problems and not any(masks_of(review).values())
    assert "went to case1.nii, by its position" in import_annotations(review, tmp_path / "folder/x.nii").notes[0]
    review = opened(write_series(tmp_path / "ct", VALUES))
    import_annotations(review, write_volume(tmp_path / "Roe_Jane.nii", mask, origin=(-20, -30, 100)))
    assert review.study.labels == ["mask"]


def test_a_clips_training_frames_come_back_and_a_ruler_alone_is_no_negative(tmp_path):
    for name in "ab":
        write_ultrasound(tmp_path / "study" / name, 4)
    own = outline(review := opened(tmp_path / "study"), {"cyst": (mask := shapes((4, 243, 321))["ovary"])})
    outline(review, {}, review.study.entries["b"]).add_ruler((0, 1, 1), (0, 9, 9))
    out, tally = exported(review, tmp_path, "nnunet")
    assert (tally.images, tally.negatives) == (1, 0) and "ruler alone" in tally.notes[0]
    import_annotations(other := opened(tmp_path / "study", "cd"), out)
    assert masks_of(other)[own.entry.key] == {"cyst": mask.tolist()}


@pytest.mark.parametrize("format_name", [*FORMATS, "nnunet"])
def test_masks_find_their_patient_in_a_copy_of_the_study_that_numbered_its_aliases_otherwise(tmp_path, format_name):
    write_series(tmp_path / "study/a", VALUES)
    write_series(tmp_path / "study/b", noise(seed=1), PatientName="Aa", PatientID="A")
    shutil.copytree(tmp_path / "study", tmp_path / "copy")
    review, other = opened(tmp_path / "study"), opened(tmp_path / "copy")
    outline(review, {"ovary": MASKS["ovary"]}, review.study.entries["a/CT 2"])
    other.set_reviewed(other.study.entries["b/CT 2"])
    export(other, "coco", tmp_path / "other.json")
    assert not import_annotations(other, exported(review, tmp_path, format_name)[0]).problems
    assert masks_of(other) == masks_of(review)


@pytest.mark.parametrize("format_name", ["masks", "nifti", "nrrd", "coco"])
@pytest.mark.parametrize(("copy", "root"), [("part/dusty", "part"), ("part/dusty",) * 2, ("renamed",) * 2])
def test_a_copy_of_one_slide_gets_no_masks_of_another_slides_field(tmp_path, format_name, copy, root):
    for name in ("dusty/1", "dusty/2", "clean/1", "clean/2"):
        write_field(tmp_path / f"study/{name}.png")
    shutil.copytree(tmp_path / "study/dusty", tmp_path / copy)
    for key, entry in (review := opened(tmp_path / "study")).study.entries.items():
        if key != "dusty/2.png":
            outline(review, {key[:5]: shapes(review.study.shape(entry)[:3])["ovary"]}, entry)
    tally = import_annotations(other := opened(tmp_path / root), exported(review, tmp_path, format_name)[0])
    known = copy != "renamed"
    assert [label for masks in masks_of(other).values() for label in masks] == ["dusty"] * known
    assert len(tally.problems) == 3 - known and sum("clean" in str(one) for one in tally.problems) == 2
    assert sum(other.state(entry) == "reviewed" for entry in other.study.entries.values()) == known


def test_masks_of_one_image_may_lie_in_a_folder_for_each_label(tmp_path):
    write_field(tmp_path / "study/case.png")
    for at, name in enumerate(("liver/case_mask.png", "cyst/case_label.png")):
        (path := tmp_path / "set" / name).parent.mkdir(parents=True)
        Pillow.fromarray(np.pad(np.full((10, 10), 255, np.uint8), ((20 * at, 140 - 20 * at), (0, 190)))).save(path)
    tally = import_annotations(opened(tmp_path / "study"), tmp_path / "set")
    assert (tally.segments, tally.problems) == (2, [])


@pytest.mark.parametrize("wider", [0, 0.5])
def test_a_box_around_a_segment_is_one_coco_object_and_both_come_back(tmp_path, wider):
    write_field(tmp_path / "study/1.png")
    shutil.copytree(tmp_path / "study", tmp_path / "copy")
    (cyst := np.zeros((1, 150, 200), bool))[0, 20:60, 30:90] = True
    draw(review := opened(tmp_path / "study"), "1.png", box := Box(30, 20, 90 + wider, 60, 0, "cyst"))
    outline(review, {"cyst": cyst, "other": np.roll(cyst, 70, axis=1)})
    out, _ = exported(review, tmp_path, "coco")
    assert len(COCO(out).anns) == 2
    import_annotations(other := opened(tmp_path / "copy"), out)
    assert boxes_of(other, "1.png") == [box] and masks_of(other) == masks_of(review)


def test_two_copies_of_a_series_both_go_out(tmp_path):
    shutil.copytree(write_series(tmp_path / "study/a", VALUES), tmp_path / "study/b")
    for entry in (review := opened(tmp_path / "study")).study.entries.values():
        outline(review, MASKS, entry)
    assert sorted(one.stem for one in exported(review, tmp_path, "seg")[0].glob("*.dcm")) == [
        alias_in(tmp_path),
        f"{alias_in(tmp_path)}_copy2",
    ]
