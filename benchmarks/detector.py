"""One field through Python, beside the paper's scan and YOLO11n. Every call gets a field it has not seen."""

import sys

import torch
from common import EGG, fields, median_ms, seconds, show

import cystviewer
from cystviewer import Image


def yolo_ms(rows: int, cols: int) -> float:
    """The bare network, fused, in the faster of the two memory layouts. Its weights do not affect its time."""
    from ultralytics.nn.tasks import DetectionModel

    times = []
    for layout in (torch.contiguous_format, torch.channels_last):
        network = DetectionModel("yolo11n.yaml", verbose=False).fuse(verbose=False).eval().to(memory_format=layout)
        with torch.inference_mode():
            times.append(median_ms(network, (torch.rand(1, 3, rows, cols).to(memory_format=layout) for _ in range(23))))
    return min(times)


def main() -> None:
    model = cystviewer.load_model("pinworm", "cpu")

    def ms(seed: int, settings: dict[str, float], **drawn: object) -> float:
        return median_ms(
            lambda pixels: model.run(Image.from_array(pixels), **settings), list(fields(33, seed, **drawn))
        )

    known = ms(10, {"egg_length_px": EGG})
    show("2448×1920, one egg, known scale", known, "ms")
    unknown = ms(11, {})
    show("2448×1920, one egg, unknown scale", unknown, "ms", f"{unknown / known:.1f}× the known scale")
    show("2448×1920, no egg, known scale", ms(12, {"egg_length_px": EGG}, eggs=0), "ms")
    show("2448×1920, ten eggs or more, known scale", ms(13, {"egg_length_px": EGG}, eggs=16), "ms")
    show("640×502, one egg, unknown scale", ms(14, {}, size=(640, 502)), "ms")
    for rows in (640, 512):
        peer = yolo_ms(rows, 640)
        show(f"YOLO11n, bare network at 640×{rows}", peer, "ms", f"{peer / known:.1f}× ours")
    if "--quick" not in sys.argv:
        paper = seconds(model.run, Image.from_array(next(fields(1, 15))), method="windows", egg_length_px=EGG)
        show("The paper's 1,344 windows (method=windows)", paper, "s", f"{paper * 1000 / known:,.0f}× ours")


if __name__ == "__main__":
    main()
