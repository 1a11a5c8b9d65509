import itertools
import math
import threading
import tracemalloc
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import pdist
from skimage.measure import marching_cubes, mesh_surface_area

from cystviewer import Image, Segment, open_image
from cystviewer.core import Cancelled, WrongImageError
from cystviewer.models import Context
from cystviewer_radiomics.extraction import begun, extract
from cystviewer_radiomics.maps import feature_map
from cystviewer_radiomics.meanings import meaning
from cystviewer_radiomics.parameters import Parameters

SPACING = (2.5, 0.8, 0.6)
SEEDS = st.integers(0, 10**6)
STEPS = [one for one in itertools.product((-1, 0, 1), repeat=3) if any(one)]
EVERY_FILTER = {name: {} for name in ("Original", "Wavelet", "Square", "SquareRoot", "Logarithm", "Exponential")}
EVERY_FILTER |= {"Gradient": {}, "LoG": {"sigma": [1.5]}}


def case(seed, shape=(5, 6, 7), levels=5):
    """With holes and islands."""
    rng = np.random.default_rng(seed)
    mask = rng.random(shape) < rng.uniform(0.3, 0.95)
    mask[:2, :2, :2] = mask[-1, -1, -1] = True
    return rng.integers(1, levels + 1, shape).astype(np.int16), mask


def scan(values, spacing=SPACING):
    return Image.from_array(values, rgb=False, spacing_mm=spacing)


def features(values, mask, spacing=SPACING, images=None, **setting):
    parameters = Parameters(setting={"binWidth": 1} | setting, imageType=images)
    found = extract(scan(values, spacing), Segment.from_mask("a", mask), parameters)
    return {name.removeprefix("original_"): value for name, value in found.items()}


def entropy(counts):
    shares = np.array([*counts]) / sum(counts)
    return -(shares * np.log2(shares)).sum()


def test_a_box_and_a_rectangle_by_hand():
    found = features(np.ones((2, 3, 4)), np.ones((2, 3, 4)), (1, 1, 1))
    # The mesh cuts a prism of 1/8 from each unit of edge, and leaves 1/48 of the 1/8 at each corner.
    assert found["shape_MeshVolume"] == pytest.approx(24 - 4 * (1 + 2 + 3) / 8 - 8 * 5 / 48)
    assert found["shape_Maximum3DDiameter"] == pytest.approx(math.hypot(4, 2, 1))
    assert found["shape_MajorAxisLength"] == pytest.approx(4 * np.arange(4).std())
    flat = features(np.ones((3, 4)), np.ones((3, 4)), (None, 2, 1))
    assert (flat["shape2D_PixelSurface"], flat["shape2D_MeshSurface"]) == (24, 23)
    assert flat["shape2D_Perimeter"] == pytest.approx(2 * 4 + 2 * 3 + 2 * 5**0.5)


def test_one_grey_level_gives_pyradiomics_conventions():
    found = features(np.full((3, 3, 3), 0.1), np.ones((3, 3, 3)), binCount=8)
    wanted = {"glcm_MCC": 1, "glcm_Correlation": 1, "glcm_Imc1": 0, "glcm_Imc2": 0, "ngtdm_Coarseness": 1e6}
    wanted |= {"firstorder_Skewness": 0, "firstorder_Kurtosis": 0, "glszm_LargeAreaEmphasis": 27**2}
    assert {name: found[name] for name in wanted} == wanted and np.isfinite([*found.values()]).all()


def test_bins_start_at_multiples_of_their_width():
    found = features(np.array([[24, 25], [49, 50]]), np.ones((2, 2)), binWidth=25)
    assert found["firstorder_Entropy"] == pytest.approx(1.5) and found["gldm_HighGrayLevelEmphasis"] == 18 / 4


@given(SEEDS, st.sampled_from([2, 5, 40]))
@settings(max_examples=25)
def test_textures_equal_plain_counting(seed, levels):
    values, mask = case(seed, levels=levels)
    found, lowest = features(values, mask), values[mask].min()
    grey = {tuple(at): int(values[tuple(at)] - lowest + 1) for at in np.argwhere(mask).tolist()}

    def beside(at, step, times=1):
        return grey.get(tuple(a + times * b for a, b in zip(at, step, strict=True)))

    joint, correlations, run_entropies = [], [], []
    for step in STEPS[:13]:
        pairs = Counter(
            (level, other) for at, level in grey.items() for way in (1, -1) if (other := beside(at, step, way))
        )
        matrix = np.array([[pairs[a, b] for b in range(41)] for a in range(41)])
        roots = np.sqrt(matrix.sum(axis=0).clip(1))
        joint.append(entropy(pairs.values()))
        correlations.append(np.linalg.svd(matrix / roots / roots[:, None])[1][1])
        runs = Counter(
            (level, next(length for length in itertools.count(1) if beside(at, step, length) != level))
            for at, level in grey.items()
            if beside(at, step, -1) != level
        )
        run_entropies.append(entropy(runs.values()))
    around = {at: [*filter(None, (beside(at, step) for step in STEPS))] for at in grey}
    zones = Counter(
        (level, size)
        for level in set(values[mask])
        for size in np.bincount(ndimage.label(mask & (values == level), np.ones((3, 3, 3)))[0].ravel())[1:]
    )
    counts = Counter(grey.values())
    differences = sum(counts[grey[at]] * abs(grey[at] - np.mean(near)) for at, near in around.items() if near)
    wanted = {
        "glcm_JointEntropy": np.mean(joint),
        "glcm_MCC": np.mean(correlations),
        "glrlm_RunEntropy": np.mean(run_entropies),
        "glszm_ZoneEntropy": entropy(zones.values()),
        "glszm_ZonePercentage": zones.total() / len(grey),
        "gldm_DependenceEntropy": entropy(
            Counter((grey[at], one.count(grey[at])) for at, one in around.items()).values()
        ),
        "ngtdm_Coarseness": len(grey) / differences,
        "firstorder_10Percentile": np.percentile(values[mask], 10),
        "firstorder_Variance": values[mask].var(),
    }
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, rel=1e-9)


@given(SEEDS)
def test_diameters_and_axes_equal_brute_force(seed):
    values, mask = case(seed)
    found, points = features(values, mask), np.unique(marching_cubes(np.pad(mask, 1), 0.5)[0], axis=0).astype(float)
    points = points[(points * 2 % 1 == 0).all(axis=1) & ((points % 1).sum(axis=1) == 0.5)] * SPACING
    assert found["shape_Maximum3DDiameter"] == pytest.approx(pdist(points).max())
    for axis, name in enumerate(("Slice", "Column", "Row")):
        widest = pdist(points)[pdist(points[:, [axis]]) == 0].max()
        assert found[f"shape_Maximum2DDiameter{name}"] == pytest.approx(widest)
    variances = np.linalg.eigvalsh(np.cov((np.argwhere(mask) * SPACING).T, bias=True))
    assert found["shape_LeastAxisLength"] == pytest.approx(4 * variances[0] ** 0.5)


def test_a_smooth_surface_is_that_of_marching_cubes():
    mask = np.linalg.norm(np.indices((15, 15, 15)).T - 7.2, axis=-1) < 6
    mesh = marching_cubes(mask, 0.5, spacing=SPACING, method="lorensen")[:2]
    assert features(np.ones(mask.shape), mask)["shape_SurfaceArea"] == pytest.approx(mesh_surface_area(*mesh))


@given(SEEDS, st.permutations(range(3)))
@settings(max_examples=20)
def test_texture_does_not_depend_on_the_order_of_axes_or_the_surroundings(seed, order):
    values, mask = case(seed)
    moved = [np.pad(np.flip(one.transpose(order), 0), 2) for one in (np.where(mask, values, 999), mask)]
    one, other = features(values, mask), features(*moved, tuple(SPACING[axis] for axis in order))
    assert all(other[name] == pytest.approx(one[name], abs=1e-9) for name in one if not name.startswith("shape"))


@pytest.mark.parametrize("interpolator", ["sitkBSpline", "sitkLinear", "sitkNearestNeighbor"])
def test_resampling_equals_itks(tmp_path, interpolator):
    values = np.random.default_rng(0).normal(size=(9, 90, 20))
    picture = SimpleITK.GetImageFromArray(values)
    picture.SetSpacing((0.61, 0.83, 2.57))
    SimpleITK.WriteImage(picture, tmp_path / "a.nrrd")
    mask = np.pad(np.ones((9, 9, 20)), [(0, 0), (0, 81), (0, 0)])
    parameters = Parameters(setting={"resampledPixelSpacing": [1, 0.5, 2], "interpolator": interpolator})
    grid = begun(open_image(tmp_path / "a.nrrd"), Segment.from_mask("a", mask), parameters, Context())[0].grid
    origin, how = (np.array([1, 0.5, 2]) - picture.GetSpacing()) / 2, getattr(SimpleITK, interpolator)
    wanted = SimpleITK.Resample(picture, grid.shape[::-1], SimpleITK.Transform(), how, origin.tolist(), (1, 0.5, 2))
    assert grid.shape == (12, 21, 13) and grid.read(...) == pytest.approx(SimpleITK.GetArrayFromImage(wanted), abs=1e-8)


def test_filters_around_a_lesion_equal_those_of_the_whole_image():
    values = np.random.default_rng(0).normal(0, 100, (8, 121, 30))
    mask = np.pad(np.ones((4, 9, 7), bool), [(0, 4), (112, 0), (10, 13)])
    parameters = Parameters(imageType=EVERY_FILTER | {"Wavelet": {"wavelet": "haar"}})
    found = {
        one.name: one.fetch()() for one in begun(scan(values), Segment.from_mask("a", mask), parameters, Context())[1]
    }
    picture = SimpleITK.GetImageFromArray(values)
    picture.SetSpacing(SPACING[::-1])
    even = np.pad(values, [(0, 0), (0, 1), (0, 0)], "wrap")
    for axis, sign in ((2, 1), (1, -1), (0, 1)):
        even = (even + sign * np.roll(even, -1, axis)) / 2**0.5
    wanted = {
        "log-sigma-1-5-mm-3D": SimpleITK.GetArrayFromImage(SimpleITK.LaplacianRecursiveGaussian(picture, 1.5, True)),
        "gradient": SimpleITK.GetArrayFromImage(SimpleITK.GradientMagnitude(picture)),
        "wavelet-LHL": even[:, :-1],
        "square": values**2 / np.abs(values).max(),
    }
    for name, whole in wanted.items():
        assert found[name] == pytest.approx(whole[mask], rel=1e-6), name


def test_normalising_and_resegmenting():
    values, mask = case(1, levels=200)
    scaled = (values - values.mean()) / values.std(ddof=1)
    found = features(values, mask, normalize=True, normalizeScale=10, removeOutliers=1)
    assert found["firstorder_Mean"] == pytest.approx(10 * scaled.clip(-1, 1)[mask].mean())
    kept = mask & (values >= 20) & (values <= 190)
    found = features(values, mask, resegmentRange=[190, 20])
    assert found["firstorder_Mean"] == pytest.approx(values[kept].mean())
    assert found["shape_VoxelVolume"] == pytest.approx(mask.sum() * 1.2)
    assert features(values, mask, resegmentRange=[20, 190], resegmentShape=True) == features(values, kept)


def test_force2d_keeps_texture_within_slices_and_an_image_type_has_its_own_bins():
    stripes = np.broadcast_to(np.arange(4)[:, None, None], (4, 5, 5))
    assert features(stripes, stripes >= 0, force2D=True)["glcm_Contrast"] == 0
    assert features(stripes, stripes >= 0, force2D=True, force2Ddimension=1)["glcm_Contrast"] == pytest.approx(3 / 4)
    assert features(stripes, stripes >= 0, distances=[2], weightingNorm="no_weighting")["glcm_Contrast"] > 1
    found = features(stripes, stripes >= 0, images={"Original": {"binCount": 2}})
    assert found["firstorder_Entropy"] == pytest.approx(1)


def test_only_gives_the_same_values_and_each_feature_has_a_meaning():
    values, mask = case(2, (12, 30, 30), 300)
    image, segment, parameters = scan(values), Segment.from_mask("a", mask), Parameters(imageType=EVERY_FILTER)
    whole = extract(image, segment, parameters)
    assert len(whole) == 14 + 93 * 15 == len(set(map(meaning, whole)) - {""}) and meaning("diagnostics_label") == ""
    for names in (list(whole)[::97], ["wavelet-HLH_glcm_MCC"], ["original_shape_Flatness"]):
        assert extract(image, segment, parameters, only=names) == {name: whole[name] for name in names}
    with pytest.raises(WrongImageError, match="no feature original_shape2D_Perimeter"):
        extract(image, segment, parameters, only=["original_shape2D_Perimeter"])


@pytest.mark.parametrize(
    "name",
    [
        "firstorder_Median",
        "firstorder_Entropy",
        "glcm_Contrast",
        "glcm_MCC",
        "glrlm_RunPercentage",
        "glszm_ZoneVariance",
        "gldm_DependenceVariance",
        "ngtdm_Coarseness",
    ],
)
def test_a_map_has_the_feature_of_each_voxels_window(name):
    values, mask = (np.pad(one, [(1, 0), (2, 0), (3, 1)]) for one in case(3))
    parameters = Parameters(setting={"binWidth": 1})
    found = feature_map(scan(values), [Segment.from_mask("a", mask)], parameters, f"original_{name}")
    pixels = np.pad(found.pixels[..., 0], [(0, 0), (2, 0), (3, 1)], constant_values=np.nan)
    assert found.offset == (2, 3) and np.array_equal(np.isfinite(pixels), mask)
    for centre in np.argwhere(mask)[::9]:
        window = mask & (np.abs(np.indices(mask.shape).T - centre).max(axis=-1).T <= 1)
        assert pixels[tuple(centre)] == pytest.approx(features(values, window)[name], rel=1e-5, abs=1e-6)


def test_a_map_of_a_resampled_lesion_lies_on_the_images_own_voxels():
    values = np.indices((8, 30, 30))[1] * 10.0
    mask = np.pad(np.ones((4, 14, 14), bool), [(2, 2), (8, 8), (8, 8)])
    parameters = Parameters(setting={"resampledPixelSpacing": [0.5, 0.5, 1]})
    found = feature_map(scan(values), [Segment.from_mask("a", mask)], parameters, "original_firstorder_Mean")
    assert found.pixels[2:6, ..., 0] == pytest.approx(values[2:6, 8:22, 8:22], abs=7)


@pytest.mark.parametrize(
    ("scale", "setting", "cause"),
    [
        (1e9, {}, "grey levels, over the limit of 30,000"),
        (5e3, {}, "grey levels, over the limit of 1,024"),
        (np.nan, {}, "not numbers"),
        (np.inf, {"binCount": 8}, "not numbers"),
        (1, {"resampledPixelSpacing": [0.001] * 3}, "million voxels, over the limit"),
        (1, {"resampledPixelSpacing": [1, 1]}, "has two values"),
        (1, {"resampledPixelSpacing": [99] * 3}, "after resampling, the mask is"),
        (1, {"resegmentRange": [5]}, "within resegmentRange, the mask is empty"),
        (0, {"normalize": True}, "cannot be normalised"),
        (1, {"minimumROISize": 9999}, "minimumROISize"),
    ],
)
def test_a_limit_is_refused_with_its_cause(scale, setting, cause):
    values = np.random.default_rng(0).random((12, 12, 12)) * scale
    with pytest.raises(WrongImageError, match=f"image, 'a': .*{cause}"):
        features(values, np.ones(values.shape), **setting)


def test_memory_follows_the_lesion_and_a_run_can_be_cancelled():
    image = scan(np.broadcast_to(np.random.default_rng(0).integers(0, 900, (512, 512), np.int16), (200, 512, 512)))
    segment = Segment.at("a", np.ones((6, 20, 20), bool), (0, 99, 492), image.shape)
    parameters = Parameters(setting={"normalize": True}, imageType=EVERY_FILTER)
    extract(image, segment, Parameters())
    tracemalloc.start()
    extract(image, segment, parameters)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # the scan is 100 MB
    context = Context(stop=(stop := threading.Event()))
    with pytest.raises(Cancelled):
        extract(
            image, segment, Parameters.load("mri"), replace(context, on_progress=lambda done, _: done and stop.set())
        )
