"""The WHO stages, and the stage that follows from a cyst's signs."""

import itertools
import re
from collections.abc import Mapping
from typing import NamedTuple

from cystviewer.core import CystViewerError, Finding

STAGE, UNDETERMINED = "stage", "undetermined"


class Stage(NamedTuple):
    gharbi: str | None
    activity: str | None
    signs: str


STAGES = {
    "CL": Stage(None, None, "One fluid space with no visible wall. That is not specific to CE."),
    "CE1": Stage("I", "active", "One fluid space with a visible wall."),
    "CE2": Stage("III", "active", "Daughter cysts or septa in fluid."),
    "CE3a": Stage("II", "transitional", "A detached membrane in fluid."),
    "CE3b": Stage("III", "transitional", "Daughter cysts in a solid matrix. It is biologically active."),
    "CE4": Stage("IV", "inactive", "Solid content, with no daughter cysts and no calcified wall."),
    "CE5": Stage("V", "inactive", "Solid content with a calcified wall, and no daughter cysts."),
}
SIGNS: dict[str, tuple[str | bool, ...]] = {
    "content": ("fluid", "solid"),
    "daughters": (True, False),
    "membrane": (True, False),
    "wall": (True, False),
    "calcified": (True, False),
}
_OPEN = {
    "content": "Is the content fluid or solid?",
    "daughters": "Are there daughter cysts or septa?",
    "membrane": "Is there a detached membrane?",
    "wall": "Is a wall visible?",
    "calcified": "Is the wall calcified?",
}


def _outcome(content: object, daughters: object, membrane: object, wall: object, calcified: object) -> str:
    """Of a full set of signs: a stage, or the question that their contradiction raises."""
    if daughters:
        if content == "solid":
            return "CE3b"
        return "Do the daughter cysts (CE2) or the detached membrane (CE3a) fill it?" if membrane else "CE2"
    if content == "solid":
        if membrane:
            return "Does the membrane float in fluid (CE3a), or is it folded into solid content (CE4 or CE5)?"
        return "CE5" if calcified else "CE4"
    return "CE3a" if membrane else "CE1" if wall else "CL"


def stage_from_signs(signs: Mapping[str, object]) -> Finding:
    """A stage is given only if no answer to the missing signs could change it.

    The probabilities are no estimate: they are shared equally among the stages that are still possible.
    """
    given = {name: signs[name] for name in SIGNS if signs.get(name) in SIGNS[name]}
    options = [[given[name]] if name in given else answers for name, answers in SIGNS.items()]
    outcomes = {full: _outcome(*full) for full in itertools.product(*options)}
    found = set(outcomes.values())
    if found == {"CL"} and given.get("calcified"):
        return _finding(
            UNDETERMINED, {"CL", "CE1"}, "The signs contradict each other. Is a calcified wall not visible?"
        )
    if len(found) > 1:
        for at, name in enumerate(SIGNS):
            if len({(*full[:at], *full[at + 1 :], one) for full, one in outcomes.items()}) > len(
                {(*full[:at], *full[at + 1 :]) for full in outcomes}
            ):
                return _finding(UNDETERMINED, found, f"Open: {_OPEN[name]}")
    if (only := found.pop()) not in STAGES:
        return _finding(UNDETERMINED, set(re.findall(r"CE\w+", only)), f"The signs contradict each other. {only}")
    aside = " Calcification occurs at every stage." * bool(given.get("calcified") and only != "CE5")
    return _finding(only, {only}, STAGES[only].signs + aside)


def _finding(value: str, possible: set[str], reason: str) -> Finding:
    possible = (possible & STAGES.keys()) or set(STAGES)
    return Finding(value, {name: (name in possible) / len(possible) for name in STAGES}, reason)


def signs_in(findings: Mapping[str, Finding]) -> dict[str, object]:
    return {name: one.value for name, one in findings.items() if name in SIGNS and one.value is not None}


def readers_stage(findings: Mapping[str, Finding]) -> str | None:
    """The one that she recorded, or else the one that her signs give."""
    recorded = findings[STAGE].value if STAGE in findings else None
    value = recorded or stage_from_signs(signs_in(findings)).value
    return None if value == UNDETERMINED else str(value)


def size_class(longest_mm: float | None) -> str | None:
    """WHO's, by the longest diameter."""
    return None if longest_mm is None else "small" if longest_mm < 50 else "medium" if longest_mm <= 100 else "large"


_ROMAN = ("I", "II", "III", "IV", "V")
_NAMES = {"who": [f"CE{at}" for at in range(1, 6)], "gharbi": [f"Gharbi {one}" for one in _ROMAN]}
_THREE = {
    "who": ["active"] * 2 + ["transitional"] + ["inactive"] * 2,
    "gharbi": ["Gharbi I"] + ["Gharbi II-III"] * 2 + ["Gharbi IV-V"] * 2,
}


def class_name(label: str, scheme: str | None, three: bool) -> str:
    """A number means nothing until a scheme is named, and a bare 3 is never CE3a or CE3b."""
    if not (scheme or three):
        return label
    if named := next((name for name in STAGES if name.casefold() == label.replace(" ", "").casefold()), None):
        stage = STAGES[named]
        if not stage.gharbi or (scheme != "gharbi" and not three):
            return named
        if scheme != "gharbi":
            return str(stage.activity)
        number = _ROMAN.index(stage.gharbi)
    elif not scheme:
        raise CystViewerError(f"To group the class '{label}', name its scheme: scheme=who or scheme=gharbi.")
    elif found := re.fullmatch(r"(?:(?:ce|type|stage|gharbi)[ _-]*)?([1-5]|i{1,3}|iv|v)", label.casefold()):
        number = int(found[1]) - 1 if found[1].isdigit() else _ROMAN.index(found[1].upper())
    else:
        raise CystViewerError(
            f"The class '{label}' is no stage or number from 1 to 5, so scheme={scheme} does not fit."
        )
    return (_THREE if three else _NAMES)[scheme][number]
