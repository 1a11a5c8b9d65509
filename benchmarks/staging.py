"""INCA's sweep beside scikit-learn, and how long the reader waits for evidence and for a suggestion."""

from functools import cache, partial

import numpy as np
from common import median_ms, seconds, show
from sklearn.neighbors import KNeighborsClassifier

from cystviewer import Finding, load_model
from cystviewer.models import Context, Lesion, Subject
from cystviewer_echino import inca, learner, patches, phantoms


def sweep() -> None:
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=2416)
    features = rng.normal(size=(2416, 2048)) + rng.normal(size=(5, 2048))[truth] * np.geomspace(0.3, 0.002, 2048)
    known, asked = np.split(features[:, : inca.MOST], [cut := round(0.7 * len(truth))])
    ours = partial(inca.sweep, known, truth[:cut], asked, truth[cut:], inca.FEWEST)
    found, each, own = ours(), [], median_ms(lambda _: ours(), range(4), 1) / 1000

    def theirs() -> None:
        for count in range(inca.FEWEST, inca.MOST + 1):
            each.append(KNeighborsClassifier(1).fit(known[:, :count], truth[:cut]).score(asked[:, :count], truth[cut:]))

    took = seconds(theirs)
    assert found.tolist() == each
    note = f"scikit-learn {took:.1f} s: {took / own:.0f}×; both keep {inca.FEWEST + found.argmax()}"
    show("INCA's sweep over 2,416 × 2,048", own * 1000, "ms", note)


@cache
def cyst(seed: int, radius: float = 30, slices: int = 22) -> tuple:
    image, (segment,) = phantoms.scan([("CE3b", -16, 0, radius)], seed, slices)
    return image, segment


def evidence() -> None:
    model = load_model("echino")
    for radius, slices in ((20, 16), (70, 50)):
        image, segment = cyst(0, radius, slices)
        took = median_ms(lambda _, image=image, segment=segment: model.run(image, [segment]), range(5), 1)
        show(f"Stage and evidence of a cyst of {2 * radius} mm on CT", took, "ms")


def suggestion() -> None:
    """The staged cysts' features come from the study's cache, for which noise stands in here."""
    rng, fresh = np.random.default_rng(0), [cyst(seed) for seed in range(1, 6)]
    for count in (30, 300, 3000):
        staged = [
            Lesion(str(at), "", {"stage": Finding(f"CE{at % 2 + 1}")}, Subject(str(at), ""), "", "CT", "", tuple)
            for at in range(count)
        ]
        size = patches.SUMMARY + learner.THUMBNAIL**2
        context = Context(lesions=staged.copy, kept=lambda *_, size=size: rng.random(size).astype(np.float16))
        took = median_ms(lambda one, context=context: learner.suggest(*one, context), fresh, 1)
        show(f"A suggestion for a new outline, from {count:,} staged cysts", took, "ms")


if __name__ == "__main__":
    sweep()
    evidence()
    suggestion()
