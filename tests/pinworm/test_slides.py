import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from slides import tally, write_slide
from support import opened

from cystviewer import CystViewerError, Image, load_model, open_image
from cystviewer.analysis import regions
from cystviewer.analysis.display import close_ups, thumbnail
from cystviewer.core import Region
from cystviewer.formats.tiff import TiffSource


@given(st.integers(1, 300), st.integers(1, 300), st.integers(20, 200), st.integers(0, 50))
def test_cores_cover_the_image_once_and_margins_stay_inside(width, height, side, margin):
    count, area = np.zeros((height, width), int), Region(0, 0, width, height)
    for core, region in regions.tiles(area, side, margin):
        count[core.slices] += 1
        assert region == (
            max(0, core.x0 - margin),
            max(0, core.y0 - margin),
            min(width, core.x1 + margin),
            min(height, core.y1 + margin),
        )
    assert (count == 1).all()


@given(st.integers(0, 60), st.integers(0, 60), st.floats(0.1, 1))
def test_a_scaled_region_read_in_blocks_lies_where_it_should(x, y, scale):
    image = Image.from_array(np.indices((200, 260), np.float32)[::-1].transpose(1, 2, 0)[None] + 0.5)
    image.source.is_slide = True
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(regions, "BLOCK", 64)
        found = regions.read_scaled(image, Region(x, y, 250, 190), scale)
    rows, cols = (
        (np.arange(size) + 0.5) * span / size for size, span in zip(found.shape, (190 - y, 250 - x), strict=False)
    )
    assert np.abs(found[..., 0] - x - cols).max() < 1 and np.abs(found[..., 1] - y - rows[:, None]).max() < 1


@pytest.mark.parametrize(("pyramid", "calibrated"), [(True, True), (False, True), (True, False)])
def test_each_egg_is_found_once_and_nothing_large_is_read(tmp_path, monkeypatch, pyramid, calibrated):
    truth, read, sizes = write_slide(tmp_path / "a.tif", 9000, pyramid, 0.1, calibrated), TiffSource.read, []

    def counting(self, frames, region, level):
        sizes.append((level, (region.x1 - region.x0) * (region.y1 - region.y0)))
        return read(self, frames, region, level)

    monkeypatch.setattr(TiffSource, "read", counting)
    result = load_model("pinworm").run(image := open_image(tmp_path / "a.tif"))
    assert tally(truth, result.boxes) == (len(truth), 0, 0) and "blank glass" in result.notes[0]
    assert sum(not level for level, _ in sizes) < 16 or not (pyramid and calibrated)
    heat = result.images["heatmap"]
    for box in truth:
        row, col = (np.divide(box.centre[::-1], heat.scale)).astype(int)
        assert heat.pixels[0, max(0, row - 1) : row + 2, max(0, col - 1) : col + 2].max() > 0.5
    assert close_ups(image, truth[:1], 90)[0].std() > 8 and thumbnail(image, 80).shape == (80, 80, 3)
    assert max(size for _, size in sizes) < 1e7
    with pytest.raises(CystViewerError, match="use method=dense"):
        load_model("pinworm").run(image, method="windows")


def test_each_whole_slide_in_a_folder_is_signed_alone(tmp_path):
    for name in ("a.tif", "b.ome.tif"):
        tifffile.imwrite(tmp_path / name, np.zeros((4100, 4100), np.uint8), tile=(512, 512), compression="zlib")
    tifffile.imwrite(tmp_path / "field.tif", np.zeros((600, 600), np.uint8), tile=(512, 512))
    assert sorted(opened(tmp_path).study.slides) == ["", "a.tif", "b.ome.tif"]
