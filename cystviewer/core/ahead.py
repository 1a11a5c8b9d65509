"""Reading and preparing on other threads, while a model works."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

SPARE_THREADS = min(6, max(1, (os.cpu_count() or 1) // 2))


def begun(work: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[tuple[T, Future[R]], None, None]:
    """Each item with its work, in order. Each thread is one item ahead and no more, so memory stays flat."""
    pool, waiting = ThreadPoolExecutor(threads, "ahead"), deque[tuple[T, Future[R]]]()
    try:
        for item in items:
            waiting.append((item, pool.submit(work, item)))
            if len(waiting) > threads:
                yield waiting.popleft()
        while waiting:
            yield waiting.popleft()
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(work: Callable[[T], R], items: Iterable[T], threads: int = SPARE_THREADS) -> Generator[R, None, None]:
    """As `map`. With no threads, nothing is done ahead."""
    yield from (coming.result() for _, coming in begun(work, items, threads)) if threads else map(work, items)
