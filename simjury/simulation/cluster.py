"""Run tasks on a Dask cluster whose workers come and go."""

import logging
import sys
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from itertools import islice
from typing import Any

from simjury.core.errors import InputError
from simjury.plugins import sources

_CONNECTING_SECONDS = 15
_POLL_SECONDS = 0.25
_TASKS_A_THREAD = 2
"""One to work on, and one at hand. Later tasks wait here, to be sized by the latest timings."""


class WorkerDied(Exception):
    """Some tasks were lost. They can be sent again."""


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install simjury with its `dask` extra") from None
    try:
        return Client(scheduler, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None


def _thread_counts(client: Any, scheduler: str) -> Iterator[int]:
    """How many threads the cluster has, each time that is asked. Says when there are none."""
    waiting = False
    while True:
        threads = sum(client.nthreads().values())
        if not threads and not waiting:
            print(f"simjury: waiting for Dask workers to join {scheduler}.", file=sys.stderr)
        if threads and waiting:
            print("simjury: a Dask worker has joined.", file=sys.stderr)
        waiting = not threads
        yield threads


def _call_if_same_core(core: dict[str, str], function: Callable[[bytes], Any], task: bytes) -> Any:
    """On a worker. Its numbers will be stored as those of the client's `core`."""
    own = sources.core()
    differences = [
        f"{name} is {own.get(name)} there and {core[name]} here"
        for name in core
        if own.get(name) != core[name]
    ]
    if differences:
        raise InputError(
            f"a Dask worker differs from this machine: {'; '.join(differences)}. "
            "Install the same versions everywhere, and restart the workers"
        )
    return function(task)


@contextmanager
def _without_dasks_log() -> Iterator[None]:
    """The client logs a traceback at each attempt to reach a scheduler that has gone."""
    logger = logging.getLogger("distributed.client")
    was_disabled = logger.disabled
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _results(
    client: Any, scheduler: str, function: Callable[[bytes], Any], tasks: Iterator[bytes]
) -> Iterator[Any]:
    from distributed import KilledWorker

    core = sources.core()
    executor = client.get_executor(pure=False)
    pending: set[futures.Future[Any]] = set()
    for threads in _thread_counts(client, scheduler):
        # With no workers, a task is still sent: an adaptive cluster grows only if there is one.
        room = _TASKS_A_THREAD * max(threads, 1) - len(pending)
        for task in islice(tasks, max(room, 0)):
            pending.add(executor.submit(_call_if_same_core, core, function, task))
        if not pending:
            return
        done, pending = futures.wait(pending, _POLL_SECONDS, futures.FIRST_COMPLETED)
        try:
            yield from (future.result() for future in done)
        except (KilledWorker, futures.CancelledError) as error:
            raise WorkerDied(str(error)) from error


def map_on_cluster(
    scheduler: str, function: Callable[[bytes], Any], tasks: Iterator[bytes]
) -> Iterator[Any]:
    """Results in any order. The scheduler itself moves the tasks of a worker that leaves."""
    with _without_dasks_log(), _connect(scheduler) as client:
        try:
            yield from _results(client, scheduler, function, tasks)
        except Exception as error:
            if client.status == "running":
                raise
            raise OSError(f"the Dask scheduler at {scheduler} has stopped answering") from error
