import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow
from PIL import ImageOps
from support import write_field

from cystviewer import CystViewerError, open_image, open_images, open_segments
from cystviewer.analysis.display import shown
from cystviewer.core import Region

RGB = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
GREY = RGB[..., 0]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_orientation_agrees_with_pillow_for_the_whole_and_for_a_region(tmp_path, suffix, orientation):
    picture, path = Pillow.fromarray(RGB), tmp_path / f"a{suffix}"
    picture.getexif()[274] = orientation
    if suffix == ".tif":
        tifffile.imwrite(path, RGB, tile=(16, 16), extratags=[(274, "H", 1, orientation)])
    else:
        picture.save(path, exif=picture.getexif())
    upright = np.asarray(ImageOps.exif_transpose(Pillow.open(path) if suffix == ".jpg" else picture))
    assert np.array_equal(open_image(path).pixels[0], upright)
    assert np.array_equal(open_image(path).read(0, Region(5, 7, 30, 20)), upright[7:20, 5:30])


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("P", ".png"), ("RGBA", ".png"), ("LA", ".png"), ("P", ".bmp"), ("RGB", ".BMP"), ("CMYK", ".tif")],
)
def test_colour_modes(tmp_path, mode, suffix):
    picture = Pillow.fromarray(RGB).convert(mode)
    picture.save(path := tmp_path / f"a{suffix}")
    assert np.array_equal(open_image(path).pixels[0].squeeze(), picture.convert("L" if mode == "LA" else "RGB"))


def test_sixteen_bit_colour_keeps_its_depth(tmp_path):
    (path := tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep := RGB.astype(np.uint16) * 250))
    assert np.array_equal(open_image(path).pixels[0], deep)


def test_one_picture_shows_alike_in_any_depth_and_polarity(tmp_path):
    forms = [(GREY * np.uint16(257), {}), (GREY / np.float32(255), {}), (255 - GREY, {"photometric": "miniswhite"})]
    for pixels, options in forms:
        tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
        assert np.array_equal(shown(open_image(tmp_path / "a.tif")), GREY)


@pytest.mark.parametrize(
    ("options", "spacing"),
    [
        ({"resolution": (150, 150), "resolutionunit": "INCH"}, (None, None, None)),
        ({"resolution": (37.795, 37.795), "resolutionunit": "CENTIMETER"}, (None, None, None)),
        ({"resolution": (40_000, 20_000), "resolutionunit": "CENTIMETER"}, (None, 0.0005, 0.00025)),
        ({"resolution": (50_800, 50_800), "resolutionunit": "INCH"}, (None, 0.0005, 0.0005)),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}}, (None, 0.00025, 0.00025)),
        ({"imagej": True, "resolution": (300, 300), "metadata": {"unit": "inch"}}, (None, None, None)),
        (
            {"resolution": (40_000, 20_000), "resolutionunit": "CENTIMETER", "extratags": [(274, "H", 1, 6)]},
            (None, 0.00025, 0.0005),
        ),
    ],
)
def test_only_a_specimens_calibration_counts(tmp_path, options, spacing):
    tifffile.imwrite(tmp_path / "a.tif", GREY, **options)
    assert open_image(tmp_path / "a.tif").spacing_mm == pytest.approx(spacing)


def test_one_frame_of_a_stack_and_one_level_of_a_pyramid(tmp_path):
    stack = np.stack([GREY + at for at in range(5)])
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(stack, subifds=1, metadata={"axes": "ZYX"})
        file.write(stack[:, ::2, ::2], subfiletype=1)
    image = open_image(tmp_path / "a.ome.tif")
    assert np.array_equal(image.read(3)[..., 0], stack[3])
    assert np.array_equal(image.read(2, level=1)[..., 0], stack[2, ::2, ::2])


def test_a_tiff_of_two_images_lists_its_choices(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        file.write(GREY)
        file.write(RGB[:20])
    assert [image.shape for image in open_images(path)] == [(1, 48, 64, 1), (1, 20, 64, 3)]
    with pytest.raises(CystViewerError, match=r"a\.tif, a\.tif#2"):
        open_image(path)


def test_nested_folders_in_natural_order_without_litter_or_loops(tmp_path):
    for name in ("s/f10.PNG", "s/f2.png", "s/deep/x.jpeg", ".hidden/a.png", "__MACOSX/a.png"):
        write_field(tmp_path / name)
    for name in ("Thumbs.db", "s/._f2.png", ".DS_Store", "s/notes.txt", "desktop.ini"):
        (tmp_path / name).write_bytes(b"litter")
    (tmp_path / "s/loop").symlink_to(tmp_path)
    errors = []
    assert [image.name for image in open_images(tmp_path, errors.append)] == ["f2.png", "f10.PNG", "x.jpeg"]
    assert not errors


def test_the_content_decides_the_format(tmp_path):
    Pillow.fromarray(RGB).save(tmp_path / "a.jpg", "PNG")
    assert np.array_equal(open_image(tmp_path / "a.jpg").pixels[0], RGB)


def huge_png():
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(b"\0" * 99)) + chunk(b"IEND")


@pytest.mark.parametrize(("content", "cause"), [(b"", "is empty"), (b"text", "is not a"), (huge_png(), "too large")])
def test_a_bad_file_is_named_and_the_others_open(tmp_path, content, cause):
    write_field(tmp_path / "good.png")
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.warns(UserWarning, match=f"bad.png: .*{cause}"):
        assert [image.name for image in open_images(tmp_path)] == ["good.png"]
    with pytest.raises(CystViewerError, match=f"bad.png: .*{cause}"):
        open_image(tmp_path / "bad.png")


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.9])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif"])
def test_a_cut_file_is_an_error_and_never_half_a_picture(tmp_path, suffix, kept):
    Pillow.fromarray(RGB).save(path := tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(CystViewerError, match=f"cut{suffix}: .*cut short"):
        open_image(path).read()


def test_a_stack_that_lost_its_last_pages_is_an_error(tmp_path):
    pages = [Pillow.fromarray(GREY + at) for at in range(6)]
    pages[0].save(path := tmp_path / "cut.tif", save_all=True, append_images=pages[1:])
    with tifffile.TiffFile(path) as file:
        end = file.pages[3].offset
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(CystViewerError, match="cut short"):
        open_image(path)


def test_a_mask_picture_gives_a_segment_for_each_value(tmp_path):
    image, mask = open_image(write_field(tmp_path / "a.png")), np.zeros((150, 200), np.uint8)
    mask[5:9, 5:9], mask[20:22, 30:33] = 1, 7
    Pillow.fromarray(mask).save(tmp_path / "m.png")
    assert [(one.label, one.mask.sum()) for one in open_segments(tmp_path / "m.png", image)] == [
        ("m", 16),
        ("m 7", 6),
    ]
    Pillow.fromarray(mask[1:]).save(tmp_path / "m.png")
    with pytest.raises(CystViewerError, match="200 × 149"):
        open_segments(tmp_path / "m.png", image)


def test_the_choices_of_a_folder_say_where_each_image_is(tmp_path):
    for slide in ("a", "b"):
        (tmp_path / slide).mkdir()
        Pillow.new("L", (8, 8)).save(tmp_path / slide / "1.png")
    with pytest.raises(CystViewerError, match=r"holds 2 images \(a/1\.png, b/1\.png\)"):
        open_image(tmp_path)
