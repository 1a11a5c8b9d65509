"""How well `outline` and interpolation match experts. By `python -m benchmarks.outline_accuracy`.

It needs CYSTVIEWER_DATA with ovarian/ and radiomics/.
The few weights in `outline` were chosen on ovarian folds 1 and 2, and on the even-numbered sarcomas in the list.
This measures on the others.
"""

import csv
import random
import time

import cv2
import numpy as np

import cystviewer
from benchmarks.feature import data
from cystviewer import Box, Click, Segment
from cystviewer.analysis.agreement import dice
from cystviewer.analysis.mask_tools import interpolate


def loose(truth: Segment, rng: np.random.Generator) -> Box:
    """Each side is off by up to a tenth of the box, inwards or outwards."""
    box = truth.box
    return Box.around(box.corners + rng.uniform(-0.1, 0.1, 4) * np.tile([box.width, box.height], 2), box.frame)


def ellipse(box: Box, shape: tuple[int, ...]) -> Segment:
    ys, xs = np.ogrid[0.5 : shape[1], 0.5 : shape[2]]
    inside = ((xs - box.centre[0]) / box.width) ** 2 + ((ys - box.centre[1]) / box.height) ** 2 <= 0.25
    return Segment.at("", inside[None], (box.frame, 0, 0), shape)


def correction(found: np.ndarray, truth: np.ndarray) -> Click:
    """In the middle of the largest error."""
    errors = [np.pad(error, 1).astype(np.uint8) for error in (found & ~truth, truth & ~found)]
    depths = np.array([cv2.distanceTransform(error, cv2.DIST_L2, 5)[1:-1, 1:-1] for error in errors])
    missed, y, x = np.unravel_index(depths.argmax(), depths.shape)
    return Click(x + 0.5, y + 0.5, inside=bool(missed))


def ovarian(method: str, folds: str = "34", count: int = 100) -> None:
    with data("ovarian/labels.csv").open() as file:
        names = [row["id"] for row in csv.DictReader(file) if row["fold"] in folds]
    model, rng, rows, seconds = cystviewer.load_model("outline"), np.random.default_rng(0), [], []
    for name in random.Random(0).sample(names, count):
        image = cystviewer.open_image(data(f"ovarian/images/{name}.jpg"))
        (truth,) = cystviewer.open_segments(data(f"ovarian/masks/{name}.png"), image)
        prompts = [loose(truth, rng)]
        rows.append([dice(ellipse(box, image.shape), truth) for box in (truth.box, prompts[0])])
        for _ in range(4):
            start = time.perf_counter()
            found = Segment.joined("", model.run(image, prompts=prompts, method=method).segments, image.shape)
            seconds.append(time.perf_counter() - start)
            rows[-1].append(dice(found, truth))
            prompts.append(correction(found.mask[0], truth.mask[0]))
    exact, rough, *clicked = np.mean(rows, axis=0).round(3).tolist()
    first, *_, last = np.median(np.reshape(seconds, (-1, 4)), axis=0) * 1000
    print(f"{method}: Dice {clicked} after 0 to 3 clicks, worst {np.min(rows, axis=0)[-1]:.3f}")
    print(f"  {first:.0f} ms for the box, then {last:.0f} ms a click")
    print(f"  the ellipse: {exact} in the exact box, {rough} in the loose one", flush=True)


def sarcomas(part: slice = np.s_[1::2]) -> list[tuple[cystviewer.Image, Segment]]:
    with data("radiomics/cohort/labels.csv").open() as file:
        rows = list(csv.DictReader(file))[part]
    images = [cystviewer.open_image(data("radiomics/cohort") / row["image"]) for row in rows]
    return [
        (image, *cystviewer.open_segments(data("radiomics/cohort") / row["mask"], image))
        for image, row in zip(images, rows, strict=True)
    ]


def following(method: str, part: slice = np.s_[1::2]) -> None:
    """From a loose box on the largest slice, with no click."""
    model, rng, rows = cystviewer.load_model("outline"), np.random.default_rng(0), []
    for image, truth in sarcomas(part):
        largest = max(truth.frames(), key=lambda one: one.crop.sum())
        (found,) = model.run(image, prompts=[loose(largest, rng)], method=method, slices=999).segments
        same = next(one for one in found.frames() if one.origin[0] == largest.origin[0])
        rows.append((dice(same, largest), dice(found, truth), len(found.crop) / len(truth.crop)))
    flat, solid, length = np.mean(rows, axis=0)
    print(
        f"{method}, {len(rows)} sarcomas: Dice {flat:.3f} on the boxed slice, {solid:.3f} followed, "
        f"over {length:.2f} of the length",
        flush=True,
    )


def interpolation() -> None:
    """Nothing in it was tuned, so all cases count."""
    for last_too in (True, False):
        rows = []
        for image, truth in sarcomas(np.s_[:]):
            drawn = np.arange(len(truth.crop)) % 5 == 0
            drawn[-1] |= last_too
            filled = interpolate(truth.with_block(truth.crop & drawn[:, None, None]), image)
            undrawn = np.ones(image.shape[0], bool)
            undrawn[truth.extent[0]] = ~drawn
            rest = [one.with_block(one.crop & undrawn[one.extent[0], None, None]) for one in (filled, truth)]
            rows.append((dice(filled, truth), dice(*rest)))
        (whole, between), worst = np.mean(rows, axis=0), np.min(rows, axis=0)[0]
        print(
            f"Every fifth slice{' and the last' * last_too}, {len(rows)} sarcomas: "
            f"Dice {whole:.3f} (worst {worst:.3f}); undrawn slices alone {between:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    interpolation()
    for one in ("classical", "sam"):
        ovarian(one)
        following(one)
