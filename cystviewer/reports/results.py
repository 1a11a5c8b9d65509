"""A model's findings and measurements as report sections."""

from collections.abc import Sequence
from dataclasses import replace

from cystviewer.core import Finding, Result
from cystviewer.core.words import counted
from cystviewer.models.sections import Cell, Section


def found_text(result: Result) -> str:
    counts = {"box": len(result.boxes), "mask": len(result.segments)}
    found = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    found += "".join(f", confidence {one.score:.2f}" for one in result.segments[:1] if one.score is not None)
    others = [f"{name} {one.value}" for name, one in result.findings.items()]
    others += [f"{counted(len(result.measurements), 'region')} measured"] * bool(result.measurements and not others)
    pictures = [f"the picture '{name}'" for name in result.images if name != "heatmap"]
    return found or ", ".join([*others, *pictures]) or "no boxes or masks"


def finding_sections(result: Result) -> list[Section]:
    sections = []
    for name, finding in result.findings.items():
        ranked = sorted(finding.probabilities.items(), key=lambda pair: -pair[1])
        table: list[tuple[str, Cell]] = [("Class", "Probability"), *ranked]
        sections.append(Section(f"{name}: {finding.value}", finding.reason, table if ranked else ()))
    return sections


def likely_text(finding: Finding) -> str:
    """Its three likeliest answers, in a line."""
    ranked = sorted(finding.probabilities.items(), key=lambda pair: -pair[1])[:3]
    answers = [f"{name.replace('_', ' ')} {share:.0%}" for name, share in ranked] or [str(finding.value)]
    return " ".join([finding.reason, ", ".join(answers)]).strip()


def result_sections(result: Result, own: Sequence[Section] = ()) -> list[Section]:
    """A model's `own` sections stand in place of the plain tables of its findings."""
    sections = [Section("Notes", "\n".join(result.notes))] if result.notes else []
    sections += [*(replace(one, table=()) if own else one for one in finding_sections(result)), *own]
    if result.measurements:
        names = dict.fromkeys(
            name for region in result.measurements for name in region if name != "diagnostics_settings"
        )
        rows = [(name, *(region.get(name) for region in result.measurements)) for name in names]
        header = ("", *(f"Region {at}" for at in range(1, len(result.measurements) + 1)))
        sections.append(Section("Measurements", table=[header, *rows]))
    return sections
