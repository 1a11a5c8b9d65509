import bz2
import gzip

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image as Pillow
from pycocotools import mask as coco_mask
from scans import OBLIQUE, ball, item, noise, positions, shapes, write_file, write_series

from cystviewer import CystViewerError, Image, open_image, open_images, open_segments
from cystviewer.formats.masks import rle
from cystviewer.formats.references import ImageRef

VALUES = noise()
DIRECTION = np.column_stack([OBLIQUE[:3], OBLIQUE[3:], np.cross(OBLIQUE[:3], OBLIQUE[3:])])


def itk(values, origin=(-20, -30, 100), spacing=(0.6, 0.8, 2.5)):
    """On the grid of `write_series(..., OBLIQUE)`."""
    image = sitk.GetImageFromArray(values)
    image.SetOrigin(origin)
    image.SetSpacing(spacing)
    image.SetDirection(DIRECTION.ravel())
    return image


def written(image, path):
    sitk.WriteImage(image, path)
    return path


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd"])
def test_a_volume_has_simpleitks_values_and_positions(tmp_path, name):
    image = open_image(written(peer := itk(VALUES), tmp_path / name))
    assert image.pixels.dtype == np.int16 and np.array_equal(image.pixels[..., 0], VALUES)
    assert image.spacing_mm == pytest.approx((2.5, 0.8, 0.6))
    assert image.geometry.to_patient([(4, 7, 9)])[0] == pytest.approx(
        peer.TransformIndexToPhysicalPoint((9, 7, 4)), abs=1e-4
    )


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
def test_flat_colour_and_four_dimensional_volumes(tmp_path, name):
    assert open_image(written(sitk.GetImageFromArray(VALUES[0]), tmp_path / name)).shape == (1, 21, 27, 1)
    colour = np.stack([VALUES, VALUES // 2, VALUES // 3], -1).astype(np.uint8)
    images = open_images(written(sitk.GetImageFromArray(colour, isVector=True), tmp_path / name))
    assert np.array_equal(np.concatenate([one.pixels for one in images], axis=3), colour)
    images = open_images(written(sitk.JoinSeries([itk(VALUES), itk(VALUES + 1)]), tmp_path / name))
    assert [np.unique(one.pixels[..., 0] - VALUES).tolist() for one in images] == [[0], [1]]


def test_an_nrrd_in_ras_and_a_rescaled_nifti_in_metres(tmp_path):
    header = {"space": "right-anterior-superior", "space directions": np.diag([1.0, 2, 3]), "space origin": [5, 6, 7]}
    nrrd.write(str(tmp_path / "a.nrrd"), VALUES.T, header)
    assert open_image(tmp_path / "a.nrrd").geometry.to_patient([(1, 1, 1)]).tolist() == [[-6, -8, 10]]
    nifti = nibabel.Nifti1Image(VALUES.T, np.diag([0.001, 0.002, 0.003, 1]))
    nifti.header.set_xyzt_units("meter")
    nifti.header.set_slope_inter(2, -10)
    nibabel.save(nifti, tmp_path / "a.nii")
    assert (image := open_image(tmp_path / "a.nii")).spacing_mm == pytest.approx((3, 2, 1))
    assert image.pixels.dtype == np.int16 and np.array_equal(image.pixels[..., 0], 2 * VALUES - 10)


def test_a_damaged_or_huge_volume_is_refused_by_name(tmp_path):
    path = written(itk(VALUES), tmp_path / "a.nii.gz")
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(CystViewerError, match=r"a\.nii\.gz: is (damaged|not a valid)"):
        open_image(path).pixels  # noqa: B018
    (header := nibabel.Nifti1Header()).set_data_shape((9000, 9000, 9000))
    path.write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    with pytest.raises(CystViewerError, match="too large"):
        open_image(path)


@pytest.mark.parametrize("order", ["LPS", "RAS", "SAL", "PIR"])
@pytest.mark.parametrize("name", ["m.nii.gz", "m.nrrd"])
def test_a_cropped_mask_in_any_axis_order_lands_on_its_voxels(tmp_path, name, order):
    image, mask = open_image(write_series(tmp_path / "ct", VALUES, OBLIQUE)), shapes(VALUES.shape)["corner"]
    (found,) = open_segments(
        written(sitk.DICOMOrient(itk(mask.view(np.uint8))[4:, 3:, 2:], order), tmp_path / name), image
    )
    assert found.label == "m" and np.array_equal(found.mask, mask)


def test_a_mask_on_another_grid_is_resampled_as_simpleitk_does(tmp_path):
    image = open_image(write_series(tmp_path / "ct", VALUES, OBLIQUE))
    coarse = sitk.GetImageFromArray(np.random.default_rng(0).integers(0, 3, (20, 20, 20), np.uint8))
    coarse.SetSpacing((3.1, 2.3, 2.9))
    coarse.SetOrigin((-45.2, -50.3, 85.1))
    want = sitk.GetArrayFromImage(sitk.Resample(coarse, itk(VALUES), interpolator=sitk.sitkNearestNeighbor))
    with pytest.warns(match="lies outside|another grid"):
        first, second = open_segments(written(coarse, tmp_path / "m.nrrd"), image)
    assert (first.mask + 2 * second.mask != want).mean() < 0.002 and (first.label, second.label) == ("m", "m 2")


@pytest.mark.filterwarnings("ignore:.*another grid")
def test_a_mask_outside_the_image_or_of_another_size_is_refused_with_the_reason(tmp_path):
    image = open_image(write_series(tmp_path / "ct", VALUES, OBLIQUE))
    with pytest.raises(CystViewerError, match=r"m\.nii: lies outside CT 2"):
        open_segments(written(itk(np.ones(VALUES.shape, np.uint8), origin=(500, 0, 0)), tmp_path / "m.nii"), image)
    Pillow.new("L", (27, 21), 255).save(tmp_path / "m.png")
    with pytest.raises(CystViewerError, match=r"is 27 × 21 × 1 pixels, but CT 2 is 27 × 21 × 6"):
        open_segments(tmp_path / "m.png", image)
    with pytest.raises(CystViewerError, match="so it is a picture and not a mask"):
        open_segments(written(itk(VALUES), tmp_path / "m.nii"), image)
    with pytest.raises(CystViewerError, match="no segmentation"):
        open_segments(tmp_path / "ct/I0", image)


def test_a_slicer_file_from_before_shared_layers(tmp_path):
    image, masks = open_image(written(itk(VALUES), tmp_path / "a.nrrd")), shapes(VALUES.shape)
    layers = sitk.Compose([itk(masks[name].view(np.uint8)) for name in ("ovary", "corner")])
    for at, name in enumerate(("Ovary", "Corner")):
        for key, value in {"ID": name, "Name": name, "Color": "1 0 0.2"}.items():
            layers.SetMetaData(f"Segment{at}_{key}", value)
    found = open_segments(written(layers, tmp_path / "a.seg.nrrd"), image)
    assert [(one.label, one.colour) for one in found] == [("Ovary", "#ff0033"), ("Corner", "#ff0033")]
    assert np.array_equal(found[1].mask, masks["corner"])


def test_a_structure_has_its_holes_and_no_contour_of_an_absent_slice(tmp_path):
    image = open_image(
        write_series(tmp_path / "ct", VALUES, OBLIQUE, places=positions(6, OBLIQUE, depths=[0, 2, 4, 8, 10, 12]))
    )

    def contour(frame, start, stop):
        corners = [(frame, *one) for one in ((start, start), (start, stop), (stop, stop), (stop, start))]
        return item(
            ContourGeometricType="CLOSED_PLANAR",
            ContourData=image.geometry.to_patient(corners).round(4).ravel().tolist(),
        )

    contours = [contour(1, 1.5, 11.5), contour(1, 4.5, 6.5), contour(2.5, 1.5, 11.5)]
    tags = {
        "StructureSetROISequence": [item(ROINumber=4, ROIName="Cyst")],
        "ROIContourSequence": [item(ReferencedROINumber=4, ROIDisplayColor=[0, 255, 0], ContourSequence=contours)],
    }
    with pytest.warns(match="33% of 'Cyst'"):
        (found,) = open_segments(write_file(tmp_path / "rs", VALUES[:1], Modality="RTSTRUCT", **tags), image)
    want = np.zeros(VALUES.shape, bool)
    want[1, 2:12, 2:12], want[1, 5:7, 5:7] = True, False
    assert (found.label, found.colour) == ("Cyst", "#00ff00") and np.array_equal(found.mask, want)


@given(arrays(bool, st.tuples(st.integers(1, 60), st.integers(1, 60))))
def test_run_lengths_are_pycocotools(mask):
    encoded = rle.encode(mask)
    assert encoded["counts"] == coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    assert np.array_equal(rle.decode(encoded, (1, *mask.shape)).mask[0], mask) and rle.area(encoded) == mask.sum()


@pytest.mark.filterwarnings("ignore:.*cut at one half")
@pytest.mark.parametrize("saved_as", ["black alpha", "red alpha", "jpeg", "resized", "probabilities"])
def test_a_mask_as_other_programs_save_it_is_one_segment(tmp_path, saved_as):
    mask = ball((1, 90, 120), (0, 40, 70), 18)[0]
    picture, path = Pillow.fromarray(mask * np.uint8(255)), tmp_path / "m.png"
    if "alpha" in saved_as:
        (coloured := Pillow.new("RGB", picture.size, saved_as.split()[0])).putalpha(picture)
        coloured.save(path)
    elif saved_as == "probabilities":
        path = written(sitk.DiscreteGaussian(sitk.GetImageFromArray(mask.astype(np.float32))), tmp_path / "m.nii")
    else:
        smoothed = picture.resize((200, 170)).resize(picture.size) if saved_as == "resized" else picture
        smoothed.save(path := tmp_path / ("m.jpg" if saved_as == "jpeg" else "m.png"))
    (found,) = open_segments(path, Image.from_array(mask))
    assert found.label == "m" and (found.mask != mask).sum() < 10


@pytest.mark.parametrize("name", ["field.png", "field.jpg"])
def test_a_bright_field_is_no_mask_of_itself_or_of_another(tmp_path, name):
    field = np.random.default_rng(0).integers(200, 256, (40, 40, 3), np.uint8)
    Pillow.fromarray(field).save(tmp_path / name)
    with pytest.raises(CystViewerError, match="a picture and not a mask"):
        open_segments(tmp_path / name, Image.from_array(field // 2))
    field[:, :16] = 0  # the edge of the eyepiece
    Pillow.fromarray(field).save(tmp_path / name)
    with pytest.raises(CystViewerError, match="copy of the image itself"):
        open_segments(tmp_path / name, Image.from_array(field))


def test_a_value_has_one_label_whatever_else_its_file_holds_and_a_photograph_is_no_mask(tmp_path):
    image = Image.from_array(np.zeros((21, 27)))
    for values, labels in (([1, 2], ["m", "m 2"]), ([1], ["m"]), ([2], ["m 2"]), ([255], ["m"])):
        Pillow.fromarray(np.resize(np.array([0, *values], np.uint8), (21, 27))).save(tmp_path / "m.png")
        assert [one.label for one in open_segments(tmp_path / "m.png", image)] == labels
    Pillow.fromarray(VALUES[0].astype(np.uint8)).save(tmp_path / "m.png")
    with pytest.raises(CystViewerError, match="a picture and not a mask"):
        open_segments(tmp_path / "m.png", image)


def test_a_mask_that_was_saved_without_its_position_is_never_resampled(tmp_path):
    mask = shapes(VALUES.shape)["corner"]
    nibabel.save(nibabel.Nifti1Image(mask.T.view(np.uint8), np.eye(4)), tmp_path / "m.nii")
    with pytest.warns(match="voxel for voxel"):
        assert np.array_equal(
            open_segments(tmp_path / "m.nii", open_image(written(itk(VALUES), tmp_path / "a.nii")))[0].mask, mask
        )
    with pytest.raises(CystViewerError, match="without its position"):
        open_segments(tmp_path / "m.nii", open_image(write_series(tmp_path / "ct", VALUES)))


@pytest.mark.parametrize("compressed", [False, True])
def test_a_detached_header_opens_as_simpleitk_wrote_it(tmp_path, compressed):
    picture = sitk.GetImageFromArray(values := np.arange(60, dtype=np.int16).reshape(3, 4, 5))
    picture.SetSpacing((0.5, 0.75, 2))
    sitk.WriteImage(picture, tmp_path / "a é.nhdr", compressed)
    image = open_image(tmp_path)
    assert np.array_equal(image.pixels[..., 0], values) and image.spacing_mm == (2, 0.75, 0.5)
    before = ImageRef(image.path).fingerprint()
    sitk.WriteImage(picture + 1, image.path, compressed)
    assert ImageRef(image.path).fingerprint() != before
    next(tmp_path.glob("*.raw*")).unlink()
    with pytest.raises(CystViewerError, match=r"a é\.nhdr: .*a é\.raw.* missing"):
        open_image(image.path)


@pytest.mark.parametrize(
    ("fields", "data"),
    [
        ("encoding: raw\r\nline skip: 1\r\nbyte skip: 2", b"title\nxx\0\1\0\2\0\3\1\0"),
        ("encoding: raw\nbyteskip: -1", b"anything\0\1\0\2\0\3\1\0"),
        ("encoding: gzip\nbyte skip: 1", gzip.compress(b"x\0\1\0\2") + gzip.compress(b"\0\3\1\0")),
        ("encoding: bzip2", bz2.compress(b"\0\1\0\2\0\3\1\0")),
        ("encoding: ASCII", b"1 2\n3 256\n"),
    ],
    ids=range(5),
)
def test_nrrd_encodings_and_skips(tmp_path, fields, data):
    head = f"NRRD0004\ntype: short\nendian: big\ndimension: 2\nsizes: 2 2\n{fields}\n\n"
    (tmp_path / "a.nrrd").write_bytes(head.encode() + data)
    assert open_image(tmp_path / "a.nrrd").pixels.ravel().tolist() == [1, 2, 3, 256]


def test_endings_in_capitals(tmp_path):
    sitk.WriteImage(
        sitk.GetImageFromArray(values := np.arange(60, dtype=np.int16).reshape(3, 4, 5)), tmp_path / "a.nii.gz"
    )
    for name in ("B.NII.GZ", "c.Nii.gz", "d.nii.GZ"):
        (tmp_path / name).write_bytes((tmp_path / "a.nii.gz").read_bytes())
        assert np.array_equal(open_image(tmp_path / name).pixels[..., 0], values)
