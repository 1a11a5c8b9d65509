import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from support import boxes

from cystviewer import Box, CystViewerError, Image, Result, Segment
from cystviewer.core import Region


@given(boxes(low=-60))
def test_a_box_from_any_corner_is_the_same_box_and_clips_inside(box):
    assert Box(box.x1, box.y0, box.x0, box.y1, label="a") == Box(box.x1, box.y1, box.x0, box.y0, label="a") == box
    if inside := box.clipped(50, 40):
        assert 0 <= inside.x0 < inside.x1 <= 50 and 0 <= inside.y0 < inside.y1 <= 40
    else:
        assert box.x1 <= 0 or box.y1 <= 0 or box.x0 >= 50 or box.y0 >= 40


@given(arrays(bool, st.tuples(*[st.integers(1, 5)] * 3)))
def test_a_cropped_segment_gives_its_mask_back(mask):
    found = Segment.from_mask("a", mask)
    assert np.array_equal(found.mask, mask)
    assert [found.extent] == (ndimage.find_objects(mask.view(np.uint8)) or [(slice(0, 0),) * 3])


@pytest.mark.parametrize(
    ("shape", "rgb", "expected"),
    [
        ((6, 8), None, (1, 6, 8, 1)),
        ((6, 8, 3), None, (1, 6, 8, 3)),
        ((6, 8, 4), None, (1, 6, 8, 3)),
        ((6, 8, 3), False, (6, 8, 3, 1)),
        ((2, 6, 8), None, (2, 6, 8, 1)),
        ((2, 6, 8, 2), None, (2, 6, 8, 2)),
    ],
)
def test_any_array_has_four_axes(shape, rgb, expected):
    image = Image.from_array(np.random.default_rng(0).random(shape), rgb=rgb)
    part = image.read(expected[0] - 1, Region(1, 2, 3, 5))
    assert image.shape == image.pixels.shape == expected
    assert np.array_equal(part, image.pixels[-1, 2:5, 1:3])


def test_an_array_that_is_no_image_is_refused():
    with pytest.raises(CystViewerError, match="not an image"):
        Image.from_array(np.zeros(5))


def test_a_score_at_the_threshold_is_over_it():
    result = Result.from_scored([Box(0, 0, 1, 1, score=score) for score in (0.2, 0.5, 0.9)], 0.5)
    assert [[box.score for box in group] for group in (result.boxes, result.candidates)] == [[0.9, 0.5], [0.2]]
