"""Where blocks are computed: in this process, in joblib's workers, or on a Dask cluster."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any

import joblib

from simjury.core.errors import InputError
from simjury.plugins.shipping import pack, perform, state_of_imports
from simjury.simulation.cluster import WorkerDied, map_on_cluster
from simjury.simulation.parent_watch import exit_with

_WORTH_PROCESSES_SECONDS = 2.5
"""Less work than this is done before new processes could start."""


def _start_worker(parent_id: int, imports: int) -> None:
    """loky keeps its workers for later commands, unless these arguments change."""
    exit_with(parent_id)


def _perform_in(folder: Path, task: bytes) -> Any:
    os.chdir(folder)  # the parent may have moved since this worker began
    return perform(task)


class Workers:
    def __init__(self, jobs: int | None, scheduler: str | None = None) -> None:
        if jobs is not None and not (1 <= jobs <= 1024 or jobs == -1):
            raise InputError(f"jobs must be from 1 to 1024, or -1 for all cores, not {jobs}")
        self.count = joblib.cpu_count() if jobs in (None, -1) else jobs or 1
        self.scheduler = scheduler

    def map(
        self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], seconds: float
    ) -> Iterator[Any]:
        """Results in any order. `seconds` is about how long the tasks would take in one process."""
        packed = (pack((function, arguments)) for arguments in tasks)
        if self.scheduler is not None:
            return map_on_cluster(self.scheduler, perform, packed)
        if self.count > 1 and seconds >= _WORTH_PROCESSES_SECONDS:
            return self._map_in_processes(packed)
        return (function(*arguments) for arguments in tasks)

    def _map_in_processes(self, tasks: Iterator[bytes]) -> Iterator[Any]:
        processes = joblib.parallel_config(
            "loky",
            n_jobs=self.count,
            inner_max_num_threads=1,
            initializer=_start_worker,
            initargs=(os.getpid(), state_of_imports()),
        )
        calls = (joblib.delayed(_perform_in)(Path.cwd(), task) for task in tasks)
        with processes, warnings.catch_warnings():
            # loky replaces a worker whose caches have grown, and loses nothing by it.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            try:
                yield from joblib.Parallel(return_as="generator_unordered", batch_size=1)(calls)
            except BrokenExecutor as error:
                raise WorkerDied(str(error)) from error
