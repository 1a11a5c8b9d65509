import json

import numpy as np
import pytest

from cystviewer import CystViewerError, open_images, open_segments
from cystviewer.analysis.display import shown
from cystviewer.formats.dicom.series import series_of


@pytest.fixture
def cases(data):
    return json.loads((data / "formats/expected.json").read_bytes())["cases"]


def centroid(weights, geometry):
    return np.average(geometry.to_patient(np.indices(weights.shape).reshape(3, -1).T), 0, weights.ravel())


def check(image, want):
    pixels, tolerance = image.pixels.astype(float), want["tolerance"]
    assert list(image.shape) == list(pixels.shape) == want["shape"]
    spacings = np.array([want["spacing_mm"], *want["spacing_also_ok"]], float)
    assert np.isclose(np.array(image.spacing_mm, float), spacings, tolerance["spacing_rel"], 0, True).all(1).any()
    assert image.inverted == want["display_inverted"]
    assert [pixels.min(), pixels.max()] == pytest.approx([want["min"], want["max"]], abs=tolerance["min_max"])
    assert pixels.mean(axis=(0, 1, 2)) == pytest.approx(want["channel_means"], abs=tolerance["mean"])
    assert pixels.mean(axis=(1, 2, 3)) == pytest.approx(want["frame_means"], abs=tolerance["mean"])
    weights = pixels.mean(axis=3) - pixels.mean(axis=3).min()
    flat = weights.sum(axis=0)
    middle = [np.average((np.arange(n) + 0.5) / n, weights=flat.sum(1 - at)) for at, n in enumerate(flat.shape)]
    assert middle == pytest.approx(want["centroid_frac"], abs=tolerance["centroid_frac"])
    assert shown(image, level=len(image.levels) - 1).shape[:2] == image.levels[-1][1:3]
    assert bool(image.geometry) == bool(want.get("centroid_lps_mm"))
    if geometry := image.geometry:
        assert centroid(weights, geometry) == pytest.approx(want["centroid_lps_mm"], abs=tolerance["centroid_mm"])
        assert np.diff(geometry.depths) == pytest.approx(want["slice_gaps_mm"] or [], abs=0.01)
    if want.get("tilt_deg") is not None:
        line = geometry.origins[-1] - geometry.origins[0]
        tilt = np.degrees(np.arccos(min(1, line @ geometry.normal / np.linalg.norm(line))))
        assert tilt == pytest.approx(want["tilt_deg"], abs=0.1)


def test_each_real_file_gives_its_expected_answer(data, cases):
    assert len(cases) > 40
    for case in cases:
        print(case["id"])
        if case["refuse"]:
            with pytest.raises(CystViewerError, match="structured report, not an image"):
                open_images(data / "formats" / case["path"])
            continue
        images = open_images(data / "formats" / case["path"])
        assert len(images) == len(case["images"])
        for want in case["images"]:
            own = [one for one in images if not one.modality or series_of(one).exam.series_uid == want["series_uid"]]
            image = min(own, key=lambda one: abs(one.pixels.mean() - want["mean"]))
            assert image.modality == want.get("modality")
            check(image, want)


def test_real_segs_and_structures_give_their_expected_voxels(data, cases):
    masks = [(data / "formats" / case["path"], want) for case in cases for want in case["masks"]]
    assert len(masks) == 10
    for folder, want in masks:
        (image,) = open_images(folder)
        with pytest.warns(match="lies outside") if want["kind"] == "RTSTRUCT" else np.errstate():
            segments = open_segments(folder / want["file"], image)
        (mask,) = (one.mask for one in segments if one.label == want["name"])
        assert mask.sum(axis=(1, 2)) == pytest.approx(want["frame_voxels"], abs=want["tolerance"]["voxels"])
        middle = centroid(mask, image.geometry)
        assert middle == pytest.approx(want["centroid_lps_mm"], abs=want["tolerance"]["centroid_mm"])
