import os
import subprocess
import sys
from pathlib import Path

CASES = 800 if os.environ.get("CYSTVIEWER_LONG_TESTS") else 12


def test_a_damaged_file_gives_a_result_or_an_error_that_names_it(tmp_path):
    program = Path(__file__).parents[1] / "fuzzing.py"
    done = subprocess.run([sys.executable, program, tmp_path, "0", str(CASES)], capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.splitlines() == [f"{63 * CASES} cases"]
