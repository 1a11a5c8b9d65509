"""The speed and memory that the product must have, all at once."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.common import STALL, Figures
from benchmarks.features import FEATURES


@dataclass(frozen=True)
class Results:
    """What is not among them raises KeyError. `at` counts a feature's sizes."""

    cases: dict[tuple[str, str, int], Figures]

    def __call__(self, name: str, way: str, at: int = 0, figure: str = "seconds") -> float:
        return self.cases[name, way, FEATURES[name].sizes[at]][figure]

    def speed(self, name: str, peer: str, at: int = 0) -> float:
        """How many times as fast as that peer we are."""
        return self(name, peer, at) / self(name, getattr(FEATURES[name], peer).against, at)

    def speeds(self, name: str, *peers: str) -> list[float]:
        """At each size, against the fastest of those."""
        return [min(self.speed(name, peer, at) for peer in peers) for at in range(len(FEATURES[name].sizes))]

    def growth(self, name: str, way: str, figure: str = "seconds") -> float:
        return self(name, way, -1, figure) / self(name, way, 0, figure)


@dataclass(frozen=True)
class Target:
    text: str
    measure: Callable[[Results], float]
    least: float | None = None
    most: float | None = None
    unit: str = "×"

    @property
    def limit(self) -> str:
        return f"≥ {self.least:,g}{self.unit}" if self.most is None else f"≤ {self.most:,g}{self.unit}"

    def met(self, value: float) -> bool:
        return value >= self.least if self.most is None else value <= self.most


def _stall(got: Results) -> float:
    return max(got(name, "window", -1, STALL) for name in ("pinworm-known", "pinworm-unknown"))


def _stroke_growth(got: Results) -> float:
    return max(got.growth("masks", "window", f"{one} shown and saved, ms") for one in ("a stroke", "its undo"))


def _worst_lesion(got: Results) -> float:
    return min(*got.speeds("radiomics", "pyradiomics"), *got.speeds("radiomics-filters", "pyradiomics"))


def _lesions(name: str, *peers: str) -> Callable[[Results], float]:
    return lambda got: geometric_mean(got.speeds(name, *peers))


TARGETS = [
    Target("Start of the window, over stock napari's", lambda got: 1 / got.speed("start", "napari"), most=1.3),
    Target("Opening 5,000 fields", lambda got: got("open", "window", -1), most=10, unit=" s"),
    Target("Next JPEG field, against stock napari", lambda got: got.speed("next-jpeg", "napari"), 3),
    Target("Next TIFF field, against stock napari", lambda got: got.speed("next-tiff", "napari"), 3),
    Target("A field of known scale, against the paper's scan", lambda got: got.speed("field-known", "paper"), 500),
    Target("The same, against YOLO11n", lambda got: got.speed("field-known", "yolo"), 2),
    Target(
        "A field of unknown scale, over a known one",
        lambda got: got("field-unknown", "python") / got("field-known", "python"),
        most=10,
    ),
    Target("Longest stall during a scan", _stall, most=100, unit=" ms"),
    Target(
        "The same while boxes are accepted",
        lambda got: got("pinworm-reviewing", "window", -1, STALL),
        most=100,
        unit=" ms",
    ),
    Target(
        "Memory of a scan of 5,000 fields, over 500",
        lambda got: got.growth("pinworm-small", "command", "MiB"),
        most=1.1,
    ),
    Target("Memory on a slide of 50,000 px", lambda got: got("slide", "command", -1, "MiB"), most=1907, unit=" MiB"),
    Target("Memory on a slide of ten times the area", lambda got: got.growth("slide", "command", "MiB"), most=1.1),
    Target("A 300-slice CT, against SimpleITK", lambda got: got.speed("ct", "simpleitk", -1), 2),
    Target("The same in JPEG lossless", lambda got: got.speed("ct-jpeg", "simpleitk", -1), 2),
    Target("The same in JPEG 2000", lambda got: got.speed("ct-jpeg2000", "simpleitk", -1), 1),
    Target(
        "Slices of that which are read when the first shows",
        lambda got: got("ct-jpeg2000", "window", -1, "read by then, %"),
        most=99,
        unit="%",
    ),
    Target(
        "Read of each 34 KiB file in listing 20,000",
        lambda got: got("list", "python", -1, "read of each file, KiB"),
        most=8,
        unit=" KiB",
    ),
    Target(
        "Memory for 1,000 slices with ten segments, over the CT's size",
        lambda got: got("masks", "window", -1, "memory beyond the empty app, × the CT"),
        most=2,
    ),
    Target("A stroke or its undo there, over that on 100 slices", _stroke_growth, most=1.25),
    Target("GTF on 512×512, against non-local means", lambda got: got.speed("gtf-frame", "opencv"), 2),
    Target("The ovarian pipeline, against a bare U-Net", lambda got: got.speed("ovarian-frame", "unet"), 2),
    Target("INCA's sweep, against scikit-learn", lambda got: got.speed("inca", "sklearn", -1), 50),
    Target("107 features, against PyRadiomics", _lesions("radiomics", "pyradiomics"), 10),
    Target("1,316 features, against PyRadiomics", _lesions("radiomics-filters", "pyradiomics"), 5),
    Target("The worst lesion of those", _worst_lesion, 1),
    Target("107 features, against the fastest other peer", _lesions("radiomics", "flash", "pictologics"), 2),
    Target("1,316 features, likewise", _lesions("radiomics-filters", "flash", "pictologics"), 2),
    Target("49 patients, against PyRadiomics' batch mode", lambda got: got.speed("cohort", "pyradiomics", -1), 5),
    Target("The first radiomics command, which compiles", lambda got: got("compile", "command"), most=30, unit=" s"),
    Target("A radiomics study of 160 × 2,000", lambda got: got("signature", "command"), most=60, unit=" s"),
    Target("Training on 50 images of BCCD", lambda got: got("train-bccd", "command"), most=300, unit=" s"),
    Target("Training the default stager on MRI", lambda got: got("train-stager", "command"), most=600, unit=" s"),
]
