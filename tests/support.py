"""Inputs and short cuts that many tests share."""

import zlib

import numpy as np
from hypothesis import strategies as st
from PIL import Image as Pillow

from cystviewer import Box, load_model
from cystviewer.models import Context
from cystviewer.study.review import Review
from cystviewer.study.study import Study
from cystviewer.workflows.scan import scan

WIDTH, HEIGHT, SIDE = 200, 150, 20
SPOTS = {
    "s1/f1.png": [(20, 30, 0.9), (120, 80, 0.7), (60, 100, 0.3)],
    "s1/f2.png": [(50, 50, 0.8)],
    "s1/f3.png": [],
    "s2/f1.png": [(100, 20, 0.6)],
}
"""Each square's x, y and darkness, which the model `spots` gives as its score."""


def write_field(path, spots=()):
    """No two are alike."""
    pixels = np.random.default_rng(zlib.crc32(str(path).encode())).integers(250, 256, (HEIGHT, WIDTH), np.uint8)
    for x, y, darkness in spots:
        pixels[y : y + SIDE, x : x + SIDE] = round(255 * (1 - darkness))
    path.parent.mkdir(parents=True, exist_ok=True)
    Pillow.fromarray(pixels).save(path)
    return path


def install(site, package, **models):
    """Registers models in that folder as pip would, for `sys.path`."""
    (info := site / f"{package}-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n", "utf-8")
    points = "".join(f"{name} = {target}\n" for name, target in models.items())
    (info / "entry_points.txt").write_text(f"[cystviewer.models]\n{points}", "utf-8")
    return site


def spot(x, y, label="egg"):
    return Box(x, y, x + SIDE, y + SIDE, label=label)


def opened(folder, reader="ab", **options):
    return Review(Study(folder, **options), reader)


def scanned(review, model="spots", **settings):
    return list(scan(review, list(review.study.entries.values()), load_model(model), settings, Context()))


def draw(review, key, *boxes, reviewed=False):
    review.edit(review.study.entries[key], {}, boxes)
    if reviewed:
        review.set_reviewed(review.study.entries[key])


def boxes_of(review, key):
    return [mark.box for mark in review.marks(review.study.entries[key])]


def boxes(low=0, high=100, labels=("a",), scores=(None,)):
    start, size = st.integers(low * 2, high * 2).map(lambda at: at / 2), st.integers(2, 80).map(lambda at: at / 2)
    return st.builds(
        lambda x, y, w, h, label, score: Box(x, y, x + w, y + h, 0, label, score),
        *(start, start, size, size, st.sampled_from(labels), st.sampled_from(scores)),
    )
