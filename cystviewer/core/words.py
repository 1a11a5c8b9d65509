"""Labels as people type them, and counts as they read them."""

import re
import unicodedata
from functools import lru_cache


def label_key(label: str) -> str:
    """`Pinworm egg` and `pinworm_egg` are one label."""
    return one_line(label.replace("_", " ").replace("-", " ")).casefold()


@lru_cache(4096)
def one_line(text: str) -> str:
    """A line break would split a label in a list of classes, and XML can hold no control character."""
    return " ".join(
        re.sub(r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]", " ", unicodedata.normalize("NFC", text)).split()
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('x') else 's'}"
