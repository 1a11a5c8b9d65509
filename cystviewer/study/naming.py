"""Whether the path of an image that is not DICOM could hold a patient's name."""

import itertools
import re
from functools import lru_cache
from typing import Literal

from cystviewer.core.words import one_line
from cystviewer.formats.references import stem
from cystviewer.study.entry import Entry
from cystviewer.study.study import Study

_USUAL_WORDS = """
    image img picture pic photo snap capture frame screenshot dsc dcim file folder copy new old raw original orig
    data dataset set study series exam case patient subject sub ses anat scan volume vol export batch day week run part
    train training tr ts val valid validation test jpeg jpg jpegimage png tif tiff ome nifti nrrd label mask seg
    slide tape field sample specimen crop egg pinworm blood cell tile positive negative normal other artefact
    ct mr mri pet pt us ultrasound flair adc dwi ce pre post fs arterial venous portal phase axial coronal sagittal
    left right abdomen liver lung brain chest kidney ovary cyst hydatid lesion tumor tumour phantom of and with the no
"""
_USUAL = frozenset(word + ending for word in _USUAL_WORDS.split() for ending in ("", "s"))
_WORD = re.compile(r"(?P<letters>[^\W\d_]{2,})(?P<number>[\W_]*\d+)?")
_BIRTH = re.compile(r"[\W_]+(19|20)\d\d(\d{4})?")
Named = Literal["scan", "picture", "slide", "patient"]
"""What a part of a path is the name of. A folder of scans, or one above a slide's, is taken for a patient's."""


def known_names(study: Study) -> frozenset[str]:
    """The words of its patients' names, from DICOM tags and from signatures."""
    names = {entry.patient for entry in study.entries.values()}
    names |= {one.patient for _, document in study.sign_offs for one in document.value.signatures}
    return frozenset(word["letters"].casefold() for name in names for word in _words(name)) - _USUAL


def could_name_someone(entry: Entry, known: frozenset[str]) -> bool:
    *folders, name = entry.key.removesuffix(entry.ref.tag).split("/")
    is_scan = entry.ref.is_scan
    return _could_be_a_name(stem(name), "scan" if is_scan else "picture", known) or any(
        _could_be_a_name(folder, "slide" if at == len(folders) and not is_scan else "patient", known)
        for at, folder in enumerate(folders, 1)
    )


def _words(text: str) -> list[re.Match[str]]:
    """`JaneRoe` is two."""
    return list(_WORD.finditer(re.sub(r"(?<=[a-zß-ÿ])(?=[A-ZÀ-Þ])", " ", one_line(text))))


@lru_cache(4096)
def _could_be_a_name(text: str, of: Named, known: frozenset[str]) -> bool:
    """A picture and its folder keep the most, as a COCO file finds it by its path."""
    words = _words(text)
    unusual = [one for one in words if one["letters"].casefold() not in _USUAL]
    if any(one["letters"].casefold() in known for one in unusual):
        return True
    capitals = [one for one in unusual if not one["letters"].islower()]
    paired = capitals if of == "picture" else unusual
    if any(a in paired and b in paired and not a["number"] for a, b in itertools.pairwise(words)):
        return True
    if of == "picture":
        return False
    if any(_BIRTH.fullmatch(one["number"] or "") for one in unusual):
        return True
    if of == "slide":
        return bool(capitals) and text.isalpha()
    return not all(map(_is_code, capitals)) or (of == "patient" and any(not one["number"] for one in unusual))


def _is_code(word: re.Match[str]) -> bool:
    """Such as `STS_001`."""
    return bool(word["number"]) and word["letters"].isupper() and len(word["letters"]) <= 5
