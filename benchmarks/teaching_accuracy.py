"""What teaching the detector achieves: on three new looks, and on BCCD's blood cells, which need CYSTVIEWER_DATA.

python -m benchmarks.teaching_accuracy [looks] [white] [all] [--split val]
"""

import argparse
import os
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import looks

from benchmarks.common import seconds
from benchmarks.feature import data
from benchmarks.features.training import blood_smears
from cystviewer import load_model, open_image
from cystviewer.analysis.detection import Case, score
from cystviewer.formats.boxes import voc
from cystviewer.models import Context
from cystviewer.study.review import Review
from cystviewer.study.study import Study
from cystviewer.workflows.improving import improve, workshop
from cystviewer.workflows.scan import scan
from cystviewer.workflows.training import train


def new_looks(folder: Path) -> None:
    for look in looks.LOOKS:
        truth, old = looks.write(folder / look, look), load_model("pinworm")
        review = Review(Study(folder / look), "reader")
        list(scan(review, list(review.study.entries.values()), old, {}, Context()))
        looks.review_as(review, truth)
        took = seconds(improve, old, review, Context())
        before, after = (looks.errors(one, look, 60) for one in (old, load_model(workshop(review, old))))
        print(f"{look}, {took:.0f} s: of {before[0]} eggs, missed and false {before[1:]} → {after[1:]}", flush=True)


def blood(folder: Path, count: int | None, labels: str, split: str) -> None:
    root = data("eggs/bccd")
    names = {one: (root / f"ImageSets/Main/{one}.txt").read_text().split() for one in ("train", split)}
    out = folder / f"model {count}"
    took = seconds(train, load_model("pinworm"), blood_smears(count), out, {"labels": labels}, Context())
    model, cases = load_model(out), []
    for name in names[split]:
        result = model.run(open_image(root / f"JPEGImages/{name}.jpg"))
        truth = [one for one in voc.read(root / f"Annotations/{name}.xml").boxes if one.label in model.model.labels]
        cases.append(Case(name, truth, [*result.boxes, *result.candidates], result.threshold))
    white = [
        replace(
            one,
            truth=[box for box in one.truth if box.label == "WBC"],
            predicted=[box for box in one.predicted if box.label == "WBC"],
        )
        for one in cases
    ]
    scores = score(cases)
    each = {label: round(float(one.mean()), 3) for label, one in scores.curves.items()}
    note = f"white cells {score(white).counts[0.5]} at {result.threshold}; AP50 {scores.ap50:.3f} {each}"
    print(f"{labels or 'All classes'} from {len(names['train'][:count])} images, {took:.0f} s: {note}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["looks", "white", "all"])
    parser.add_argument("--split", default="test")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"CYSTVIEWER_HOME": home, "BENCHMARK_INPUTS": home}
        parts = {
            "looks": partial(new_looks, Path(home)),
            "white": partial(blood, Path(home), 50, "WBC", given.split),
            "all": partial(blood, Path(home), None, "", given.split),
        }
        for part in given.parts:
            parts[part]()
