"""Joining the parts that a file lists into segments, within the limit on memory."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

from cystviewer.core import Segment
from cystviewer.core.segment import Extent, around, size_of
from cystviewer.formats import limits

K = TypeVar("K", bound=Hashable)


def gathered(parts: Iterable[tuple[K, Segment]], shape: Sequence[int]) -> dict[K, Segment]:
    """Each takes a byte for every voxel of the box around it, so a few bytes of a file can ask for a whole image."""
    found, extents = defaultdict[K, list[Segment]](list), dict[K, Extent]()
    apart = joined = 0
    for key, part in parts:
        before = extents.get(key, around([]))
        extents[key] = around([before, part.extent])
        apart += part.crop.size
        joined += math.prod(size_of(extents[key])) - math.prod(size_of(before))
        if max(apart, joined) > limits.READ_BYTES:
            raise ValueError(f"its segments are too large: over the limit of {limits.READ_BYTES // 2**30} GiB")
        found[key].append(part)
    groups = ((key, found.pop(key)) for key in extents)
    return {key: Segment.joined("", some, shape) if len(some) > 1 else some[0] for key, some in groups}
