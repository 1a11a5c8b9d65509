"""The extractor's values against PyRadiomics', on random lesions with holes, islands, oblique axes and unequal spacing.

python -m benchmarks.radiomics_agreement [--cases 20] [--only GROUP] [--verbose]
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

import cystviewer
from benchmarks.feature import installed
from benchmarks.radiomics_peer import Peer
from cystviewer_radiomics.extraction import extract
from cystviewer_radiomics.maps import feature_map
from cystviewer_radiomics.parameters import PRESETS, Parameters

TEXTURES = dict.fromkeys(("firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm"))
FILTERS = PRESETS["mri"]["imageType"] | {
    name: {} for name in ["Square", "SquareRoot", "Logarithm", "Exponential", "Gradient"]
}
OPTIONS: list[dict[str, Any]] = [
    {"binWidth": 7.5},
    {"binCount": 16},
    {"distances": [1, 2]},
    {"distances": [3]},
    {"gldm_a": 2},
    {"voxelArrayShift": 1000},
    {"weightingNorm": "manhattan"},
    {"weightingNorm": "euclidean"},
    {"weightingNorm": "infinity"},
    {"weightingNorm": "no_weighting"},
    {"force2D": True},
    {"force2D": True, "force2Ddimension": 1},
    {"normalize": True, "normalizeScale": 100, "removeOutliers": 2},
    {"resegmentRange": [100, 420]},
    {"resegmentRange": [-1.5, 1.5], "resegmentMode": "sigma", "resegmentShape": True},
    {"resegmentRange": [0.4], "resegmentMode": "relative"},
    {"resampledPixelSpacing": [1.3, 0.9, 0], "interpolator": "sitkLinear"},
    {"resampledPixelSpacing": [1, 1, 1], "interpolator": "sitkNearestNeighbor"},
    {"resampledPixelSpacing": [2, 2, 2], "padDistance": 2},
    {"preCrop": True},
]
WAVELETS = [{}, {"level": 2}, {"wavelet": "haar"}, {"wavelet": "db2", "start_level": 1}, {"wavelet": "sym2"}]


def write_case(folder: Path, seed: int, flat: bool, shift: float = 0) -> tuple[Path, Path]:
    rng = np.random.default_rng(seed)
    size = 2 if flat else 3
    shape = rng.integers(30, 70, 2) if flat else rng.integers((9, 18, 18), (16, 36, 36))
    smooth = gaussian_filter(rng.normal(size=shape), rng.uniform(0.6, 2))
    values = 300 + 90 * smooth / smooth.std() + rng.normal(0, 20, shape) - rng.choice([0, 0, 400])
    centre = rng.uniform(0.3, 0.7, size) * shape
    radius = np.linalg.norm((np.indices(shape).T - centre) / (rng.uniform(0.2, 0.45, size) * shape), axis=-1).T
    mask = (radius + gaussian_filter(rng.normal(size=shape), 1) < 1) ^ (rng.random(shape) < rng.choice([0, 0.002]))
    mask &= rng.random(shape) > rng.choice([0, 0.03, 0.4])
    turn = Rotation.from_rotvec([0, 0, rng.normal()]) if flat else Rotation.random(rng=rng)
    direction = turn.as_matrix()[:size, :size] if seed % 2 else np.diag(rng.choice([-1.0, 1], size))
    spacing = rng.uniform(0.5, 3, size) if seed % 4 < 2 else rng.choice([0.5, 0.78125, 0.9375, 1, 1.5, 2.5, 3], size)
    kind, origin = rng.choice(["int16", "float32", "float64"]), rng.normal(0, 99, size)
    suffix = rng.choice([".nrrd", ".nii.gz"])
    paths = folder / f"image{suffix}", folder / f"mask{suffix}"
    for array, path in zip((values.astype(kind), mask.astype(np.uint8)), paths, strict=True):
        picture = SimpleITK.GetImageFromArray(array)
        picture.SetSpacing(spacing.tolist())
        picture.SetOrigin((origin + shift).tolist())
        picture.SetDirection(direction.ravel().tolist())
        SimpleITK.WriteImage(picture, path)
    return paths


def parameters_of(group: str, seed: int) -> dict[str, Any]:
    if group == "filters":
        return {"imageType": FILTERS | {"Wavelet": WAVELETS[seed % len(WAVELETS)]}}
    if group == "2D":
        setting = [{}, {"resampledPixelSpacing": [1, 1]}, {"force2D": True}][seed % 3]
        return {"setting": setting, "imageType": FILTERS | {"LoG": {"sigma": [1, 2.5]}}}
    if group == "settings":
        setting = OPTIONS[seed // 2 % len(OPTIONS)]
        images = {"Original": {}, "Wavelet": {"binWidth": 10}, "Square": {}}
        return {"setting": setting, "imageType": images, "featureClass": {"shape": None} | TEXTURES}
    if group == "maps":
        return {"setting": {"binWidth": 60}, "featureClass": TEXTURES, "voxelSetting": {"kernelRadius": 1}}
    return PRESETS[group]


def ours(image_path: Path, mask_path: Path, parameters: Parameters, mapped: list[str]) -> dict[str, Any]:
    image = cystviewer.open_image(image_path)
    (segment,) = cystviewer.open_segments(mask_path, image)
    if not mapped:
        return extract(image, segment, parameters)
    maps = {name: feature_map(image, [segment], parameters, name) for name in mapped}
    return {name: one.pixels[segment.extent[0], ..., 0][segment.crop] for name, one in maps.items()}


def compare(peer: Peer, group: str, cases: int, folder: Path, verbose: bool) -> None:
    """Unfiltered values agree within 1e-6, and filtered ones within 1e-4."""
    counts, agreed, file = Counter[str](), Counter[str](), folder / "parameters.json"

    def tally(found: dict[str, Any], wanted: dict[str, Any], kind: str = "") -> list[str]:
        misses = []
        for name, value in wanted.items():
            own, tolerance = ("unfiltered", 1e-6) if name.startswith("original") else ("filtered", 1e-4)
            same = np.isclose(found[name], value, tolerance, 1e-7 if group == "maps" else 1e-12, equal_nan=True)
            known = np.isfinite(value) if group == "maps" else True  # PyRadiomics' maps have gaps
            counts[kind or own] += np.sum(known)
            agreed[kind or own] += np.sum(same & known)
            misses += [name] * bool(np.any(known & ~same))
        return misses

    for seed in range(cases):
        file.write_text(json.dumps(parameters_of(group, seed)))
        (image, mask), parameters = write_case(folder, seed, group == "2D"), Parameters.load(file)
        theirs = peer.ask(image=image, mask=mask, parameters=file, maps=group == "maps")["features"]
        found = ours(image, mask, parameters, list(theirs) if group == "maps" else [])
        assert list(found) == list(theirs), f"{group}, case {seed}: other names"
        # With oblique axes and round spacings, new centres fall on the borders of voxels, where rounding decides.
        on_borders = seed % 4 == 3 and parameters.setting.resampledPixelSpacing
        if (misses := tally(found, theirs, "on borders" if on_borders else "")) and verbose:
            print(f"  case {seed} ({image.name}): {len(misses)} differ, such as {', '.join(misses[:4])}")
        if on_borders:
            write_case(folder, seed, group == "2D", shift=100)
            moved = peer.ask(image=image, mask=mask, parameters=file)["features"]
            tally(moved, theirs, "on borders, PyRadiomics against itself with the origin moved")
    print(f"{group:<11}", "; ".join(f"{kind}: {agreed[kind]:,} of {counts[kind]:,}" for kind in counts), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--only", action="append")
    parser.add_argument("--verbose", action="store_true")
    given = parser.parse_args()
    peer = Peer("radiomics", str(installed("pyradiomics/bin/python")))
    with tempfile.TemporaryDirectory() as folder:
        for group in given.only or ("original", "mri", "ct", "filters", "settings", "2D", "maps"):
            compare(peer, group, given.cases // (10 if group == "maps" else 1), Path(folder), given.verbose)


if __name__ == "__main__":
    main()
