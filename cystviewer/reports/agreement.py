"""The agreement of two readers or models, as figures and as report sections."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

from cystviewer.models.sections import Section


@dataclass(frozen=True)
class LabelAgreement:
    """On one image, with all segments of that label taken together."""

    label: str
    dice: float
    iou: float
    hd95: float | None
    unit: str


@dataclass(frozen=True)
class CaseAgreement:
    image: str
    labels: list[LabelAgreement]
    findings: list[str]
    """Those that differ, with both answers."""
    frame: int
    """Where the outlines differ most."""

    @property
    def dice(self) -> float | None:
        return _mean(one.dice for one in self.labels)


@dataclass
class Agreement:
    cases: list[CaseAgreement] = field(default_factory=list)
    """The worst first."""
    kappa: dict[str, tuple[float | None, float, int]] = field(default_factory=dict)
    """By finding: κ, the share of equal answers, and the number of pairs."""
    icc: dict[str, tuple[float | None, int]] = field(default_factory=dict)


def _mean(values: Iterable[float | None]) -> float | None:
    return fmean(known) if (known := [value for value in values if value is not None]) else None


def _summary(rows: list[LabelAgreement]) -> dict[str, Any]:
    """Pixels are never averaged with millimetres."""
    unit = "mm" if any(one.unit == "mm" for one in rows) else "px"
    return {
        "dice": _mean(one.dice for one in rows),
        "iou": _mean(one.iou for one in rows),
        "hd95": _mean(one.hd95 for one in rows if one.unit == unit),
        "hd95_unit": unit,
        "outlines": len(rows),
    }


def agreement_figures(agreement: Agreement) -> dict[str, Any]:
    """As `score --json` prints them."""
    rows = [one for case in agreement.cases for one in case.labels]
    return _summary(rows) | {
        "by_label": {
            label: _summary([one for one in rows if one.label == label]) for label in {one.label: 0 for one in rows}
        },
        "kappa": {name: value for name, (value, _, _) in agreement.kappa.items()},
        "icc": {name: value for name, (value, _) in agreement.icc.items()},
        "cases": [asdict(case) | {"dice": case.dice} for case in agreement.cases],
    }


def agreement_sections(agreement: Agreement) -> list[Section]:
    figures, sections = agreement_figures(agreement), []
    if by_label := figures["by_label"]:
        rows = [
            (
                label,
                one["dice"],
                one["iou"],
                None if one["hd95"] is None else f"{one['hd95']:.1f} {one['hd95_unit']}",
                one["outlines"],
            )
            for label, one in [*by_label.items(), *[("all", figures)] * (len(by_label) > 1)]
        ]
        sections.append(Section("Outlines", table=[("Label", "Dice", "IoU", "HD95", "n"), *rows]))
    if agreement.kappa:
        answers = [(name, kappa, f"{equal:.0%}", count) for name, (kappa, equal, count) in agreement.kappa.items()]
        sections.append(Section("Findings", table=[("Finding", "Cohen's κ", "Equal", "n"), *answers]))
    if agreement.icc:
        measured = [(name.replace("_", " "), *pair) for name, pair in agreement.icc.items()]
        sections.append(Section("Measurements", table=[("Measure", "ICC(2,1)", "n"), *measured]))
    return sections


def worst_cases(agreement: Agreement, count: int = 20) -> Section:
    rows = [(case.image, case.dice, "; ".join(case.findings)) for case in agreement.cases[:count]]
    return Section("Most disagreement", table=[("Image", "Dice", "Findings that differ"), *rows])
