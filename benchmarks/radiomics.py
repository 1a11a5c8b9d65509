"""The extractor's speed beside its peers', each of which is installed in a Python of its own.

CYSTVIEWER_DATA=... python benchmarks/radiomics.py PYTHON_WITH_PYRADIOMICS [--flash PYTHON] [--pictologics PYTHON]
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from common import seconds, show
from radiomics_peer import Peer, Run, timed

import cystviewer

DATA = Path(os.environ["CYSTVIEWER_DATA"]).resolve() / "radiomics"
CASES = {
    name: [DATA / f"cases/{name}_{kind}.nrrd" for kind in ("image", "label")] for name in ("breast1", "lung1", "brain1")
} | {
    name: [DATA / f"cohort/{kind}/{name}.nii.gz" for kind in ("images", "masks")]
    for name in ("STS_002", "STS_010", "STS_001", "STS_013")
}
OURS = [sys.executable, "-m", "cystviewer", "run", "radiomics"]


def ours(image_path: Path, mask_path: Path, **settings: object) -> Run:
    image = cystviewer.open_image(image_path)
    image.read()
    return partial(MODEL.run, image, cystviewer.open_segments(mask_path, image), **settings)


def lesions(preset: str, peers: dict[str, Peer]) -> None:
    parameters, ratios = DATA / f"expected/{preset}.yaml", {}
    print(f"\n{preset}.yaml, ms in memory (from files)")
    for at, (case, (image, mask)) in enumerate(CASES.items()):
        job, prepare = {"image": image, "mask": mask, "parameters": parameters}, partial(ours, image, mask)
        voxels = prepare()().measurements[0]["diagnostics_voxels"]
        times = {"CystViewer": timed(partial(prepare, parameters=parameters))}
        for name, peer in peers.items():
            if not at or name == "pictologics":  # which compiles other code for a large lesion
                peer.ask(**job)
            times[name] = peer.ask(**job, timed=True)
            for how, own in times["CystViewer"].items():
                ratios.setdefault(f"{name}, {how}", []).append(times[name][how] / own)
        cells = (
            f"{name} {one['in memory'] * 1e3:,.1f} ({one['from files'] * 1e3:,.0f})" for name, one in times.items()
        )
        print(f"{case:<8}{voxels:>8,} voxels", *cells, sep="   ", flush=True)
    for name, each in ratios.items():
        show(f"Speed over {name}", geometric_mean(each), "×", f"geometric mean; the least is {min(each):.1f}")


def cohort(python: str, folder: Path) -> None:
    with (DATA / "cohort/labels.csv").open() as file:
        rows = [f"{DATA}/cohort/{row['image']},{DATA}/cohort/{row['mask']}\n" for row in csv.DictReader(file)]
    (batch := folder / "batch.csv").write_text("Image,Mask\n" + "".join(rows))
    call = partial(seconds, subprocess.run, check=True, capture_output=True, cwd=folder)
    own = median(call([*OURS, batch, "--out", f"{at}.csv"]) for at in range(3))
    theirs = call([Path(python).with_name("pyradiomics"), batch, "-o", "theirs.csv", "-f", "csv", "--jobs", "2"])
    assert len((folder / "theirs.csv").read_text().splitlines()) == len(rows) + 1
    show(
        f"\n{len(rows)} patients, from files to table",
        own * 1000,
        "ms",
        f"PyRadiomics {theirs:.1f} s: {theirs / own:.1f}×",
    )


def compiling(folder: Path) -> None:
    (batch := folder / "one.csv").write_text("Image,Mask\n{},{}\n".format(*CASES["breast1"]))
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    for title in ("First command, which compiles", "Next command"):
        show(title, seconds(subprocess.run, [*OURS, batch], env=fresh, check=True, capture_output=True), "s")


def study(folder: Path) -> None:
    rng, command = np.random.default_rng(0), [sys.executable, "-m", "cystviewer", "train", "radiomics"]
    for rows, cols in ((160, 2000), (1600, 2000)):
        values, truth = rng.normal(size=(rows, 40)) @ rng.normal(size=(40, cols)), np.arange(rows) % 3 == 0
        values += 4 * rng.normal(size=values.shape) + 3 * np.outer(truth, np.arange(cols) < 20)
        header = ",".join([*(f"f{at}" for at in range(cols)), "target"])
        np.savetxt(table := folder / f"{rows}.csv", np.c_[values, truth], "%.9g", ",", header=header, comments="")
        took = seconds(subprocess.run, [*command, table, "--out", folder / str(rows)], check=True, capture_output=True)
        show(f"A study of {rows:,} × {cols:,}, from table to report", took, "s")


def maps() -> None:
    for name in ("firstorder_Entropy", "glcm_Contrast", "glcm_MCC", "glrlm_RunEntropy", "glszm_ZoneEntropy"):
        took = timed(partial(ours, *CASES["STS_010"], feature_map=f"original_{name}"))["in memory"]
        show(f"Map of {name} on STS_010", took * 1000, "ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--flash")
    parser.add_argument("--pictologics")
    parser.add_argument("--only", action="append", choices=("original", "mri", "cohort", "compiling", "maps", "study"))
    given, MODEL = parser.parse_args(), cystviewer.load_model("radiomics")
    pythons = {"radiomics": given.python, "flash_radiomics": given.flash, "pictologics": given.pictologics}
    peers = {name: Peer(name, python) for name, python in pythons.items() if python}
    with tempfile.TemporaryDirectory() as scratch:
        parts = {preset: partial(lesions, preset, peers) for preset in ("original", "mri")} | {"maps": maps}
        parts |= {
            "cohort": partial(cohort, given.python, Path(scratch)),
            "study": partial(study, Path(scratch)),
            "compiling": partial(compiling, Path(scratch)),
        }
        for part in given.only or parts:
            parts[part]()
