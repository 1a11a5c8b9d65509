"""A model's findings and measurements as report sections."""

from cystviewer.core import Result
from cystviewer.models.sections import Cell, Section
from cystviewer.study.review import counted


def found_text(result: Result) -> str:
    counts = {"box": len(result.boxes), "mask": len(result.segments)}
    return " and ".join(counted(count, noun) for noun, count in counts.items() if count) or "no boxes or masks"


def result_sections(result: Result) -> list[Section]:
    sections = [Section("Notes", "\n".join(result.notes))] if result.notes else []
    for name, finding in result.findings.items():
        table: list[tuple[str, Cell]] = [("Class", "Probability"), *finding.probabilities.items()]
        sections.append(Section(f"{name}: {finding.value}", finding.reason, table if table[1:] else ()))
    if result.measurements:
        names = dict.fromkeys(name for region in result.measurements for name in region)
        rows = [(name, *(region.get(name) for region in result.measurements)) for name in names]
        header = ("", *(f"Region {at}" for at in range(1, len(result.measurements) + 1)))
        sections.append(Section("Measurements", table=[header, *rows]))
    return sections
