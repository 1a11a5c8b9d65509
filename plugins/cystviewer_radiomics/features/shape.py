"""Shape, from a mesh whose corners lie half way between the voxels inside and those outside."""

import itertools
import math
from functools import cache

import numpy as np

from cystviewer_radiomics.compiling import Reals, Shorts, Whole, WholeTable, helper, kernel
from cystviewer_radiomics.features.regions import padded

_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_EDGES = np.array([(a + b) / 2 for a, b in itertools.combinations(_CORNERS, 2) if np.abs(a - b).sum() == 1])
_PIVOT = 1 << 6
_TRIANGLES = """
021 034 321423 165 065260 340516 365346426 357 021357 457054 521572742 173671 073027267 140164674 427726 892 810918
034289 834893913 289165 689658508 403289516 896486465453 357289 189108357 457405289 574549591948 173167928
367386308968 892406467601 896864467 4a8 4a8021 0a83a0 2a821a13a 4a8516 06502684a 0a803a516 53a5a252682a 3574a8
10235784a a57a85805 57a15a1a8182 7167314a8 84a023273267 a80a06a67601 a82a27726 492a94 4104a1a91 0920393a9 3a11a9
94a924165 4a9495450596 5160323923a9 65363993a 4924a9735 7354a0a10a91 20525a2a97a5 57a5a11a9 4a22a9731716
a90a04960307670 6706017a0209a90 67a96a 7ba 021a7b 403a7b 321342a7b 5167ba 6026507ba 034516a7b a7b345465426 3ba5b3
3ba35b102 4ba40b05b a42a25a5b152 b16ba1a31 02606a0a3a6b 16b01b0ba0a4 ba4b46642 a7b892 810891ba7 340a7b289 7ba349391948
1659287ba a7b895850596 034892516a7b 453465486968a7b b35ba3892 35aa5b108189 28940a0ba05b 914948154a4b5b4 28916a1a3a6b
a36a6b306968086 0a40ba01b6b1289 ba4b46894964 784b87 87b847021 7037b0b80 21323b2b8b37 7847b8651 02552684787b
16503b0b8b37 b83b37823536263 3843585b8 1023545845b8 05885b 21525885b 4b841b4316b1 2632306b3438b83 16b1b00b8 b826b2
97b927247 091079047b97 7b9379392320 7b9793391 5167b27242b9 509596049b97479 320392379b97516 6536397b3b93 35b3b23242b9
5b4543b94041914 92090bb05 915b95 24b2b943b6b131b 0436b9 92090b1606b0 96b
"""
"""Lorensen and Cline's marching cubes, as scikit-image gives them: three edges in hex for each triangle of each cube
without the pivot corner. A cube with it has its complement's triangles turned over, as in PyRadiomics."""


@cache
def triangles() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each triangle of each cube: the cube's code, twice its area as an outward vector, and one of its corners."""
    codes = (code for code in range(1, 256) if not code & _PIVOT)
    digits = [(code, int(edge, 16)) for code, word in zip(codes, _TRIANGLES.split(), strict=True) for edge in word]
    cubes, edges = np.array(digits).T
    a, b, c = _EDGES[edges].reshape(-1, 3, 3).swapaxes(0, 1)
    normals = np.cross(b - a, c - a)
    return np.r_[cubes[::3], 255 - cubes[::3]], np.r_[normals, -normals], np.r_[a, a]


def shape_3d(mask: np.ndarray, spacing: np.ndarray) -> dict[str, float]:
    codes, places = _boundary(mask, (2, 1, 0))
    cubes, normals, corners = triangles()
    counts = np.bincount(codes, minlength=256)[cubes]
    sums = np.column_stack([np.bincount(codes, one, 256) for one in places])[cubes] + counts[:, None] * corners
    voxel = spacing.prod()
    volume, area = (normals * sums).sum() * voxel / 6, counts @ np.linalg.norm(normals / spacing, axis=1) * voxel / 2
    points, planar = _vertices(codes, places, (2, 1, 0)), []
    hulls = np.zeros(points.shape[1], np.int16)
    for axes in ([0, 1, 2], [1, 0, 2], [2, 0, 1]):
        planar.append(_widest_in_plane(points[axes], spacing[axes] / 2, hulls))
    least, minor, major = _axes(mask, spacing)
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    return _either_shape(minor, major, sphericity) | {
        "Flatness": least / major,
        "LeastAxisLength": least,
        "Maximum2DDiameterSlice": planar[0],
        "Maximum2DDiameterColumn": planar[1],
        "Maximum2DDiameterRow": planar[2],
        # The two farthest points are corners of the hull of every plane that they lie in.
        "Maximum3DDiameter": _widest(points, np.flatnonzero(hulls == 3), spacing / 2),
        "MeshVolume": volume,
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume,
        "VoxelVolume": np.count_nonzero(mask) * voxel,
        "Compactness1": volume / math.sqrt(math.pi * area**3),
        "Compactness2": sphericity**3,
    }


def shape_2d(mask: np.ndarray, spacing: np.ndarray) -> dict[str, float]:
    """Of a (1, rows, cols) mask. Pixels that meet only at a corner have outlines of their own."""
    codes, places = _boundary(mask, (2, 1))
    counts, pixel, pixels = np.bincount(codes, minlength=16), spacing[1] * spacing[2], np.count_nonzero(mask)
    outer, inner = counts[[1, 2, 4, 8, 6, 6, 9, 9]].sum(), counts[[7, 11, 13, 14]].sum()
    area = (pixels + (inner - outer) / 8) * pixel  # the outline cuts an eighth off each corner
    perimeter = (outer + inner) * math.hypot(*spacing[1:]) / 2 + (counts[[5, 3]] + counts[[10, 12]]) @ spacing[1:]
    points = _vertices(codes, places, (2, 1))
    _, minor, major = _axes(mask, spacing)
    return _either_shape(minor, major, 2 * math.sqrt(math.pi * area) / perimeter) | {
        "MaximumDiameter": _widest_in_plane(points, spacing / 2, np.zeros(points.shape[1], np.int16)),
        "MeshSurface": area,
        "Perimeter": perimeter,
        "PerimeterSurfaceRatio": perimeter / area,
        "PixelSurface": pixels * pixel,
    }


def _either_shape(minor: float, major: float, sphericity: float) -> dict[str, float]:
    return {
        "Elongation": minor / major,
        "MajorAxisLength": major,
        "MinorAxisLength": minor,
        "Sphericity": sphericity,
        "SphericalDisproportion": 1 / sphericity,
    }


def _boundary(mask: np.ndarray, axes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The cubes or squares that the surface passes through: a bit for each corner inside, and (3, n) places."""
    block = padded(mask, np.array([axis in axes for axis in range(3)], int))
    codes = block.view(np.uint8).ravel()
    for at, axis in enumerate(axes):
        codes = codes[: -block.strides[axis]] + codes[block.strides[axis] :] * np.uint8(2**2**at)
    found = np.flatnonzero((codes != 0) & (codes != 2**2 ** len(axes) - 1))
    return codes[found], np.array(np.unravel_index(found, block.shape))


def _vertices(codes: np.ndarray, places: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """(3, n), in half voxels: where the surface crosses an edge from a cube's first corner."""
    found = []
    for at, axis in enumerate(axes):
        found.append(2 * places.compress((codes ^ (codes >> 2**at)) & 1, axis=1))
        found[-1][axis] += 1
    return np.hstack(found)


def _axes(mask: np.ndarray, spacing: np.ndarray) -> list[float]:
    """Four standard deviations along each principal axis, the shortest first."""
    flat = [np.add.reduce(mask.view(np.uint8), axis, np.uint32).astype(float) for axis in range(3)]
    counts = flat[1].sum(axis=1), flat[0].sum(axis=1), flat[0].sum(axis=0)
    total = counts[0].sum()
    offsets = [(at - at @ one / total) for one in counts for at in [np.arange(len(one))]]
    moments = np.diag([one @ at**2 for one, at in zip(counts, offsets, strict=True)])
    for a, b in ((0, 1), (0, 2), (1, 2)):
        moments[b, a] = offsets[a] @ flat[3 - a - b] @ offsets[b]
    return (4 * np.sqrt(np.linalg.eigvalsh(moments * np.outer(spacing, spacing) / total).clip(0))).tolist()


@kernel
def _widest(points: WholeTable, chosen: Whole, spacing: Reals) -> float:
    scaled, best = np.empty((3, len(chosen))), 0.0
    for a in range(len(chosen)):
        for axis in range(3):
            scaled[axis, a] = points[axis, chosen[a]] * spacing[axis]
        z, y, x = scaled[0, a], scaled[1, a], scaled[2, a]
        for b in range(a):
            best = max(best, (scaled[0, b] - z) ** 2 + (scaled[1, b] - y) ** 2 + (scaled[2, b] - x) ** 2)
    return math.sqrt(best)


@helper
def _turn(points: np.ndarray, a: int, b: int, c: int) -> int:
    y, x = points[1], points[2]
    return (y[b] - y[a]) * (x[c] - x[a]) - (x[b] - x[a]) * (y[c] - y[a])


@kernel
def _widest_in_plane(points: WholeTable, spacing: Reals, hulls: Shorts) -> float:
    """Between points with the same first coordinate. `hulls` gains 1 for each corner of such a plane's convex hull."""
    planes = lines = 0
    for at in range(points.shape[1]):
        planes, lines = max(planes, points[0, at] + 1), max(lines, points[1, at] + 1)
    ends = np.zeros((planes, 2 * lines), np.int32)  # each line's first point and, in reverse, its last; plus 1
    for at in range(points.shape[1]):
        plane, line, x = points[0, at], points[1, at], points[2, at]
        if not ends[plane, line] or x < points[2, ends[plane, line] - 1]:
            ends[plane, line] = at + 1
        if not ends[plane, -1 - line] or x > points[2, ends[plane, -1 - line] - 1]:
            ends[plane, -1 - line] = at + 1
    hull, best = np.empty(2 * lines, np.int64), 0.0
    for plane in range(planes):
        size = 0
        for side in range(2):  # Andrew's monotone chain
            first = size
            for line in range(side * lines, (side + 1) * lines):
                point = ends[plane, line] - 1
                if point >= 0:
                    while size > first + 1 and _turn(points, hull[size - 2], hull[size - 1], point) <= 0:
                        size -= 1
                    hull[size], size = point, size + 1
        for at in range(size):
            hulls[hull[at]] += at == 0 or (hull[at] != hull[at - 1] and hull[at] != hull[0])
        best = max(best, _widest(points, hull[:size], spacing))
    return best
