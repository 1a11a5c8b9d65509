"""`run --out DIR`."""

from pathlib import Path

import numpy as np
import pytest
import scans
import SimpleITK
import tifffile
from support import opened, write_field

from cystviewer import load_model, open_image, open_images
from cystviewer.formats.volumes import nrrd_bytes


def test_a_denoised_picture_has_the_models_values_and_the_images_scale(call, tmp_path):
    pixels = (scans.noise((40, 50)) % 900).astype(np.uint16)
    size = {"resolution": (20000, 10000), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(source := tmp_path / "a.b.tif", pixels, photometric="miniswhite", **size)
    assert "--out DIR" in call("run", "gtf", source)[2]
    status, (line,), _ = call("run", "gtf", source, "--out", tmp_path / "out", "--json")
    assert (status, line["files"]) == (0, [str(tmp_path / "out/a.b denoised.tif")])
    written, image = open_image(line["files"][0]), open_image(source)
    assert np.array_equal(written.pixels, load_model("gtf").run(image).images["denoised"].pixels)
    assert (written.spacing_mm, written.inverted, written.pixels.dtype) == (image.spacing_mm, True, np.uint16)


def test_nothing_is_overwritten_and_the_study_gains_no_images(call, folder):
    def written(*more):
        _, (line,), _ = call("run", "gtf", folder / "s2", "--out", folder / "out", *more, "--json")
        return Path(line["files"][0]).name

    assert [written(), written("--set", "iterations=1"), written()] == [f"f1 denoised{n}.tif" for n in ("", " (2)", "")]
    assert len(opened(folder).study.entries) == 4 and len(open_images(folder / "out")) == 2
    status, _, err = call("run", "gtf", folder / "s2", "--out", folder / "s1")
    assert status == 1 and "is not empty" in err


@pytest.mark.parametrize("model", ["gtf", "spots"])
def test_a_patients_name_is_in_neither_the_path_nor_the_pixels(call, tmp_path, model):
    name = scans.write_ultrasound(tmp_path / "study/ROE JANE/1.dcm")
    _, (line,), _ = call("run", model, tmp_path / "study", "--out", tmp_path / "out", "--json")
    pixels = tifffile.imread(line["files"][0])
    assert "ROE" not in line["files"][0] and np.ptp(pixels) > 0
    assert np.ptp(pixels[: (np.nonzero(name)[0].max() + 1) * len(pixels) // len(name)]) == 0


def test_a_cropped_feature_map_lies_on_its_lesion(call, tmp_path):
    oblique = (0.8, 0.6, 0, -0.6, 0.8, 0)
    scans.write_series(tmp_path / "ct", scans.noise(), oblique)
    image, mask = open_image(tmp_path / "ct"), scans.ball((6, 21, 27), (3, 12, 16), 4)
    (tmp_path / "mask.nrrd").write_bytes(nrrd_bytes(mask.view(np.uint8), image))
    options = (
        "--mask",
        tmp_path / "mask.nrrd",
        "--set",
        "feature_map=original_firstorder_Mean",
        "--out",
        tmp_path / "out",
    )
    _, (line,), _ = call("run", "radiomics", tmp_path / "ct", *options, "--json")
    read = SimpleITK.ReadImage(line["files"][0])  # which has 0 for NaN
    voxels = np.argwhere(SimpleITK.GetArrayFromImage(read))[:, ::-1].tolist()
    places = [read.TransformIndexToPhysicalPoint(one) for one in voxels]
    assert np.allclose(places, image.geometry.to_patient(np.argwhere(mask)), atol=0.01)


def test_a_model_without_pictures_says_so(call, tmp_path):
    field = write_field(tmp_path / "a.png")
    assert "no picture" in call("run", "faulty", field, "--set", "fault=none", "--out", tmp_path / "out")[1]
