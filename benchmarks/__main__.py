"""Times every feature through the window, the command line and Python, beside its peers. It needs Linux."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Timer
from typing import Any

from benchmarks import ROOT, tables
from benchmarks.feature import Feature, Missing
from benchmarks.features import FEATURES

CASE_SECONDS, LONG_CASE_SECONDS = 400, 1200
Record = dict[str, Any]


def case(feature: type[Feature], way: str, sizes: list[int]) -> Iterator[Record]:
    """In a new process with a new home, so that nothing is remembered."""
    command, left = [sys.executable, "-m", "benchmarks.case", feature.name, way, *map(str, sizes)], list(sizes)
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+", errors="replace") as log:
        own = {"TMPDIR": scratch, "CYSTVIEWER_HOME": f"{scratch}/home", "NAPARI_CONFIG": f"{scratch}/napari.yaml"}
        options = {"env": os.environ | own, "cwd": ROOT, "process_group": 0}
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, **options)

        def stop() -> None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        (limit := Timer(LONG_CASE_SECONDS if feature.on_request else CASE_SECONDS, stop)).start()
        failed = False
        try:
            for record in map(json.loads, process.stdout):
                left.remove(record["size"])
                failed |= record.get("problem") == "failed"
                yield record
        finally:
            limit.cancel()
            stop()
            process.wait()
        if failed or left:
            log.seek(0)
            print(log.read()[-3000:], file=sys.stderr)
    yield from ({"size": size, "problem": "crashed or timed out"} for size in left)


def records(feature: type[Feature], usual: bool, only: list[str] | None) -> Iterator[Record]:
    sizes = list(feature.sizes[: 1 if usual else None])
    if not (ways := [way for way in feature.ways() if way in (only or [way])]):
        return
    try:
        for size in sizes:
            feature(size).source()
    except Exception as error:  # noqa: BLE001 - the other features go on
        problem = str(error) if isinstance(error, Missing) else f"its input failed: {error!r}"
        yield from ({"way": way, "size": size, "problem": problem} for way in ways for size in sizes)
        return
    os.sync()
    for way in ways:
        for some in [[size] for size in sizes] if feature.apart else [sizes]:
            yield from ({"way": way} | one for one in case(feature, way, some))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FEATURE", help=f"all if none is named, of: {', '.join(FEATURES)}")
    parser.add_argument("--usual", action="store_true", help="the smallest input of each alone")
    parser.add_argument("--only", action="append", metavar="WAY", help="window, command, python or a peer's method")
    parser.add_argument("--tables", action="store_true", help="run nothing, and print the latest result of each case")
    parser.add_argument("--results", type=Path, default=ROOT / "benchmarks/results.jsonl", help="where they are added")
    given = parser.parse_args()
    if unknown := set(given.names) - set(FEATURES):
        parser.error(f"there is no feature {', '.join(unknown)}")
    if given.tables:
        print(tables.page([json.loads(line) for line in given.results.read_text().splitlines()]))
        return
    chosen, found = given.names or [name for name, one in FEATURES.items() if not one.on_request], []
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch, given.results.open("a") as file:
        os.environ |= {"BENCHMARK_INPUTS": scratch, "CYSTVIEWER_HOME": f"{scratch}/home"}
        for name in chosen:
            for one in records(FEATURES[name], given.usual, given.only):
                found.append(record := {"feature": name} | one)
                print(json.dumps(record), file=file, flush=True)
                print(f"{time.monotonic() - start:5.0f} s  {tables.line(record)}", file=sys.stderr, flush=True)
    print(tables.page(found))


if __name__ == "__main__":
    main()
