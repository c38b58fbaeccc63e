"""Where blocks are computed: in this process, in joblib's workers, or on a Dask cluster."""

import os
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle
import joblib

from simjury.errors import InputError


class WorkerDied(Exception):
    """Some tasks were lost. They can be sent again."""


def _run(payload: bytes) -> Any:
    function, arguments = pickle.loads(payload)
    return function(*arguments)


def _exit_with(parent: int) -> None:
    """Workers of a run that was killed would otherwise linger for minutes."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class Workers:
    def __init__(self, jobs: int | None, scheduler: str | None = None) -> None:
        if jobs is not None and not (1 <= jobs <= 1024 or jobs == -1):
            raise InputError(f"jobs must be from 1 to 1024, or -1 for all cores, not {jobs}")
        self.count = joblib.cpu_count() if jobs in (None, -1) else jobs or 1
        self.scheduler = scheduler

    @contextmanager
    def _backend(self) -> Iterator[tuple[type[BaseException], ...]]:
        """Select joblib's back end, and give the exceptions by which it reports a dead worker."""
        if self.scheduler is None:
            options = {"initializer": _exit_with, "initargs": (os.getpid(),)}
            with joblib.parallel_config(
                "loky", n_jobs=self.count, inner_max_num_threads=1, **options
            ):
                yield (BrokenExecutor,)
            return
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise InputError(
                "--scheduler needs Dask: install simjury with its `dask` extra"
            ) from None
        with ExitStack() as stack:
            try:
                client = stack.enter_context(Client(self.scheduler, timeout=15))
            except (OSError, ValueError) as error:
                raise InputError(
                    f"no Dask scheduler answers at {self.scheduler}: {error}"
                ) from None
            client.wait_for_workers(1)
            stack.enter_context(joblib.parallel_config("dask", n_jobs=-1))
            yield KilledWorker, CancelledError

    def map(
        self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], seconds: float
    ) -> Iterator[Any]:
        """Results in any order.

        Work of only a few `seconds` is not worth starting processes for.
        """
        if self.scheduler is None and (self.count == 1 or seconds < 2.5):
            yield from (function(*arguments) for arguments in tasks)
            return
        # As bytes, a task carries its plug-in's code with it, and Dask does not try to scatter it.
        calls = (joblib.delayed(_run)(cloudpickle.dumps((function, task))) for task in tasks)
        with self._backend() as deaths, warnings.catch_warnings():
            # loky replaces a worker whose caches have grown, and loses nothing by it.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            try:
                yield from joblib.Parallel(return_as="generator_unordered", batch_size=1)(calls)
            except deaths as error:
                raise WorkerDied(str(error)) from error
