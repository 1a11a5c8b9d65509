"""Pieces of work on a Dask cluster. docs/cluster.md has how to set one up."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from cachetools.func import ttl_cache

from cystviewer.core import CystViewerError, UsageError
from cystviewer.core.errors import blaming
from cystviewer.models.context import Context
from cystviewer.models.loaded import LoadedModel
from cystviewer.models.registry import load_model

CONNECT_SECONDS, RECOUNT_SECONDS, AHEAD, PATIENCE = 10, 2, 4, 10
_turn = threading.Lock()
"""A worker's threads take turns: they would share one model, and torch uses every core already."""


class Portable:
    """A model as part of a cluster's work. Each worker loads it once, from its installation or from the same folder."""

    def __init__(self, model: LoadedModel) -> None:
        self.model = model

    def __reduce__(self) -> tuple[Any, ...]:
        own = self.model.model
        folder = own.folder if own.folder != own.shipped else None
        return _Arrived, (folder or self.model.plugin, self.model.device, own.card.version)


class _Arrived(NamedTuple):
    """It loads when it is used, so that a failure is that piece's and not the unpacking's."""

    name: str | Path
    device: str
    version: str

    @property
    def model(self) -> LoadedModel:
        return _on_this_worker(*self)


@lru_cache(maxsize=1)
def _on_this_worker(name: str | Path, device: str, version: str) -> LoadedModel:
    if (model := load_model(name, device)).card.version != version:
        raise UsageError(f"A worker has version {model.card.version} of the model {model.name}, and not {version}.")
    return model


class _Shared:
    """It goes to each worker once. Dask would look inside a bare function's arguments."""

    def __init__(self, work: Callable[[Any, Context], Any], device: str) -> None:
        self.work, self.device, self.version = work, device, version("cystviewer")


class _Piece:
    """Nor may Dask look inside an item."""

    def __init__(self, item: Any) -> None:
        self.item = item


def _no_study() -> NoReturn:
    raise CystViewerError("It needs the study's other images, which a worker does not get. Run it without --scheduler.")


def _on_worker(shared: _Shared, piece: _Piece) -> tuple[Any, list[str]]:
    """An error comes back as a value, with the notes so far."""
    notes: list[str] = []
    with _turn:
        try:
            if (own := version("cystviewer")) != shared.version:
                raise CystViewerError(f"A worker has CystViewer {own}, and this computer has {shared.version}.")
            context = Context(on_note=notes.append, wanted_device=shared.device, examples=_no_study, lesions=_no_study)
            return shared.work(piece.item, context), notes
        except CystViewerError as error:
            return error, notes


def _same(shared: _Shared) -> _Shared:
    return shared


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._workers = ttl_cache(ttl=RECOUNT_SECONDS)(lambda: len(client.nthreads()))

    def each(
        self, work: Callable[[Any, Context], Any], items: Iterable[Any], count: int, context: Context
    ) -> Iterator[Any]:
        """In the items' order, with a few for each worker under way. An outcome can be a `CystViewerError`.

        The shared part is a task and not scattered data, so the scheduler can give it to a lost worker's successor.
        """
        client, begun, done = self._client, deque[Any](), 0
        shared = client.submit(_same, _Shared(work, context.wanted_device), pure=False)
        try:
            for item in items:
                begun.append(None if item is None else client.submit(_on_worker, shared, _Piece(item), pure=False))
                while begun and (begun[0] is None or len(begun) > AHEAD * max(1, self._workers())):
                    yield self._outcome(begun.popleft(), context.part(done / count, done / count))
                    done += 1
            for at in range(done, done + len(begun)):
                yield self._outcome(begun.popleft(), context.part(at / count, at / count))
        finally:
            with suppress(Exception):  # the scheduler may be what has failed
                client.cancel([shared, *filter(None, begun)])

    def _outcome(self, future: Any, context: Context) -> Any:
        from distributed import KilledWorker

        if future is None:
            return None
        for waited in itertools.count():
            context.progress(0, "on the cluster")
            with blaming(self._client.scheduler.address, "the cluster has failed"):
                try:
                    outcome, notes = future.result(timeout=0.5)
                    break
                except KilledWorker:
                    return CystViewerError("Each worker that tried it was lost, perhaps for want of memory.")
                except TimeoutError:
                    if waited % 600 == PATIENCE and not self._workers():
                        context.note("Waiting for a worker to join the scheduler.")
        for note in notes:
            context.note(note)
        return outcome


@contextmanager
def on_cluster(address: str | None, context: Context) -> Iterator[Context]:
    """The context, with `each` running there. The address can be a scheduler file, and without one nothing changes."""
    if not address:
        yield context
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise UsageError("--scheduler needs Dask's cluster package on each machine: pip install distributed") from error

    with blaming(address, "no Dask scheduler answers"):
        where = (
            {"scheduler_file": address} if address.endswith(".json") and Path(address).stat() else {"address": address}
        )
        client = Client(**where, timeout=CONNECT_SECONDS, set_as_default=False)
    with client:
        yield replace(context, cluster=Cluster(client).each)
