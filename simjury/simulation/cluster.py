"""Run tasks on a Dask cluster whose workers come and go."""

import sys
from collections.abc import Callable, Iterator
from concurrent import futures
from itertools import islice
from typing import Any

from simjury.core.errors import InputError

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


def map_on_cluster(
    scheduler: str, function: Callable[[bytes], Any], tasks: Iterator[bytes]
) -> Iterator[Any]:
    """Results in any order. The scheduler itself moves the tasks of a worker that leaves."""
    with _connect(scheduler) as client:
        from distributed import KilledWorker

        executor = client.get_executor(pure=False)
        pending: set[futures.Future[Any]] = set()
        for threads in _thread_counts(client, scheduler):
            # With no workers, a task is still sent: an adaptive cluster grows only if there is one.
            room = _TASKS_A_THREAD * max(threads, 1) - len(pending)
            pending.update(executor.submit(function, task) for task in islice(tasks, max(room, 0)))
            if not pending:
                return
            done, pending = futures.wait(pending, _POLL_SECONDS, futures.FIRST_COMPLETED)
            try:
                yield from (future.result() for future in done)
            except (KilledWorker, futures.CancelledError) as error:
                raise WorkerDied(str(error)) from error
