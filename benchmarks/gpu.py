"""Times each network and GTF on the CPU and on CUDA, through Python and the command line: python -m benchmarks.gpu"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks import inputs
from benchmarks.common import cli, median_seconds, seconds
from cystviewer import Box, Image, load_model
from cystviewer.models import Context
from cystviewer.workflows.scan import scan
from cystviewer_ovarian import phantoms

Timing = Callable[[str], float]
STUDY = 200


def _runs(name: str, pictures: list[np.ndarray], device: str, **settings: object) -> float:
    """The median after the first, which loads the model. No two are alike, so nothing is remembered."""
    images = [Image.from_array(one, modality="US") if one.shape[-1] > 3 else Image.from_array(one) for one in pictures]
    return median_seconds(partial(load_model(name, device).run, **settings), images, 1)


def _copy(folder: Path) -> Path:
    return shutil.copytree(folder, Path(tempfile.mkdtemp(dir=folder.parent), "study"))


def _scan(name: str, folder: Path, device: str) -> float:
    review, model = inputs.review_of(_copy(folder)), load_model(name, device)
    entries = list(review.study.entries.values())
    model.run(review.study.image(entries[0]))

    def all_of_it() -> None:
        assert all(one.result for one in scan(review, entries, model, {}, Context()))
        review.study.close()

    return seconds(all_of_it)


def _command(name: str, folder: Path, device: str) -> float:
    return cli("run", name, _copy(folder), "--device", device)["seconds"]


def _study(folder: Path, pictures: list[np.ndarray]) -> Path:
    folder.mkdir()
    for at in range(STUDY):
        cv2.imwrite(folder / f"{at}.jpg", np.roll(pictures[at % len(pictures)], at // len(pictures), 1))
    return folder


def cases(scratch: Path) -> Iterator[tuple[str, Timing]]:
    rng = np.random.default_rng(8)
    fields, frames = list(inputs.drawn_fields(8, 8)), [phantoms.screen(rng)[0] for _ in range(8)]
    clips = [np.array([np.roll(one, at, 1) for at in range(100)]) for one in frames[:2]]
    yield "Detector, a calibrated 2448×1920 field", partial(_runs, "pinworm", fields, egg_length_px=inputs.EGG)
    yield "The same, uncalibrated", partial(_runs, "pinworm", fields)
    yield "The same by `windows`", partial(_runs, "pinworm", fields[:3], method="windows", egg_length_px=inputs.EGG)
    for title, name in (("Ovarian segmenter", "ovarian"), ("GTF", "gtf")):
        yield f"{title}, a 640×480 frame", partial(_runs, name, frames)
        yield f"{title}, a clip of 100", partial(_runs, name, clips)
    yield (
        "SAM, a box on a new frame",
        partial(_runs, "outline", frames, method="sam", prompts=[Box(200, 150, 420, 330)]),
    )
    for title, name, pictures in (("fields", "pinworm", fields), ("ultrasounds", "ovarian", frames)):
        folder = _study(scratch / name, pictures)
        yield f"Scan {STUDY} JPEG {title}, with reading and storing", partial(_scan, name, folder)
        yield "The same by the command line, with its start", partial(_command, name, folder)


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("This computer has no CUDA GPU.")
    print(f"{torch.cuda.get_device_name()}, {torch.get_num_threads()} CPU threads, torch {torch.__version__}\n")
    print("| Job | CPU | CUDA | Times faster | GPU memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CYSTVIEWER_HOME"] = f"{scratch}/home"
        for title, timing in cases(Path(scratch)):
            torch.cuda.reset_peak_memory_stats()
            held = torch.cuda.memory_allocated()
            cpu, cuda = timing("cpu"), timing("cuda")
            peak = (torch.cuda.max_memory_allocated() - held) / 2**20
            memory = f"{peak:,.0f} MiB" if peak else ""
            print(f"| {title} | {cpu * 1e3:,.0f} ms | {cuda * 1e3:,.0f} ms | {cpu / cuda:.1f} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
