"""Names written onto real ultrasounds, and real microscope pictures, which must stay as they are."""

import os
import random
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont
from scans import screen

from cystviewer import Image, Segment, open_image
from cystviewer.formats.copies import nameless_area, without_names

LONG = bool(os.environ.get("CYSTVIEWER_LONG_TESTS"))
FONTS = [
    Path(matplotlib.get_data_path(), f"fonts/ttf/DejaVu{name}.ttf")
    for name in ("Sans", "Sans-Bold", "SansMono", "Serif")
]
NAMES = ["ROE JANE", "Roe, Jane 1961-02-03", "LI NA", "Müller Anna  ID 4711", "WU", "DOE^JOHN  F 62Y  CITY HOSPITAL"]
INKS = [(255, 255, 255), (190, 190, 190), (255, 230, 60), (90, 220, 255)]
HEADERS = [((0, 0, 0), INKS), ((0, 0, 0), INKS), ((30, 50, 110), INKS), ((70,) * 3, INKS), ((215,) * 3, [(10,) * 3])]


def with_a_header(file, rng):
    """The picture, as a PNG or a JPEG would hold it, and the pixels of the name."""
    zoom, (ground, inks) = rng.choice([1, 1.6, 2.2]), rng.choice(HEADERS)
    size = round(rng.uniform(9, 20) * zoom**0.7)
    top, side = size * rng.choice([2, 3, 4]), rng.choice([0, round(60 * zoom)])
    pixels = np.pad(cv2.resize(open_image(file).read(), None, fx=zoom, fy=zoom), ((top, 0), (side, side), (0, 0)))
    pixels[:top] = ground
    place, ink = (
        (rng.randrange(2, pixels.shape[1] // 3), rng.randrange(top - size - 3)),
        Pillow.new("L", pixels.shape[1::-1]),
    )
    ImageDraw.Draw(ink).text(place, rng.choice(NAMES), 255, ImageFont.truetype(rng.choice(FONTS), size))
    share = np.asarray(ink)[..., None] / 255
    pixels = (pixels * (1 - share) + share * rng.choice(inks)).astype(np.uint8)
    if quality := rng.choice([None, 90, 70]):
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)
    return Image.from_array(pixels), share[..., 0] > 0.3


def test_a_name_in_a_header_is_blanked(data):
    rng, missed = random.Random(7), 0
    files = sorted((data / "ovarian/images").glob("*.jpg"))
    for file in (chosen := files if LONG else rng.sample(files, 20)):
        image, name = with_a_header(file, rng)
        missed += (area := nameless_area(image)) is None or area[name].mean() > 0.02
    print(f"{missed} of {len(chosen)} missed")
    assert missed <= len(chosen) / 100


def test_no_microscope_picture_is_blanked(data):
    files = sorted(one for one in (data / "eggs").rglob("*") if one.suffix.lower() in (".jpg", ".png"))
    chosen = files if LONG else [one for one in files if one.name.startswith("phone")][:12]
    print(f"{len(chosen)} pictures")
    assert chosen and not [one for one in chosen if nameless_area(open_image(one)) is not None]


def test_what_is_outlined_beside_the_scan_stays_and_writing_does_not():
    pixels, name = screen()
    pixels[0, 100:120, 10:30] = 20
    image, everything = Image.from_array(pixels[0]), Segment.from_mask("cyst", np.ones(name.shape))
    assert not without_names(image).pixels[0, 100:120, 10:30].any()
    kept = without_names(image, [everything]).pixels[0, ..., 0]
    assert kept[100:120, 10:30].all() and not kept[name].any()
