"""Runs in a peer's own Python, for the other radiomics benchmarks: a JSON job on each line in, its answer out."""

import importlib
import itertools
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Run = Callable[[], dict[str, Any]]


class Peer:
    """The calling side."""

    def __init__(self, name: str, python: str) -> None:
        # Without -I, radiomics.py in this folder would hide PyRadiomics.
        command = [python, "-I", __file__, name]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, **job: Any) -> dict[str, Any]:
        print(json.dumps(job, default=str), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


def timed(prepare: Callable[[], Run]) -> dict[str, float]:
    """Medians of up to 9 runs or 2 seconds, each on files that are opened anew, so that nothing is remembered."""
    times: list[tuple[float, float]] = []
    while len(times) < 9 and sum(whole for whole, _ in times) < 2:
        start = time.perf_counter()
        run, read = prepare(), time.perf_counter()
        run()
        times.append((time.perf_counter() - start, time.perf_counter() - read))
    return dict(zip(("from files", "in memory"), map(statistics.median, zip(*times, strict=True)), strict=True))


def like_pyradiomics(module: str, job: dict[str, Any]) -> Callable[[], Run]:
    import SimpleITK

    extractors = importlib.import_module(f"{module}.featureextractor")
    extractor = extractors.RadiomicsFeatureExtractor(job["parameters"], additionalInfo=False)

    def maps(image: Any, mask: Any) -> dict[str, Any]:
        inside, nearest = SimpleITK.GetArrayFromImage(mask) > 0, SimpleITK.sitkNearestNeighbor
        return {
            name: SimpleITK.GetArrayFromImage(SimpleITK.Resample(one, mask, interpolator=nearest))[inside]
            for name, one in extractor.execute(image, mask, voxelBased=True).items()
        }

    def prepare() -> Run:
        for memory in ("_preprocess_cache", "_preprocess_cache_order", "_discretization_cache"):  # flash-radiomics'
            getattr(extractor, memory, []).clear()
        image, mask = (SimpleITK.ReadImage(job[key]) for key in ("image", "mask"))
        return partial(maps if job.get("maps") else extractor.execute, image, mask)

    return prepare


def pictologics(job: dict[str, Any]) -> Callable[[], Run]:
    """Its nearest like: the same classes, bins, grid and filters, by IBSI's definitions."""
    os.environ["PICTOLOGICS_DISABLE_WARMUP"] = "1"
    import SimpleITK
    from pictologics import Image, RadiomicsPipeline

    def step(name: str, **params: Any) -> dict[str, Any]:
        return {"step": name, "params": params}

    textures = ["intensity", "glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
    extract = partial(step, "extract_features", include_spatial_intensity=False, include_local_intensity=False)
    before, bins, filters = [], step("discretise", method="FBS", bin_width=25, min_val=-1025), []
    if "mri" in job["parameters"]:
        before = [step("normalise", method="zscore", region="image")]
        before.append(step("resample", new_spacing=(1, 1, 1), interpolation="cubic"))
        bins, filters = (
            step("discretise", method="FBN", n_bins=25),
            [{"type": "log", "sigma_mm": s} for s in range(1, 6)],
        )
        bands = map("".join, itertools.product("LH", repeat=3))
        filters += [{"type": "wavelet", "wavelet": "coif1", "decomposition": band} for band in bands]
    configs = [[*before, bins, extract(families=[*textures, "morphology"])]]
    configs += [[*before, step("filter", **one), bins, extract(families=textures)] for one in filters]
    pipeline, names = RadiomicsPipeline(), list(map(str, range(len(configs))))
    for name, steps in zip(names, configs, strict=True):
        pipeline.add_config(name, steps)

    def prepare() -> Run:
        pictures = [SimpleITK.ReadImage(job[key]) for key in ("image", "mask")]
        image, mask = (
            Image(SimpleITK.GetArrayFromImage(one).T.astype(kind, order="C"), one.GetSpacing(), (0, 0, 0))
            for one, kind in zip(pictures, (float, np.uint8), strict=True)
        )
        return lambda: {
            f"{name}_{key}": value
            for name, found in pipeline.run(image, mask, config_names=names).items()
            for key, value in found.items()
        }

    return prepare


def answer(name: str, job: dict[str, Any]) -> dict[str, Any]:
    prepare = pictologics(job) if name == "pictologics" else like_pyradiomics(name, job)
    if job.get("timed"):
        return timed(prepare)
    return {"features": {key: np.asarray(one).tolist() for key, one in prepare()().items()}}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    answers, sys.stdout = sys.stdout, sys.stderr
    with tempfile.TemporaryDirectory() as os.environ["FLASH_RADIOMICS_HDF5_DIR"]:
        for line in sys.stdin:
            try:
                reply = answer(sys.argv[1], json.loads(line))
            except Exception as error:  # noqa: BLE001 - the caller compares refusals too
                reply = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(reply), file=answers, flush=True)
