"""Numbers as people type them."""

import math
import re


def number(value: str | float) -> float:
    """A finite number, with a decimal point or comma."""
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2},\d{3}", value.strip()):
        raise ValueError(f"in '{value}' the comma may mark thousands or decimals; save numbers with a point")
    try:
        result = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        result = math.nan
    if not math.isfinite(result):
        raise ValueError(f"'{value}' is not a number")
    return result
