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

from benchmarks import ROOT
from benchmarks.common import Figures, memory

Run = Callable[[], dict[str, Any]]


class Peer:
    """The calling side."""

    def __init__(self, name: str, python: str) -> None:
        command, pipe = [python, "-m", __name__, name], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=ROOT)

    def ask(self, **job: Any) -> dict[str, Any]:
        print(json.dumps(job, default=str), file=self._process.stdin, flush=True)
        if "error" in (reply := json.loads(self._process.stdout.readline())):
            raise RuntimeError(reply["error"])
        return reply


def timed(prepare: Callable[[], Run]) -> Figures:
    """Medians of up to 15 runs or 1 second, each on files that are opened anew, so that nothing is remembered."""
    times: list[tuple[float, float]] = []
    while len(times) < 15 and sum(whole for whole, _ in times) < 1:
        start = time.perf_counter()
        run, read = prepare(), time.perf_counter()
        run()
        times.append((time.perf_counter() - start, time.perf_counter() - read))
    whole, in_memory = map(statistics.median, zip(*times, strict=True))
    return {"seconds": in_memory, "with reading the files, ms": whole * 1000}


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
        for kept in ("_preprocess_cache", "_preprocess_cache_order", "_discretization_cache"):  # flash-radiomics'
            getattr(extractor, kept, []).clear()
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
        return timed(prepare) | {"MiB": memory()}
    return {"features": {key: np.asarray(one).tolist() for key, one in prepare()().items()}}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    answers, sys.stdout = sys.stdout, sys.stderr
    with tempfile.TemporaryDirectory() as os.environ["FLASH_RADIOMICS_HDF5_DIR"]:
        for line in sys.stdin:
            try:
                reply = answer(sys.argv[1], json.loads(line))
            except Exception as error:  # noqa: BLE001 - the caller raises it
                reply = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(reply), file=answers, flush=True)
