"""What the card says of the data and of the model's limits."""

from cystviewer.learning.backbones import MobileNetV4Small
from cystviewer.models import DataSource

_NOT_STATED = "licence not stated"
_PUBLIC = (
    DataSource(
        name="Pinworm eggs on tape",
        credit="GitHub, Pongphan/parasite_streamlit; they match the set of Chaibutr et al., Walailak University",
        terms=_NOT_STATED,
    ),
    DataSource(
        name="Pinworm and other species' eggs",
        credit="GitHub, AtlastDeepLearning, sayedgamal99 and mohsinkaleem; in part from Chula-ParasiteEgg-11 "
        "(Palasuwan et al.) and CDC DPDx",
        terms=_NOT_STATED,
    ),
    DataSource(
        name="Fields without pinworm eggs",
        credit="Chula-ParasiteEgg-11; GitHub, Nutsudapenpong, Pongphan and mahdiboubtananazi-cloud",
        terms=_NOT_STATED,
    ),
    DataSource(
        name="Test only: tape fields and artefacts", credit="GitHub, Jarawadee/Microscopic-EV", terms=_NOT_STATED
    ),
    DataSource(name="Test only: other species' fields", credit="Thomas P. Buckelew", terms="CC BY-NC 4.0"),
)
_OWN = DataSource(name="Crops and fields", credit="Whoever ran the training", terms="theirs")
_BACKBONE = DataSource(name="Initial weights", credit=f"timm, {MobileNetV4Small.DOWNLOAD}", terms="Apache-2.0")
_LIMITS = (
    "It knows bright-field pictures alone. Other species' eggs of a like shape can be taken for pinworm eggs.",
    "Uncalibrated, it looks for eggs from 1/32 to 3/4 of the image's longer side, and of at least 16 px.",
    "An egg that is more than half out of view may be missed.",
    "The sliding window's network had a small fraction of the paper's training, so it shows the method and not "
    "the paper's accuracy.",
    "Its data names no patients, so its figures may be too high.",
)
_PUBLIC_LIMITS = (
    "It learned from composites of under a hundred photographed eggs, whose outlines are model-labelled, and of "
    "drawn ones. No parasitologist has checked them.",
    "The tape fields are few, alike and from one microscope. The drawing of eggs and bubbles was revised once "
    "after a look at them, and the rule for the threshold once after a measurement of all test sets. So the figures "
    "are optimistic: expect worse elsewhere.",
    "Its training images state no licence. Clear their rights before commercial use.",
)


def sources(public: bool) -> tuple[DataSource, ...]:
    return (*(_PUBLIC if public else [_OWN]), _BACKBONE)


def limits(public: bool) -> tuple[str, ...]:
    return (*(_PUBLIC_LIMITS if public else ()), *_LIMITS)
