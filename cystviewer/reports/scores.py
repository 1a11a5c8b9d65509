"""Scores of boxes, as figures and as report sections."""

from typing import Any

from cystviewer.analysis.detection import RECALLS, Scores
from cystviewer.models.sections import Plot, Section

_HEADLINES = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "mean_iou": "Mean IoU of matched boxes",
    "false_per_field": "False boxes a field",
    "false_per_slide": "False boxes a slide",
    "ap": "AP (IoU 0.5 to 0.95)",
    "ap50": "AP at IoU 0.5",
    "ap75": "AP at IoU 0.75",
    "slide_sensitivity": "Slide sensitivity",
    "slide_specificity": "Slide specificity",
}
_COUNTED = ("matched", "missed", "false", "precision", "recall", "f1")


def score_figures(scores: Scores) -> dict[str, Any]:
    """As `score --json` prints them. What does not name an IoU is at 0.5."""
    by_iou = {str(iou): {name: getattr(counts, name) for name in _COUNTED} for iou, counts in scores.counts.items()}
    return {
        "images": len(scores.false_by_field),
        "slides": len(scores.false_by_slide),
        **by_iou["0.5"],
        **{name: getattr(scores, name) for name in _HEADLINES if name not in _COUNTED},
        "by_iou": by_iou,
        "false_by_slide": scores.false_by_slide,
        "false_by_field": {name: count for name, count in scores.false_by_field.items() if count},
        "precision_at_recall": {label: curve.tolist() for label, curve in scores.curves.items()},
    }


def precision_recall_plot(scores: Scores) -> Plot:
    lines = {label: (RECALLS.tolist(), curve.tolist()) for label, curve in scores.curves.items()}
    return Plot("Recall", "Precision", lines, unit_square=True)


def score_sections(scores: Scores) -> list[Section]:
    figures = score_figures(scores)
    by_iou = [(iou, *row.values()) for iou, row in figures["by_iou"].items()]
    sections = [
        Section(
            "Summary",
            table=[("Figure", "Value"), *((title, figures[name]) for name, title in _HEADLINES.items())],
            plots=[precision_recall_plot(scores)] if scores.curves else [],
        ),
        Section("By IoU", table=[("IoU", *(name.capitalize() for name in _COUNTED)), *by_iou]),
    ]
    if slides := [row for row in scores.false_by_slide.items() if row[1]]:
        sections.append(Section("False boxes by slide", table=[("Slide", "False boxes"), *slides]))
    return sections
