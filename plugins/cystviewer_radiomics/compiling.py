"""Compiled kernels: their types, their cache, and the threads that run them."""

import inspect
import logging
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Annotated, Any, TypeVar, cast

import numpy as np
from numba import njit, types

from cystviewer.models import Context

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

Bytes = Annotated[np.ndarray, types.uint8[::1]]
Shorts = Annotated[np.ndarray, types.int16[::1]]
Places = Annotated[np.ndarray, types.uint32[::1]]
Whole = Annotated[np.ndarray, types.int64[::1]]
WholeTable = Annotated[np.ndarray, types.int64[:, ::1]]
Reals = Annotated[np.ndarray, types.float64[::1]]
Table = Annotated[np.ndarray, types.float64[:, ::1]]

S: Any = np.int64
U: Any = np.uint64
"""Signed and unsigned. An unsigned index needs no test for counting from the end."""
REORDERED = {"reassoc", "contract", "nsz", "arcp"}
"""Lets sums run several to a register, and keeps NaN."""
_PLAIN = {int: types.int64, float: types.float64, bool: types.boolean}
_waiting: list[tuple[Any, tuple[Any, ...]]] = []


def helper(function: F, **options: Any) -> F:
    """For kernels of its own file alone: numba's cache does not notice a change in another."""
    return cast(F, njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function))


def summing(function: F) -> F:
    """A helper whose arithmetic may be reordered."""
    return helper(function, fastmath=REORDERED)


def kernel(function: F) -> F:
    """Compiled for the types in its annotations. Where these list several, the nth of each go together."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        compiled = njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        compiled = njit(**options)(function)
    choices = [_types(one.annotation) for one in inspect.signature(function).parameters.values()]
    for at in range(max(map(len, choices))):
        _waiting.append((compiled, tuple(one[at % len(one)] for one in choices)))
    return cast(F, compiled)


def _types(annotation: Any) -> tuple[Any, ...]:
    if hasattr(annotation, "_fields"):
        return (types.NamedTuple([_types(one)[0] for one in annotation.__annotations__.values()], annotation),)
    return getattr(annotation, "__metadata__", None) or (_PLAIN[annotation],)


def compile_kernels(context: Context) -> None:
    """Those of the modules imported so far. After the first time they come from the cache."""
    waiting, text = list(_waiting), ""
    for at, (compiled, signature) in enumerate(waiting):
        context.progress(at / len(waiting), text)
        compiled.compile(signature)
        if compiled.stats.cache_misses and not text:
            text = "Compiling the radiomics code"
            again = (
                "once"
                if compiled.stats.cache_path
                else "on every start until NUMBA_CACHE_DIR names a folder to write in"
            )
            logging.getLogger(__name__).warning(f"{text}. This takes about 15 seconds, {again}.")
    _waiting[:] = [one for one in _waiting if one not in waiting]


def spread(jobs: Iterable[Callable[[], T]], context: Context, threaded: bool = True) -> list[T]:
    """Each job's result. Each begins as soon as it is made, and a cancel waits only for those that have begun."""
    results = []
    if not threaded:
        for at, job in enumerate(jobs := list(jobs)):
            context.progress(at / len(jobs))
            results.append(job())
        return results
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        for at, future in enumerate(futures := [pool.submit(job) for job in jobs]):
            context.progress(at / len(futures))
            while not wait([future], 0.1).done:
                context.progress(at / len(futures))
            results.append(future.result())
    finally:
        pool.shutdown(cancel_futures=True)
    return results
