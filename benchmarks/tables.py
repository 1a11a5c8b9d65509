"""The results as Markdown."""

from collections.abc import Iterable, Iterator
from typing import Any

from benchmarks.feature import INTERFACES
from benchmarks.features import FEATURES
from benchmarks.targets import TARGETS, Results

Record = dict[str, Any]
Cases = dict[tuple[str, str, int], Record]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cell(record: Record | None) -> str:
    if not record:
        return "not run"
    if "problem" in record:
        return record["problem"]
    time, peak = record["figures"]["seconds"], record["figures"]["MiB"]
    return f"{number(time * 1000)} ms, {peak:,.0f} MiB" if time < 1 else f"{number(time)} s, {peak:,.0f} MiB"


def further(record: Record) -> str:
    """A figure's name ends with its unit, after a comma."""
    named = ((*name.partition(", "), value) for name, value in record.get("figures", {}).items())
    return "; ".join(f"{name} {number(value)} {unit}" for name, _, unit, value in named if unit)


def line(record: Record) -> str:
    return f"{record['feature']}, {record['way']}, {record['size']:,}: {cell(record)}  {further(record)}"


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header = list(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _times(cases: Cases) -> Iterator[list[str]]:
    for name, feature in FEATURES.items():
        title, ways = f"{feature.title} (`{name}`)", feature.ways()
        for size in feature.sizes:
            own, peers = {way: cases.get((name, way, size)) for way in ways}, []
            if not any(own.values()):
                continue
            for way, method in feature.peers().items():
                peers.append(f"{method.title}: {cell(own[way])}")
                theirs, ours = ((own[one] or {}).get("figures") for one in (way, method.against))
                if theirs and ours:
                    peers[-1] += f" (**{number(theirs['seconds'] / ours['seconds'])}×** {method.against[0].upper()})"
            ours = [cell(own[way]) if way in ways else "–" for way in INTERFACES]
            yield [title, feature(size).input, *ours, "<br>".join(peers) or "–"]
            title = ""


def _further(cases: Cases) -> Iterator[list[str]]:
    for name, feature in FEATURES.items():
        for way in INTERFACES:
            for size in feature.sizes:
                if text := further(cases.get((name, way, size), {})):
                    yield [f"`{name}`", feature(size).input, INTERFACES[way], text]


def _targets(cases: Cases) -> Iterator[list[str]]:
    results = Results({key: one["figures"] for key, one in cases.items() if "figures" in one})
    for target in TARGETS:
        try:
            value = target.measure(results)
        except KeyError:
            yield [target.text, target.limit, "not measured", ""]
        else:
            yield [target.text, target.limit, number(value) + target.unit, "met" if target.met(value) else "**missed**"]


def page(records: Iterable[Record]) -> str:
    cases = {(one["feature"], one["way"], one["size"]): one for one in records}
    parts = {
        "Times and peak memory": table(["Feature", "Input", *INTERFACES.values(), "Peers"], _times(cases)),
        "Targets": table(["What", "Target", "Measured", ""], _targets(cases)),
        "Further figures": table(["Feature", "Input", "Through", "Figures"], _further(cases)),
    }
    return "\n\n".join(f"## {title}\n\n{text}" for title, text in parts.items())
