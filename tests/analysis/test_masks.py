import cv2
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scans import ball, belly, positions
from scipy import ndimage
from skimage.measure import points_in_poly
from sklearn.metrics import cohen_kappa_score

from cystviewer import CystViewerError, Image, Segment, open_image, open_segments
from cystviewer.analysis import drawing, mask_tools
from cystviewer.analysis.agreement import dice, icc, kappa, overlap
from cystviewer.analysis.measuring import length, measure
from cystviewer.core import Geometry
from cystviewer.study.pieces import Mask, Packed

SPACING = (2.5, 0.8, 0.6)
masks = st.builds(
    lambda seed, share: np.random.default_rng(seed).random((20, 9, 19)) < share,
    st.integers(0, 999),
    st.floats(0.02, 0.8),
)


def image_of(values, spacing=SPACING, **others):
    return Image.from_array(values, rgb=False, spacing_mm=spacing, **others)


def segment(mask):
    return Segment.from_mask("a", mask)


@pytest.mark.parametrize(
    ("spacing", "diameter"), [(SPACING, 30), ((5, 0.7, 0.9), 44), ((1, 0.45, 0.7), 18), ((3, 1, 1), 26)]
)
def test_a_sphere_measures_right_within_two_percent(spacing, diameter):
    for centre in np.random.default_rng(1).random((8, 3)) + np.array([15, 45, 45]):
        mask = ball((30, 90, 90), centre, diameter / 2, spacing)
        found = measure(segment(mask), image_of(mask.view(np.uint8), spacing))
        assert [found.longest, found.perpendicular] == pytest.approx([diameter] * 2, rel=0.02)
        assert found.volume_ml == pytest.approx(np.pi / 6 * diameter**3 / 1000, rel=0.02)
        assert found.area == pytest.approx(np.pi / 4 * diameter**2, rel=0.03)


@pytest.mark.parametrize(("spacing", "diameter"), [((2, 1.5, 1.5), 16), ((3, 2, 2), 22), ((1, 1, 1), 10)])
def test_a_sphere_of_ten_pixels_is_right_on_average(spacing, diameter):
    masks = (ball((15, 15, 15), 7 + at, diameter / 2, spacing) for at in np.random.default_rng(1).random((30, 3)))
    found = [measure(segment(mask), image_of(mask.view(np.uint8), spacing)) for mask in masks]
    means = np.mean([(one.longest, one.perpendicular) for one in found], axis=0)
    assert means.tolist() == pytest.approx([diameter] * 2, rel=0.02)


@given(st.integers(0, 9999), st.floats(0.3, 4), st.floats(0.2, 0.95))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_any_outlines_diameter_lies_between_those_of_its_pixels_centres_and_corners(seed, blur, blank):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(30, 40)), blur)
    parts, count = ndimage.label(mask := values > np.quantile(values, blank), np.ones((3, 3)))
    each = (np.argwhere(parts == at + 1) @ [1, 1j] for at in range(count))
    found = measure(segment(mask), Image.from_array(values))
    assert 0 <= found.longest - max(np.abs(points[:, None] - points).max() for points in each) <= 2**0.5


def test_a_slanting_ellipse_has_its_two_axes_and_its_values():
    mask = cv2.ellipse(np.zeros((200, 200), np.uint8), ((100, 100), (120, 50), 35), 1, -1) > 0
    values = np.random.default_rng(0).normal(30, 7, mask.shape)
    found = measure(segment(mask), Image.from_array(values))
    assert [found.longest, found.perpendicular] == pytest.approx([121, 51], abs=1)
    assert (found.unit, found.volume_ml) == ("px", None)
    assert [found.mean, found.sd] == pytest.approx([values[mask].mean(), values[mask].std()])


def test_a_missing_slice_and_a_tilt_leave_a_volume_and_a_length_true():
    depths = np.delete(np.arange(-20, 21, 2.0), 8)
    geometry = Geometry(
        positions(20, depths=depths, shear=0.4, start=(-30, -30, 0)), np.array([0, 0.8, 0]), np.array([0.6, 0, 0])
    )
    mask = np.linalg.norm(geometry.to_patient(np.moveaxis(np.indices((20, 80, 100)), 0, -1)), axis=-1) <= 17
    image = image_of(mask.view(np.uint8), (None, 0.8, 0.6), geometry=geometry)
    assert measure(segment(mask), image).volume_ml == pytest.approx(4 / 3 * np.pi * 1.7**3, rel=0.02)
    assert length((7, 0, 0), (8, 0, 5), image) == pytest.approx(np.linalg.norm([3, 1.6, 4]))


@pytest.mark.parametrize("shape", [(24, 50, 60), (1, 50, 60)])
def test_overlap_and_distance_are_simpleitks(shape):
    rng = np.random.default_rng(0)
    a, b = (
        ndimage.gaussian_filter(rng.normal(size=shape), 4) * 100 + 2 * ball(shape, np.divide(shape, 2), 12) > 1.5
        for _ in "ab"
    )
    found = overlap(segment(a), segment(b), image_of(a.view(np.uint8)))
    peers = [sitk.GetImageFromArray(np.pad(one.squeeze(), 1).astype(np.uint8)) for one in (a, b)]
    for one in peers:
        one.SetSpacing(SPACING[::-1][: one.GetDimension()])
    (figures := sitk.LabelOverlapMeasuresImageFilter()).Execute(*peers)
    assert [found.dice, found.iou] == pytest.approx([figures.GetDiceCoefficient(), figures.GetJaccardCoefficient()])
    edges = [sitk.BinaryContour(one) for one in peers]
    maps = [sitk.SignedMaurerDistanceMap(one, squaredDistance=False, useImageSpacing=True) for one in edges]
    distances = [
        np.abs(sitk.GetArrayFromImage(to))[sitk.GetArrayFromImage(of) > 0]
        for of, to in zip(edges, maps[::-1], strict=True)
    ]
    assert found.hd95 == pytest.approx(max(np.percentile(one, 95) for one in distances), rel=1e-5) and found.hd95 > 1


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc")), min_size=1))
def test_kappa_is_scikit_learns(pairs):
    if len({answer for pair in pairs for answer in pair}) == 1:
        assert kappa(pairs) is None
    else:
        assert kappa(pairs) == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True)))


def test_icc_is_that_of_shrout_and_fleiss_table():
    table = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert icc(np.array(table, float)) == pytest.approx(0.29, abs=0.005) and icc(np.ones((1, 2))) is None


@given(st.integers(0, 999), st.integers(3, 9))
def test_a_polygon_has_the_pixels_whose_centres_are_inside(seed, count):
    corners = np.random.default_rng(seed).uniform(-8, 30, (count, 2))
    want = points_in_poly(np.argwhere(np.ones((20, 24))), corners).reshape(20, 24)
    assert np.array_equal(drawing.polygon(corners, (20, 24)), want)


def test_a_stroke_is_round_in_millimetres_and_may_leave_the_image():
    drawing.add_stroke(drawn := np.zeros((60, 80), bool), (30, 30), (30, 200), 6.1, (2, 0.5))
    assert segment(drawn).box.corners == (18, 27, 80, 34)
    drawing.add_stroke(drawn := np.zeros((9, 9), bool), (4.4, 4.4), (4.4, 4.4), 0.01, (1, 1))
    assert drawn[4, 4]


@given(masks)
def test_parts_and_holes_are_scipys(mask):
    parts, _ = ndimage.label(mask)
    kept = mask_tools.keep_largest(segment(mask)).mask
    assert kept.sum() == np.bincount(parts[mask]).max() and len(set(parts[kept])) == 1
    want = [ndimage.binary_fill_holes(one) for one in mask]
    assert np.array_equal(mask_tools.fill_holes(segment(mask)).mask, want)


@given(masks, arrays(int, (3, 2), elements=st.integers(-3, 22)))
def test_any_part_of_a_stored_mask_reads_back(mask, sides):
    extent, stored = tuple(slice(*sorted(side)) for side in sides.tolist()), Mask.of(segment(mask))
    stored = Mask(stored.shape, {slab: [Packed.from_bytes(one.to_bytes())] for slab, (one,) in stored.pieces.items()})
    want = np.pad(mask, 25)[tuple(slice(side.start + 25, side.stop + 25) for side in extent)]
    assert np.array_equal(stored.read(extent), want) and np.array_equal(segment(mask).read(extent), want)
    assert np.array_equal(stored.segment().mask, mask)


def test_growing_takes_the_cyst_and_no_other_and_keeps_to_its_reach():
    values, cyst = belly()
    values[ball(values.shape, (10, 44, 25), 6)] = 10
    limits = mask_tools.likely_range(image := image_of(values), seed := (10, 44, 70))
    assert dice(mask_tools.grow(image, seed, limits, 60), segment(cyst)) > 0.98
    assert dice(mask_tools.grow(image, seed, limits, 8), segment(ball(values.shape, seed, 8))) > 0.98
    assert np.ptp(mask_tools.likely_range(image, (10, 44, 94))) < 130
    with pytest.raises(CystViewerError, match="not between 500 and 600"):
        mask_tools.grow(image, seed, (500, 600), 60)


def test_growing_turns_back_along_a_bend():
    values = np.zeros((9, 30, 30), np.int16)
    values[:, 4:10, 4:10] = values[:, 20:26, 4:10] = values[8, 4:26, 4:10] = 100
    assert mask_tools.grow(image_of(values), (0, 6, 6), (50, 150), 99).mask[0, 22, 6]


def test_smoothing_takes_off_specks_and_keeps_lone_slices():
    _, cyst = belly()
    rough = (cyst ^ (np.random.default_rng(0).random(cyst.shape) < 0.03)) & (np.arange(21) % 5 == 0)[:, None, None]
    found = mask_tools.smooth(segment(rough), image_of(cyst.view(np.uint8), (0.6, 0.8, 0.6))).mask
    assert dice(segment(found[10]), segment(cyst[10])) > 0.98 and not found[[0, 9, 11]].any()


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_interpolation_follows_a_slanting_tube_and_keeps_what_was_drawn(axis):
    tube = np.moveaxis(
        np.concatenate([ball((1, 50, 90), (0, 25, 12 + 3 * at), 6, (1, 1, 1)) for at in range(21)]), 0, axis
    )
    drawn = np.moveaxis(np.moveaxis(tube, axis, 0) * (np.arange(21) % 5 == 0)[:, None, None], 0, axis)
    found = mask_tools.interpolate(segment(drawn), image := image_of(tube.view(np.uint8)), axis)
    assert dice(found, segment(tube)) > 0.98 and np.array_equal(
        found.mask.take([5, 10], axis), tube.take([5, 10], axis)
    )
    with pytest.raises(CystViewerError, match="two slices"):
        mask_tools.interpolate(found, image, axis)


def test_every_fifth_slice_of_a_sarcoma_is_enough(data):
    scores = []
    for path in sorted((data / "radiomics/cohort/masks").iterdir()):
        (truth,) = open_segments(path, image := open_image(path))
        drawn = np.arange(len(truth.crop)) % 5 == 0
        drawn[-1] = True
        scores.append(dice(mask_tools.interpolate(truth.with_block(truth.crop & drawn[:, None, None]), image), truth))
    assert len(scores) == 49 and np.mean(scores) >= 0.95


def test_a_diameter_does_not_cross_the_tissue_between_two_parts():
    large, small = (cv2.circle(np.zeros((80, 200), np.uint8), (x, 40), r, 1, -1)[None] for x, r in ((40, 25), (170, 9)))
    one, both = (measure(segment(mask > 0), Image.from_array(mask[0])) for mask in (large, large | small))
    assert both.longest == one.longest == pytest.approx(50, abs=1) and both.area == large.sum() + small.sum()
