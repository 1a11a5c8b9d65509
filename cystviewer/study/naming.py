"""Whether the path of an image that is not DICOM could hold a patient's name."""

import itertools
import re
from collections.abc import Set

from cystviewer.core.words import one_line
from cystviewer.formats.references import stem
from cystviewer.study.entry import Entry
from cystviewer.study.study import Study

_USUAL_WORDS = """
    image img picture pic photo snap capture frame screenshot dsc file folder copy new old raw original orig
    data dataset set study series exam case patient subject sub ses anat scan volume vol export batch day week run part
    train training tr ts val valid validation test jpeg jpg png tif tiff ome nifti nrrd label mask seg
    slide tape field sample specimen crop egg pinworm blood cell tile positive negative normal other
    ct mr mri pet pt us ultrasound flair adc dwi ce pre post fs arterial venous portal phase axial coronal sagittal
    left right abdomen liver lung brain chest kidney ovary cyst lesion tumor tumour phantom of and with the no
"""
_USUAL = frozenset(word + ending for word in _USUAL_WORDS.split() for ending in ("", "s"))
_WORD = re.compile(r"([^\W\d_]{2,})([\W_]*\d)?")


def _words(text: str) -> list[re.Match[str]]:
    """`JaneRoe` is two. The second group is there when a number follows."""
    return list(_WORD.finditer(re.sub(r"(?<=[a-zß-ÿ])(?=[A-ZÀ-Þ])", " ", one_line(text))))


def known_names(study: Study) -> set[str]:
    """The words of its patients' names, from DICOM tags and from signatures."""
    names = {entry.patient for entry in study.entries.values()}
    names |= {one.patient for _, document in study.sign_offs for one in document.value.signatures}
    return {word[1].casefold() for name in names for word in _words(name)} - _USUAL


def named_part(entry: Entry, known: Set[str]) -> str:
    """Its path up to the first folder or file that could be named after a person. Empty if there is none."""
    parts = entry.key.removesuffix(entry.ref.tag).split("/")
    for at, part in enumerate(parts, 1):
        is_file = at == len(parts)
        if _could_be_a_name(stem(part) if is_file else part, known, entry.ref.is_scan, is_file):
            return "/".join(parts[:at])
    return ""


def _could_be_a_name(text: str, known: Set[str], of_scan: bool, is_file: bool) -> bool:
    """A scan keeps only a code such as `STS_001`. A picture keeps more, as a COCO file finds it by its path."""
    words = _words(text)
    unusual = [one for one in words if one[1].casefold() not in _USUAL]
    if any(one[1].casefold() in known for one in unusual):
        return True
    if of_scan:
        return not all(one[2] and one[1].isupper() and len(one[1]) <= 4 for one in unusual) or len(unusual) > 1
    candidates = [one for one in unusual if not is_file or not one[1].islower()]
    return any(a in candidates and b in candidates and not a[2] for a, b in itertools.pairwise(words))
