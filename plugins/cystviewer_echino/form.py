"""The questions about each cyst, in the words of its modality."""

from collections.abc import Sequence

from cystviewer.core import Question
from cystviewer_echino.stages import SIGNS, STAGE

NAME, ORGAN, LIVER_SEGMENT = "cyst_name", "organ", "liver_segment"
_WORDS: dict[str | None, tuple[str, ...]] = {
    "US": (
        "Content: anechoic fluid, or solid or mixed",
        "Daughter cysts or septa (honeycomb)",
        "Membrane floating in fluid (water lily)",
        "Double-line wall",
        "Calcified wall, with a shadow behind it",
    ),
    "CT": (
        "Content: near water, or solid or mixed",
        "Daughter cysts or septa",
        "Membrane floating in low-density fluid",
        "Thin, distinct wall",
        "Dense, calcified rim",
    ),
    "MR": (
        "Content: bright on T2, or solid or mixed",
        "Daughter cysts (rosette, wheel spokes)",
        "Dark membrane floating in fluid on T2",
        "Dark rim on T2",
        "Rim without signal on all sequences",
    ),
    None: (
        "Content: fluid, or solid or mixed",
        "Daughter cysts or septa",
        "Detached membrane floating in fluid",
        "Visible wall",
        "Calcified wall",
    ),
}
_PLACE = (
    Question(NAME, "Its name, the same at each examination", "note", about="segment"),
    Question(ORGAN, "Organ", "choice", ("liver", "lung", "spleen", "kidney", "brain", "bone", "other"), "segment"),
    Question(
        LIVER_SEGMENT, "Liver segment", "choice", ("I", "II", "III", "IVa", "IVb", "V", "VI", "VII", "VIII"), "segment"
    ),
)


def questions(modality: str | None, classes: Sequence[str], with_signs: bool) -> tuple[Question, ...]:
    signs = [
        Question(name, text, "choice", ("fluid", "solid"), "segment")
        if name == "content"
        else Question(name, text, "yes/no", about="segment")
        for name, text in zip(SIGNS, _WORDS.get(modality, _WORDS[None]), strict=True)
    ]
    stage = Question(STAGE, "WHO stage" if with_signs else "Class", "choice", tuple(classes), "segment")
    return (*signs * with_signs, stage, *_PLACE)
