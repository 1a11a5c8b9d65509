"""Whole commands on a small and a large study, with peak memory, and scoring beside pycocotools."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import show, write_fields

COCO_EVAL = (
    "import sys; from pycocotools.coco import COCO; from pycocotools.cocoeval import COCOeval; t = COCO(sys.argv[1]); "
    "e = COCOeval(t, t.loadRes(sys.argv[2]), 'bbox'); e.evaluate(); e.accumulate(); e.summarize()"
)


def timed(name: str, *arguments: object, program: tuple[str, ...] = ("-m", "cystviewer")) -> None:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *program, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, name
    show(name, time.perf_counter() - start, "s", f"peak {usage.ru_maxrss / 1024:,.0f} MiB")


def coco_files(folder: Path, count: int) -> tuple[Path, Path]:
    rng = np.random.default_rng(0)
    truth = [
        {"id": at + 1, "image_id": at // 4, "category_id": 1, "iscrowd": 0, "area": 900}
        | {"bbox": [*rng.uniform(0, 200, 2).tolist(), 30, 30]}
        for at in range(4 * count)
    ]
    found = [one | {"bbox": (one["bbox"] + rng.normal(0, 2, 4)).tolist(), "score": rng.random()} for one in truth * 2]
    images = [{"id": at, "file_name": f"slide {at // 200}/field {at}.jpg"} for at in range(count)]
    content = {"images": images, "categories": [{"id": 1, "name": "pinworm_egg"}], "annotations": truth}
    (true := folder / "truth.json").write_text(json.dumps(content))
    (predicted := folder / "found.json").write_text(json.dumps(found))
    return true, predicted


def main(root: Path) -> None:
    os.environ["CYSTVIEWER_HOME"] = str(root / "home")
    timed("cystviewer --help", "--help")
    if not os.fork():  # in a child, since a command's peak memory starts from that of the process that runs it
        write_fields(root / "slide", 200, ".jpg")
        for count in (500, 5000):
            write_fields(root / str(count), count, ".jpg", (320, 251))
        os._exit(0)
    os.wait()
    timed("run, one 2448×1920 JPEG", "run", "pinworm", root / "slide/slide 0/field 0.jpg")
    timed("run, 200 of them, known scale", "run", "pinworm", root / "slide", "--set", "egg_length_px=370")
    timed("run, 200 of them, unknown scale", "run", "pinworm", root / "slide")
    for count in (500, 5000):
        study, (true, predicted) = root / str(count), coco_files(root, count)
        timed(f"run, {count:,} small fields", "run", "pinworm", study, "--set", "egg_length_px=48")
        timed("  import, 4 boxes on each", "import", study, true)
        timed("  info", "info", study)
        timed("  export as YOLO", "export", study, "--format", "yolo", "--out", root / f"yolo {count}")
        timed("  report", "report", study, "--out", root / "report.html")
        timed("  score of two COCO files", "score", "--truth", true, "--predicted", predicted, "--json")
        timed("  the same by pycocotools", true, predicted, program=("-c", COCO_EVAL))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
