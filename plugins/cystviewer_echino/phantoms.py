"""Drawn cysts: a small picture of each stage, and a CT that has them all."""

from enum import IntEnum
from functools import cache

import cv2
import numpy as np

from cystviewer.core import Finding, Image, Result, Segment
from cystviewer.core.geometry import Geometry
from cystviewer_echino.form import LIVER_SEGMENT, NAME, ORGAN
from cystviewer_echino.stages import SIGNS, STAGE, STAGES


class Tissue(IntEnum):
    OUTSIDE, FLUID, SOLID, MEMBRANE, CALCIUM = range(5)


_HU = np.array([0, 8, 42, 60, 520])
_COLOURS = np.array([(110, 114, 122), (12, 14, 22), (150, 140, 120), (225, 220, 200), (255, 255, 255)], np.uint8)
_SIGNS: dict[str, tuple[str | bool, ...]] = {
    "CL": ("fluid", False, False, False, False),
    "CE1": ("fluid", False, False, True, False),
    "CE2": ("fluid", True, False, True, False),
    "CE3a": ("fluid", False, True, True, False),
    "CE3b": ("solid", True, False, True, False),
    "CE4": ("solid", False, False, True, False),
    "CE5": ("solid", False, False, True, True),
}


def tissues(stage: str, z: np.ndarray, y: np.ndarray, x: np.ndarray, turn: float = 0) -> np.ndarray:
    """At those points of a cyst whose radius is 1."""
    content, daughters, membrane, wall, calcified = _SIGNS[stage]
    radius, place = np.sqrt(x**2 + y**2 + z**2), (x + 1j * y) * np.exp(1j * turn)
    found = np.full(radius.shape, Tissue.SOLID if content == "solid" else Tissue.FLUID, np.uint8)
    if content == "solid" and not daughters:  # folded membranes, like a ball of wool
        found[np.sin(13 * np.abs(place - 0.25) + 3 * np.sin(2 * np.angle(place)) + 4 * z) > 0.75] = Tissue.MEMBRANE
    if membrane:
        found[np.abs(place.imag - 0.15 - 0.22 * np.sin(7 * place.real) + 0.3 * z**2) < 0.09] = Tissue.MEMBRANE
    if daughters:
        count, size = (4, 0.27) if content == "solid" else (6, 0.33)
        centres = [*0.58 * np.exp(2j * np.pi * np.arange(count) / count), *[0] * (content == "fluid")]
        nearest = np.hypot(np.min([np.abs(place - one) for one in centres], axis=0), (z + 0.3) % 0.6 - 0.3)
        found[np.abs(nearest - size) < 0.05] = Tissue.MEMBRANE
        found[nearest < size - 0.05] = Tissue.FLUID
    if wall:
        found[radius > (0.84 if calcified else 0.92)] = Tissue.CALCIUM if calcified else Tissue.MEMBRANE
    found[radius > 1] = Tissue.OUTSIDE
    return found


@cache
def drawing(stage: str, side: int = 96) -> np.ndarray:
    y, x = np.meshgrid(*[np.linspace(-1.12, 1.12, 2 * side)] * 2, indexing="ij")
    found = tissues(stage, np.zeros_like(x), y, x)
    if stage == "CE1":  # the double line
        found[np.abs(np.hypot(x, y) - 0.79) < 0.035] = Tissue.MEMBRANE
    return cv2.resize(_COLOURS[found], (side, side), interpolation=cv2.INTER_AREA)


def scan(
    cysts: list[tuple[str, float, float, float]], seed: int = 0, slices: int = 22, pixel_mm: float = 0.9
) -> tuple[Image, list[Segment]]:
    """A CT of a liver, in slices of 3 mm. Each cyst is a stage with its y, x and radius in mm."""
    rng, side = np.random.default_rng(seed), round(346 / pixel_mm)
    along, across = (np.arange(slices) - slices / 2 + 0.5) * 3, (np.arange(side) - side / 2 + 0.5) * pixel_mm
    y, x = np.meshgrid(across, across, indexing="ij")
    flat = np.full(y.shape, -1000, np.float32)
    for middle, across_mm, height, width, value in (
        (0, 0, 128, 168, -95),
        (0, 0, 116, 156, 45),
        (0, 0, 108, 148, -90),
        (-16, -10, 86, 130, 105),
        (62, 92, 24, 30, 120),
        (90, 0, 18, 21, 700),
        (90, 0, 15, 18, 210),
        (76, 38, 11, 11, 190),
    ):
        flat[np.hypot((y - middle) / height, (x - across_mm) / width) < 1] = value
    values, segments = np.tile(flat, (slices, 1, 1)), []
    for stage, down, right, radius in cysts:
        rows, cols = (np.flatnonzero(np.abs(across - at) < radius) for at in (down, right))
        deep, tall, wide = np.meshgrid(
            along / radius, (across[rows] - down) / radius, (across[cols] - right) / radius, indexing="ij"
        )
        found, block = tissues(stage, deep, tall, wide, rng.normal(0, 0.3)), np.ix_(np.arange(slices), rows, cols)
        values[block] = np.where(found, _HU[found], values[block])
        findings = {name: Finding(one) for name, one in zip(SIGNS, _SIGNS[stage], strict=True)}
        segments.append(
            Segment.at(
                "cyst", found > 0, (0, rows[0], cols[0]), values.shape, findings=findings | {STAGE: Finding(stage)}
            )
        )
    noisy = values + 16 * rng.standard_normal(values.shape, np.float32)
    pixels = np.array([cv2.GaussianBlur(one, (0, 0), 0.6) for one in noisy]).round().astype(np.int16)
    origins = np.column_stack([np.full((slices, 2), across[0]), along])
    geometry = Geometry(origins, np.array([0, pixel_mm, 0]), np.array([pixel_mm, 0, 0]))
    details = {"spacing_mm": (3, pixel_mm, pixel_mm), "modality": "CT", "unit": "HU", "window": (-40, 180)}
    return Image.from_array(pixels, rgb=False, geometry=geometry, **details), segments


def demo_scan() -> tuple[Image, Result]:
    places = [(-48, -84, 19), (-64, -34, 24), (-56, 28, 28), (-18, 80, 24), (14, 26, 28), (20, -36, 24), (4, -96, 22)]
    image, segments = scan([(stage, *place) for stage, place in zip(STAGES, places, strict=True)])
    for one, name, part in zip(segments, "ABCDEFG", ("VIII", "IVa", "II", "III", "I", "VII", "VI"), strict=True):
        assert isinstance(one.findings, dict)
        one.findings.update({NAME: Finding(name), ORGAN: Finding("liver"), LIVER_SEGMENT: Finding(part)})
    return image, Result(segments=segments)
