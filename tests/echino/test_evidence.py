from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from cystviewer import Image, Segment, load_model
from cystviewer.core.geometry import Geometry
from cystviewer_echino import phantoms
from cystviewer_echino.cysts import Cyst

RADIUS, PIXEL = 30, 0.8


def phantom(solid, calcified, thickness=5, noise=20, organ=100, solid_hu=45, pattern="layer"):
    """A ball, drawn at 0.5 mm and averaged into slices. Returns its true share of solid too."""
    z, y, x = np.meshgrid(np.arange(-40, 40, 0.5) + 0.7, *[np.arange(-56, 56) * PIXEL] * 2, indexing="ij", sparse=True)
    rng, radius = np.random.default_rng(1), np.sqrt(x**2 + y**2 + z**2)
    inside = radius < RADIUS
    field = y + 0.5 * z + 0 * x if pattern == "layer" else np.sin(x / 5) + np.sin(y / 4.5 + 1) + np.sin(z / 6)
    dense = field > np.quantile(field[inside], 1 - solid) + 9 * (solid == 0) - 9 * (solid == 1)
    values = np.where(inside, np.where(dense, solid_hu, 8), organ).astype(np.float32)
    # A cap's share of a sphere's surface is its share of the diameter.
    values[inside & (radius > RADIUS - 2) & ((0.8 * x + 0.6 * z) / radius > 1 - 2 * calcified)] = 500
    slices, mask = (one.reshape(-1, round(2 * thickness), 112, 112).mean(axis=1) for one in (values, inside))
    grain = ndimage.gaussian_filter(rng.standard_normal(slices.shape), (0, 0.6, 0.6))
    pixels = ndimage.gaussian_filter(slices, (0, 0.6, 0.6)) + noise * grain / grain.std()
    geometry = Geometry.from_affine(np.diag([thickness, PIXEL, PIXEL, 1])[[2, 1, 0, 3]], len(pixels))
    details = {"spacing_mm": (thickness, PIXEL, PIXEL), "modality": "CT", "unit": "HU", "geometry": geometry}
    return Image.from_array(pixels.astype(np.int16), **details), Segment.from_mask("cyst", mask > 0.5)


@pytest.mark.parametrize(("thickness", "noise"), [(1, 0), (1, 30), (5, 20), (10, 15)])
@pytest.mark.parametrize(
    ("solid", "calcified", "options"),
    [
        (0, 0, {"organ": 135}),
        (0.3, 0.25, {}),
        (0.5, 0.5, {"pattern": "blobs", "solid_hu": 60}),
        (0.8, 0, {"organ": 55, "solid_hu": 38}),
        (1, 1, {}),
    ],
)
def test_known_shares_under_noise_and_thick_slices(thickness, noise, solid, calcified, options):
    figures = Cyst(*phantom(solid, calcified, thickness, noise, **options)).evidence.figures
    assert figures["solid_share"] == pytest.approx(solid, abs=0.05)
    assert figures["fluid_share"] == pytest.approx(1 - solid, abs=0.05)
    assert figures["calcified_rim_share"] == pytest.approx(calcified, abs=0.07)


def test_evidence_is_drawn_where_it_is_and_gives_no_stage():
    image, segment = phantom(0.3, 0.25)
    regions = {one.label: one.mask for one in Cyst(image, segment).evidence.regions}
    assert regions["solid"][8, 85, 56] and regions["fluid"][8, 30, 56] and regions["calcified"][8, 56, 92]
    assert np.array_equal(regions["solid"] | regions["fluid"] | regions["gas or fat"], segment.mask)
    result = load_model("echino").run(image, [segment])
    assert result.findings["stage"].value == "undetermined" and set(result.images) == {"evidence", "enhanced"}
    assert result.measurements[0]["size_class"] == "medium"


def test_a_nifti_ct_and_an_outline_on_one_slice_or_one_voxel():
    image, segment = phantom(0.5, 0)
    unnamed = replace(image, modality=None, unit="")
    unnamed.pixels[:, :4] = -1000
    assert Cyst(unnamed, list(segment.frames())[6]).evidence.figures["solid_share"] == pytest.approx(0.5, abs=0.1)
    for corner in ((8, 30, 56), (0, 0, 0)):
        dot = Segment.at("dot", np.ones((1, 1, 1), bool), corner, image.shape)
        assert load_model("echino").run(image, [dot]).measurements[0]["calcified_rim_share"] == 0


@pytest.mark.parametrize("gain", [1, 7])
def test_mri_and_ultrasound_give_only_what_holds_without_absolute_values(gain):
    image, segment = phantom(0.3, 0, noise=4)
    mri = Image.from_array((120 - image.pixels[8, ..., 0]) * gain, modality="MR")
    outline = Segment.from_mask("cyst", segment.mask[8])
    figures = Cyst(mri, outline).evidence.figures
    truth = np.mean(image.pixels[8, ..., 0][segment.mask[8] & (image.pixels[8, ..., 0] < 60)] > 26)
    assert figures["darker_part_share"] == pytest.approx(truth, abs=0.05) and "calcified_rim_share" not in figures
    y, x = np.ogrid[:240, :240]
    echo = np.where(cyst := np.hypot(y - 80, x - 120) < 40, np.where(x < 120, 8, 100), 100)
    echo = np.where((y > 122) & (np.abs(x - 120) < 35), 30, echo) * np.random.default_rng(0).rayleigh(0.6, echo.shape)
    figures = Cyst(Image.from_array(echo * gain, modality="US"), Segment.from_mask("", cyst)).evidence.figures
    assert figures["echo_free_share"] == pytest.approx(0.5, abs=0.06) and figures["behind_to_beside"] < 0.4


def test_the_enhanced_view_lifts_a_membrane_out_of_the_noise():
    image, (segment,) = phantoms.scan([("CE3a", 0, 0, 30)], slices=3)
    clean = Cyst(image, segment)
    noisy = image.pixels + np.random.default_rng(0).normal(0, 35, image.shape)
    cyst = Cyst(replace(image, source=Image.from_array(noisy).source), segment)
    at = cyst.near.widest
    smooth, core = ndimage.gaussian_filter(clean.near.values[at], 1), cyst.near.depth[at] > 6

    def contrast(picture):
        return (picture[core & (smooth > 45)].mean() - picture[fluid := core & (smooth < 15)].mean()) / picture[
            fluid
        ].std()

    assert contrast(cyst.pictures["enhanced"]) > 2 * contrast(cyst.near.values[at])
