"""Speed and memory beside peers, by `python -m benchmarks`, and the longer checks of accuracy."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))  # for the scans and slides that the tests draw
