import shutil

import numpy as np
import pytest
from pydicom import dcmread, uid
from scans import AXIAL, OBLIQUE, SAGITTAL, item, noise, positions, write_file, write_series, write_ultrasound

from cystviewer import CystViewerError, Image, load_model, open_image, open_images
from cystviewer.analysis.display import shown
from cystviewer.formats.buffered import Buffered
from cystviewer.formats.dicom.pixels import DicomSource
from cystviewer.study.study import Study

VALUES = noise()
LOSSLESS = [
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
]


@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda one: one.keyword)
def test_every_usual_compression_gives_the_same_values(tmp_path, syntax):
    pixels = open_image(write_series(tmp_path / "ct", VALUES, syntax=syntax)).pixels
    assert pixels.dtype == np.int16 and np.array_equal(pixels[..., 0], VALUES)
    signed = open_image(write_file(tmp_path / "signed", VALUES, syntax, BitsStored=12, Modality="MR"))
    assert np.array_equal(signed.pixels[..., 0], VALUES) and np.array_equal(signed.read(4)[..., 0], VALUES[4])
    if syntax not in (uid.JPEGLosslessSV1, uid.ExplicitVRBigEndian):
        colour = np.random.default_rng(0).integers(0, 256, (2, 9, 12, 3), np.uint8)
        assert np.array_equal(open_image(write_file(tmp_path / "rgb", colour, syntax, Modality="US")).pixels, colour)


def test_a_lossy_colour_clip_is_turned_into_rgb_once(tmp_path):
    clip = np.broadcast_to(np.array([200, 40, 90], np.uint8), (3, 16, 16, 3)).copy()
    path = write_file(tmp_path / "a", clip, uid.JPEGBaseline8Bit, PhotometricInterpretation="YBR_FULL_422", CineRate=25)
    assert np.abs((image := open_image(path)).pixels.astype(int) - clip).max() <= 2 and image.frame_seconds == 0.04


@pytest.mark.parametrize("axes", [AXIAL, OBLIQUE, SAGITTAL])
@pytest.mark.parametrize(("gap", "shear"), [(2.5, 0), (-2.5, 0), (2.5, 0.3)])
def test_slices_stack_by_position_whatever_their_names_and_numbers(tmp_path, axes, gap, shear):
    places, order = positions(6, axes, gap, shear), slice(None, None, 1 if gap > 0 else -1)
    image = open_image(write_series(tmp_path, VALUES, axes, places=places))
    assert np.array_equal(image.pixels[..., 0], VALUES[order]) and image.spacing_mm == pytest.approx((2.5, 0.8, 0.6))
    want = places[order] + 3 * 0.8 * np.array(axes[3:]) + 5 * 0.6 * np.array(axes[:3])
    assert image.geometry.to_patient([(at, 3, 5) for at in range(6)]) == pytest.approx(want)
    assert (image.unit, image.window, image.geometry.regular) == ("HU", (-125, 225), not shear)


def test_a_missing_slice_is_reported_and_never_closed_up(tmp_path):
    image = open_image(write_series(tmp_path, VALUES, places=positions(6, depths=[0, 2, 4, 8, 10, 12])))
    assert image.spacing_mm[0] is None and "may be missing: 4 mm lie between slices 3 and 4" in image.notes[0]
    assert image.geometry.to_patient([(3, 0, 0), (2.5, 0, 0)])[:, 2].tolist() == [108, 106]


@pytest.mark.parametrize(
    "tag", ["EchoNumbers", "EchoTime", "TemporalPositionIdentifier", "AcquisitionNumber", "TriggerTime", None]
)
def test_phases_and_echoes_of_one_series_are_volumes_of_their_own(tmp_path, tag):
    for phase in range(3):
        write_series(tmp_path, VALUES + phase, prefix=f"p{phase}", **({tag: phase + 1} if tag else {}))
    for file in tmp_path.iterdir():  # numbered slice by slice, with the phases in turn
        dataset = dcmread(file)
        dataset.InstanceNumber = 3 * dataset.InstanceNumber + int(file.name[1])
        dataset.save_as(file)
    images = open_images(tmp_path)
    assert [np.unique(one.pixels[..., 0] - VALUES).tolist() for one in images] == [[0], [1], [2]]
    assert len({one.name for one in images}) == len(Study(tmp_path).entries) == 3


@pytest.mark.parametrize(("offset", "volumes"), [(0.4, 2), (1.25, 1), (15, 1)])
def test_two_acquisitions_are_one_volume_only_if_they_make_one_even_stack(tmp_path, offset, volumes):
    for at in range(2):
        places = positions(6, start=(0, 0, at * offset))
        write_series(tmp_path, VALUES, places=places, prefix=f"a{at}", AcquisitionNumber=at + 1)
    assert len(open_images(tmp_path)) == volumes


def test_one_plane_over_time_is_a_clip_and_no_volume(tmp_path):
    image = open_image(write_series(tmp_path, VALUES, places=positions(6, gap=0)))
    assert image.geometry is None and image.spacing_mm == (None, 0.8, 0.6)
    assert np.array_equal(image.pixels[..., 0], VALUES)


def test_an_enhanced_file_has_its_positions_rescales_and_echoes_in_its_frames(tmp_path):
    frames = [(echo, depth) for depth in (2, 0, 1) for echo in (5, 9)]
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 3 * depth])],
            PixelValueTransformationSequence=[item(RescaleSlope=0.5, RescaleIntercept=echo)],
            MREchoSequence=[item(EffectiveEchoTime=echo)],
        )
        for echo, depth in frames
    ]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=list(AXIAL))],
        PixelMeasuresSequence=[item(PixelSpacing=[1, 2])],
    )
    stored = np.array([np.full((4, 5), depth) for _, depth in frames], np.uint16)
    tags = {"PerFrameFunctionalGroupsSequence": groups, "SharedFunctionalGroupsSequence": [shared], "Modality": "MR"}
    images = open_images(write_file(tmp_path / "mr", stored, **tags))
    assert [one.pixels[:, 0, 0, 0].tolist() for one in images] == [[5, 5.5, 6], [9, 9.5, 10]]
    assert images[0].spacing_mm == (3, 1, 2)


def test_values_that_do_not_fit_16_bits_are_not_wrapped(tmp_path):
    write_series(tmp_path, VALUES)
    dataset = dcmread(file := next(one for one in tmp_path.iterdir() if dcmread(one).InstanceNumber == 6))
    dataset.PixelData = np.full(VALUES.shape[1:], 65000, np.uint16).tobytes()
    dataset.save_as(file)
    for image in (whole := open_image(tmp_path), Buffered(whole, whole=False).serving(whole)):
        assert image.pixels[5].min() == 65000 - 1024 and np.array_equal(image.pixels[:5, ..., 0], VALUES[:5])


def test_patients_series_and_stills_are_told_apart_without_reading_a_pixel(tmp_path, monkeypatch):
    write_series(tmp_path / "x", VALUES)
    write_series(tmp_path / "x", VALUES, prefix="v", SeriesNumber=3, SeriesDescription="Venous 1/2")
    write_series(tmp_path / "y", VALUES, PatientID="B", PatientName="Müller^Jörg", SeriesDescription="肝")
    for name in "ab":
        write_ultrasound(tmp_path / "y" / name, StudyDate="20250101")
    write_file(tmp_path / "y/report", VALUES[:1], SOPClassUID=uid.BasicTextSRStorage)
    del (dataset := dcmread(tmp_path / "y/report")).PixelData
    dataset.save_as(tmp_path / "y/report")
    (tmp_path / "AUTORUN.INF").write_text("[autorun]")
    shutil.copy(tmp_path / "x/I0", tmp_path / "x/I0 copy")
    (tmp_path / "z").mkdir()
    (tmp_path / "y/I0").rename(tmp_path / "z/I0")
    monkeypatch.setattr(DicomSource, "read", None)
    study = Study(tmp_path)
    assert {slide: [one.key for one in entries] for slide, entries in study.slides.items()} == {
        "Müller Jörg (B)/2024-01-31 Abdomen": ["CT 2 肝"],
        "Roe Jane (P-4711)/2024-01-31 Abdomen": ["x/CT 2", "x/CT 3 Venous 1 2"],
        "Roe Jane (P-4711)/2025-01-01 Abdomen": ["y/a", "y/b"],
    }
    assert [one.shape[0] for one in open_images(tmp_path)] == [6, 6, 6, 1, 1] and not study.problems
    with pytest.raises(CystViewerError, match="report: is a DICOM Basic Text structured report, not an image"):
        open_image(tmp_path / "y/report")


def test_patients_that_an_anonymiser_gave_the_same_identifiers_stay_apart(tmp_path):
    same = {"SeriesInstanceUID": "1.2", "SOPInstanceUID": "1.3", "StudyDate": "***"}
    for at in range(2):
        write_series(tmp_path / str(at), VALUES + at, **same)
    assert [int((one.pixels[..., 0] - VALUES).max()) for one in open_images(tmp_path)] == [0, 1]
    assert len({entry.identity.fingerprint for entry in Study(tmp_path).entries.values()}) == 2


def test_a_file_without_its_preamble_opens(tmp_path):
    path = write_file(tmp_path / "old", VALUES[:1], uid.ImplicitVRLittleEndian)
    content = path.read_bytes()
    path.write_bytes(content[content.index(b"\x08\x00\x05\x00") :])
    assert np.array_equal(open_image(tmp_path).pixels[..., 0], VALUES[:1])


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLSLossless, uid.RLELossless])
@pytest.mark.parametrize("kept", [140, 500, -200])
def test_a_file_that_is_cut_short_is_named(tmp_path, syntax, kept):
    path = write_series(tmp_path, VALUES, syntax=syntax) / "I3"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(CystViewerError, match=r"I3: .*(damaged|cut short)"):
        open_image(path).pixels  # noqa: B018


def test_a_damaged_slice_spoils_no_other_in_the_window(tmp_path):
    path = write_series(tmp_path, VALUES) / "I3"
    bad = dcmread(path).InstanceNumber - 1
    path.write_bytes(path.read_bytes()[:-200])
    stack = Buffered(open_image(tmp_path), whole=False)
    assert stack.loaded.sum() == 1 and not stack.read_more() and list(stack.errors) == [bad]
    assert np.array_equal(np.delete(stack.voxels[..., 0], bad, 0), np.delete(VALUES, bad, 0))
    with pytest.raises(CystViewerError, match="I3"):
        stack.serving(Image.from_array(VALUES)).read(bad)


def test_an_ultrasound_is_calibrated_only_where_one_scale_holds(tmp_path):
    write_ultrasound(path := tmp_path / "us", 3)
    assert (image := open_image(path)).spacing_mm == (None, 0.3, 0.3) and image.frame_seconds == 0.04
    dataset = dcmread(path)
    dataset.SequenceOfUltrasoundRegions.append(zoomed := dcmread(path).SequenceOfUltrasoundRegions[0])
    zoomed.PhysicalDeltaX = zoomed.PhysicalDeltaY = 0.01
    dataset.save_as(path)
    assert (image := open_image(path)).spacing_mm == (None, None, None) and "different scales" in image.notes[0]


def test_one_picture_in_either_polarity_depth_or_colour_shows_and_outlines_the_same(tmp_path):
    picture = np.full((1, 60, 70), 180, np.uint8)
    picture[0, 20:45, 15:40] = 30
    versions = [
        (picture, {}),
        (255 - picture, {"PhotometricInterpretation": "MONOCHROME1"}),
        (np.stack([picture] * 3, -1), {}),
        (picture.astype(np.uint16) * 257, {}),
        (~(picture.astype(np.uint16) * 257), {"PhotometricInterpretation": "MONOCHROME1"}),
    ]
    images = [
        open_image(write_file(tmp_path / str(at), one, Modality="DX", **tags))
        for at, (one, tags) in enumerate(versions)
    ]
    masks = [load_model("outline").run(one, box="12,18,43,48", method="classical").segments[0].mask for one in images]
    assert all((np.atleast_3d(shown(one)) == picture[0, ..., None]).all() for one in images)
    assert all(np.array_equal(mask, masks[0]) for mask in masks) and masks[0].sum() > 500
