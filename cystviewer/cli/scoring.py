"""The `score` command."""

from pathlib import Path
from typing import Any

from cystviewer.cli.inputs import study_at
from cystviewer.cli.output import Output
from cystviewer.models import Section
from cystviewer.reports.agreement import agreement_figures, agreement_sections, worst_cases
from cystviewer.reports.scores import score_figures, score_sections
from cystviewer.workflows import scoring


def score(
    output: Output, path: Path | None, truth: str, predicted: str, threshold: float | None, annotations: Path | None
) -> None:
    study = study_at(output, path, annotations) if path else None
    with output.working("Scoring") as context:
        compared = scoring.compare(study, truth, predicted, threshold, context)
    output.problems(compared.problems)
    output.result(figures_of(compared) | {"notes": compared.notes}, "", sections_of(compared), compared.notes)


def figures_of(compared: scoring.Comparison) -> dict[str, Any]:
    scores, agreement = compared.scores, compared.agreement
    figures = {"images": len(agreement.cases)} | agreement_figures(agreement) if agreement else {}
    return figures | (score_figures(scores) if scores else {})


def sections_of(compared: scoring.Comparison) -> list[Section]:
    scores, agreement = compared.scores, compared.agreement
    sections = [*agreement_sections(agreement), worst_cases(agreement)] if agreement else []
    return sections + (score_sections(scores) if scores else [])
