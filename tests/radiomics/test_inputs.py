import os
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK
from scans import ball, belly, positions, write_series, write_ultrasound
from scipy.spatial.transform import Rotation

from cystviewer import CystViewerError, Image, Segment, load_model, open_image, open_segments

VALUES, CYST = belly()
SPACING = (2.5, 0.8, 0.6)
VOLUME = "original_shape_VoxelVolume"


def run(image, masks, **settings):
    segments = [Segment.from_mask(*one) for one in masks.items()] if isinstance(masks, dict) else masks
    return load_model("radiomics").run(image, segments, **settings)


def values_of(result):
    return {name: value for name, value in result.measurements[0].items() if not name.startswith("diagnostics_")}


def write(path, array, spacing=SPACING, origin=(0, 0, 0), turn=0.0):
    picture = SimpleITK.GetImageFromArray(array)
    picture.SetSpacing(spacing[::-1])
    picture.SetOrigin(origin)
    picture.SetDirection(Rotation.from_rotvec([turn, turn / 2, 0]).as_matrix().ravel())
    SimpleITK.WriteImage(picture, path)
    return path


@pytest.fixture(scope="module")
def plain():
    return run(Image.from_array(VALUES, spacing_mm=SPACING), {"cyst": CYST})


def test_a_row_has_its_record_and_the_107_features(plain):
    (row,) = plain.measurements
    assert len(values_of(plain)) == 107 and not plain.notes
    assert (row["diagnostics_label"], row["diagnostics_unit"], row["diagnostics_voxels"]) == ("cyst", "mm", CYST.sum())
    assert "Original" in row["diagnostics_settings"] and row["diagnostics_version"].endswith(" 1")


def test_dicom_oblique_files_and_rgb_give_the_same_values(plain, tmp_path):
    images = [open_image(write_series(tmp_path / "ct", VALUES))]
    images += [open_image(write(tmp_path / name, VALUES, turn=0.4)) for name in ("a.nrrd", "a.nii.gz")]
    images.append(Image.from_array(np.repeat(VALUES[..., None], 3, -1), spacing_mm=SPACING))
    for image in images:
        result = run(image, {"cyst": CYST})
        assert values_of(result) == pytest.approx(values_of(plain), rel=1e-6) and not result.notes


def test_a_mask_on_another_grid_is_placed_by_position(plain, tmp_path):
    image = open_image(write(tmp_path / "a.nrrd", VALUES))
    fine = CYST[2:, 10:].repeat(3, axis=2).astype(np.uint8)
    with pytest.warns(UserWarning, match="another grid"):
        segments = open_segments(write(tmp_path / "m.nrrd", fine, (2.5, 0.8, 0.2), (-0.2, 8, 5)), image)
    assert values_of(run(image, segments)) == pytest.approx(values_of(plain))


def test_uneven_slices_are_evened_only_where_they_cross_the_lesion(plain, tmp_path):
    depths = np.arange(21) * 2.5
    far = open_image(write_series(tmp_path / "a", VALUES, places=positions(21, depths=depths + 2.5 * (depths > 46))))
    assert values_of(run(far, {"cyst": CYST})) == pytest.approx(values_of(plain))
    kept = [*range(10), *range(10, 21, 2)]
    gapped = open_image(write_series(tmp_path / "b", VALUES[kept], places=positions(16, depths=depths[kept])))
    result = run(gapped, {"cyst": CYST[kept]}, feature_map="original_firstorder_Mean")
    assert values_of(result)[VOLUME] == pytest.approx(values_of(plain)[VOLUME], rel=0.1)
    assert "unevenly spaced" in result.notes[0]
    assert np.isfinite(result.images["original_firstorder_Mean"].pixels).sum() == CYST[kept].sum()


def test_an_uncalibrated_picture_is_measured_in_pixels_and_refuses_millimetres():
    image, masks = Image.from_array(VALUES[10]), {"cyst": CYST[10]}
    result = run(image, masks)
    assert len(values_of(result)) == 102 and values_of(result)["original_shape2D_PixelSurface"] == CYST[10].sum()
    assert result.measurements[0]["diagnostics_unit"] == "px" and "in pixels" in result.notes[0]
    assert len(values_of(run(image, masks, parameters="ultrasound"))) == 9 + 93 * 5
    for settings in ({"parameters": "mri"}, {"rim_mm": 2}):
        with pytest.raises(CystViewerError, match="not calibrated"):
            run(image, masks, **settings)


def test_colour_is_told_of_and_other_channels_are_refused():
    pixels = np.random.default_rng(0).integers(0, 255, (9, 9, 3), np.uint8)
    result = run(Image.from_array(pixels), {"a": np.ones((9, 9))})
    assert values_of(result)["original_firstorder_Mean"] == pytest.approx(pixels.mean(), abs=0.1)
    assert any("has colour" in note for note in result.notes)
    with pytest.raises(CystViewerError, match="2 channels"):
        run(Image.from_array(pixels[None, ..., :2]), {"a": np.ones((9, 9))})


def test_each_frame_of_a_clip_is_a_region(tmp_path):
    write_ultrasound(tmp_path / "clip.dcm", frames=3)
    image, mask = open_image(tmp_path / "clip.dcm"), np.pad(np.ones((2, 20, 20), bool), [(1, 0), (99, 124), (150, 151)])
    rows = run(image, {"a": mask}, parameters="mri").measurements
    assert [row["diagnostics_label"] for row in rows] == ["a, frame 2", "a, frame 3"]
    rows = run(image, {"a": mask}, rim_mm=1).measurements
    assert rows[2]["original_firstorder_Mean"] == pytest.approx(image.pixels[2][mask[2]].mean())
    assert rows[2]["original_shape2D_PixelSurface"] == pytest.approx(36) and len(rows) == 4


def test_an_empty_or_tiny_mask_is_named_and_the_others_go_on():
    image, dot = Image.from_array(VALUES, spacing_mm=SPACING), ball(CYST.shape, (3, 3, 3), 0.1)
    result = run(image, {"none": CYST & False, "dot": dot, "cyst": CYST, "line": dot | np.roll(dot, 1)})
    assert [VOLUME in row for row in result.measurements] == [False, False, True, False]
    assert [note.split(": ")[1].split(",")[0] for note in result.notes] == [
        *("the mask is empty", "the mask is a single voxel", "the mask is one line of voxels")
    ]
    for masks, cause in (({"dot": dot}, "'dot': the mask is a single voxel"), ({}, "no segment")):
        with pytest.raises(CystViewerError, match=cause):
            run(image, masks)


def test_a_label_is_a_name_or_a_value(tmp_path):
    image = open_image(write(tmp_path / "a.nrrd", VALUES))
    segments = open_segments(write(tmp_path / "m.nrrd", CYST * (1 + (np.arange(128) > 60)).astype(np.uint8)), image)
    (file := tmp_path / "p.yaml").write_text("setting: {label: 1}")

    def labels(masks, **settings):
        return [row["diagnostics_label"] for row in run(image, masks, **settings).measurements]

    assert labels(segments) == ["m", "m 2"] and labels(segments, label=2) == ["m 2"]
    assert labels(segments, label="M") == labels(segments, label="1") == labels(segments, parameters=file) == ["m"]
    assert labels({"cyst": CYST, "node": CYST}, parameters=file) == ["cyst", "node"]
    assert labels({"case7": CYST}, label="1") == labels({"case7": CYST}, label="255") == ["case7"]
    with pytest.raises(CystViewerError, match=r"label 3\. Its segments: 'm', 'm 2'"):
        labels(segments, label="3")


def test_a_rim_is_a_shell_of_that_width_and_a_map_covers_both(plain):
    name = "original_glcm_Contrast"
    result = run(Image.from_array(VALUES, spacing_mm=SPACING), {"cyst": CYST}, rim_mm=5, feature_map=name)
    cyst, rim = result.measurements
    assert cyst == plain.measurements[0] and rim["diagnostics_label"] == "cyst, rim of 5 mm"
    assert rim[VOLUME] == pytest.approx(4 / 3 * np.pi * (20**3 - 15**3), rel=0.12)
    assert rim["original_firstorder_Median"] == pytest.approx(110, abs=2)
    assert np.isfinite(result.images[name].pixels).sum() == cyst["diagnostics_voxels"] + rim["diagnostics_voxels"]
    for wrong, cause in ((VOLUME, "cannot be mapped"), ("gradient_glcm_Id", "make no image 'gradient'")):
        with pytest.raises(CystViewerError, match=cause):
            run(Image.from_array(VALUES), {"cyst": CYST}, feature_map=wrong)


def test_listing_the_model_loads_no_compiler_and_a_kernel_is_compiled_once(tmp_path):
    (tmp_path / "own.py").write_text(
        "import sys, cystviewer\ncystviewer.load_model('radiomics')\nassert not {'numba', 'torch'} & set(sys.modules)\n"
        "from cystviewer_radiomics.compiling import Context, compile_kernels, kernel\n"
        "@kernel\ndef twice(value: int) -> int:\n    return 2 * value\ncompile_kernels(Context())\nprint(twice(2))"
    )
    (tmp_path / "__pycache__").touch()  # as in a read-only install, nothing can be written beside the code
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    first, second = (
        subprocess.run([sys.executable, tmp_path / "own.py"], env=env, capture_output=True, text=True) for _ in range(2)
    )
    assert (first.stdout, second.stdout, second.stderr) == ("4\n", "4\n", "") and "Compiling" in first.stderr
