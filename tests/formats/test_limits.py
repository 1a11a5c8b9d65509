"""Each limit in docs/formats.md, and the damage that libraries answer with a crash or an endless wait."""

import bz2
import gzip
import json
import os
import struct
import zipfile

import imagecodecs
import nibabel
import numpy as np
import openpyxl
import pytest
import tifffile
from PIL import Image as Pillow
from pydicom import uid
from scans import write_file
from support import write_field

from cystviewer import Box, CystViewerError, Image, open_image, open_images, open_segments
from cystviewer.core import Region
from cystviewer.formats import limits
from cystviewer.formats.boxes.reading import read_boxes
from cystviewer.formats.boxes.sets import FlatMask
from cystviewer.formats.masks import rle
from cystviewer.workflows.scoring import compare
from cystviewer_radiomics.parameters import Parameters

GREY = np.random.default_rng(0).integers(0, 256, (96, 128), np.uint8)
NRRD = "NRRD0004\ntype: uchar\ndimension: {}\nsizes: {}\nencoding: {}\n\n"


def refused(path, cause, read=lambda path: open_image(path).pixels):
    with pytest.raises(CystViewerError, match=f"{path.name}: .*{cause}"):
        read(path)


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def tiff_with(path, pixels=GREY, tags=None, **options):
    tifffile.imwrite(path, pixels, **{"metadata": None} | options)
    with tifffile.TiffFile(path, mode="r+b") as file:
        for name, value in (tags or {}).items():
            file.pages.first.tags[name].overwrite(value)
    return path


def jpeg_that_says(rows, cols):
    return imagecodecs.jpeg8_encode(GREY).replace(struct.pack(">BHH", 8, 96, 128), struct.pack(">BHH", 8, rows, cols))


def test_a_phones_largest_picture_and_a_whole_slide_are_within_the_limits(tmp_path):
    assert open_image(write(tmp_path / "a.jpg", jpeg_that_says(12_240, 16_320))).shape == (1, 12_240, 16_320, 1)
    tile = imagecodecs.zlib_encode(np.full((1024, 1024, 3), 7, np.uint8))
    options = {"shape": (50_000, 50_000, 3), "dtype": "u1", "tile": (1024, 1024), "compression": "zlib"}
    slide = open_image(tiff_with(tmp_path / "a.tif", iter([tile] * 49**2), **options))
    assert slide.read(0, Region(49_990, 49_990, 50_000, 50_000)).tolist() == [[[7] * 3] * 10] * 10


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_frame_of_too_many_pixels(tmp_path):
    sizes = {"ImageWidth": 20_000, "ImageLength": 20_000}
    nifti = nibabel.Nifti1Header()
    nifti.set_data_shape((20_000, 20_000, 1))
    for path in (
        tiff_with(tmp_path / "a.tif", tags=sizes, compression="zlib"),
        tiff_with(tmp_path / "b.tif", tags={"TileWidth": 20_000, "TileLength": 20_000}, tile=(96, 128)),
        write_file(tmp_path / "a.dcm", GREY[None], Rows=20_000, Columns=20_000),
        write(tmp_path / "a.nrrd", NRRD.format(2, "20000 20000", "raw")),
        write(tmp_path / "a.nii", nifti.binaryblock + bytes(8)),
        write(tmp_path / "a.jpg", jpeg_that_says(20_000, 20_000)),
    ):
        refused(path, "over the limit of 250 megapixels")


def test_a_read_of_too_many_bytes(tmp_path):
    refused(write(tmp_path / "a.nrrd", NRRD.format(3, "2048 2048 2048", "gzip")), "over the limit of 4 GiB")
    clip = write_file(tmp_path / "a.dcm", np.zeros((1, 300, 300), np.uint8), NumberOfFrames=50_000)
    refused(clip, "over the limit of 4 GiB")


def test_too_many_frames(tmp_path):
    ome = tifffile.OmeXml()
    ome.addimage("u1", (96, 128), (1, 1, 1, 96, 128, 1))
    for path in (
        write_file(tmp_path / "a.dcm", GREY[None], NumberOfFrames=100_001),
        write(tmp_path / "a.nrrd", NRRD.format(3, "2 2 100001", "raw")),
        tiff_with(tmp_path / "a.tif", description="ImageJ=1.5\nimages=900000000\n"),
        tiff_with(tmp_path / "b.tif", description=ome.tostring().replace('SizeZ="1"', 'SizeZ="900000000"')),
    ):
        refused(path, "over the limit of 100,000 (frames|pages)")


def test_a_tiff_whose_sizes_or_palette_are_of_the_wrong_kind(tmp_path):
    stack = tiff_with(tmp_path / "a.tif", np.stack([GREY] * 5), description="ImageJ=1.5\nimages=5\nslices=1.5\n")
    refused(stack, "no whole numbers")
    for count in (2, 256):
        palette = {"tags": {"ColorMap": (1,) * count}, "colormap": np.zeros((3, 256), np.uint16)}
        refused(tiff_with(tmp_path / "b.tif", **palette), "its palette")


def test_too_many_files_or_folders_and_links_that_lead_up(tmp_path, monkeypatch):
    write_field(tmp_path / "beside.png")
    write_field((root := tmp_path / "study") / "a.png")
    write_field(root.joinpath(*"d" * 65, "deep.png"))
    for name, target in {"up": tmp_path, "top": tmp_path.anchor, "self.png": "self.png"}.items():
        (root / name).symlink_to(target)
    errors = []
    assert [image.name for image in open_images(root, errors.append)] == ["a.png"]
    assert "limit of 64 folders" in str(errors[0]) and "self.png: cannot be opened" in str(errors[1])
    monkeypatch.setattr(limits, "FILES", 20)
    refused(root, "holds over 20 files", open_images)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="The system has no named pipes")
def test_a_pipe_is_not_waited_for(tmp_path):
    image = Image.from_array(GREY)
    for name, read in {"a.png": open_images, "a.csv": read_boxes, "m.png": lambda at: open_segments(at, image)}.items():
        os.mkfifo(tmp_path / name)
        errors = []
        try:
            read(tmp_path / name) if read is not open_images else read(tmp_path / name, errors.append)
        except CystViewerError as error:
            errors.append(error)
        assert "plain file" in str(errors[0])


def test_a_file_that_unpacks_to_too_much(tmp_path, monkeypatch):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(512 * 2**20 + 1)
    refused(tmp_path / "a.json", "limit of 512 MiB", read_boxes)
    monkeypatch.setattr(limits, "ANNOTATION_BYTES", 2**20)
    refused(write(tmp_path / "a.csv.gz", gzip.compress(bytes(2**21))), "limit of 1 MiB", read_boxes)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/workbook.xml", bytes(2**21))
    refused(tmp_path / "a.xlsx", "limit of 1 MiB", read_boxes)
    zeros = np.zeros((1, 1500, 1500), np.uint8)
    refused(write_file(tmp_path / "a.dcm", zeros, uid.DeflatedExplicitVRLittleEndian), "limit of 1 MiB")


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("bzip2", bz2.compress)])
def test_no_more_voxels_are_unpacked_than_the_header_says(tmp_path, encoding, pack):
    cut_later = pack(bytes(2**20))[:-5]
    refused(write(tmp_path / "a.nrrd", NRRD.format(2, "4 4", encoding).encode() + cut_later), "not as many")


@pytest.mark.parametrize("syntax", [uid.JPEGBaseline8Bit, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_a_stream_far_larger_than_its_file_says_is_not_decoded(tmp_path, syntax):
    large = np.zeros((512, 512), np.uint8)
    refused(write_file(tmp_path / "a.dcm", large[None], syntax, Rows=16, Columns=16), "512 × 512 × 1, far more")
    options = {"compression": "jpeg2000" if "2000" in syntax.name else "jpeg", "tile": (512, 512)}
    small = dict.fromkeys(("ImageWidth", "ImageLength", "TileWidth", "TileLength"), 16)
    refused(tiff_with(tmp_path / "a.tif", large, small, **options), "512 × 512 × 1, far more")


def test_too_many_lines_or_cells(tmp_path, monkeypatch):
    refused(write(tmp_path / "a.csv", "\r\n" * 2_000_001), "limit of 2,000,000 lines", read_boxes)
    monkeypatch.setattr(limits, "TABLE_CELLS", 20_000)
    book = openpyxl.Workbook()
    book.active["XFD1"] = book.active["XFD2"] = 1
    book.save(tmp_path / "a.xlsx")
    refused(tmp_path / "a.xlsx", "limit of 20,000 cells", read_boxes)
    wide = "image,x0,y0,x1,y1" + "," * 10_000 + "\na\nb\n"
    refused(write(tmp_path / "a.csv", wide), "limit of 20,000 cells", read_boxes)


def laughs(form):
    return "a0: &a0 {x: y}\n" + "".join(f"a{at + 1}: &a{at + 1} {form % (f'*a{at}, ' * 9)}\n" for at in range(20))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (laughs("[%s]") + "setting: {binWidth: *a20}", "limit of 1 MiB"),
        (laughs("{<<: [%s]}"), "limit of 1 MiB"),
        ("setting: &a {binWidth: *a}", "limit of 1 MiB"),
        ("#" * (2**20 + 1), "limit of 1 MiB"),
        ("setting: " + "[" * 64 + "]" * 64, "nested too deeply"),
    ],
    ids=range(5),
)
def test_yaml_that_means_too_much(tmp_path, text, cause):
    write(tmp_path / "a.txt", "0 .5 .5 .1 .1")
    for read in (Parameters.load, read_boxes):
        refused(write(tmp_path / "data.yaml", text), cause, read)


def test_yaml_with_a_few_aliases_is_read(tmp_path):
    path = write(tmp_path / "a.yaml", "imageType: {Original: &own {binWidth: 3}, Square: *own}")
    assert Parameters.load(path).options("Square").binWidth == 3


def test_json_that_is_nested_too_deeply(tmp_path):
    refused(write(tmp_path / "a.json", "[" * 100_000 + "]" * 100_000), "nested too deeply", read_boxes)


def test_too_many_values_or_layers_in_a_mask(tmp_path):
    image = Image.from_array(np.zeros((16, 17)))
    Pillow.fromarray(np.arange(272, dtype=np.uint16).reshape(16, 17)).save(tmp_path / "a.png")
    nibabel.save(nibabel.Nifti1Image(np.arange(272, dtype=np.int16).reshape(17, 16, 1), None), tmp_path / "a.nii")
    nibabel.save(nibabel.Nifti1Image(np.ones((17, 16, 1, 256), np.uint8), None), tmp_path / "b.nii")
    for name, cause in {"a.png": "not a mask", "a.nii": "over 255 different", "b.nii": "255 layers"}.items():
        refused(tmp_path / name, cause, lambda path: open_segments(path, image))


def test_segments_that_together_take_too_much_room(tmp_path, monkeypatch):
    image = Image.from_array(np.zeros((96, 128)))
    Pillow.fromarray(GREY % 90).save(tmp_path / "a.png")
    assert len(open_segments(tmp_path / "a.png", image)) == 89
    monkeypatch.setattr(limits, "READ_BYTES", 50 * GREY.size)
    refused(tmp_path / "a.png", "segments are too large", lambda path: open_segments(path, image))
    corners = [[0, 0, 2, 0, 0, 2], [128, 96, 126, 96, 128, 94]]
    with pytest.raises(ValueError, match="segments are too large"):
        rle.segments([FlatMask(Box(0, 0, 1, 1), corners)] * 60, image.shape)


def test_large_values_in_a_mask_stay_apart(tmp_path):
    nibabel.save(nibabel.Nifti1Image(np.array([[1_000_001, 1_000_002]], np.int32), None), tmp_path / "a.nii")
    found = open_segments(tmp_path / "a.nii", Image.from_array(np.zeros((2, 1))))
    assert [one.label for one in found] == ["a 1000001", "a 1000002"]


def test_an_outline_on_a_whole_slide_takes_only_its_own_room():
    shape = (1, 100_000, 100_000)
    square = rle.decode([[50_000, 70_000, 50_004, 70_000, 50_004, 70_003, 50_000, 70_003]], shape)
    runs = rle.decode({"size": shape[1:], "counts": [5 * 10**9 + 7, 3, 5 * 10**9 - 10]}, shape)
    assert [(one.origin, one.crop.shape) for one in (square, runs)] == [
        *(((0, 70_000, 50_000), (1, 3, 4)), ((0, 7, 50_000), (1, 3, 1)))
    ]


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"bbox": [1e308, 0, 1e308, 5]}, "beyond any image"),
        ({"segmentation": [[0, 0, 90_000, 0, 0, 90_000]]}, "too large"),
        ({"segmentation": [[0, 0, 9, 0, 0, 9]], "frame": 10**9}, "too large"),
    ],
)
def test_a_coco_file_alone_cannot_ask_for_any_amount_of_room(tmp_path, own, cause):
    listed = {"images": [{"id": 1}], "categories": [{"id": 1}]}
    one = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 5, 5]} | own
    path = write(tmp_path / "a.json", json.dumps(listed | {"annotations": [one]}))
    try:
        problems = compare(None, str(path), str(path)).problems
    except CystViewerError as error:
        problems = [error]
    assert cause in str(problems[0]) and "a.json" in str(problems[0])


@pytest.mark.parametrize("pages", [1, 150])
def test_tiff_pages_in_a_loop(tmp_path, pages):
    path = tiff_with(tmp_path / "a.tif", np.zeros((pages, 5, 6), np.uint8))
    with tifffile.TiffFile(path) as file:
        last, pointer = file.pages[-1].offset, file.pages.next_page_offset
    data = path.read_bytes()
    refused(write(path, data[:pointer] + last.to_bytes(4, "little") + data[pointer + 4 :]), "form a loop")


@pytest.mark.parametrize("options", [{"rowsperstrip": 16}, {"tile": (32, 32)}])
def test_a_wrong_lzw_code_just_after_a_reset_is_an_error(tmp_path, options):
    path = tiff_with(tmp_path / "a.tif", np.stack([GREY] * 2), compression="lzw", photometric="minisblack", **options)
    with tifffile.TiffFile(path) as file:
        at = file.pages[1].dataoffsets[0]
    data, codes = path.read_bytes(), (256 << 23 | 500 << 14 | 65 << 5).to_bytes(4)
    write(path, data[:at] + codes + data[at + 4 :])
    refused(path, "is damaged")
    refused(path, "is damaged", lambda path: open_image(path).read(1, Region(0, 0, 5, 5)))
    assert np.array_equal(open_image(path).read(0)[..., 0], GREY)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (GREY[:, :125] > 99, {"photometric": "minisblack"}),
        (GREY * np.uint16(200), {"predictor": True, "byteorder": ">", "rowsperstrip": 7}),
        (GREY / np.float32(7), {"predictor": True, "tile": (80, 48)}),
        (np.stack([GREY] * 3), {"photometric": "rgb", "planarconfig": "separate", "rowsperstrip": 50}),
    ],
)
def test_sound_lzw_files_keep_their_values(tmp_path, pixels, options):
    image = open_image(tiff_with(tmp_path / "a.tif", pixels, compression="lzw", **options))
    expected = np.moveaxis(pixels, 0, -1) if pixels.ndim == 3 else pixels[..., None]
    assert np.array_equal(image.read(0, Region(3, 5, 90, 96)), expected[5:, 3:90])
    assert np.array_equal(image.pixels[0], expected)


def test_lzw_with_the_lowest_bit_first(tmp_path):
    Pillow.fromarray(GREY).save(tmp_path / "a.tif", compression="tiff_lzw", tiffinfo={266: 2})
    assert np.array_equal(open_image(tmp_path / "a.tif").pixels[0, ..., 0], GREY)
