"""Drawn inputs. Each is written once in a run, and a case that only asks for its folder imports nothing for it."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numpy as np

import cystviewer
from benchmarks.feature import READER, loaded

FIELD, SMALL = (2448, 1920), (320, 251)
EGG = 370
"""Its length in the paper's field, in pixels."""
TUBES = 10
TAPED = 0.05
"""Of a whole slide. The rest is blank glass."""


def written(write: Callable[..., object]) -> Callable[..., Path]:
    """For a function that fills the folder that it is given. The others call it without, and get the folder."""

    @wraps(write)
    def folder_of(*arguments: Any) -> Path:
        folder = Path(os.environ["BENCHMARK_INPUTS"], f"{write.__name__} {arguments}")
        if not (done := folder.with_name(f"{folder.name} done")).exists():
            folder.mkdir()
            write(folder, *arguments)
            done.touch()
        return folder

    return folder_of


def review_of(folder: Path, reader: str = READER) -> Any:
    from cystviewer.study.review import Review
    from cystviewer.study.study import Study

    return Review(Study(folder), reader)


def outlined(
    folder: Path, segments_of: Callable[[Any], list[Any]], reader: str = READER, reviewed: bool = False
) -> None:
    """Stores each entry's segments as the reader's."""
    from cystviewer.study.outlining import Outlining

    review = review_of(folder, reader)
    for entry in review.study.entries.values():
        Outlining(review, entry).add(segments_of(entry))
        if reviewed:
            review.set_reviewed(entry)
    review.study.close()


def tenfold(size: tuple[int, int], times: int) -> tuple[int, int]:
    """With that many times the area."""
    return round(size[0] * times**0.5), round(size[1] * times**0.5)


def drawn_fields(count: int, seed: int = 0, eggs: int = 1, size: tuple[int, int] = FIELD) -> Iterator[np.ndarray]:
    """RGB with camera noise, no two alike. Those that lose an egg at the margin are drawn again."""
    import cv2

    from cystviewer_pinworm.synthesis.demo import EGG_PX, draw_field

    rng, zoom = np.random.default_rng(seed), EGG / EGG_PX * size[0] / FIELD[0]
    width, height = (round(side / zoom) for side in size)
    grain = rng.integers(0, 6, (size[1], size[0], 3), np.uint8)
    while count:
        pixels, boxes = draw_field(rng, eggs)
        if sum(box.x1 < width and box.y1 < height for box in boxes) >= min(eggs, 10):
            count -= 1
            yield cv2.add(cv2.resize(pixels[:height, :width], size, interpolation=cv2.INTER_CUBIC), grain)


@cache
def _stock(count: int, size: tuple[int, int]) -> list[np.ndarray]:
    return list(drawn_fields(count, seed=1, size=size))


@written
def fields(folder: Path, count: int, suffix: str = ".jpg", size: tuple[int, int] = FIELD) -> None:
    """In slides of 200. Twenty different fields take turns, each copy with a mark of its own."""
    import cv2
    import tifffile

    stock = _stock(min(count, 20), size)
    for at in range(count):
        pixels, path = stock[at % len(stock)], folder / f"slide {at // 200}" / f"field {at}{suffix}"
        pixels[:8, :16] = np.unpackbits(np.array([at], ">u2").view(np.uint8))[:, None] * 255
        path.parent.mkdir(exist_ok=True)
        tifffile.imwrite(path, pixels) if suffix == ".tif" else cv2.imwrite(path, pixels[..., ::-1])


@written
def scanned_fields(folder: Path, count: int, suffix: str, size: tuple[int, int]) -> None:
    from cystviewer.models import Context
    from cystviewer.workflows.scan import scan

    fields.__wrapped__(folder, count, suffix, size)
    review, settings = review_of(folder), {"egg_length_px": EGG * size[0] / FIELD[0]}
    list(scan(review, list(review.study.entries.values()), loaded("pinworm"), settings, Context()))
    review.study.close()


@written
def coco_files(folder: Path, count: int) -> None:
    """For small fields: truth.json with 4 boxes on each, and found.json with 8."""
    rng = np.random.default_rng(0)
    truth = [
        {"id": at + 1, "image_id": at // 4, "category_id": 1, "iscrowd": 0, "area": 900}
        | {"bbox": [*rng.uniform(0, 200, 2).tolist(), 30, 30]}
        for at in range(4 * count)
    ]
    found = [one | {"bbox": (one["bbox"] + rng.normal(0, 2, 4)).tolist(), "score": rng.random()} for one in truth * 2]
    images = [{"id": at, "file_name": f"slide {at // 200}/field {at}.jpg"} for at in range(count)]
    content = {"images": images, "categories": [{"id": 1, "name": "pinworm_egg"}], "annotations": truth}
    (folder / "truth.json").write_text(json.dumps(content))
    (folder / "found.json").write_text(json.dumps(found))
    (folder / "named.json").write_text(json.dumps(content | {"annotations": found}))


@written
def reviewed_fields(folder: Path, count: int) -> None:
    """Small ones, with the boxes of truth.json."""
    from cystviewer.workflows.importing import import_annotations

    fields.__wrapped__(folder, count, ".jpg", SMALL)
    import_annotations(review := review_of(folder), coco_files(count) / "truth.json")
    review.study.close()


@written
def lessons(folder: Path, count: int) -> None:
    """Reviewed fields of 640×480 with a look that the detector does not know, four to a slide."""
    import looks

    truth = looks.write(folder, "egg-like artefact", count // 4)
    looks.review_as(review := review_of(folder), truth)
    review.study.close()


@written
def slide(folder: Path, side: int, pyramid: bool) -> None:
    import slides

    slides.write_slide(folder / "slide.tif", side, pyramid, TAPED)


@written
def ct(folder: Path, slices: int, syntax: str = "ExplicitVRLittleEndian", side: int = 512, series: int = 1) -> None:
    """A body with noise in a round field of view, with a header as long as a scanner's. Ten slices take turns."""
    from pydicom import dcmread, uid
    from scans import item, positions, write_series

    rng, (ys, xs) = np.random.default_rng(0), np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    body = np.where((xs / 0.85) ** 2 + (ys / 0.6) ** 2 < 1, 60, -990) - 50 * (np.hypot(xs - 0.2, ys) < 0.25)
    stock = np.where(np.hypot(xs, ys) < 1, body + rng.normal(0, 10, (10, side, side)), -1024).clip(-1024)
    tags = {
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "BitsStored": 12,
        "ReferencedImageSequence": [item(ReferencedSOPClassUID=uid.CTImageStorage, ReferencedSOPInstanceUID="1.2.3")],
        **dict.fromkeys(("Manufacturer", "InstitutionName", "StationName", "ProtocolName", "ConvolutionKernel"), "x"),
        **dict.fromkeys(("KVP", "TableHeight", "Exposure", "ExposureTime", "XRayTubeCurrent", "AcquisitionNumber"), 1),
    }
    write_series(first := folder / "0", stock.astype(np.int16), spacing=(0.7, 0.7), syntax=getattr(uid, syntax), **tags)
    datasets = []
    for file in list(first.iterdir()):
        block = (dataset := dcmread(file)).private_block(0x0019, "drawn", create=True)
        for at in range(80):
            block.add_new(at, "DS", "1.5")
        datasets.append(dataset)
        file.unlink()
    stem = "2.25.31415926535897932384"
    for at, place in enumerate(positions(slices, gap=1)):
        dataset = datasets[at % 10]
        dataset.InstanceNumber, dataset.ImagePositionPatient = at, place.tolist()
        dataset.SeriesInstanceUID, dataset.SOPInstanceUID = f"{stem}1000", f"{stem}1000.{at}"
        dataset.save_as(file := first / f"I{at}")
        for other in range(1, series):  # the same bytes with other UIDs, as pydicom writes slowly
            (folder / str(other)).mkdir(exist_ok=True)
            content = file.read_bytes().replace(f"{stem}1000".encode(), f"{stem}{1000 + other}".encode())
            (folder / str(other) / file.name).write_bytes(content)


def tube(slices: int, at: int = 0, shift: int = 0) -> Any:
    """140 pixels across, winding through every slice of a CT."""
    ys, xs = np.ogrid[-80:80, -80:80]
    mask = np.array([ys**2 + (xs - 9 * np.sin(frame / 30 + at)) ** 2 < 70**2 for frame in range(slices)])
    return cystviewer.Segment.at(
        f"organ {at}", mask, (0, 110 + 130 * (at % 2), 50 + 28 * at + shift), (slices, 512, 512)
    )


@written
def outlined_ct(folder: Path, slices: int) -> None:
    ct.__wrapped__(folder, slices)
    outlined(folder, lambda _: [tube(slices, at) for at in range(TUBES)])


@written
def ultrasounds(folder: Path, count: int) -> None:
    """DICOM files of 640×480."""
    from cystviewer.formats.dicom.writing import ultrasound_bytes
    from cystviewer_ovarian import phantoms

    rng = np.random.default_rng(count)
    for at in range(count):
        image = cystviewer.Image.from_array(phantoms.screen(rng)[0])
        (folder / f"{at}.dcm").write_bytes(ultrasound_bytes(image, str(at), ""))


@written
def cysts(folder: Path, count: int) -> None:
    """CTs of 22 slices, each with one outlined cyst of 60 mm that is not staged yet."""
    from cystviewer.formats.dicom.writing import ct_files
    from cystviewer_echino import phantoms

    for at in range(count):
        image, segments = phantoms.scan([("CE3b", -16, 0, 30)], at)
        (folder / str(at)).mkdir()
        for frame, content in enumerate(ct_files(image, str(at), "")):
            (folder / str(at) / str(frame)).write_bytes(content)
    outlined(folder, lambda _: [replace(segments[0], findings={})])


@written
def feature_table(folder: Path, rows: int, cols: int) -> None:
    """Forty hidden factors and noise. Twenty columns tell the class."""
    rng = np.random.default_rng(0)
    values, truth = rng.normal(size=(rows, 40)) @ rng.normal(size=(40, cols)), np.arange(rows) % 3 == 0
    values += 4 * rng.normal(size=values.shape) + 3 * np.outer(truth, np.arange(cols) < 20)
    header = ",".join([*(f"f{at}" for at in range(cols)), "target"])
    np.savetxt(folder / "table.csv", np.c_[values, truth], "%.9g", ",", header=header, comments="")
