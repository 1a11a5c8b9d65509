import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scans import AXIAL, OBLIQUE, SAGITTAL, positions

from cystviewer import Image, Segment
from cystviewer.analysis.planes import planes_of, reader_of
from cystviewer.analysis.resampling import moved, on_same_voxels, upright
from cystviewer.core import Geometry

SHAPE = (5, 7, 9)
NUMBERED = np.arange(1, 316).reshape(SHAPE)
RAS = (-1, 0, 0, 0, -1, 0)


def stack(axes=AXIAL, **placing):
    along_row, down = np.reshape(axes, (2, 3))
    geometry = Geometry(positions(5, axes, **placing), 0.8 * down, 0.6 * along_row)
    return Image.from_array(NUMBERED, rgb=False, geometry=geometry, spacing_mm=(None, 0.8, 0.6))


stacks = st.builds(
    stack,
    st.sampled_from([AXIAL, OBLIQUE, SAGITTAL, RAS, (0, 1, 0, 1, 0, 0)]),
    shear=st.sampled_from([0, 0.3, -0.5]),
    depths=st.sampled_from(
        [[0, 2, 4, 6, 8], [0, -1, -2, -3, -4], [0, 1, 2, 4, 5], [0, 3, 6, 7.5, 9], [0, 1, 2, 40, 41]]
    ),
)


@given(stacks)
def test_each_plane_is_upright_shows_every_voxel_and_paints_the_voxel_that_it_shows(image):
    letters = {"axial": "APRL", "coronal": "SIRL", "sagittal": "SIAP"}
    assert sorted(plane.name for plane in planes_of(image)) == sorted(letters)
    for plane in planes_of(image):
        assert all(want in sides for want, sides in zip(letters[plane.name], plane.letters, strict=True))
        cuts = [plane.cut(reader_of(image), at)[..., 0] for at in range(plane.count)]
        assert set(np.ravel(cuts)) - {0} == set(NUMBERED.ravel())
        for voxel in [(0, 0, 0), (4, 6, 8), (3, 2, 5)]:
            at, *point = plane.to_view(voxel)
            assert cuts[at := round(at)][round(point[0]), round(point[1])] == NUMBERED[voxel]
            assert plane.to_voxel(at, point) == pytest.approx(voxel)
            assert np.argwhere(plane.segment(cuts[at] == NUMBERED[voxel], at).mask).tolist() == [list(voxel)]
            assert np.linalg.norm(plane.to_patient(at, point) - image.geometry.to_patient(voxel)) < 0.51


def test_proportions_are_true_and_a_wide_gap_is_blank():
    coronal = planes_of(stack(gap=2.5))[1]
    assert (coronal.name, coronal.shape, coronal.spacing) == ("coronal", (5, 9), (2.5, 0.6))
    assert coronal.cut(reader_of(stack()), 0)[0, 0, 0] == NUMBERED[4, 0, 0]
    coronal = planes_of(image := stack(depths=[0, 1, 2, 40, 41]))[1]
    assert coronal.shape[0] * coronal.spacing[0] == pytest.approx(42)
    assert (coronal.cut(reader_of(image), 0)[:, 0, 0] > 0).sum() * coronal.spacing[0] == pytest.approx(5)


@given(stacks, st.integers(0, 99))
def test_an_upright_copy_keeps_a_mask_with_its_values_and_gives_it_back(image, seed):
    mask = np.random.default_rng(seed).random(SHAPE) < 0.2
    regular = upright(image)
    there = moved(Segment.from_mask("a", mask), image.geometry, regular.geometry, regular.shape)
    assert regular.geometry.regular and set(regular.pixels[there.mask].ravel()) == set(NUMBERED[mask])
    assert np.array_equal(moved(there, regular.geometry, image.geometry, SHAPE).mask, mask)


@given(stacks)
def test_patient_positions_lead_back_to_their_voxels(image):
    voxels = np.array(list(itertools.product(range(5), (0, 3.25), (8, -2))))
    assert image.geometry.to_index(image.geometry.to_patient(voxels)) == pytest.approx(voxels, abs=1e-6)


@given(stacks, st.integers(0, 3), st.integers(-8, 8), st.integers(-8, 8), st.sampled_from([0, 0.3]))
def test_a_grid_that_is_shifted_by_whole_voxels_takes_a_mask_as_it_is(image, first, down, across, part):
    own, mask = image.geometry, Segment.from_mask("a", NUMBERED % 3 > 0)
    origins = own.origins + (down + part) * own.row_step + across * own.col_step
    other, shape = Geometry(origins[first:], own.row_step, own.col_step), (5 - first, 7, 9)
    expected = mask.read((slice(first, 5), slice(down, down + 7), slice(across, across + 9)))
    assert np.array_equal(moved(mask, own, other, shape).mask, expected)
    assert first or bool(on_same_voxels(mask, own, other, shape)) == (not part)
