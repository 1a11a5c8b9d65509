"""Loading a CT beside SimpleITK, and listing a large export."""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from command_line import timed
from common import seconds, show
from ct import write_ct
from pydicom import uid

import cystviewer

SYNTAXES = {
    "uncompressed": uid.ExplicitVRLittleEndian,
    "JPEG lossless": uid.JPEGLosslessSV1,
    "JPEG 2000": uid.JPEG2000Lossless,
}


def ours(folder: Path) -> np.ndarray:
    return cystviewer.open_image(folder).pixels[..., 0]


def simpleitk(folder: Path) -> sitk.Image:
    """Without the copy into NumPy."""
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def bytes_read() -> int:
    return int(Path("/proc/self/io").read_text().split()[1])


def loading(root: Path) -> None:
    for name, syntax in SYNTAXES.items():
        for slices in (30, 300):
            folder = write_ct(root / f"{name} {slices}", slices, syntax)
            assert np.array_equal(ours(folder), sitk.GetArrayFromImage(simpleitk(folder)))
            turns = [
                (seconds(ours, folder), seconds(simpleitk, folder))
                for _ in range(1 if "2000" in name and slices > 30 else 5)
            ]
            own, peer = (statistics.median(times) for times in zip(*turns, strict=True))
            show(f"{slices} slices, {name}", own * 1000, "ms", f"SimpleITK {peer * 1000:,.0f} ms: {peer / own:.2f}×")


def listing(root: Path) -> None:
    for series in range(100):
        write_ct(root / f"export/{series}", 200, side=128, PatientID=str(series // 4), SeriesNumber=series)
    before = bytes_read() if sys.platform == "linux" else 0
    time = seconds(cystviewer.open_images, root / "export")
    read = f"{(bytes_read() - before) / 20_000 / 1024:.1f} KiB read of each 34 KiB" if before else ""
    show("Listing 20,000 files in 100 series", time, "s", read)
    folders = sorted((root / "export").iterdir())
    show(
        "The same by SimpleITK, for series IDs alone",
        seconds(lambda: [sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(one)) for one in folders]),
        "s",
    )
    timed("The same by `cystviewer info`", "info", root / "export")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        loading(Path(scratch))
        listing(Path(scratch))
