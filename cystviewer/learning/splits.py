"""Splits that keep a patient, slide or photo on one side."""

import hashlib


def held_out(group: str, share: float, seed: int = 0) -> bool:
    """Whether `group` is on the validation side. The answer does not change as a data set grows."""
    digest = hashlib.sha256(f"{seed}:{group}".encode()).digest()
    return int.from_bytes(digest[:4]) < share * 2**32
