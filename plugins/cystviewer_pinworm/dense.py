"""The dense method: one pass at a known scale; else a pass at each size, then a closer look at each find."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from cystviewer.analysis.classification import sigmoid
from cystviewer.analysis.overlap import areas, intersections, iou, oval_lengths
from cystviewer.analysis.regions import resized
from cystviewer.learning.gpu import batch_size, inferring, to_host
from cystviewer.models import Context
from cystviewer_pinworm.network import STRIDE, DenseNetwork, as_batch, cell_centres, features
from cystviewer_pinworm.sightings import Sightings

SMALLEST = 28
"""The shortest egg, in pixels of the network's input, that a pass looks for."""
SPAN = 2.9
"""The ratio of the longest egg to the shortest that one pass covers."""
KNOWN_LENGTH = 56
"""The length to which an egg of known size is scaled."""
TOLERANCE = 1.7
"""How many times longer or shorter than a known length a find may be."""
CLOSE_SIDE = 128
CLOSE_VIEWS = ((60, False), (72, True))
"""For each closer look, the egg's length and whether the picture is mirrored about its diagonal."""
MAX_ENLARGEMENT = 2.0
PROPOSED, WEAKEST = 0.3, 0.2
TILE, TILE_MARGIN = 1536, 128


@dataclass(frozen=True)
class Scanner:
    network: DenseNetwork
    context: Context

    def scan(self, grey: np.ndarray, shortest: float, longest: float, progress: Callable[[float], None]) -> Sightings:
        """Find eggs with lengths in that range or, in one pass, near that length if the two are equal."""
        if shortest == longest:
            seen = self._pass(grey, min(KNOWN_LENGTH / shortest, MAX_ENLARGEMENT), WEAKEST, progress)
            keep = np.abs(np.log(oval_lengths(seen.boxes) / shortest)) < math.log(TOLERANCE)
            boxes, scores = merged(seen.boxes[keep], seen.scores[keep])
            return seen._replace(boxes=boxes, scores=scores)
        pyramid = [grey]
        while min(pyramid[-1].shape) >= 64:
            pyramid.append(resized(pyramid[-1], pyramid[-1].shape[1] // 2, pyramid[-1].shape[0] // 2))
        scales = min(SMALLEST / shortest, MAX_ENLARGEMENT) / SPAN ** np.arange(math.log(longest / shortest, SPAN))
        passes = [self._pass(grey, scale, PROPOSED, lambda _: progress(0), pyramid) for scale in scales]
        boxes, scores = np.vstack([one.boxes for one in passes]), np.hstack([one.scores for one in passes])
        boxes, scores = self._closer(pyramid, *merged(boxes, scores, nested=True), progress)
        boxes, scores = merged(boxes[scores >= WEAKEST], scores[scores >= WEAKEST])
        return Sightings(boxes, scores, _overlaid(passes), passes[0].cell)

    def objects(self, picture: np.ndarray, length: float, progress: Callable[[float], None]) -> Sightings:
        """A user's own, in one pass with the usual one at that length. Those of two labels may overlap."""
        scores, boxes, cell = self._cells(picture, min(KNOWN_LENGTH / length, MAX_ENLARGEMENT), progress)
        best, kinds = scores.max(axis=2), scores.argmax(axis=2)
        found = [
            merged(boxes[own], best[own])
            for at in range(scores.shape[2])
            for own in [(kinds == at) & (best >= WEAKEST)]
        ]
        kinds = np.repeat(range(len(found)), [len(one) for _, one in found])
        boxes, scores = np.vstack([one for one, _ in found]), np.hstack([one for _, one in found])
        own = ~((iou(boxes, boxes) > 0.65) & (scores[:, None] < scores)).any(axis=1)  # one object has one label
        return Sightings(boxes[own], scores[own], best, cell, 0, kinds[own])

    def _cells(
        self,
        picture: np.ndarray,
        scale: float,
        progress: Callable[[float], None],
        pyramid: list[np.ndarray] | None = None,
    ) -> tuple[np.ndarray, np.ndarray, tuple[float, float]]:
        """Each cell's scores and box, and a cell's size, in pixels of the picture."""
        size = (max(1, round(side * scale)) for side in picture.shape[1::-1])
        small = resized(_level_for(pyramid, scale) if pyramid else picture, *size)
        (logits, boxes), (down, across) = self._tiled(small, progress), np.divide(picture.shape[:2], small.shape[:2])
        return sigmoid(logits), boxes * (across, down, across, down), (down * STRIDE, across * STRIDE)

    def _pass(
        self,
        grey: np.ndarray,
        scale: float,
        weakest: float,
        progress: Callable[[float], None],
        pyramid: list[np.ndarray] | None = None,
    ) -> Sightings:
        scores, boxes, cell = self._cells(grey, scale, progress, pyramid)
        strong = (heat := scores[..., 0]) >= weakest
        return Sightings(*merged(boxes[strong], heat[strong]), heat, cell)

    def _infer(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with inferring(device := self.context.device):
            logits, boxes = self.network(as_batch(inputs, device))
        return to_host(logits), to_host(boxes)

    def _tiled(self, grey: np.ndarray, progress: Callable[[float], None]) -> tuple[np.ndarray, np.ndarray]:
        """The network's output for a picture of any size. Tiles overlap, so an egg on a seam is seen whole."""
        inputs, tile = (
            features(grey, self.network.colour),
            max(128, int(TILE * math.sqrt(self.context.memory_share)) // 32 * 32),
        )
        rows, cols = (math.ceil(size / STRIDE) for size in grey.shape[:2])
        logits, boxes = (np.empty((rows, cols, depth), np.float32) for depth in (self.network.labels, 4))
        starts = list(itertools.product(*(range(0, size, tile) for size in grey.shape[:2])))
        for done, (y, x) in enumerate(starts):
            progress(done / len(starts))
            top, left = max(0, y - TILE_MARGIN), max(0, x - TILE_MARGIN)
            part = inputs[None, top : y + tile + TILE_MARGIN, left : x + tile + TILE_MARGIN]
            part_logits, part_boxes = self._infer(part)
            there, here = (
                tuple(slice(at // STRIDE, (at + tile) // STRIDE) for at in start)
                for start in ((y, x), (y - top, x - left))
            )
            logits[there] = part_logits[0][here]
            boxes[there] = part_boxes[0][here] + (left, top, left, top)
        return logits, boxes

    def _closer(
        self, pyramid: list[np.ndarray], boxes: np.ndarray, scores: np.ndarray, progress: Callable[[float], None]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each find again, at the size that the network judges best. Scores are then alike at any scale."""
        boxes, scores = boxes.copy(), scores.copy()
        batch = batch_size(self.context, 16, 128)
        for start in range(0, len(boxes), batch):
            progress(0.8 + 0.2 * start / len(boxes))
            views = [_View(pyramid, box, *view) for box in boxes[start : start + batch] for view in CLOSE_VIEWS]
            outputs = self._infer(np.stack([view.inputs for view in views]))
            seen = np.array([view.verdict(*output) for view, *output in zip(views, *outputs, strict=True)])
            seen = seen.reshape(-1, len(CLOSE_VIEWS), 5).mean(axis=1)
            scores[start : start + batch], boxes[start : start + batch] = sigmoid(seen[:, 0]), seen[:, 1:]
        return boxes, scores


class _View:
    """A square around a find. It stays inside the picture, so that a cut egg still meets an edge."""

    _CELLS = cell_centres(CLOSE_SIDE // STRIDE, CLOSE_SIDE // STRIDE)

    def __init__(self, pyramid: list[np.ndarray], box: np.ndarray, length: float, mirrored: bool) -> None:
        true_length = oval_lengths(box[None])[0]
        scale = min(length / true_length, MAX_ENLARGEMENT)
        level = _level_for(pyramid, scale)
        level_size = np.array(level.shape[::-1])
        shrink = level_size / pyramid[0].shape[::-1]
        size = np.minimum(np.round(CLOSE_SIDE / scale * shrink), level_size).astype(int).clip(1)
        centre = (box[:2] + box[2:]) / 2
        x, y = corner = np.clip(np.round(centre * shrink - size / 2), 0, level_size - size).astype(int)
        width, height = shown = np.round(size / shrink * scale).clip(1, CLOSE_SIDE).astype(int)
        self.inputs = np.zeros((CLOSE_SIDE, CLOSE_SIDE, 2), np.float32)
        self.inputs[:height, :width] = features(resized(level[y : y + size[1], x : x + size[0]], width, height))
        self._origin, self._pixel, self._mirrored = corner / shrink, size / shrink / shown, mirrored
        away = np.linalg.norm(self._CELLS - (centre - self._origin) / self._pixel, axis=2)
        self._near = away <= max(0.18 * true_length * scale, away.min())
        if mirrored:
            self.inputs = self.inputs.swapaxes(0, 1)

    def verdict(self, logits: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """The logit and the box, in pixels of the whole picture."""
        if self._mirrored:
            logits, boxes = logits.swapaxes(0, 1), boxes.swapaxes(0, 1)[..., [1, 0, 3, 2]]
        logits, boxes = logits[self._near][:, 0], boxes[self._near]
        box = np.average(boxes, axis=0, weights=np.exp(logits - logits.max()))
        return np.array([logits.max(), *(box * np.tile(self._pixel, 2) + np.tile(self._origin, 2))])


def search_range(shape: tuple[int, ...]) -> tuple[float, float]:
    """The egg lengths to look for in a picture of unknown scale. Under 16 px an egg shows no shell."""
    shortest = max(max(shape) / 32, 16)
    return shortest, max(max(shape) * 0.75, shortest + 1)


def _level_for(pyramid: list[np.ndarray], scale: float) -> np.ndarray:
    return pyramid[int(np.clip(-math.log2(scale), 0, len(pyramid) - 1))]


def merged(boxes: np.ndarray, scores: np.ndarray, nested: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """One box for each object: the best, averaged with its near copies. `nested` keeps one inside another."""
    left, kept, best_scores = np.argsort(-scores, kind="stable"), [], []
    while len(left):
        best, others = boxes[left[:1]], boxes[left]
        overlap = iou(best, others)[0]
        overlap[0] = 1
        copies = left[overlap > 0.65]
        kept.append(np.average(boxes[copies], axis=0, weights=scores[copies]))
        best_scores.append(scores[left[0]])
        inside = intersections(best, others)[0] > 0.8 * np.minimum(areas(best), areas(others))
        left = left[(overlap < 0.5) & (nested | ~inside)]
    return np.reshape(kept, (-1, 4)), np.array(best_scores)


def _overlaid(passes: list[Sightings]) -> np.ndarray:
    """The highest score of any pass, on the first one's cells."""
    heat = passes[0].heat
    for coarse in passes[1:]:
        size = np.maximum(np.round(coarse.heat.shape * np.divide(coarse.cell, passes[0].cell)).astype(int), heat.shape)
        heat = np.maximum(heat, cv2.resize(coarse.heat, size[::-1])[: heat.shape[0], : heat.shape[1]])
    return heat
