"""Shape, from a mesh whose corners lie half way between the voxels inside and those outside."""

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np

from cystviewer_radiomics.compiling import Bytes, Reals, Shorts, Table, U, Whole, WholeTable, helper, kernel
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


class Surface(NamedTuple):
    """A cube, or on a flat mask a square, has a code with a bit for each of its corners that is inside."""

    cubes: np.ndarray
    """For each code: how many cubes have it, and the sums of their places."""
    points: np.ndarray
    """(n, 3), in half voxels: where it crosses the edges between voxels."""
    moments: np.ndarray
    """Over the voxels inside, the sums of the products of 1, z, y and x."""

    @staticmethod
    def of(mask: np.ndarray, axes: tuple[int, ...]) -> "Surface":
        block = padded(mask, np.array([axis in axes for axis in range(3)], int))
        codes = block.view(np.uint8).ravel()
        for at, axis in enumerate(axes):
            codes = codes[: -block.strides[axis]] + codes[block.strides[axis] :] * np.uint8(2**2**at)
        crossed = np.flatnonzero(codes - np.uint8(1) < 2**2 ** len(axes) - 2)
        cubes, points, moments = np.zeros((256, 4)), np.empty((3 * len(crossed), 3), int), np.zeros((4, 4))
        count = _trace(codes, crossed, block.shape[1], block.shape[2], len(axes), cubes, points, moments)
        return Surface(cubes, points[:count], moments)

    def axes(self, spacing: np.ndarray) -> list[float]:
        """Four standard deviations along each principal axis, the shortest first."""
        count, sums = self.moments[0, 0], self.moments[1:, :1]
        spread = (self.moments[1:, 1:] - sums * sums.T / count) / count * spacing * spacing[:, None]
        return [4 * math.sqrt(max(one, 0)) for one in np.linalg.eigvalsh(spread).tolist()]


def shape_3d(mask: np.ndarray, spacing: np.ndarray) -> dict[str, float]:
    surface, (codes, normals, corners) = Surface.of(mask, (2, 1, 0)), triangles()
    points, cubes, voxel = surface.points, surface.cubes[codes], spacing.prod()
    volume = np.vdot(normals, cubes[:, 1:] + cubes[:, :1] * corners) * voxel / 6
    area = cubes[:, 0] @ np.sqrt(normals**2 @ spacing**-2.0) * voxel / 2
    hulls = np.zeros(len(points), np.int16)
    planar = [_widest_in_plane(points, *axes, spacing / 2, hulls) for axes in ((0, 1, 2), (1, 0, 2), (2, 0, 1))]
    least, minor, major = surface.axes(spacing)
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
        "VoxelVolume": surface.moments[0, 0] * voxel,
        "Compactness1": volume / math.sqrt(math.pi * area**3),
        "Compactness2": sphericity**3,
    }


def shape_2d(mask: np.ndarray, spacing: np.ndarray) -> dict[str, float]:
    """Of a (1, rows, cols) mask. Pixels that meet only at a corner have outlines of their own."""
    surface = Surface.of(mask, (2, 1))
    counts, pixel, pixels = surface.cubes[:, 0], spacing[1] * spacing[2], surface.moments[0, 0]
    outer, inner = counts[[1, 2, 4, 8, 6, 6, 9, 9]].sum(), counts[[7, 11, 13, 14]].sum()
    area = (pixels + (inner - outer) / 8) * pixel  # the outline cuts an eighth off each corner
    perimeter = (outer + inner) * math.hypot(*spacing[1:]) / 2 + (counts[[5, 3]] + counts[[10, 12]]) @ spacing[1:]
    points, (_, minor, major) = surface.points, surface.axes(spacing)
    return _either_shape(minor, major, 2 * math.sqrt(math.pi * area) / perimeter) | {
        "MaximumDiameter": _widest_in_plane(points, 0, 1, 2, spacing / 2, np.zeros(len(points), np.int16)),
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


@kernel
def _trace(
    codes: Bytes, crossed: Whole, rows: int, cols: int, axes: int, cubes: Table, points: WholeTable, moments: Table
) -> int:
    """Fills a `Surface`, with the moments' lower half. Returns the number of points."""
    count = line = 0
    for at in crossed:
        while at >= (line + 1) * cols:
            line += 1
        code, z, y, x = codes[at], line // rows, line % rows, at - line * cols
        for column, value in enumerate((1, z, y, x)):
            cubes[code, column] += value
        for bit in range(axes):
            if (code ^ (code >> (1 << bit))) & 1:  # the edge from the first corner, along x, y or z
                points[count, 0], points[count, 1], points[count, 2] = 2 * z, 2 * y, 2 * x
                points[count, 2 - bit] += 1
                count += 1
        if (code ^ (code >> 1)) & 1:  # A run's sums are those of its line up to its end, less those before its start.
            voxels = (x + 1.0) * (1 if code & 1 else -1)
            means = (1.0, float(z), float(y), x / 2)
            for a in range(4):
                for b in range(a + 1):
                    moments[a, b] += voxels * means[a] * means[b]
            moments[3, 3] += voxels * x * (x + 2) / 12
    return count


@helper
def _span(scaled: np.ndarray, count: int) -> float:
    """The longest distance among the first `count` columns of a (3, n) table."""
    best = 0.0
    for a in range(count):
        z, y, x = scaled[0, a], scaled[1, a], scaled[2, a]
        for b in range(a):
            best = max(best, (scaled[0, b] - z) ** 2 + (scaled[1, b] - y) ** 2 + (scaled[2, b] - x) ** 2)
    return math.sqrt(best)


@kernel
def _widest(points: WholeTable, chosen: Whole, spacing: Reals) -> float:
    scaled = np.empty((3, len(chosen)))
    for at in range(len(chosen)):
        for axis in range(3):
            scaled[axis, at] = points[chosen[at], axis] * spacing[axis]
    return _span(scaled, len(chosen))


@kernel
def _widest_in_plane(points: WholeTable, normal: int, down: int, across: int, spacing: Reals, hulls: Shorts) -> float:
    """Between points in one plane. `hulls` gains 1 for each corner of such a plane's convex hull.

    The points come in the order of their cubes, so those of one line rise along it.
    """
    zs, ys, xs = points[:, normal], points[:, down], points[:, across]
    planes = lines = 0
    for at in range(len(points)):
        planes, lines = max(planes, zs[at] + 1), max(lines, ys[at] + 1)
    ends = np.zeros((planes, 2 * lines), np.int32)  # each line's first point and, in reverse, its last; plus 1
    for at in range(len(points)):
        back = U(len(points) - 1 - at)
        ends[U(zs[back]), U(ys[back])] = back + U(1)
        ends[U(zs[at]), U(2 * lines - 1 - ys[at])] = at + 1
    hull, scaled, best = np.empty((2 * lines, 3), np.int64), np.zeros((3, 2 * lines)), 0.0
    for plane in range(planes):
        size = 0
        for side in range(2):  # Andrew's monotone chain
            first = size
            for line in range(side * lines, (side + 1) * lines):
                point = ends[plane, U(line)] - 1
                if point >= 0:
                    y, x = ys[U(point)], xs[U(point)]
                    while size > first + 1:
                        a, b = U(size - 2), U(size - 1)
                        if (hull[b, 1] - hull[a, 1]) * (x - hull[a, 2]) > (hull[b, 2] - hull[a, 2]) * (y - hull[a, 1]):
                            break
                        size -= 1
                    hull[U(size), 0], hull[U(size), 1], hull[U(size), 2] = point, y, x
                    size += 1
        for at in range(size):
            point = hull[at, 0]
            hulls[point] += at == 0 or (point != hull[at - 1, 0] and point != hull[0, 0])
            scaled[1, at], scaled[2, at] = hull[at, 1] * spacing[down], hull[at, 2] * spacing[across]
        best = max(best, _span(scaled, size))
    return best
