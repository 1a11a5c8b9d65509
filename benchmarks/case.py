"""The process of one case: a feature through one interface or peer. It writes a line of JSON for each size."""

import json
import os
import sys
import traceback

from benchmarks.common import memory
from benchmarks.feature import Missing
from benchmarks.features import FEATURES


def outcome(name: str, way: str, size: int) -> dict[str, object]:
    try:
        found = getattr(FEATURES[name](size), way)()
    except Missing as reason:
        return {"problem": str(reason)}
    except Exception:  # noqa: BLE001 - the other sizes go on
        traceback.print_exc()
        return {"problem": "failed"}
    return {"figures": {"MiB": memory()} | (found if isinstance(found, dict) else {"seconds": found})}


if __name__ == "__main__":
    name, way, *sizes = sys.argv[1:]
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for size in map(int, sizes):
        print(json.dumps({"size": size} | outcome(name, way, size)), file=answers, flush=True)
    os._exit(0)  # a window's threads need not end first
