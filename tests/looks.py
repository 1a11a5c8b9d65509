"""Drawn fields with looks that the shipped detector was not trained on."""

import cv2
import numpy as np

from cystviewer import Image
from cystviewer.analysis.detection import Case, score
from cystviewer.analysis.overlap import box_iou
from cystviewer_pinworm.synthesis import drawing
from cystviewer_pinworm.synthesis.demo import lay_egg
from cystviewer_pinworm.synthesis.sprites import blurred, lay, noise, rotation

LOOKS = ("dark field", "heavy dust", "egg-like artefact")
WIDTH, HEIGHT, EGG, GRID = 640, 480, 80, (5, 4)
SPECKS = 6000
"""They cover about a quarter of a dusty field."""


def _spore(rng, field, centre):
    """An egg's shell around two dark nuclei."""
    angle = rng.uniform(0, 7)
    lay_egg(rng, field, centre, EGG * rng.uniform(0.9, 1.1), angle)
    nuclei = np.zeros(field.shape, np.float32)
    for side in (-1, 1):
        x, y = centre + rotation(angle)[:, 0] * side * EGG * 0.17
        cv2.circle(nuclei, (round(x), round(y)), round(EGG * rng.uniform(0.05, 0.07)), 1, -1)
    field -= 1.2 * blurred(nuclei, 1)


def field(look, seed):
    """Its pixels and its eggs."""
    rng = np.random.default_rng([(*LOOKS, "plain").index(look), seed])
    light, boxes = cv2.resize(drawing.tape(rng, (HEIGHT // 2, WIDTH // 2)), (WIDTH, HEIGHT)) * 0.35, []
    eggs = rng.choice([0, 1, 2, 3, 4])
    for at, place in enumerate(rng.permutation(np.prod(GRID))[: eggs + 6]):
        centre = (np.array(np.unravel_index(place, GRID)) + rng.uniform(0.38, 0.62, 2)) * np.divide(
            (WIDTH, HEIGHT), GRID
        )
        if at < eggs:
            boxes.append(lay_egg(rng, light, centre, EGG * rng.uniform(0.93, 1.07)))
        elif look == "egg-like artefact" and at < eggs + 2:
            _spore(rng, light, centre)
        else:
            sprite = drawing.ARTEFACTS[rng.integers(len(drawing.ARTEFACTS))](rng)
            lay(light, sprite, rotation(rng.uniform(0, 7)) * rng.uniform(0.3, 1), centre, 0.9, 0.7)
    if look == "heavy dust":
        dust = np.zeros(light.shape, np.float32)
        for x, y, size in zip(
            rng.integers(WIDTH, size=SPECKS), rng.integers(HEIGHT, size=SPECKS), rng.integers(1, 4, SPECKS), strict=True
        ):
            cv2.circle(dust, (int(x), int(y)), int(size), rng.uniform(0.3, 1.3), -1)
        light -= dust
    values = 205 * np.exp(blurred(light, 0.7))
    if look == "dark field":  # only edges scatter light into the objective
        values = 10 + 700 * np.hypot(*np.gradient(blurred(light, 0.8))) + 60 * np.abs(light - blurred(light, 4))
    return (values + 1.6 * noise(rng, values.shape, 1.5)).clip(0, 255).astype(np.uint8), boxes


def write(folder, look, slides=5, fields=4):
    """Each field's eggs, by its key."""
    truth = {}
    for at in range(slides * fields):
        pixels, truth[key := f"slide {at // fields}/field {at}.png"] = (made := field(look, at))[0], made[1]
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(folder / key, pixels)
    return truth


def review_as(review, truth):
    """As a reader would: accept the right suggestions, reject the others, draw what is missed, and mark each field."""
    for key, boxes in truth.items():
        found = review.suggestions(entry := review.study.entries[key])
        fits = box_iou([one.box for one in found], boxes) > 0.5
        for accepted in (True, False):
            review.judge([one for one, own in zip(found, fits, strict=True) if own.any() == accepted], accepted)
        review.edit(entry, {}, [box for box, own in zip(boxes, fits.T, strict=True) if not own.any()])
        review.set_reviewed(entry)


def errors(model, look, count):
    """The eggs, the missed ones and the false boxes on fields that no study has."""
    fields = (field(look, 2000 + at) for at in range(count))
    cases = [
        Case(str(at), boxes, model.run(Image.from_array(pixels)).boxes) for at, (pixels, boxes) in enumerate(fields)
    ]
    counts = score(cases).counts[0.5]
    return counts.matched + counts.missed, counts.missed, counts.false
