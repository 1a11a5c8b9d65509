"""Labels as people type them, and counts as they read them."""

import itertools
import re
import unicodedata
from collections.abc import Iterator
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


def numbered(name: str) -> Iterator[str]:
    """The name, then `name (2)` and so on, to find one that is free."""
    return (f"{name} ({turn})" if turn > 1 else name for turn in itertools.count(1))
