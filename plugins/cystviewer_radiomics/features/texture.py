"""From one image's values in a mask to the features of each class but shape."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cystviewer_radiomics.features import intensity, pairs, sizes
from cystviewer_radiomics.features.regions import Regions, directions, flat_steps
from cystviewer_radiomics.meanings import FEATURES
from cystviewer_radiomics.parameters import Options

_NORMS = {"manhattan": 1, "euclidean": 2, "infinity": np.inf}


@dataclass(frozen=True)
class Texture:
    """What the classes share for one image of one lesion."""

    options: Options
    axes: tuple[int, ...]
    """Those along which voxels are neighbours."""
    spacing: np.ndarray
    top: int
    """The lesion's highest grey level."""
    uniform: bool
    """It has no other."""

    def features(self, kind: str, regions: Regions, ordered: np.ndarray, with_mcc: bool) -> np.ndarray:
        """A row for each region, with the columns of `FEATURES[kind]` first. `ordered` has their values, rising."""
        options, out = self.options, np.zeros((len(regions.voxel_starts) - 1, max(16, len(FEATURES[kind]))))
        ways = directions((1,) if kind in ("glrlm", "glszm") else options.distances, self.axes)
        steps = flat_steps(ways, regions.shape)
        if kind == "firstorder":
            intensity.first_order(regions, ordered, float(options.voxelArrayShift), self.spacing.prod(), out)
        elif kind == "glcm":
            weights = np.exp(-(self._lengths(ways) ** 2))
            pairs.co_occurrences(regions, steps, weights, self.top, with_mcc, out)
            out[:, -1] = 1 if self.uniform else out[:, -1]
        elif kind == "glrlm":
            sizes.runs(regions, ways, steps, self._lengths(ways), np.arange(1, regions.shape.max() + 1), out)
        elif kind == "glszm":
            order, touching = _touching(self.axes)
            sizes.zones(regions, steps[order], touching, out)
        elif kind == "gldm":
            sizes.dependences(regions, steps, options.gldm_a, np.arange(1, 2 * len(steps) + 2), out)
        else:
            intensity.tone_differences(regions, steps, out)
        return out

    def _lengths(self, ways: np.ndarray) -> np.ndarray:
        """Of each step, where directions are weighted by them."""
        if (norm := self.options.weightingNorm) in _NORMS:
            return np.linalg.norm(ways * self.spacing, _NORMS[norm], axis=1)
        return np.ones(len(ways) if norm else 0)


@lru_cache
def _touching(axes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The steps' order, with those that end beside most others first, and those others as bits."""
    ways = directions((1,), axes)
    beside = np.abs(ways[:, None] - ways).max(axis=2) <= 1
    order = np.argsort(-beside.sum(axis=1))
    return order, beside[np.ix_(order, order)] @ (1 << np.arange(len(ways)))
